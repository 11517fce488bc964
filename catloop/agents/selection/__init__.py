"""Rules that pick a batch, whatever the model and the instrument."""

from catloop.agents.selection.acquisition import (
    ExpectedImprovement,
    Greedy,
    ParetoFront,
    ProbabilityOfImprovement,
    UpperConfidenceBound,
)
from catloop.agents.selection.balanced import Balanced
from catloop.agents.selection.farthest import FarthestPoints
from catloop.agents.selection.rule import Random, Rule

RULES: dict[str, type[Rule]] = {
    "auto": Balanced,
    "ei": ExpectedImprovement,
    "fps": FarthestPoints,
    "greedy": Greedy,
    "pareto": ParetoFront,
    "pi": ProbabilityOfImprovement,
    "random": Random,
    "ucb": UpperConfidenceBound,
}
