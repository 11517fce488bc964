"""Pareto fronts. Scores have the shape (objectives, candidates), and larger is better."""

import numpy as np

from catloop.arrays import Bools, Floats

_CELLS = 4_000_000  # compared at a time


def is_covered(scores: Floats, front: Floats) -> Bools:
    """Whether some member of the front is at least as good in every objective."""
    if len(front) == 2 and front.size:  # with two objectives, one sort answers for all
        first, second = front[:, np.argsort(front[0])]
        best_beyond = np.append(np.maximum.accumulate(second[::-1])[::-1], np.nan)
        return best_beyond[np.searchsorted(first, scores[0])] >= scores[1]
    parts = np.array_split(scores, 1 + scores.size * front.shape[1] // _CELLS, axis=1)
    return np.concatenate([np.any(np.all(front[:, None] >= x[:, :, None], 0), 1) for x in parts])


def on_front(scores: Floats) -> Bools:
    """Say which candidates no other beats in every objective. Of equal ones, only the first."""
    order = np.lexsort((*-scores, -scores.sum(axis=0)))  # nothing is beaten by a later one
    found = np.zeros(scores.shape[1], dtype=bool)
    while len(order):
        found[order[0]] = True
        order = order[(scores[:, order] > scores[:, order[:1]]).any(axis=0)]
    return found
