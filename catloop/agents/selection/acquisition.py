"""Rules that weigh a candidate's prediction against its uncertainty."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from catloop.agents.model import Bounds, HasDomain, Posterior
from catloop.agents.selection.conditioning import Conditioned
from catloop.agents.selection.fronts import on_front
from catloop.agents.selection.rule import Belief, Pick, Rule
from catloop.arrays import Bools, Floats
from catloop.points import Points

OUTSIDE_DOMAIN = 1e6  # puts a candidate behind all that are inside


class Acquisition(Rule):
    """Objectives add up, and a limit adds the log of the chance that it is met.

    Picks are made one by one, each conditioned on the earlier ones and on what is pending.
    """

    reason: ClassVar[str]
    spreads: ClassVar[bool] = True
    wants_front: ClassVar[bool] = False
    least_gap: ClassVar[float] = 0.0  # between picks, in some input, as a share of its range

    @abstractmethod
    def worth(self, belief: Belief, posterior: Posterior) -> Floats: ...

    def ceiling(self, belief: Belief, bounds: Bounds) -> Floats:
        """No posterior within the bounds is worth more. Right if worth rises with spread."""
        return self.worth(belief, Posterior(belief.goal.kindest_mean(bounds), bounds.high.spread))

    def _posteriors(self, points: Points) -> list[Posterior]:
        return [Posterior(*belief.learner.predict(points)[:2]) for belief in self.situation.beliefs]

    def _parts(self, posteriors: Sequence[Posterior]) -> Floats:
        pairs = list(zip(self.situation.beliefs, posteriors, strict=True))
        worths = [self.worth(*pair) for pair in pairs if pair[0].goal.aim is not None]
        return _with_limits(
            worths, [x.goal.log_chance_within_limits(p) for x, p in pairs if x.goal.is_limited]
        )

    def ceilings(self, raw: Sequence[Bounds]) -> Floats:
        """Like `parts`, from bounds on the models' own posteriors."""
        pairs = [
            (x, x.learner.calibrated(each))
            for x, each in zip(self.situation.beliefs, raw, strict=True)
        ]
        worths = [self.ceiling(*pair) for pair in pairs if pair[0].goal.aim is not None]
        return _with_limits(
            worths, [x.goal.ceiling_within_limits(b) for x, b in pairs if x.goal.is_limited]
        )

    def handicap(self, points: Points) -> Floats:
        """What is taken off a score for other reasons than the prediction. Never negative."""
        models = [belief.learner.model for belief in self.situation.beliefs]
        excess = sum(
            (x.excess_distance(points) for x in models if isinstance(x, HasDomain)),
            np.zeros(len(points)),
        )
        return OUTSIDE_DOMAIN * (excess + (excess > 0))

    def parts(self, points: Points) -> Floats:
        """One row for each objective with a goal. They sum to the score."""
        parts = self._parts(self._posteriors(points))
        return parts - self.handicap(points) / len(parts)

    def score(self, points: Points) -> Floats:
        return self.parts(points).sum(axis=0)

    def choose(self, points: Points, count: int) -> list[Pick]:
        everything = Points.joined([points, self.situation.pending])
        posteriors, handicap = self._posteriors(everything), self.handicap(everything)
        states = [
            Conditioned(belief, posterior, everything, self.situation)
            for belief, posterior in zip(self.situation.beliefs, posteriors, strict=True)
        ]
        available = np.arange(len(everything)) < len(points)
        front = available & False
        if self.wants_front:
            front[: len(points)] = on_front((self._parts(posteriors) - handicap)[:, : len(points)])

        places, apart = _as_shares(everything, self.situation.overview), available.copy()

        def take(row: int) -> None:
            available[row] = False
            apart[np.abs(places - places[row]).max(axis=1) <= self.least_gap * (1 - 1e-6)] = False
            for state in states if self.spreads else ():
                self.believe(state, row)

        for row in range(len(points), len(everything)):
            take(row)
        picks = []
        for _ in range(count):
            scores = self._parts([state.posterior for state in states]).sum(axis=0) - handicap
            preferred: Bools = available & front & np.any([x.doubt > 0.1 for x in states], axis=0)
            among = next(each for each in (preferred, available & apart, available) if each.any())
            row = int(np.argmax(np.where(among, scores, -np.inf)))
            reason = "on the Pareto front of the chances" if front[row] else self.reason
            outside = ", outside the model's domain" if handicap[row] >= OUTSIDE_DOMAIN else ""
            picks.append(Pick(row, reason + outside))
            take(row)
        return picks

    def believe(self, state: Conditioned, row: int) -> None:
        state.disappoint(row)


def _as_shares(points: Points, overview: Points) -> Floats:
    span = np.ptp(overview.encoded_conditions()[1], axis=0)
    conditions = points.encoded_conditions()[1] / np.where(span > 0, span, 1)
    total = overview.amounts.sum(axis=1).max() or 1
    return np.nan_to_num(np.hstack([points.amounts / total, conditions]))


def _with_limits(worths: list[Floats], log_chances: list[Floats]) -> Floats:
    return np.array(worths) + sum(log_chances) / len(worths)


class ExpectedImprovement(Acquisition):
    reason = "highest expected improvement"

    def worth(self, belief: Belief, posterior: Posterior) -> Floats:
        return belief.goal.log_expected_improvement(posterior, belief.best_merit)

    def ceiling(self, belief: Belief, bounds: Bounds) -> Floats:
        return belief.goal.ceiling_of_improvement(bounds, belief.best_merit)


class ProbabilityOfImprovement(Acquisition):
    reason = "most likely to improve on the best"

    def worth(self, belief: Belief, posterior: Posterior) -> Floats:
        return belief.goal.log_chance_of_improving(posterior, belief.best_merit)

    def ceiling(self, belief: Belief, bounds: Bounds) -> Floats:
        return belief.goal.ceiling_of_improving(bounds, belief.best_merit)


class ParetoFront(ProbabilityOfImprovement):
    """Picks from the front for as long as it holds something unlike the earlier picks."""

    wants_front = True


class UpperConfidenceBound(Acquisition):
    reason = "best optimistic prediction"

    def worth(self, belief: Belief, posterior: Posterior) -> Floats:
        return (belief.goal.merit(posterior.mean) + 2 * posterior.spread) / belief.scale


class Greedy(Acquisition):
    reason = "best prediction"
    spreads = False

    def worth(self, belief: Belief, posterior: Posterior) -> Floats:
        return belief.goal.merit(posterior.mean) / belief.scale
