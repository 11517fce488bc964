"""List the structures of a space, with the labels that tell them apart."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

import numpy as np

from catloop.atomistic import surfaces
from catloop.atomistic.copies import originals
from catloop.atomistic.files import MAX_STRUCTURES, check, read_structures
from catloop.atomistic.porphyrins import substitutes
from catloop.atomistic.structure import Structure
from catloop.errors import DataError
from catloop.spec.structures import Adsorption, FromStructures, Substitutions

Labelled = tuple[Structure, dict[str, str]]


@dataclass
class Listing:
    structures: list[Structure] = field(default_factory=list)
    labels: list[dict[str, str]] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # why others were left out
    aliases: dict[str, str] = field(default_factory=dict)  # a copy's name, and its original's


def list_structures(spec: FromStructures, path: Path) -> Listing:
    collection = read_structures(path)
    listing, made = Listing(problems=collection.problems), list[Labelled]()
    for parent in collection.structures:
        try:
            made += list(_made_from(parent, spec))
        except ValueError as error:
            listing.problems.append(f"{parent.name}: {error}")
        if len(made) > MAX_STRUCTURES:
            raise DataError(path.name, f"gives over {MAX_STRUCTURES:,} candidates.")
    structures = [structure for structure, _ in made]
    first = np.arange(len(made)) if isinstance(spec, Adsorption) else originals(structures)
    by_id: dict[str, str] = {}
    names: set[str] = set()
    for (structure, labels), row in zip(made, first, strict=True):
        name = structure.name
        if (original := by_id.get(structures[row].id)) is not None:
            listing.problems.append(f"{name}: is a copy of {original}.")
            listing.aliases[name] = original
            continue
        if name in names:
            name = f"{name}-{structure.id[:6]}"
        by_id[structure.id] = name
        names.add(name)
        listing.structures.append(structure.changed(name=name))
        listing.labels.append(labels)
    if not listing.structures:
        raise DataError(path.name, listing.problems or "holds no structure.")
    return listing


def _made_from(parent: Structure, spec: FromStructures) -> Iterator[Labelled]:
    if isinstance(spec, Substitutions):
        metals = list(dict.fromkeys(spec.metals))
        for metal, each in zip(metals, substitutes(parent, spec.replace, metals), strict=True):
            yield each, {"metal": metal}
    elif isinstance(spec, Adsorption):
        yield from _adsorbed(parent, spec)
    else:
        yield parent, {}


def _adsorbed(given: Structure, spec: Adsorption) -> Iterator[Labelled]:
    if spec.miller:
        given = surfaces.cut_slab(given, spec.miller, spec.thickness, spec.repeat)
    support = surfaces.as_support(given.changed(roles=np.zeros_like(given.roles)))
    support = surfaces.with_fixed_layers(
        support, np.inf if spec.fixed_layers == "all" else spec.fixed_layers
    )
    check(support)
    sites = surfaces.distinct_sites(support, spec.sites)
    sites |= {name: surfaces.site_above(support, np.array(x)) for name, x in spec.points.items()}
    if not sites:
        raise ValueError("has no site of those kinds.")
    if len(sites) * len(spec.metals) * len(spec.adsorbates) * len(support) > 10**7:
        raise ValueError(f"has {len(sites):,} distinct sites. Choose some under `points`.")
    for metal, (place, site) in product(spec.metals, sites.items()):
        bare = surfaces.with_metal(support, surfaces.off_centre(site), metal)
        for adsorbate, charge in product(spec.adsorbates, spec.charges):
            labels = {"support": given.name, "metal": metal, "site": place, "adsorbate": adsorbate}
            labels["charge"] = "charged" if charge else "neutral"
            covered = surfaces.with_adsorbate(bare, site, adsorbate)
            yield covered.changed(name=" ".join(labels.values()), charge=charge), labels
