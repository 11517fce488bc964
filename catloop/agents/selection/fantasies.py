"""What picks whose results are still to come do to the predictions around them."""

from functools import cached_property

import numpy as np

from catloop.agents.model import Covariance, Posterior
from catloop.agents.selection.distances import distinct, model_coordinates, squared_distances
from catloop.agents.selection.rule import Context, ModelledObjective
from catloop.arrays import Floats
from catloop.points import Points

SPACING_SAMPLE = 1_000  # results from which the usual gap between them is measured
PESSIMISM = 0.25  # standard deviations below the lower of a pick's prediction and the incumbent


class FantasyPosterior:
    """One objective's posterior over `points`, as picks among them are supposed to be measured."""

    def __init__(
        self, objective: ModelledObjective, start: Posterior, points: Points, context: Context
    ) -> None:
        self._objective = objective
        self._start = start
        self._points = points
        self._context = context
        self._cholesky_columns: list[Floats] = []  # one for each observed row
        self._merit_lost = np.zeros(len(points))
        self.variance_left = np.ones(len(points))  # as a share of that at the start

    @property
    def posterior(self) -> Posterior:
        """The posterior after the observations so far."""
        mean = self._objective.goal.worsened(self._start.mean, self._merit_lost)
        return Posterior(mean, self._start.spread * np.sqrt(self.variance_left))

    def observe(self, row: int, noise: float = 1e-3) -> Floats:
        """Remove the variance that a result for this row would, and keep the means.

        `noise` is a share of the row's variance. Returns how much each row would follow that
        result.
        """
        variances = self._covariance.variances
        explained = sum(earlier * earlier[row] for earlier in self._cholesky_columns)
        column = self._covariance.column(row) - explained
        observed_variance = max(column[row], 0) + noise * variances[row]
        self._cholesky_columns.append(column / np.sqrt(observed_variance))
        removed = self._cholesky_columns[-1] ** 2 / variances
        self.variance_left = np.maximum(self.variance_left - removed, 1e-4)
        return column / observed_variance

    def observe_pessimistically(self, row: int) -> None:
        """Suppose a poor result.

        Its own prediction would leave its neighbours as likely to improve.
        """
        merit = self._objective.goal.merit(self._start.mean)[row] - self._merit_lost[row]
        shortfall = max(merit - self._objective.incumbent, 0) + PESSIMISM * self._start.spread[row]
        self._merit_lost += np.clip(self.observe(row), 0, 1) * shortfall

    @cached_property
    def _covariance(self) -> Covariance:
        own = self._objective.surrogate.model.covariance(self._points)
        if own is None:
            return self._covariance_by_distance()
        return Covariance(np.maximum(own.variances, 1e-10), own.column)

    def _covariance_by_distance(self) -> Covariance:
        """For a model that has none: one that fades over the usual gap between results."""
        models = [self._objective.surrogate.model]
        overview = self._context.overview
        coordinates = model_coordinates(models, self._points, overview)
        tested = model_coordinates(models, distinct(self._context.tested), overview)
        gaps = squared_distances(tested[:SPACING_SAMPLE], tested)
        np.fill_diagonal(gaps, np.inf)
        usual_gap = max(float(np.median(gaps.min(axis=1))), 1e-9)

        def column(row: int) -> Floats:
            distances = squared_distances(coordinates, coordinates[[row]])[:, 0]
            return np.exp(-distances / usual_gap).astype(float)

        return Covariance(np.ones(len(coordinates)), column)
