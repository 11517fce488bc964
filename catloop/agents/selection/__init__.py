"""Rules that pick a batch, whatever the model and the instrument."""

from catloop.agents.selection.acquisition import (
    ExpectedImprovement,
    Greedy,
    ProbabilityOfImprovement,
    UpperConfidenceBound,
)
from catloop.agents.selection.farthest import FarthestPoints
from catloop.agents.selection.rule import Random, Rule

RULES: dict[str, type[Rule]] = {
    "auto": ExpectedImprovement,
    "ei": ExpectedImprovement,
    "fps": FarthestPoints,
    "greedy": Greedy,
    "pi": ProbabilityOfImprovement,
    "random": Random,
    "ucb": UpperConfidenceBound,
}
