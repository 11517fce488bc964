"""What a selection rule knows, and what it must do."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from catloop.agents.goals import Goal
from catloop.agents.model import Bounds, Capability, Model
from catloop.agents.surrogate import Surrogate
from catloop.arrays import Bools, Floats
from catloop.points import Points

OPEN_ENDED = 0.7  # the budget that is taken to lie ahead of a campaign with no set end


def budget_ahead(left: float, total: float) -> float:
    """Say, from 1 to 0, how much a batch can still teach if `left` of `total` remain."""
    return (max(left, 0) / total) ** 0.5


class ModelledObjective(NamedTuple):
    """An objective that has a model, and how its results stand."""

    goal: Goal
    surrogate: Surrogate
    # Of the results that have this objective, so rows differ between objectives. One that misses a
    # limit counts as the worst.
    merits: Floats
    scale: float  # the results' standard deviation

    @classmethod
    def of(
        cls, goal: Goal, surrogate: Surrogate, values: Floats, meets_limits: Bools
    ) -> "ModelledObjective":
        """Until some sample meets the limits, any that does would be an improvement."""
        merits = goal.merit(values)
        merits = np.where(meets_limits, merits, np.nanmin(merits))[~np.isnan(merits)]
        return cls(goal, surrogate, merits, float(np.nanstd(values)) or 1.0)

    @property
    def incumbent(self) -> float:
        """The best merit so far."""
        return float(self.merits.max())


@dataclass(frozen=True)
class Context:
    """All that a rule may use. Every `Points` here has the same schema."""

    objectives: Sequence[ModelledObjective]  # the lead first; none while there is no model
    tested: Points
    pending: Points
    overview: Points  # a fair sample of the space, which gives each input's scale
    rng: np.random.Generator
    threshold: float | None = None
    budget_ahead: float = OPEN_ENDED
    failed: Points | None = None

    @property
    def models(self) -> list[Model]:
        """The model of each objective."""
        return [objective.surrogate.model for objective in self.objectives]


class Pick(NamedTuple):
    """A row of the points that a rule chose from, and why, for a person to read."""

    row: int
    reason: str


class Rule(ABC):
    """Scores a stream of candidates, and then chooses a batch from the best-scored.

    To add a rule, subclass this or `Acquisition`, and name it in `selection/__init__.py`.
    """

    needs_model: ClassVar[bool] = True
    needs: ClassVar[tuple[Capability, ...]] = ()  # of each model
    shortlist_size: ClassVar[int] = 4_000  # how many of the best-scored `choose` is given
    climbs: ClassVar[bool] = True  # whether a large space is worth searching for higher scores
    keeps_front: ClassVar[bool] = False  # whether the search must keep the terms' Pareto front
    has_upper_bounds: ClassVar[bool] = False  # whether `upper_bounds` works, for an exact scan

    def __init__(self, context: Context) -> None:
        self.context = context

    @abstractmethod
    def terms(self, points: Points) -> Floats:
        """Return the terms of each row's score, shape (terms, rows). Their sum is the score.

        Larger is better. Most rules have one term, or one for each objective.
        """

    def upper_bounds(self, raw: Sequence[Bounds]) -> Floats:
        """Return upper bounds on `terms`, from bounds on each model's own posterior."""
        raise NotImplementedError

    @abstractmethod
    def choose(self, points: Points, count: int) -> list[Pick]:
        """Pick `count` of at least as many points, which come best-scored first."""


class Random(Rule):
    """Picks with no regard to any result."""

    needs_model = False
    climbs = False

    def terms(self, points: Points) -> Floats:
        return self.context.rng.random((1, len(points)))

    def choose(self, points: Points, count: int) -> list[Pick]:
        return [Pick(row, "picked at random") for row in range(count)]
