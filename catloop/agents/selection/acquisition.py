"""Rules that weigh a candidate's prediction against its uncertainty, by an acquisition function."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from catloop.agents.model import Bounds, Posterior
from catloop.agents.selection.distances import shares_of_range
from catloop.agents.selection.fantasies import FantasyPosterior
from catloop.agents.selection.fronts import on_front
from catloop.agents.selection.rule import ModelledObjective, Pick, Rule
from catloop.arrays import Bools, Floats
from catloop.points import Points

OUTSIDE_DOMAIN = 1e6  # a penalty that puts a candidate behind all that are inside
STILL_UNCERTAIN = 0.1  # of a front member's variance, once earlier picks are taken as measured


class Acquisition(Rule):
    """Scores all objectives together. Subclasses define `acquisition_values`.

    A limit adds the log of the chance that it is met. Picks are made one by one, and each is
    conditioned on fantasised results for the earlier ones and for what is pending.
    """

    reason: str = ""
    least_gap: ClassVar[float] = 0.0  # between picks, in some input, as a share of its range

    @abstractmethod
    def acquisition_values(self, posteriors: Sequence[Posterior]) -> Floats:
        """Return terms of shape (terms, rows), from the posteriors of `context.objectives`.

        The log of the chance of meeting the limits is added to them, so logs serve best. Objectives
        with only a limit are among the posteriors, and need no term.
        """

    def penalty(self, points: Points) -> Floats:
        """Return what is taken off each score for other reasons than the prediction; 0 or more."""
        excess = np.zeros(len(points))
        for model in self.context.models:
            distance = model.excess_distance(points)
            if distance is not None:
                excess += distance
        return np.where(excess > 0, OUTSIDE_DOMAIN * (1 + excess), 0)

    def fantasise(self, posterior: FantasyPosterior, row: int) -> None:
        """Suppose a result for a pick, so that later picks differ from it."""
        posterior.observe_pessimistically(row)

    def terms(self, points: Points) -> Floats:
        terms = self._terms_of(self._posteriors(points))
        return terms - self.penalty(points) / len(terms)

    def _posteriors(self, points: Points) -> list[Posterior]:
        predictions = (each.surrogate.predict(points) for each in self.context.objectives)
        return [Posterior(prediction.mean, prediction.std) for prediction in predictions]

    def _terms_of(self, posteriors: Sequence[Posterior]) -> Floats:
        values = self.acquisition_values(posteriors)
        log_feasibility = sum(
            objective.goal.log_probability_within_limits(posterior)
            for objective, posterior in zip(self.context.objectives, posteriors, strict=True)
            if objective.goal.is_limited
        )
        return values + log_feasibility / len(values)

    def choose(self, points: Points, count: int) -> list[Pick]:
        everything = Points.joined([points, self.context.pending])
        posteriors = self._posteriors(everything)
        penalty = self.penalty(everything)
        fantasies = [
            FantasyPosterior(objective, posterior, everything, self.context)
            for objective, posterior in zip(self.context.objectives, posteriors, strict=True)
        ]
        pool = _Pool(shares_of_range(everything, self.context.overview), self.least_gap)

        def take(row: int) -> None:
            pool.remove(row)
            for fantasy in fantasies:
                self.fantasise(fantasy, row)

        for pending_row in range(len(points), len(everything)):
            take(pending_row)
        is_on_front = np.zeros(len(everything), dtype=bool)
        if self.keeps_front:
            terms = self._terms_of(posteriors) - penalty
            is_on_front[: len(points)] = on_front(terms[:, : len(points)])
        picks = []
        for _ in range(count):
            scores = self._terms_of([each.posterior for each in fantasies]).sum(axis=0) - penalty
            is_uncertain = np.any([x.variance_left > STILL_UNCERTAIN for x in fantasies], axis=0)
            row = pool.best(scores, preferred=is_on_front & is_uncertain)
            reason = "on the Pareto front of the chances" if is_on_front[row] else self.reason
            if penalty[row] >= OUTSIDE_DOMAIN:
                reason += ", outside the model's domain"
            picks.append(Pick(row, reason))
            take(row)
        return picks


class _Pool:
    """The rows that are left to pick. `places` has each input as a share of its range."""

    def __init__(self, places: Floats, least_gap: float) -> None:
        self._places = places
        self._least_gap = least_gap
        self._is_left = np.ones(len(places), dtype=bool)
        self._is_apart = np.ones(len(places), dtype=bool)  # from every row that was removed

    def remove(self, row: int) -> None:
        self._is_left[row] = False
        gaps = np.abs(self._places - self._places[row]).max(axis=1)
        self._is_apart[gaps <= self._least_gap * (1 - 1e-6)] = False

    def best(self, scores: Floats, preferred: Bools) -> int:
        """Return the best of the preferred rows, or else of those apart, or else of all."""
        choices = (self._is_left & preferred, self._is_left & self._is_apart, self._is_left)
        choice = next(each for each in choices if each.any())
        return int(np.argmax(np.where(choice, scores, -np.inf)))


class SummedAcquisition(Acquisition):
    """Scores each objective that has a goal by itself, as one term. That allows an exact scan."""

    has_upper_bounds = True

    @abstractmethod
    def value(self, objective: ModelledObjective, posterior: Posterior) -> Floats:
        """Return one objective's acquisition value for each row."""

    def upper_bound(self, objective: ModelledObjective, bounds: Bounds) -> Floats:
        """Bound `value` from above. This default is right if the value rises with the spread."""
        optimistic = Posterior(objective.goal.optimistic_mean(bounds), bounds.high.spread)
        return self.value(objective, optimistic)

    def acquisition_values(self, posteriors: Sequence[Posterior]) -> Floats:
        pairs = zip(self.context.objectives, posteriors, strict=True)
        return np.array(
            [self.value(each, found) for each, found in pairs if each.goal.is_optimised]
        )

    def upper_bounds(self, raw: Sequence[Bounds]) -> Floats:
        values = []
        log_feasibility: Floats | float = 0.0
        for objective, own in zip(self.context.objectives, raw, strict=True):
            bounds = objective.surrogate.calibrated(own)
            if objective.goal.is_optimised:
                values.append(self.upper_bound(objective, bounds))
            if objective.goal.is_limited:
                log_feasibility += objective.goal.upper_log_probability_within_limits(bounds)
        return np.array(values) + log_feasibility / len(values)


class ExpectedImprovement(SummedAcquisition):
    """The log of the expected improvement on the best."""

    reason = "highest expected improvement"

    def value(self, objective: ModelledObjective, posterior: Posterior) -> Floats:
        return objective.goal.log_expected_improvement(posterior, objective.incumbent)

    def upper_bound(self, objective: ModelledObjective, bounds: Bounds) -> Floats:
        return objective.goal.upper_log_expected_improvement(bounds, objective.incumbent)


class ProbabilityOfImprovement(SummedAcquisition):
    """The log of the chance of passing a bar, which is the best so far."""

    reason = "most likely to improve on the best"

    def bar(self, objective: ModelledObjective) -> float:
        """Return the merit that a result must pass."""
        return objective.incumbent

    def value(self, objective: ModelledObjective, posterior: Posterior) -> Floats:
        return objective.goal.log_probability_of_improvement(posterior, self.bar(objective))

    def upper_bound(self, objective: ModelledObjective, bounds: Bounds) -> Floats:
        return objective.goal.upper_log_probability_of_improvement(bounds, self.bar(objective))


class ParetoFront(ProbabilityOfImprovement):
    """Picks from the front of the chances, while it holds something unlike the earlier picks."""

    keeps_front = True


class UpperConfidenceBound(SummedAcquisition):
    """The prediction, made better by two standard deviations."""

    reason = "best optimistic prediction"

    def value(self, objective: ModelledObjective, posterior: Posterior) -> Floats:
        return (objective.goal.merit(posterior.mean) + 2 * posterior.spread) / objective.scale


class Greedy(SummedAcquisition):
    """The prediction alone."""

    reason = "best prediction"

    def value(self, objective: ModelledObjective, posterior: Posterior) -> Floats:
        return objective.goal.merit(posterior.mean) / objective.scale

    def fantasise(self, posterior: FantasyPosterior, row: int) -> None:
        """Its picks do not depend on one another."""
