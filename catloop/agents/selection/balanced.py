"""The default rule: optimistic while there is budget to learn with, greedy at the end."""

from functools import cached_property

import numpy as np

from catloop.agents.model import Posterior
from catloop.agents.selection.acquisition import Acquisition
from catloop.agents.selection.conditioning import Conditioned
from catloop.agents.selection.rule import Belief
from catloop.agents.trees import TreesModel
from catloop.arrays import Floats
from catloop.points import Points

OPTIMISM = 1.0  # standard deviations, with the whole budget ahead
OPTIMISM_WITHOUT_SKILL = 2.0
LEAST_OPTIMISM = 0.2  # keeps even the last batch from being one candidate many times
NOISE = 0.3  # of a pick's supposed result, as a share of its variance
COST_OF_FAILING = 3.0  # in standard deviations of the results
FEWEST_FAILURES = 2


class Balanced(Acquisition):
    @property
    def reason(self) -> str:  # type: ignore[override]
        if not self.situation.beliefs[0].learner.beats_the_median:
            return "explores, since the model does not yet beat the median"
        return "promising, allowing for doubt"

    def worth(self, belief: Belief, posterior: Posterior) -> Floats:
        skilled = belief.learner.beats_the_median
        optimism = (OPTIMISM if skilled else OPTIMISM_WITHOUT_SKILL) * self.situation.budget_ahead
        hope = max(optimism, LEAST_OPTIMISM) * posterior.spread
        return (belief.goal.merit(posterior.mean) + hope) / belief.scale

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
        return super().handicap(points) + COST_OF_FAILING * chance
