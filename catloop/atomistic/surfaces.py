"""A support's distinct sites, and metals and adsorbates placed on them. Lengths are in Å."""

from collections import Counter
from collections.abc import Collection, Iterator
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from catloop.arrays import Floats
from catloop.atomistic.adsorbates import MOLECULES
from catloop.atomistic.neighbours import covalent_radii, neighbours
from catloop.atomistic.structure import ADSORBATE, METAL, SYMBOLS, Structure, cluster_of

ATOMS_OF_SITE = {"top": 1, "bridge": 2, "hollow": 3}
UP = np.array([0.0, 0.0, 1.0])

# Finding sites. A probe, the size of a typical metal atom, is lowered onto each.
NEAR = 3.2  # between the atoms of a bridge or hollow, at most
SURFACE_DEPTH = 3  # an atom of a slab that lies deeper is part of no site
PROBE_RADIUS = 1.3
PROBE_GAP = 0.5  # the probe must come closer than this to every atom of the site
SURROUNDING_ATOMS = 24  # two sites are the same if the distances to so many atoms agree
SAME_DISTANCE = 0.05

# Placing atoms. Candidates are identified by their positions, so these must not change.
OFF_CENTRE = np.array([0.12, 0.07, 0])
TILTED = np.array([0.15, 0.1, 0.9836])  # about 10° off the site's outward direction
CLUSTER_SPACING = 1.9  # covalent radii between neighbours
ADSORBATE_OVERLAP = 0.1


class Site(NamedTuple):
    """A point on a support, and the unit vector that leads away from it. Both have shape (3,)."""

    point: Floats
    outward: Floats


class _FoundSite(NamedTuple):
    name: str
    site: Site
    surroundings: Floats  # from the probe to the surfaces of the nearest atoms, in rising order


def _with_images(structure: Structure) -> tuple[Floats, Floats]:
    """Give positions and covalent radii, with those of the surrounding cells."""
    reach = [range(-2, 3) if repeats else [0] for repeats in structure.periodic]
    shifts = np.array(list(product(*reach))) @ structure.cell
    positions = (shifts[:, None] + structure.positions).reshape(-1, 3)
    return positions, np.tile(covalent_radii()[structure.numbers], len(shifts))


def _landed(structure: Structure, site: Site, atoms: Floats, radii: Floats) -> Floats:
    """Lower spheres onto the site from afar, together, until one touches the structure.

    `atoms` are their centres relative to the site, shape (spheres, 3). The result is where they
    come to rest, in the structure's own coordinates.
    """
    others, other_radii = _with_images(structure)
    offsets = others[None] - (site.point + atoms)[:, None]  # shape (spheres, others, 3)
    along = offsets @ site.outward
    sideways_squared = np.square(offsets).sum(axis=2) - along**2
    # By Pythagoras: how far above the other atom a sphere is, squared, when the two touch.
    rise_squared = (radii[:, None] + other_radii) ** 2 - sideways_squared
    can_touch = rise_squared > 0
    heights = along[can_touch] + np.sqrt(rise_squared[can_touch])
    height = heights.max() if len(heights) else 0.0
    return site.point + atoms + height * site.outward


def _groups(support: Structure, size: int) -> Iterator[tuple[list[int], Floats]]:
    """Yield each set of one, two or three atoms that are all near each other, with positions."""
    near = neighbours(support, most=14, cutoff=NEAR)
    for atom, position in enumerate(support.positions):
        partners = np.flatnonzero(near.real[atom] & (near.others[atom] >= atom))
        for combination in combinations(partners, size - 1):
            chosen = list(combination)
            corners = position + np.vstack([np.zeros(3), near.vectors[atom, chosen]])
            # All are near the first atom, so only a triangle has a side that is left to check.
            if size < 3 or np.linalg.norm(corners[2] - corners[1]) < NEAR:
                yield [atom, *near.others[atom, chosen]], corners


def site_above(support: Structure, point: Floats) -> Site:
    """Make a site at a point. Outward is up on a slab, and away from the middle of a cluster."""
    if support.periodic.any():
        return Site(point, UP)
    outward = point - support.positions.mean(axis=0)
    length = np.linalg.norm(outward)
    return Site(point, outward / length if length > 0.1 else UP)


def _reachable_sites(support: Structure, kind: str) -> Iterator[_FoundSite]:
    images, radii = _with_images(support)
    is_slab = support.periodic.any()
    deepest = support.positions[:, 2].max() - SURFACE_DEPTH
    for atoms, corners in _groups(support, ATOMS_OF_SITE[kind]):
        if is_slab and corners[:, 2].min() < deepest:
            continue
        site = site_above(support, corners.mean(axis=0))
        probe = _landed(support, site, np.zeros((1, 3)), np.array([PROBE_RADIUS]))
        gaps = np.linalg.norm(corners - probe, axis=1) - radii[atoms] - PROBE_RADIUS
        if gaps.max() < PROBE_GAP:
            symbols = sorted(SYMBOLS[number] for number in support.numbers[atoms])
            distances = np.sort(np.linalg.norm(images - probe, axis=1) - radii)
            yield _FoundSite("-".join([kind, *symbols]), site, distances[:SURROUNDING_ATOMS])


def distinct_sites(support: Structure, kinds: Collection[str]) -> dict[str, Site]:
    """Find the sites of these kinds that a metal can reach: the first of any that are alike.

    They are named as in "top-O" or "bridge-Al-O", with a number where several share a name.
    """
    distinct: list[_FoundSite] = []
    for kind in ATOMS_OF_SITE:
        if kind not in kinds:
            continue
        for found in _reachable_sites(support, kind):
            differences = (np.abs(found.surroundings - kept.surroundings) for kept in distinct)
            if all(difference.max() > SAME_DISTANCE for difference in differences):
                distinct.append(found)

    totals = Counter(found.name for found in distinct)
    so_far: Counter[str] = Counter()
    sites = {}
    for name, site, _ in distinct:
        so_far[name] += 1
        sites[f"{name}-{so_far[name]}" if totals[name] > 1 else name] = site
    return sites


def _compact_cluster(count: int) -> Floats:
    """Give the close-packed points nearest to a tetrahedral hole, one unit apart and centred."""
    basis = np.array([[1, 0, 0], [0.5, 0.75**0.5, 0], [0.5, 12**-0.5, (2 / 3) ** 0.5]])
    points = np.array(list(product(range(-4, 5), repeat=3))) @ basis
    hole = basis.sum(axis=0) / 4
    distances = np.linalg.norm(points - hole, axis=1).round(6)
    nearest_then_lowest = np.lexsort([points[:, 2], distances])
    kept = points[nearest_then_lowest[:count]]
    return kept - kept.mean(axis=0)


def _pointing(vectors: Floats, outward: Floats) -> Floats:
    """Rotate vectors, shape (..., 3), so that their z axis points outward."""
    least_parallel_axis = np.eye(3)[np.abs(outward).round(6).argmin()]
    side = np.cross(outward, least_parallel_axis)
    side /= np.linalg.norm(side)
    return vectors @ np.array([side, np.cross(outward, side), outward])


def off_centre(site: Site) -> Site:
    """Move a site a little sideways, or a metal on it would stay there even on a saddle point."""
    return site._replace(point=site.point + _pointing(OFF_CENTRE, site.outward))


def with_metal(support: Structure, site: Site, metal: str) -> Structure:
    """Put an atom or a cluster on the site. `metal` is a name such as Pt, Ru4 or "none"."""
    number, count = cluster_of(metal)
    if not count:
        return support
    radius = covalent_radii()[number]
    atoms = _pointing(CLUSTER_SPACING * radius * _compact_cluster(count), site.outward)
    positions = _landed(support, site, atoms, np.full(count, radius))
    return support.plus([number] * count, positions, METAL)


def with_adsorbate(bare: Structure, site: Site, adsorbate: str) -> Structure:
    """Put one of `MOLECULES` on the outermost metal atom, or on the site if there is no metal."""
    metals = bare.positions[bare.roles == METAL]
    if len(metals):
        outermost = metals[(metals @ site.outward).round(6).argmax()]
        tilted = _pointing(TILTED, site.outward)  # which keeps it off saddle points
        site = Site(outermost, tilted / np.linalg.norm(tilted))
    molecule = MOLECULES[adsorbate].structure
    atoms = _pointing(molecule.positions, site.outward)
    radii = covalent_radii()[molecule.numbers] - ADSORBATE_OVERLAP
    return bare.plus(molecule.numbers, _landed(bare, site, atoms, radii), ADSORBATE)
