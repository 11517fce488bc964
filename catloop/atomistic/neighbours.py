"""Each atom's neighbours in a periodic or finite structure."""

from functools import cache
from typing import NamedTuple

import numpy as np

from catloop.arrays import Bools, Floats, Ints
from catloop.atomistic.structure import Structure
from catloop.chemistry.elements import builtin_elements

BOND_TOLERANCE = 1.25  # times the sum of the covalent radii
SAME_BOND_LENGTH = 0.15  # Å


class Pairs(NamedTuple):
    """Pairs of atoms, each listed from both of its ends."""

    centres: Ints  # indices of atoms, shape (pairs,)
    others: Ints  # shape (pairs,)
    vectors: Floats  # from the centre to the other: shape (pairs, 3), in Å
    distances: Floats  # shape (pairs,), in Å
    shifts: Ints  # the other's cell, in cell vectors: shape (pairs, 3)

    def taken(self, rows: Bools | Ints) -> "Pairs":
        """Keep the pairs of this mask, or of these indices in their order."""
        return Pairs._make(array[rows] for array in self)


class Neighbours(NamedTuple):
    """Equally many neighbours for every atom, the nearest first, padded where it has fewer."""

    others: Ints  # indices of atoms, shape (atoms, most)
    vectors: Floats  # from the atom to the other: shape (atoms, most, 3), in Å
    real: Bools  # shape (atoms, most); False for padding, which is the atom itself at the cutoff


@cache
def covalent_radii() -> Floats:
    """Give Cordero's radii in Å, indexed by atomic number."""
    table = builtin_elements()
    picometres = table.values[:, table.properties.index("covalent_radius_cordero")]
    return np.concatenate([[0], picometres / 100])


def pairs_within(structure: Structure, cutoff: float) -> Pairs:
    """Find all pairs that are closer than `cutoff` Å, periodic images included."""
    from vesin import NeighborList

    box = structure.cell.copy()
    if structure.periodic.any() and not structure.periodic.all():
        # vesin needs three independent vectors, whether or not they repeat.
        repeating = box[structure.periodic]
        _, _, directions = np.linalg.svd(repeating)
        box[~structure.periodic] = directions[len(repeating) :]
    search = NeighborList(cutoff=cutoff, full_list=True, n_threads=1)
    centres, others, vectors, distances, shifts = search.compute(
        structure.positions, box, structure.periodic, "ijDdS"
    )
    return Pairs(centres.astype(int), others.astype(int), vectors, distances, shifts)


def nearest_pairs(structure: Structure, most: int, cutoff: float) -> tuple[Pairs, Ints]:
    """Find up to `most` pairs for each centre within `cutoff` Å, in order of centre and distance.

    Also gives each pair's rank among those of its centre, from 0: shape (pairs,).
    """
    # A short search is much faster, and this radius is enough at the density of most solids.
    radius = min(cutoff, 1.9 * most ** (1 / 3))
    while True:
        pairs = pairs_within(structure, radius)
        counts = np.bincount(pairs.centres, minlength=len(structure))
        if radius == cutoff or counts.min() >= most:
            break
        radius = min(cutoff, 1.4 * radius)
    order = _fixed_order(pairs, structure.numbers)
    first_of_centre = np.cumsum(counts) - counts
    ranks = np.arange(len(order)) - np.repeat(first_of_centre, counts)
    is_kept = ranks < most
    return pairs.taken(order[is_kept]), ranks[is_kept]


def _fixed_order(pairs: Pairs, numbers: Ints) -> Ints:
    """Sort by centre, distance, the other's element, its index and its cell.

    Equal distances need a fixed order, since a tie at the last place changes which atom is kept.
    The keys are packed into the bits of two integers, which sort much faster than seven.
    """
    distance = np.rint(pairs.distances * 1e5).astype(int)
    major = (pairs.centres << 32) + (distance << 7) + numbers[pairs.others]
    minor = (pairs.others << 20) + pairs.shifts @ np.array([4096, 64, 1])
    return np.lexsort([minor, major])


def neighbours(structure: Structure, most: int, cutoff: float) -> Neighbours:
    """Find each atom's `most` nearest neighbours within `cutoff` Å. The structure caches them."""
    key = ("neighbours", most, cutoff)
    if key not in structure.cache:
        pairs, ranks = nearest_pairs(structure, most, cutoff)
        others = np.repeat(np.arange(len(structure), dtype=np.int32)[:, None], most, axis=1)
        vectors = np.full((len(structure), most, 3), [cutoff, 0, 0], dtype=np.float32)
        real = np.zeros(others.shape, dtype=bool)
        others[pairs.centres, ranks] = pairs.others
        vectors[pairs.centres, ranks] = pairs.vectors
        real[pairs.centres, ranks] = True
        structure.cache[key] = Neighbours(others, vectors, real)
    return structure.cache[key]


def bonds(structure: Structure, tolerance: float = BOND_TOLERANCE) -> Pairs:
    """Find the pairs that are closer than `tolerance` times the sum of their covalent radii."""
    radii = tolerance * covalent_radii()[structure.numbers]
    pairs = pairs_within(structure, 2 * radii.max())
    return pairs.taken(pairs.distances < radii[pairs.centres] + radii[pairs.others])


def alike_atoms(numbers: Ints, near: Neighbours, rounds: int = 10) -> Ints:
    """Number the classes of atoms with the same bond graph around them. Shape (atoms,).

    This is Weisfeiler and Leman's refinement, out to `rounds` bonds. If the atoms of any class
    differ in the length of their longest bond, every atom gets a class of its own.
    """
    radii = covalent_radii()[numbers]
    distances = np.linalg.norm(near.vectors, axis=2)
    is_bond = near.real & (distances < BOND_TOLERANCE * (radii[:, None] + radii[near.others]))

    # Each class has two random codes, whose sums stand for an atom with its set of neighbours.
    as_centre, as_neighbour = np.random.default_rng(0).integers(2**40, size=(2, len(numbers)))
    _, classes = np.unique(numbers, return_inverse=True)
    for _round in range(rounds):
        around = (as_neighbour[classes[near.others]] * is_bond).sum(axis=1)
        _, finer = np.unique(as_centre[classes] + around, return_inverse=True)
        if finer.max() == classes.max():
            break
        classes = finer

    longest_bond = np.where(is_bond, distances, 0).max(axis=1)
    class_means = np.bincount(classes, weights=longest_bond) / np.bincount(classes)
    if np.abs(longest_bond - class_means[classes]).max() < SAME_BOND_LENGTH:
        return classes
    return np.arange(len(numbers))
