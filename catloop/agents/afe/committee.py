"""A fitted committee of linear models on engineered features."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from itertools import pairwise

import numpy as np

from catloop.agents.afe.options import AFEOptions
from catloop.agents.model import Arrays, Posterior
from catloop.arrays import Bools, Floats, Ints, under, within
from catloop.chemistry.elements import PropertyTable
from catloop.chemistry.engineered import ALONE, FeatureLibrary, terms
from catloop.parallel import run_all
from catloop.points import Points
from catloop.scaling import Scaling

BLOCK = 512  # candidates at a time: their terms stay in the cache
OVERSHOOT = 0.1  # how far a prediction may leave the measured range, as a share of it
FARTHEST = 3.0  # robust standard deviations at which a feature stops adding distance
FEWEST_OUT_OF_BAG = 5  # members that must not have seen a row to give it a held-out prediction


@dataclass(frozen=True)
class Committee:
    """Linear models that each predict from a few terms of the feature library.

    The members' terms lie end to end, and the member with the best selection score is first.
    """

    library: FeatureLibrary
    table: PropertyTable
    starts: Ints  # (members + 1,): where each member's terms begin
    factors: Ints  # (terms, 2), as `engineered.terms` takes them
    slopes: Floats  # (terms,)
    term_range: Floats  # (2, terms): the lowest and highest value that its member saw
    term_scaling: Floats  # (2, terms): the median and robust spread
    intercepts: Floats  # (members,)
    scores: Floats  # (members,): the selection scores, in the results' unit
    result_range: Floats  # (2,): the limits of a prediction
    out_of_bag: Floats  # (2, training rows): mean and spread; empty if the committee cannot tell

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
        """Select and fit the members on results `y` of shape (rows,).

        Rows with the same number in `groups` are always left out together.
        """
        from catloop.agents.afe.members import MOST_ROWS_FITTED, MemberFitter  # imports numba

        library = FeatureLibrary.fit(points, table)
        primary = library.primary(points, table)
        fitter = MemberFitter(library, primary, y, groups, options, seed, n_jobs)
        unseen = None
        if options.members > 1:
            members, unseen = fitter.committee()
        else:
            members = [fitter.single()]
        ranking = np.argsort([member.score for member in members], kind="stable")
        members = [members[i] for i in ranking]
        factors = np.concatenate([member.factors for member in members])
        margin = OVERSHOOT * np.ptp(y)
        sample = primary[:, :: 1 + len(y) // MOST_ROWS_FITTED]
        committee = cls(
            library,
            table,
            starts=np.cumsum([0] + [len(member.slopes) for member in members]),
            factors=factors,
            slopes=np.concatenate([member.slopes for member in members]),
            term_range=np.concatenate([[member.low, member.high] for member in members], axis=1),
            term_scaling=np.array(Scaling.robust(terms(sample, factors).T)),
            intercepts=np.array([member.intercept for member in members]),
            scores=np.array([member.score for member in members]),
            result_range=np.array([y.min() - margin, y.max() + margin]),
            out_of_bag=np.empty((2, 0)),
        )
        if unseen is None or unseen.sum(axis=0).min() < FEWEST_OUT_OF_BAG:
            return committee
        return replace(committee, out_of_bag=committee._out_of_bag(points, unseen[ranking]))

    def _out_of_bag(self, points: Points, unseen: Bools) -> Floats:
        """Predict each training row by the members that did not see it."""
        both = self._by_blocks(points, lambda values: np.vstack(self._votes(values)))
        votes, unclipped = np.split(both, 2)
        mean = np.nanmedian(np.where(unseen, votes, np.nan), axis=0)
        return np.array([mean, np.sqrt(np.square(unclipped - mean).mean(axis=0, where=unseen))])

    def _by_blocks(self, points: Points, work: Callable[[Floats], Floats]) -> Floats:
        """Join what `work` makes of each block's terms, which have the shape (terms, rows)."""

        def block(first: int) -> Floats:
            primary = self.library.primary(points[first : first + BLOCK], self.table)
            return work(np.nan_to_num(terms(primary, self.factors), copy=False))

        return np.concatenate(run_all(block, range(0, len(points) or 1, BLOCK)), axis=1)

    def _votes(self, values: Floats) -> tuple[Floats, Floats]:
        """Each member's prediction, and what it would be unclipped, both of shape (members, rows).

        Clipped to the range that its member saw, a term that blows up does no harm. But members
        that are clipped agree falsely, so the spread is taken from the unclipped votes.
        """
        clipped = np.clip(values, *self.term_range[:, :, None])
        votes = np.empty((2, len(self.intercepts), values.shape[1]))
        np.clip(values, -1e200, 1e200, out=values)
        for member, (first, end) in enumerate(pairwise(self.starts)):
            votes[0, member] = self.slopes[first:end] @ clipped[first:end]
            votes[1, member] = self.slopes[first:end] @ values[first:end]
        votes += self.intercepts[:, None]
        low, high = self.result_range
        span = high - low
        return np.clip(votes[0], low, high), np.clip(votes[1], low - span / 2, high + span / 2)

    def predict(self, points: Points) -> Posterior:
        """Return the members' median and their spread about it, in the results' unit."""

        def summarise(values: Floats) -> Floats:
            votes, unclipped = self._votes(values)
            mean = np.median(votes, axis=0)
            return np.array([mean, np.sqrt(np.square(unclipped - mean).mean(axis=0))])

        return Posterior(*self._by_blocks(points, summarise))

    def embed(self, points: Points) -> Floats:
        """Return all members' terms, robustly scaled and clipped, shape (rows, terms)."""
        median, spread = self.term_scaling[:, :, None]

        def scale(values: Floats) -> Floats:
            np.clip(values, median - FARTHEST * spread, median + FARTHEST * spread, out=values)
            return np.asarray((values - median) / (spread * len(values) ** 0.5), dtype=np.float32)

        return self._by_blocks(points, scale).T

    def best_terms(self, points: Points) -> Floats:
        """Return the values of the best member's terms, shape (rows, its terms)."""
        return self._by_blocks(points, lambda values: values[: self.starts[1]].copy()).T

    def term_names(self, member: int = 0) -> list[str]:
        """Write each of a member's terms as a formula. Member 0 is the best."""
        return [
            " * ".join(self.library.name(factor) for factor in factors if factor != ALONE)
            for factors in self.factors[self.starts[member] : self.starts[member + 1]]
        ]

    def formula(self, member: int = 0) -> str:
        """Write a member's whole prediction as a formula."""
        slopes = self.slopes[self.starts[member] :]
        parts = [
            f"{'-' if slope < 0 else '+'} {abs(slope):.6g} * {name}"
            for slope, name in zip(slopes, self.term_names(member), strict=False)
        ]
        return " ".join([f"{self.intercepts[member]:.6g}", *parts])

    def arrays(self) -> Arrays:
        """Return all that is needed, besides the property table, to rebuild this committee."""
        own = {name: getattr(self, name) for name in _ARRAY_FIELDS}
        return own | under(vars(self.library), "library.")

    @classmethod
    def from_arrays(cls, arrays: Arrays, table: PropertyTable) -> "Committee":
        """Rebuild a committee from what `arrays` returned."""
        library = FeatureLibrary(**within(arrays, "library."))
        return cls(library, table, **{name: arrays[name] for name in _ARRAY_FIELDS})


# Saved fits hold the arrays under these names, and those of the library's fields.
_ARRAY_FIELDS = [each.name for each in fields(Committee) if each.name not in ("library", "table")]
