"""A fitted committee of linear models on engineered features."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from itertools import pairwise

import numpy as np

from catloop.agents.afe.options import AFEOptions
from catloop.agents.model import Arrays, Posterior
from catloop.arrays import Bools, Floats, Ints, under
from catloop.chemistry.elements import PropertyTable
from catloop.chemistry.engineered import ALONE, FeatureLibrary, terms
from catloop.parallel import run_all
from catloop.points import Points

BLOCK = 512  # candidates at a time: their terms stay in the cache
OVERSHOOT = 0.1  # how far a prediction may leave the measured range, as a share of it
FARTHEST = 3.0  # robust standard deviations at which a feature stops adding distance
FEWEST_UNSEEING = 5  # members that must not have seen a row to give it a held-out prediction


@dataclass(frozen=True)
class Committee:
    """Members' terms lie end to end, the member with the best selection score first."""

    library: FeatureLibrary
    table: PropertyTable
    starts: Ints
    factors: Ints
    slopes: Floats
    term_range: Floats
    term_scaling: Floats  # rows: median and robust spread
    intercepts: Floats
    scores: Floats
    result_range: Floats
    out_of_bag: Floats  # rows: mean and spread; empty if the committee cannot tell

    @classmethod
    def fit(
        cls,
        points: Points,
        y: Floats,
        groups: Ints,
        table: PropertyTable,
        options: AFEOptions,
        seed: int,
        n_jobs: int = -1,
    ) -> "Committee":
        from catloop.agents.afe.members import MOST_ROWS_FITTED, Trainer  # imports numba

        library = FeatureLibrary.fit(points, table)
        primary = library.primary(points, table)
        trainer = Trainer(library, primary, y, groups, options, seed, n_jobs)
        members, unseen = trainer.committee() if options.members > 1 else ([trainer.single()], None)
        ranking = np.argsort([member.score for member in members], kind="stable")
        members = [members[i] for i in ranking]
        factors = np.concatenate([member.factors for member in members])
        margin = OVERSHOOT * np.ptp(y)
        committee = cls(
            library,
            table,
            np.cumsum([0] + [len(member.slopes) for member in members]),
            factors,
            np.concatenate([member.slopes for member in members]),
            np.concatenate([[member.low, member.high] for member in members], axis=1),
            _robust_scaling(terms(primary[:, :: 1 + len(y) // MOST_ROWS_FITTED], factors)),
            np.array([member.intercept for member in members]),
            np.array([member.score for member in members]),
            np.array([y.min() - margin, y.max() + margin]),
            np.empty((2, 0)),
        )
        if unseen is None or unseen.sum(axis=0).min() < FEWEST_UNSEEING:
            return committee
        return replace(committee, out_of_bag=committee._vote_unseen(points, unseen[ranking]))

    def _vote_unseen(self, points: Points, unseen: Bools) -> Floats:
        votes, free = np.split(self._by_blocks(points, lambda x: np.vstack(self._votes(x))), 2)
        mean = np.nanmedian(np.where(unseen, votes, np.nan), axis=0)
        return np.array([mean, np.sqrt(np.square(free - mean).mean(axis=0, where=unseen))])

    def _by_blocks(self, points: Points, work: Callable[[Floats], Floats]) -> Floats:
        def block(first: int) -> Floats:
            primary = self.library.primary(points[first : first + BLOCK], self.table)
            return work(np.nan_to_num(terms(primary, self.factors), copy=False))

        return np.concatenate(run_all(block, range(0, len(points) or 1, BLOCK)), axis=1)

    def _votes(self, values: Floats) -> tuple[Floats, Floats]:
        """Each member's prediction, and what it would be if the member could extrapolate.

        Held to the range that its member saw, a term that blows up does no harm. But members that
        are held back agree falsely, so the spread is taken from the free votes.
        """
        held = np.clip(values, *self.term_range[:, :, None])
        votes = np.empty((2, len(self.intercepts), values.shape[1]))
        np.clip(values, -1e200, 1e200, out=values)
        for member, (first, end) in enumerate(pairwise(self.starts)):
            votes[0, member] = self.slopes[first:end] @ held[first:end]
            votes[1, member] = self.slopes[first:end] @ values[first:end]
        votes += self.intercepts[:, None]
        (low, high), span = self.result_range, np.ptp(self.result_range)
        return np.clip(votes[0], low, high), np.clip(votes[1], low - span / 2, high + span / 2)

    def predict(self, points: Points) -> Posterior:
        def summarise(values: Floats) -> Floats:
            votes, free = self._votes(values)
            mean = np.median(votes, axis=0)
            return np.array([mean, np.sqrt(np.square(free - mean).mean(axis=0))])

        return Posterior(*self._by_blocks(points, summarise))

    def embed(self, points: Points) -> Floats:
        median, spread = self.term_scaling[:, :, None]

        def scale(values: Floats) -> Floats:
            np.clip(values, median - FARTHEST * spread, median + FARTHEST * spread, out=values)
            return np.asarray((values - median) / (spread * len(values) ** 0.5), dtype=np.float32)

        return self._by_blocks(points, scale).T

    def best_terms(self, points: Points) -> Floats:
        return self._by_blocks(points, lambda values: values[: self.starts[1]].copy()).T

    def term_names(self, member: int = 0) -> list[str]:
        return [
            " * ".join(self.library.name(factor) for factor in factors if factor != ALONE)
            for factors in self.factors[self.starts[member] : self.starts[member + 1]]
        ]

    def formula(self, member: int = 0) -> str:
        slopes = self.slopes[self.starts[member] :]
        parts = [
            f"{'-' if slope < 0 else '+'} {abs(slope):.6g} * {name}"
            for slope, name in zip(slopes, self.term_names(member), strict=False)
        ]
        return " ".join([f"{self.intercepts[member]:.6g}", *parts])

    def arrays(self) -> Arrays:
        own = {field.name: getattr(self, field.name) for field in fields(self)[2:]}
        return own | under(vars(self.library), "library.")

    @classmethod
    def from_arrays(cls, arrays: Arrays, table: PropertyTable) -> "Committee":
        library = FeatureLibrary(*(arrays[f"library.{f.name}"] for f in fields(FeatureLibrary)))
        return cls(library, table, *(arrays[field.name] for field in fields(cls)[2:]))


def _robust_scaling(values: Floats) -> Floats:
    values = np.clip(np.nan_to_num(values), -1e300, 1e300)
    lower, median, upper = np.quantile(values, [0.25, 0.5, 0.75], axis=1)
    # Most rows share one value of a feature such as a minimum, which leaves no quartile range.
    spread = np.maximum((upper - lower) / 1.35, np.abs(values - median[:, None]).mean(axis=1))
    return np.array([median, np.where(spread > 0, spread, 1)])
