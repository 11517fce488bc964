"""Farthest-point sampling: test what is least like anything tested or pending."""

from functools import cached_property
from typing import ClassVar

import numpy as np

from catloop.agents.model import Capability
from catloop.agents.selection.distances import (
    distinct,
    model_coordinates,
    neutral_coordinates,
    to_nearest,
)
from catloop.agents.selection.rule import Pick, Rule
from catloop.arrays import Floats
from catloop.points import Points

FARTHEST = 1e3  # stands in for the infinite distance to nothing


class FarthestPoints(Rule):
    """In the model's feature space, among candidates predicted to meet the threshold and limits."""

    needs: ClassVar[tuple[Capability, ...]] = (Capability.EMBEDS,)
    shortlist_size = 10_000
    reason = "farthest from all tested"

    def _coordinates(self, points: Points) -> Floats:
        return model_coordinates(self.context.models, points, self.context.overview)

    @cached_property
    def _anchors(self) -> Floats:
        return self._coordinates(
            Points.joined([distinct(self.context.tested), self.context.pending])
        )

    def _shortfall(self, points: Points) -> Floats:
        """How far the predictions miss the threshold and the limits, in standard deviations."""
        shortfall = np.zeros(len(points))
        for number, objective in enumerate(self.context.objectives):
            goal = objective.goal
            threshold = self.context.threshold if number == 0 else None  # it is the lead's
            if threshold is None and not goal.is_limited:
                continue
            mean = objective.surrogate.predict(points).mean
            shortfall += np.abs(mean - np.clip(mean, *goal.limits)) / objective.scale
            if threshold is not None:
                missing = np.maximum(goal.merit_of_level(threshold) - goal.merit(mean), 0)
                shortfall += missing / objective.scale
        return shortfall

    def terms(self, points: Points) -> Floats:
        shortfall = self._shortfall(points)
        distance = np.minimum(to_nearest(self._coordinates(points), self._anchors), FARTHEST)
        # Rounding and a random last digit keep ties from favouring the start of the space.
        tie_breaker = 1e-5 * self.context.rng.random(len(points))
        distance = np.round(distance.astype(float), 4) + tie_breaker
        return np.where(shortfall > 0, -shortfall, distance)[None]

    def choose(self, points: Points, count: int) -> list[Pick]:
        coordinates = self._coordinates(points)
        shortfall = self._shortfall(points)
        distance = to_nearest(coordinates, self._anchors)
        summed_distance = np.zeros(len(points))  # to the picks, which breaks ties
        reason = self.reason
        if self.context.threshold is not None and self.context.objectives:
            reason += f", and predicted to reach {self.context.threshold:g}"
        picks = []
        for _ in range(count):
            remoteness = np.round(distance.astype(float), 4) + 1e-6 * summed_distance / count
            row = int(np.argmax(np.where(shortfall > 0, -shortfall, remoteness)))
            missed = "nearest to a threshold or limit that too few meet"
            picks.append(Pick(row, missed if shortfall[row] else reason))
            shortfall[row] = np.inf  # so that it is not picked again
            to_pick = to_nearest(coordinates, coordinates[[row]])
            distance = np.minimum(distance, to_pick)
            summed_distance += np.round(to_pick, 3)
        return picks


class SpaceFilling(FarthestPoints):
    """For a campaign that has too few results for a model."""

    needs_model = False
    needs = ()
    climbs = False
    reason = "fills the space"

    def _coordinates(self, points: Points) -> Floats:
        return neutral_coordinates(points, self.context.overview)
