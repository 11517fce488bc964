"""The default rule: the chance of being among the best, with a higher bar while budget remains."""

import numpy as np

from catloop.agents.models.trees import TreesModel
from catloop.agents.selection.acquisition import ProbabilityOfImprovement
from catloop.agents.selection.fantasies import FantasyPosterior
from catloop.agents.selection.rule import Context, ModelledObjective
from catloop.arrays import Floats
from catloop.points import Points

# The bar is this quantile of the results so far: with no budget ahead, and with all of it.
LOWEST_BAR, HIGHEST_BAR = 0.82, 0.94
FANTASY_NOISE = 0.1  # of a pick's supposed result, as a share of its variance
FAILURE_WEIGHT = 2  # a failure costs an experiment and teaches nothing of the objectives
FEWEST_FAILURES = 2


class Balanced(ProbabilityOfImprovement):
    """Picks safe candidates while many are predicted to pass the bar, and uncertain ones after."""

    least_gap = 0.05

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._bars = {id(each): _bar(each, context.budget_ahead) for each in context.objectives}
        self._failure_model = _fit_failure_model(context)
        if context.objectives[0].surrogate.beats_the_median:
            self.reason = "most likely to be among the best"
        else:
            self.reason = "explores, since the model does not yet beat the median"

    def bar(self, objective: ModelledObjective) -> float:
        return self._bars[id(objective)]

    def fantasise(self, posterior: FantasyPosterior, row: int) -> None:
        posterior.observe(row, FANTASY_NOISE)

    def penalty(self, points: Points) -> Floats:
        if not self._failure_model:
            return super().penalty(points)
        chance_of_failure = self._failure_model.predict(points).mean
        return super().penalty(points) - FAILURE_WEIGHT * np.log1p(-0.99 * chance_of_failure)


def _bar(objective: ModelledObjective, budget_ahead: float) -> float:
    """A bar that few candidates are predicted to pass favours the uncertain ones."""
    if not objective.surrogate.beats_the_median:
        return objective.incumbent
    quantile = LOWEST_BAR + (HIGHEST_BAR - LOWEST_BAR) * budget_ahead
    return float(np.quantile(objective.merits, quantile))


def _fit_failure_model(context: Context) -> TreesModel | None:
    """Learn where samples fail, as 1 against 0 for those that gave a result."""
    tested, failed = context.tested, context.failed
    if failed is None or len(failed) < FEWEST_FAILURES:
        return None
    model = TreesModel(TreesModel.Options(trees=50))
    model.fit(Points.joined([tested, failed]), np.repeat([0.0, 1.0], [len(tested), len(failed)]))
    return model
