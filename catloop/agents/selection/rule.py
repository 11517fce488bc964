"""What a selection rule knows, and what it must do."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from catloop.agents.goals import Goal
from catloop.agents.learner import Learner
from catloop.arrays import Bools, Floats
from catloop.points import Points

OPEN_ENDED = 0.7


def budget_ahead(left: float, total: float | None) -> float:
    """From 1 to 0: how much use can still be made of what this batch teaches."""
    return (max(left, 0) / total) ** 0.5 if total else OPEN_ENDED


class Belief(NamedTuple):
    goal: Goal
    learner: Learner
    best_merit: float
    scale: float  # how much the results vary
    merits: Floats  # of the results; one that misses a limit counts as the worst

    @classmethod
    def of(cls, goal: Goal, learner: Learner, values: Floats, meets_limits: Bools) -> "Belief":
        """Until some sample meets the limits, any that does would be an improvement."""
        merits = goal.merit(values)
        merits = np.where(meets_limits, merits, np.nanmin(merits))[~np.isnan(merits)]
        return cls(goal, learner, float(merits.max()), float(np.nanstd(values)) or 1.0, merits)


@dataclass(frozen=True)
class Situation:
    beliefs: Sequence[Belief]  # the lead objective's first
    tested: Points
    pending: Points
    overview: Points  # a fair sample of the space
    rng: np.random.Generator
    threshold: float | None = None
    budget_ahead: float = OPEN_ENDED
    failed: Points | None = None


class Pick(NamedTuple):
    row: int
    reason: str


class Rule(ABC):
    """Scores a stream of candidates, then chooses a batch from the best-scored."""

    needs: ClassVar[tuple[type, ...]] = ()  # protocols that the model must offer
    shortlist: ClassVar[int] = 4_000
    climbs: ClassVar[bool] = True  # whether a large space is worth searching for higher scores

    def __init__(self, situation: Situation) -> None:
        self.situation = situation

    @abstractmethod
    def score(self, points: Points) -> Floats:
        """Larger is better."""

    def parts(self, points: Points) -> Floats:
        """The score in parts, one a row, that a Pareto front can trade against each other."""
        return self.score(points)[None]

    @abstractmethod
    def choose(self, points: Points, count: int) -> list[Pick]:
        """Pick `count` of at least as many points, which come best-scored first."""


class Random(Rule):
    climbs = False

    def score(self, points: Points) -> Floats:
        return self.situation.rng.random(len(points))

    def choose(self, points: Points, count: int) -> list[Pick]:
        return [Pick(row, "picked at random") for row in range(count)]
