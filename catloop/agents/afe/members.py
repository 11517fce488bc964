"""Select and fit the members of a committee, or the paper's single model."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from catloop.agents.afe import scoring, search
from catloop.agents.afe.options import AFEOptions
from catloop.agents.calibration import unseen_rows
from catloop.arrays import Bools, Floats, Ints
from catloop.chemistry.engineered import ALONE, FeatureLibrary, first_order, terms
from catloop.parallel import run_all

CANDIDATES_A_FEATURE = 3  # distinct ones that are needed for each feature selected
MOST_ROWS_FITTED = 2_000

# A member's search is short on purpose: longer ones predict held-out results no better.
MEMBER = search.Effort(moves=20, block=256, tries=3, hot=0.02, cold=0.01, product_share=0.0)
MEMBER_ROWS = 400
SINGLE = search.Effort(moves=20_000, block=512, tries=4, hot=0.02, cold=0.003, product_share=0.0)
SINGLE_ROWS = 1_000
SINGLE_CHAINS = 6
PRODUCT_SHARE = 0.6  # of the moves, where products are allowed


class Member(NamedTuple):
    """One linear model of a committee."""

    factors: Ints  # (terms, 2): one or two first-order features for each term
    slopes: Floats  # (terms,)
    intercept: float
    low: Floats  # this and the next, (terms,): each term's range in the rows that the member saw
    high: Floats
    score: float  # its leave-one-out MAE in the search, in the results' unit


@dataclass(frozen=True)
class MemberFitter:
    """Selects features and fits members on one training set. A seed gives the same members."""

    library: FeatureLibrary
    primary: Floats  # (primary features, rows)
    y: Floats  # (rows,)
    groups: Ints  # (rows,): the same number for rows that are left out together
    options: AFEOptions
    seed: int
    n_jobs: int

    def committee(self) -> tuple[list[Member], Bools]:
        """Return the members, and which rows each did not see, shape (members, rows)."""
        unseen = unseen_rows(self.groups, self.options.members, self._rng(0))

        def train(number: int) -> Member:
            rng = self._rng(1, number)
            rows = rng.permutation(np.flatnonzero(~unseen[number]))
            score, factors = self._select(rows[:MEMBER_ROWS], MEMBER, rng)
            return self._fit(score, factors, rows)

        members = run_all(train, range(len(unseen)), "Selecting features", self.n_jobs, remote=True)
        return members, unseen

    def single(self) -> Member:
        """Return the paper's single model: the best of several long searches."""
        rows = self._rng(0).permutation(len(self.y))
        # Scoring costs more with each row, so larger data gets fewer moves in the same time.
        share = min(1.0, 200 / min(len(rows), SINGLE_ROWS)) ** 1.5
        effort = SINGLE._replace(moves=int(SINGLE.moves * share))
        found = run_all(
            lambda chain: self._select(rows[:SINGLE_ROWS], effort, self._rng(1, chain)),
            range(SINGLE_CHAINS),
            "Selecting features",
            self.n_jobs,
        )
        score, factors = min(found, key=lambda result: result[0])
        return self._fit(score, factors, rows)

    def _rng(self, *stream: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, *stream])

    def _target(self, rows: Ints) -> scoring.Target:
        return scoring.prepare(self.y[rows], self.groups[rows], self.options.epsilon)

    def _select(
        self, rows: Ints, effort: search.Effort, rng: np.random.Generator
    ) -> tuple[float, Ints]:
        """Search these rows for the best terms. Return their selection score and their factors."""
        target = self._target(rows)
        group_count = len(target.starts) - 1
        size = min(self.options.features, max(1, group_count // CANDIDATES_A_FEATURE))
        effort = effort._replace(moves=int(effort.moves * self.options.effort))
        if self.options.order == 2:  # a product move costs about as much as three others
            moves = effort.moves if self.options.members > 1 else effort.moves // 3
            effort = effort._replace(moves=moves, product_share=PRODUCT_SHARE)
        # Conditions are few beside the element features; repeats put some in every block.
        conditions = np.arange(self.library.first_condition, len(self.library))
        repeats = min(8, self.library.first_condition // (4 * len(conditions) + 1))
        offered = rng.permutation(np.r_[np.arange(len(self.library)), np.tile(conditions, repeats)])
        pool = search.make_pool(first_order(self.primary[:, rows[target.order]], offered))
        score, chosen = search.anneal(pool, target, size, effort, rng)
        factors = np.where(chosen == ALONE, ALONE, offered[chosen])
        return score * target.scale / len(rows), factors

    def _fit(self, score: float, factors: Ints, rows: Ints) -> Member:
        rows = rows[:MOST_ROWS_FITTED]
        values = terms(self.primary[:, rows], factors)
        try:
            slopes, intercept = scoring.regress(values.T, self._target(rows))
        except np.linalg.LinAlgError:  # a term overflows on a row that the search did not use
            if not len(factors):
                raise
            return self._fit(np.inf, factors[:-1], rows)
        return Member(factors, slopes, intercept, values.min(axis=1), values.max(axis=1), score)
