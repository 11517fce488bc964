"""The default rule: the chance of being among the best, with a higher bar while budget remains."""

from functools import cached_property

import numpy as np

from catloop.agents.model import Bounds, Posterior
from catloop.agents.models.trees import TreesModel
from catloop.agents.selection.acquisition import Acquisition
from catloop.agents.selection.conditioning import Conditioned
from catloop.agents.selection.rule import Belief
from catloop.arrays import Floats
from catloop.points import Points

# The bar is this quantile of the results so far: with no budget ahead, and with all of it.
LOWEST_BAR, HIGHEST_BAR = 0.82, 0.94
NOISE = 0.1  # of a pick's supposed result, as a share of its variance
FAILURE_WEIGHT = 2  # a failure costs an experiment and teaches nothing of the objectives
FEWEST_FAILURES = 2


class Balanced(Acquisition):
    least_gap = 0.05

    @property
    def reason(self) -> str:  # type: ignore[override]
        if not self.situation.beliefs[0].learner.beats_the_median:
            return "explores, since the model does not yet beat the median"
        return "most likely to be among the best"

    @cached_property
    def _bars(self) -> dict[int, float]:
        """A bar that few candidates are predicted to pass favours the uncertain ones."""
        bars, ahead = {}, self.situation.budget_ahead
        for belief in self.situation.beliefs:
            bar = np.quantile(belief.merits, LOWEST_BAR + (HIGHEST_BAR - LOWEST_BAR) * ahead)
            bars[id(belief)] = float(bar) if belief.learner.beats_the_median else belief.best_merit
        return bars

    def worth(self, belief: Belief, posterior: Posterior) -> Floats:
        return belief.goal.log_chance_of_improving(posterior, self._bars[id(belief)])

    def ceiling(self, belief: Belief, bounds: Bounds) -> Floats:
        return belief.goal.ceiling_of_improving(bounds, self._bars[id(belief)])

    def believe(self, state: Conditioned, row: int) -> None:
        state.measure(row, NOISE)

    @cached_property
    def _failures(self) -> TreesModel | None:
        tested, failed = self.situation.tested, self.situation.failed
        if failed is None or len(failed) < FEWEST_FAILURES:
            return None
        model = TreesModel(TreesModel.Options(50))
        model.fit(
            Points.joined([tested, failed]), np.repeat([0.0, 1.0], [len(tested), len(failed)])
        )
        return model

    def handicap(self, points: Points) -> Floats:
        chance = self._failures.predict(points).mean if self._failures else 0
        return super().handicap(points) - FAILURE_WEIGHT * np.log1p(-0.99 * chance)
