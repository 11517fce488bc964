"""List the structures of a space, with the labels that tell them apart."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from catloop.atomistic import supports, surfaces
from catloop.atomistic.copies import originals
from catloop.atomistic.files import MAX_STRUCTURES, check, read_structures
from catloop.atomistic.porphyrins import substitutes
from catloop.atomistic.structure import SUPPORT, Structure
from catloop.errors import DataError
from catloop.spec.structures import Adsorption, FromStructures, Substitutions

MOST_ATOMS_BUILT = 10**7  # over all the candidates of one support


class _Labelled(NamedTuple):
    structure: Structure
    labels: dict[str, str]


@dataclass
class Listing:
    """The distinct structures of a space, each under a name of its own."""

    structures: list[Structure] = field(default_factory=list)
    labels: list[dict[str, str]] = field(default_factory=list)  # of each, such as its metal
    problems: list[str] = field(default_factory=list)  # why others were left out
    aliases: dict[str, str] = field(default_factory=dict)  # a copy's name, and its original's


def list_structures(spec: FromStructures, path: Path) -> Listing:
    """Read the file or folder at `path`, and build from it what the space's kind calls for."""
    collection = read_structures(path)
    listing = Listing(problems=collection.problems)
    built: list[_Labelled] = []
    for parent in collection.structures:
        try:
            built += list(_built_from(parent, spec))  # all of a parent's, or none
        except ValueError as error:
            listing.problems.append(f"{parent.name}: {error}")
        if len(built) > MAX_STRUCTURES:
            raise DataError(path.name, f"gives over {MAX_STRUCTURES:,} candidates.")

    structures = [each.structure for each in built]
    if isinstance(spec, Adsorption):  # its sites are distinct already, so only equal IDs are copies
        original_ids = [structure.id for structure in structures]
    else:
        original_ids = [structures[index].id for index in originals(structures)]
    _add_distinct(listing, built, original_ids)
    if not listing.structures:
        raise DataError(path.name, listing.problems or "holds no structure.")
    return listing


def _add_distinct(listing: Listing, built: list[_Labelled], original_ids: list[str]) -> None:
    name_of_id: dict[str, str] = {}
    taken_names: set[str] = set()
    for (structure, labels), original_id in zip(built, original_ids, strict=True):
        name = structure.name
        if original_id in name_of_id:
            listing.problems.append(f"{name}: is a copy of {name_of_id[original_id]}.")
            listing.aliases[name] = name_of_id[original_id]
            continue
        if name in taken_names:
            name = f"{name}-{structure.id[:6]}"
        name_of_id[structure.id] = name
        taken_names.add(name)
        listing.structures.append(structure.changed(name=name))
        listing.labels.append(labels)


def _built_from(parent: Structure, spec: FromStructures) -> Iterator[_Labelled]:
    if isinstance(spec, Substitutions):
        metals = list(dict.fromkeys(spec.metals))
        for metal, each in zip(metals, substitutes(parent, spec.replace, metals), strict=True):
            yield _Labelled(each, {"metal": metal})
    elif isinstance(spec, Adsorption):
        yield from _covered_surfaces(parent, spec)
    else:
        yield _Labelled(parent, {})


def _support_from(given: Structure, spec: Adsorption) -> Structure:
    if spec.miller:
        given = supports.cut_slab(given, spec.miller, spec.thickness, spec.repeat)
    support = supports.as_support(given.changed(roles=np.full_like(given.roles, SUPPORT)))
    layers = np.inf if spec.fixed_layers == "all" else spec.fixed_layers
    support = supports.with_fixed_layers(support, layers)
    check(support)
    return support


def _covered_surfaces(given: Structure, spec: Adsorption) -> Iterator[_Labelled]:
    """Build each combination of metal, site, adsorbate and charge on one support."""
    support = _support_from(given, spec)
    sites = surfaces.distinct_sites(support, spec.sites)
    for name, point in spec.points.items():
        sites[name] = surfaces.site_above(support, np.array(point))
    if not sites:
        raise ValueError("has no site of those kinds.")
    if len(sites) * len(spec.metals) * len(spec.adsorbates) * len(support) > MOST_ATOMS_BUILT:
        raise ValueError(f"has {len(sites):,} distinct sites. Choose some under `points`.")

    for metal, (site_name, site) in product(spec.metals, sites.items()):
        bare = surfaces.with_metal(support, surfaces.off_centre(site), metal)
        for adsorbate, charge in product(spec.adsorbates, spec.charges):
            labels = {
                "support": given.name,
                "metal": metal,
                "site": site_name,
                "adsorbate": adsorbate,
                "charge": "charged" if charge else "neutral",
            }
            covered = surfaces.with_adsorbate(bare, site, adsorbate)
            yield _Labelled(covered.changed(name=" ".join(labels.values()), charge=charge), labels)
