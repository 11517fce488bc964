"""Farthest-point sampling: test what is least like anything tested or pending."""

from functools import cached_property
from typing import ClassVar

import numpy as np

from catloop.agents.model import Embeds
from catloop.agents.selection.distances import (
    distinct,
    model_coordinates,
    neutral_coordinates,
    to_nearest,
)
from catloop.agents.selection.rule import Pick, Rule
from catloop.arrays import Floats
from catloop.points import Points


class FarthestPoints(Rule):
    """In the model's feature space, among candidates predicted to meet the threshold and limits."""

    needs: ClassVar[tuple[type, ...]] = (Embeds,)
    shortlist = 10_000
    reason = "farthest from all tested"

    def _coordinates(self, points: Points) -> Floats:
        models = [belief.learner.model for belief in self.situation.beliefs]
        return model_coordinates(models, points, self.situation.overview)

    @cached_property
    def _anchors(self) -> Floats:
        known = [distinct(self.situation.tested), self.situation.pending]
        return self._coordinates(Points.joined(known))

    def _shortfall(self, points: Points) -> Floats:
        """How far the predictions miss the threshold and the limits."""
        shortfall, threshold = np.zeros(len(points)), self.situation.threshold
        for number, (goal, learner, _, scale, _) in enumerate(self.situation.beliefs):
            has_threshold = number == 0 and threshold is not None
            if has_threshold or goal.is_limited:
                mean = learner.predict(points).mean
                shortfall += np.abs(mean - np.clip(mean, *goal.limits)) / scale
                if has_threshold and threshold is not None:
                    shortfall += np.maximum(goal.merit_of(threshold) - goal.merit(mean), 0) / scale
        return shortfall

    def score(self, points: Points) -> Floats:
        shortfall = self._shortfall(points)
        distance = np.minimum(to_nearest(self._coordinates(points), self._anchors), 1e3)
        # Rounding and a random last digit keep ties from favouring the start of the space.
        distance = np.round(distance.astype(float), 4) + 1e-5 * self.situation.rng.random(
            len(points)
        )
        return np.where(shortfall > 0, -shortfall, distance)

    def choose(self, points: Points, count: int) -> list[Pick]:
        coordinates, shortfall = self._coordinates(points), self._shortfall(points)
        distance = to_nearest(coordinates, self._anchors)
        reason, picks = self.reason, []
        overall = np.zeros(len(points))  # the summed distance to the picks, which breaks ties
        if self.situation.threshold is not None and self.situation.beliefs:
            reason += f", and predicted to reach {self.situation.threshold:g}"
        for _ in range(count):
            remoteness = np.round(distance.astype(float), 4) + 1e-6 * overall / count
            row = int(np.argmax(np.where(shortfall > 0, -shortfall, remoteness)))
            missed = "nearest to a threshold or limit that too few meet"
            picks.append(Pick(row, missed if shortfall[row] else reason))
            shortfall[row] = np.inf
            gaps = to_nearest(coordinates, coordinates[[row]])
            distance, overall = np.minimum(distance, gaps), overall + np.round(gaps, 3)
        return picks


class SpaceFilling(FarthestPoints):
    """For a campaign that has too few results for a model."""

    needs = ()
    climbs = False
    reason = "fills the space"

    def _coordinates(self, points: Points) -> Floats:
        return neutral_coordinates(points, self.situation.overview)
