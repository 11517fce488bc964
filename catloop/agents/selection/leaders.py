"""The best-scored candidates that a search has met so far."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from catloop.agents.selection.fronts import is_covered, on_front
from catloop.arrays import Bools, Floats
from catloop.points import Points, Schema


class Scored(NamedTuple):
    """Candidates with the terms of their scores, shape (terms, rows)."""

    points: Points
    terms: Floats


@dataclass
class Leaders:
    """The `keep` best distinct candidates, the best first, then the rest of the Pareto front."""

    points: Points
    terms: Floats  # shape (terms, rows)
    keep: int
    keeps_front: bool
    front: Floats | None = None  # the terms of the front's members

    @classmethod
    def empty(cls, schema: Schema, keep: int, keeps_front: bool = False) -> "Leaders":
        """Start with no candidate."""
        return cls(Points.of([], schema), np.empty((1, 0)), keep, keeps_front)

    def could_enter(self, terms: Floats) -> Bools:
        """Say which candidates with these terms, or upper bounds on them, `offer` might keep."""
        is_full = len(self.points) >= self.keep
        score_to_beat = self.terms[:, self.keep - 1].sum() if is_full else -np.inf
        beats_it = terms.sum(axis=0) > score_to_beat
        return beats_it if self.front is None else beats_it | ~is_covered(terms, self.front)

    def offer(self, scored: Scored) -> None:
        """Keep those of these candidates that belong among the leaders."""
        points, terms = scored
        if not len(points):
            return
        if len(self.points):
            points = Points.joined([self.points, points])
            terms = np.hstack([self.terms, terms])
        rows = np.sort(np.unique(points.keys(), return_index=True)[1])
        rows = rows[np.argsort(-terms[:, rows].sum(axis=0), kind="stable")]
        kept = np.arange(len(rows)) < self.keep
        if self.keeps_front:
            is_on_front = on_front(terms[:, rows])
            self.front = terms[:, rows[is_on_front]]
            kept |= is_on_front
        self.points = points[rows[kept]]
        self.terms = terms[:, rows[kept]]
