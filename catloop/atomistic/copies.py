"""Find structures that are the same but for rotation, mirroring, atom order or choice of cell."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from catloop.arrays import Floats, Ints
from catloop.atomistic.neighbours import neighbours
from catloop.atomistic.structure import Structure

TOLERANCE = 0.005  # Å
FEWEST_FORMULAS = 10


def _fingerprint(structure: Structure) -> Floats:
    """For each element, the mean and the largest distance to each of the nearest neighbours."""
    distances = np.linalg.norm(neighbours(structure.changed(), 40, 8.0).vectors, axis=2)
    by_element = [distances[structure.numbers == z] for z in np.unique(structure.numbers)]
    return np.concatenate([np.r_[each.mean(axis=0), each.max(axis=0)] for each in by_element])


def originals(structures: Sequence[Structure]) -> Ints:
    """For each structure, the first one that it is a copy of, which may be itself."""
    alike = defaultdict(list)
    for row, each in enumerate(structures):
        alike[each.formula, each.charge, each.periodic.sum()].append(row)
    first = np.arange(len(structures))
    for rows in (rows for rows in alike.values() if len(rows) > 1):
        prints = np.array([_fingerprint(structures[row]) for row in rows])
        # Copies have close means, which spares comparing every pair.
        means = prints.mean(axis=1)
        order = np.argsort(means)
        spans = np.searchsorted(means[order], [means - TOLERANCE, means + TOLERANCE]).T
        for i, (low, high) in enumerate(spans):
            near = order[low:high]
            same = near[np.abs(prints[near] - prints[i]).max(axis=1) < TOLERANCE]
            first[rows[i]] = first[rows[same.min()]]
    return first


def split_groups(structures: Sequence[Structure]) -> Ints:
    """Groups that no split may divide: formulas, or copies where there are few formulas."""
    _, groups, sizes = np.unique(
        [x.formula for x in structures], return_inverse=True, return_counts=True
    )
    if len(sizes) >= FEWEST_FORMULAS and sizes.max() <= len(structures) / 2:
        return groups
    return np.unique(originals(structures), return_inverse=True)[1]
