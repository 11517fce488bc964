"""Rules that weigh a candidate's prediction against its uncertainty."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from catloop.agents.model import Posterior
from catloop.agents.selection.distances import distinct, model_coordinates, squared_distances
from catloop.agents.selection.rule import Belief, Pick, Rule
from catloop.arrays import Floats
from catloop.points import Points

SPACING_SAMPLE = 1_000


class Acquisition(Rule):
    """Objectives add up, and a limit adds the log of the chance that it is met.

    Picks are made one by one. Each pick, like each pending sample, is taken to come out as
    predicted, which removes doubt about its neighbours and so spreads the batch.
    """

    reason: ClassVar[str]

    @abstractmethod
    def worth(self, belief: Belief, posterior: Posterior) -> Floats: ...

    def _posteriors(self, points: Points) -> list[Posterior]:
        return [Posterior(*belief.learner.predict(points)[:2]) for belief in self.situation.beliefs]

    def _total(self, beliefs: Sequence[Belief], posteriors: Sequence[Posterior]) -> Floats:
        total = np.zeros(len(posteriors[0].mean))
        for belief, posterior in zip(beliefs, posteriors, strict=True):
            if belief.goal.aim is not None:
                total += self.worth(belief, posterior)
            if np.isfinite(belief.goal.limits).any():
                total += belief.goal.log_chance_within_limits(posterior)
        return total

    def score(self, points: Points) -> Floats:
        return self._total(self.situation.beliefs, self._posteriors(points))

    def choose(self, points: Points, count: int) -> list[Pick]:
        beliefs, overview = self.situation.beliefs, self.situation.overview
        models = [belief.learner.model for belief in beliefs]
        everything = Points.joined([points, self.situation.pending])
        posteriors = self._posteriors(everything)
        coordinates = model_coordinates(models, everything, overview)
        tested = model_coordinates(models, distinct(self.situation.tested), overview)
        reach = _usual_squared_gap(tested)
        doubt = np.ones(len(everything))
        available = np.arange(len(everything)) < len(points)

        def believe(row: int) -> None:
            gaps = squared_distances(coordinates, coordinates[[row]])[:, 0]
            doubt[:] = np.maximum(doubt * -np.expm1(-gaps / reach), 1e-4)
            available[row] = False

        for row in range(len(points), len(everything)):
            believe(row)
        picks = []
        for _ in range(count):
            narrowed = [Posterior(mean, spread * np.sqrt(doubt)) for mean, spread in posteriors]
            row = int(np.argmax(np.where(available, self._total(beliefs, narrowed), -np.inf)))
            picks.append(Pick(row, self.reason))
            believe(row)
        return picks


def _usual_squared_gap(coordinates: Floats) -> float:
    gaps = squared_distances(coordinates[:SPACING_SAMPLE], coordinates)
    np.fill_diagonal(gaps, np.inf)
    return max(float(np.median(gaps.min(axis=1))), 1e-9)


class ExpectedImprovement(Acquisition):
    reason = "highest expected improvement"

    def worth(self, belief: Belief, posterior: Posterior) -> Floats:
        return belief.goal.log_expected_improvement(posterior, belief.best_merit)


class ProbabilityOfImprovement(Acquisition):
    reason = "most likely to improve on the best"

    def worth(self, belief: Belief, posterior: Posterior) -> Floats:
        return belief.goal.log_chance_of_improving(posterior, belief.best_merit)


class UpperConfidenceBound(Acquisition):
    reason = "best optimistic prediction"

    def worth(self, belief: Belief, posterior: Posterior) -> Floats:
        return (belief.goal.merit(posterior.mean) + 2 * posterior.spread) / belief.scale


class Greedy(Acquisition):
    reason = "best prediction"

    def worth(self, belief: Belief, posterior: Posterior) -> Floats:
        return belief.goal.merit(posterior.mean) / belief.scale
