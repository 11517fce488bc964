"""Each atom's neighbours in a periodic or finite structure."""

from functools import cache
from typing import NamedTuple

import numpy as np

from catloop.arrays import Bools, Floats, Ints
from catloop.atomistic.structure import Structure
from catloop.chemistry.elements import builtin_elements

BOND_TOLERANCE = 1.25  # times the sum of the covalent radii


class Pairs(NamedTuple):
    centres: Ints
    others: Ints
    vectors: Floats  # from the centre to the other
    distances: Floats
    shifts: Ints  # the other's cell


class Neighbours(NamedTuple):
    """Atoms by places, the nearest first. A place that is not `real` is padding."""

    others: Ints
    vectors: Floats
    real: Bools


@cache
def covalent_radii() -> Floats:
    """In Å, by atomic number."""
    table = builtin_elements()
    return np.r_[0, table.values[:, table.properties.index("covalent_radius_cordero")] / 100]


def pairs_within(structure: Structure, cutoff: float) -> Pairs:
    from vesin import NeighborList

    box = structure.cell.copy()
    if structure.periodic.any() and not structure.periodic.all():
        # vesin needs three independent vectors, whether or not they repeat.
        repeating = box[structure.periodic]
        box[~structure.periodic] = np.linalg.svd(repeating)[2][len(repeating) :]
    centres, others, vectors, distances, shifts = NeighborList(
        cutoff=cutoff, full_list=True, n_threads=1
    ).compute(structure.positions, box, structure.periodic, "ijDdS")
    return Pairs(centres.astype(int), others.astype(int), vectors, distances, shifts)


def nearest_pairs(structure: Structure, most: int, cutoff: float) -> tuple[Pairs, Ints]:
    """Up to `most` pairs for each centre, in order of centre and distance, and their ranks."""
    radius = min(cutoff, 1.9 * most ** (1 / 3))  # enough at the density of most solids
    while True:
        pairs = pairs_within(structure, radius)
        counts = np.bincount(pairs.centres, minlength=len(structure))
        if radius == cutoff or counts.min() >= most:
            break
        radius = min(cutoff, 1.4 * radius)
    # Equal distances are put in a fixed order, since a tie at the last place changes the result.
    image = pairs.shifts @ np.array([4096, 64, 1])
    key = (pairs.centres << 32) + (np.rint(pairs.distances * 1e5).astype(int) << 7)
    order = np.lexsort([(pairs.others << 20) + image, key + structure.numbers[pairs.others]])
    ranks = np.arange(len(order)) - np.repeat(np.cumsum(counts) - counts, counts)
    return Pairs._make(part[order[ranks < most]] for part in pairs), ranks[ranks < most]


def neighbours(structure: Structure, most: int, cutoff: float) -> Neighbours:
    key = ("neighbours", most, cutoff)
    if key not in structure.cache:
        pairs, ranks = nearest_pairs(structure, most, cutoff)
        others = np.repeat(np.arange(len(structure), dtype=np.int32)[:, None], most, axis=1)
        vectors = np.full((len(structure), most, 3), [cutoff, 0, 0], dtype=np.float32)
        real = np.zeros(others.shape, dtype=bool)
        places = (pairs.centres, ranks)
        others[places], vectors[places], real[places] = pairs.others, pairs.vectors, True
        structure.cache[key] = Neighbours(others, vectors, real)
    return structure.cache[key]


def bonds(structure: Structure, tolerance: float = BOND_TOLERANCE) -> Pairs:
    radii = tolerance * covalent_radii()[structure.numbers]
    pairs = pairs_within(structure, 2 * radii.max())
    bonded = pairs.distances < radii[pairs.centres] + radii[pairs.others]
    return Pairs._make(part[bonded] for part in pairs)


def alike_atoms(numbers: Ints, near: Neighbours, rounds: int = 10) -> Ints:
    """Number the classes of atoms that have the same bond graph and bond lengths around them."""
    radii = covalent_radii()[numbers]
    distances = np.linalg.norm(near.vectors, axis=2)
    bonded = near.real & (distances < BOND_TOLERANCE * (radii[:, None] + radii[near.others]))
    codes = np.random.default_rng(0).integers(2**40, size=(2, len(numbers)))
    classes = np.unique(numbers, return_inverse=True)[1]
    for _ in range(rounds):
        around = codes[0, classes] + (codes[1, classes[near.others]] * bonded).sum(axis=1)
        finer = np.unique(around, return_inverse=True)[1]
        if finer.max() == classes.max():
            break
        classes = finer
    lengths = np.where(bonded, distances, 0).max(axis=1)
    means = np.bincount(classes, lengths) / np.bincount(classes)
    return classes if np.abs(lengths - means[classes]).max() < 0.15 else np.arange(len(numbers))
