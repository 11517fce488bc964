"""Supports, their distinct sites, and metals and adsorbates placed on them."""

from collections import Counter
from collections.abc import Collection, Iterator
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from catloop.arrays import Floats
from catloop.atomistic.adsorbates import MOLECULES
from catloop.atomistic.neighbours import covalent_radii, neighbours
from catloop.atomistic.structure import ADSORBATE, METAL, SYMBOLS, Structure, cluster_of

SITE_KINDS = ("top", "bridge", "hollow")
UP = np.array([0.0, 0.0, 1.0])
LAYER_GAP = 0.5  # Å
LEAST_VACUUM = 5.0
NEAR = 3.2  # between the atoms of a bridge or hollow
PROBE = 1.3  # the radius of a typical metal atom


class Site(NamedTuple):
    point: Floats
    outward: Floats


def as_support(structure: Structure) -> Structure:
    """A cluster as it is, or a slab in one piece that lies and repeats in the xy plane."""
    if not structure.periodic.any():
        return structure.changed(cell=np.zeros((3, 3)))
    if not structure.periodic[:2].all():
        raise ValueError("must repeat along its first two cell vectors.")
    a, b, c = structure.cell
    normal = np.cross(a, b) / np.linalg.norm(np.cross(a, b))
    normal *= -1 if normal @ c < 0 else 1
    along = a / np.linalg.norm(a)
    slab = structure.turned(np.array([along, np.cross(normal, along), normal]))
    positions, cell = slab.positions.copy(), slab.cell.copy()
    if structure.periodic[2]:
        positions -= np.floor(positions[:, 2:] / cell[2, 2]) * cell[2]
        heights = np.sort(positions[:, 2])
        gaps = np.diff(heights, append=heights[0] + cell[2, 2])
        if gaps.max() < LEAST_VACUUM:
            raise ValueError("has no vacuum along its third vector. To cut a slab, give `miller`.")
        positions -= (positions[:, 2:] > heights[gaps.argmax()]) * cell[2]
    positions[:, 2] -= positions[:, 2].min()
    cell[2], cell[:, 2] = 0, 0
    return slab.changed(positions=positions, cell=cell, periodic=np.array([True, True, False]))


def cut_slab(
    bulk: Structure, miller: tuple[int, int, int], thickness: float, repeat: tuple[int, int]
) -> Structure:
    """Of the terminations, the one that pymatgen finds to be least polar."""
    from pymatgen.core.structure import Structure as Crystal
    from pymatgen.core.surface import SlabGenerator

    if not bulk.periodic.all() or not any(miller):
        raise ValueError("needs a bulk crystal, and a Miller index that is not zero, to be cut.")
    crystal = Crystal(bulk.cell, bulk.numbers.tolist(), bulk.positions, coords_are_cartesian=True)
    slabs = SlabGenerator(crystal, miller, thickness, 15, lll_reduce=True).get_slabs()
    slab = max(slabs, key=lambda x: x.is_symmetric()) * (*repeat, 1)
    return Structure.of(slab.atomic_numbers, slab.cart_coords, slab.lattice.matrix, name=bulk.name)


def with_fixed_layers(slab: Structure, layers: float) -> Structure:
    heights = np.sort(slab.positions[:, 2])
    starts = heights[np.diff(heights, prepend=-np.inf) > LAYER_GAP]
    lowest_free = starts[int(layers)] if layers < len(starts) else np.inf
    return slab.changed(fixed=slab.fixed | (slab.positions[:, 2] < lowest_free))


def _with_images(structure: Structure) -> tuple[Floats, Floats]:
    """Positions and covalent radii, with those of the surrounding cells."""
    reach = [range(-2, 3) if repeats else [0] for repeats in structure.periodic]
    shifts = np.array(list(product(*reach))) @ structure.cell
    positions = (shifts[:, None] + structure.positions).reshape(-1, 3)
    return positions, np.tile(covalent_radii()[structure.numbers], len(shifts))


def _landed(structure: Structure, site: Site, atoms: Floats, radii: Floats) -> Floats:
    """These atoms, lowered onto the site from afar until one touches the structure."""
    others, other_radii = _with_images(structure)
    offsets = others[None] - (site.point + atoms)[:, None]
    along = offsets @ site.outward
    room = (radii[:, None] + other_radii) ** 2 - (np.square(offsets).sum(axis=2) - along**2)
    heights = (along + np.sqrt(np.abs(room)))[room > 0]
    return site.point + atoms + (heights.max() if len(heights) else 0.0) * site.outward


def _groups(support: Structure, size: int) -> Iterator[tuple[list[int], Floats]]:
    """Each set of so many atoms that are all near each other, with their positions."""
    near = neighbours(support, 14, NEAR)
    for atom, position in enumerate(support.positions):
        places = np.flatnonzero(near.real[atom] & (near.others[atom] >= atom))
        for chosen in map(list, combinations(places, size - 1)):
            corners = position + np.vstack([np.zeros(3), near.vectors[atom, chosen]])
            if np.linalg.norm(corners[-1] - corners[size // 2]) < NEAR:
                yield [atom, *near.others[atom, chosen]], corners


def site_above(support: Structure, point: Floats) -> Site:
    if support.periodic.any():
        return Site(point, UP)
    outward = point - support.positions.mean(axis=0)
    length = np.linalg.norm(outward)
    return Site(point, outward / length if length > 0.1 else UP)


def distinct_sites(support: Structure, kinds: Collection[str]) -> dict[str, Site]:
    """Sites whose atoms a metal can reach. Of those with the same surroundings, the first."""
    images, radii = _with_images(support)
    found: list[tuple[str, Site, Floats]] = []
    for size, kind in enumerate(SITE_KINDS, 1):
        for atoms, corners in _groups(support, size) if kind in kinds else ():
            if support.periodic.any() and corners[:, 2].min() < support.positions[:, 2].max() - 3:
                continue
            site = site_above(support, corners.mean(axis=0))
            probe = _landed(support, site, np.zeros((1, 3)), np.array([PROBE]))
            gaps = np.linalg.norm(corners - probe, axis=1) - radii[atoms] - PROBE
            around = np.sort(np.linalg.norm(images - probe, axis=1) - radii)[:24]
            if gaps.max() < 0.5 and all(np.abs(around - x).max() > 0.05 for _, _, x in found):
                name = "-".join([kind, *sorted(SYMBOLS[z] for z in support.numbers[atoms])])
                found.append((name, site, around))
    totals, sites = Counter(name for name, _, _ in found), {}
    for row, (name, site, _) in enumerate(found):
        number = sum(name == other for other, _, _ in found[: row + 1])
        sites[f"{name}-{number}" if totals[name] > 1 else name] = site
    return sites


def _compact(count: int) -> Floats:
    """The close-packed points nearest to a tetrahedral hole, one unit apart."""
    basis = np.array([[1, 0, 0], [0.5, 0.75**0.5, 0], [0.5, 12**-0.5, (2 / 3) ** 0.5]])
    points = np.array(list(product(range(-4, 5), repeat=3))) @ basis
    distances = np.linalg.norm(points - basis.sum(axis=0) / 4, axis=1).round(6)
    kept = points[np.lexsort([points[:, 2], distances])[:count]]
    return kept - kept.mean(axis=0)


def _pointing(atoms: Floats, outward: Floats) -> Floats:
    side = np.cross(outward, np.eye(3)[np.abs(outward).round(6).argmin()])
    side /= np.linalg.norm(side)
    return atoms @ np.array([side, np.cross(outward, side), outward])


def off_centre(site: Site) -> Site:
    """A metal put exactly on a symmetric site would stay there, even on a saddle point."""
    return site._replace(point=site.point + _pointing(np.array([0.12, 0.07, 0]), site.outward))


def with_metal(support: Structure, site: Site, metal: str) -> Structure:
    number, count = cluster_of(metal)
    if not count:
        return support
    radii = np.full(count, covalent_radii()[number])
    atoms = _pointing(1.9 * radii[0] * _compact(count), site.outward)
    return support.plus([number] * count, _landed(support, site, atoms, radii), METAL)


def with_adsorbate(bare: Structure, site: Site, adsorbate: str) -> Structure:
    """On the outermost metal atom, or else on the site. A tilt keeps it off saddle points."""
    if len(metals := bare.positions[bare.roles == METAL]):
        tilt = _pointing(np.array([0.15, 0.1, 0.9836]), site.outward)
        site = Site(metals[(metals @ site.outward).round(6).argmax()], tilt / np.linalg.norm(tilt))
    molecule = MOLECULES[adsorbate].structure
    atoms = _pointing(molecule.positions, site.outward)
    radii = covalent_radii()[molecule.numbers] - 0.1
    return bare.plus(molecule.numbers, _landed(bare, site, atoms, radii), ADSORBATE)
