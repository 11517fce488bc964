"""Find structures that are the same but for rotation, mirroring, atom order or choice of cell."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from catloop.arrays import Floats, Ints
from catloop.atomistic.neighbours import neighbours
from catloop.atomistic.structure import Structure

TOLERANCE = 0.005  # Å
FEWEST_FORMULAS = 10  # to split by


def _fingerprint(structure: Structure) -> Floats:
    """For each element, the mean and the largest distance to each of the nearest neighbours."""
    uncached = structure.changed()  # so that a large pool does not keep all its neighbours
    distances = np.linalg.norm(neighbours(uncached, most=40, cutoff=8.0).vectors, axis=2)
    parts = []
    for number in np.unique(structure.numbers):
        of_element = distances[structure.numbers == number]
        parts += [of_element.mean(axis=0), of_element.max(axis=0)]
    return np.concatenate(parts)


def originals(structures: Sequence[Structure]) -> Ints:
    """Give, for each structure, the index of the first that it is a copy of, or its own."""
    comparable = defaultdict(list)
    for index, structure in enumerate(structures):
        comparable[structure.formula, structure.charge, structure.periodic.sum()].append(index)
    original = np.arange(len(structures))
    for indices in comparable.values():
        if len(indices) > 1:
            fingerprints = np.array([_fingerprint(structures[index]) for index in indices])
            for index, match in zip(indices, _first_matches(fingerprints), strict=True):
                original[index] = original[indices[match]]
    return original


def _first_matches(fingerprints: Floats) -> list[int]:
    """Give, for each row, the first row that agrees with it everywhere, which may be itself."""
    # Copies have close means, which spares comparing every pair.
    means = fingerprints.mean(axis=1)
    by_mean = np.argsort(means)
    starts, ends = np.searchsorted(means[by_mean], [means - TOLERANCE, means + TOLERANCE])
    matches = []
    for fingerprint, start, end in zip(fingerprints, starts, ends, strict=True):
        near = by_mean[start:end]
        agrees = np.abs(fingerprints[near] - fingerprint).max(axis=1) < TOLERANCE
        matches.append(int(near[agrees].min()))
    return matches


def split_groups(structures: Sequence[Structure]) -> Ints:
    """Number the groups that no split into training and test may divide. Shape (structures,).

    A group is a formula. Where formulas are too few or too uneven, it is a set of copies.
    """
    formulas = [structure.formula for structure in structures]
    _, groups, sizes = np.unique(formulas, return_inverse=True, return_counts=True)
    if len(sizes) >= FEWEST_FORMULAS and sizes.max() <= len(structures) / 2:
        return groups
    _, groups = np.unique(originals(structures), return_inverse=True)
    return groups
