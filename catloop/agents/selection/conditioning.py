"""What picks whose results are still to come do to the predictions around them."""

from functools import cached_property

import numpy as np

from catloop.agents.model import Covariance, Covaries, Posterior
from catloop.agents.selection.distances import distinct, model_coordinates, squared_distances
from catloop.agents.selection.rule import Belief, Situation
from catloop.arrays import Floats
from catloop.points import Points

SPACING_SAMPLE = 1_000
DISAPPOINTMENT = 0.25  # standard deviations below the lower of a pick's prediction and the best


class Conditioned:
    """One objective's posterior over some points, as picks among them are taken to be measured."""

    def __init__(
        self, belief: Belief, posterior: Posterior, points: Points, situation: Situation
    ) -> None:
        self._belief, self._start, self._points, self._situation = (
            belief,
            posterior,
            points,
            situation,
        )
        self._columns: list[Floats] = []
        self._loss = np.zeros(len(points))  # of merit
        self.doubt = np.ones(len(points))  # the share of the variance that is left

    @cached_property
    def _covariance(self) -> Covariance:
        """A model that has none is given one that fades over the usual gap between results."""
        model, situation = self._belief.learner.model, self._situation
        if isinstance(model, Covaries):
            variances, column = model.covariance(self._points)
            return Covariance(np.maximum(variances, 1e-10), column)
        own, tested = (
            model_coordinates([model], x, situation.overview)
            for x in (self._points, distinct(situation.tested))
        )
        gaps = squared_distances(tested[:SPACING_SAMPLE], tested)
        np.fill_diagonal(gaps, np.inf)
        reach = max(float(np.median(gaps.min(axis=1))), 1e-9)
        return Covariance(
            np.ones(len(own)),
            lambda row: np.exp(-squared_distances(own, own[[row]])[:, 0] / reach).astype(float),
        )

    def measure(self, row: int, noise: float = 1e-3) -> Floats:
        """Remove the doubt that this result would; return how much each row would follow it."""
        variances = self._covariance.variances
        column = self._covariance.column(row) - sum(each * each[row] for each in self._columns)
        observed = max(column[row], 0) + noise * variances[row]
        self._columns.append(column / np.sqrt(observed))
        self.doubt = np.maximum(self.doubt - self._columns[-1] ** 2 / variances, 1e-4)
        return column / observed

    def disappoint(self, row: int) -> None:
        """Believing its own prediction would leave a pick's neighbours as likely to improve."""
        merit = self._belief.goal.merit(self._start.mean)[row] - self._loss[row]
        shortfall = (
            max(merit - self._belief.best_merit, 0) + DISAPPOINTMENT * self._start.spread[row]
        )
        self._loss += np.clip(self.measure(row), 0, 1) * shortfall

    @property
    def posterior(self) -> Posterior:
        mean, aim = self._start.mean, self._belief.goal.aim
        worse = (
            np.where(mean < aim, -1, 1)
            if isinstance(aim, float | int)
            else {"max": -1, "min": 1, None: 0}[aim]
        )
        return Posterior(mean + worse * self._loss, self._start.spread * np.sqrt(self.doubt))
