"""[objectives]: what is measured, and what is wanted of it."""

import math
import statistics
from collections.abc import Callable, Sequence
from typing import Any, Literal, Self

from pydantic import field_validator, model_validator

from catloop.spec.section import Section

_REDUCTIONS: dict[str, Callable[[Sequence[float]], float]] = {
    "mean": statistics.fmean,
    "median": statistics.median,
    "max": max,
    "min": min,
}


class Objective(Section):
    """One entry of [objectives]. Every number here is in its `unit`."""

    goal: Literal["max", "min"] | float | None = None
    unit: str = ""
    was: str | None = None  # the name under which its results were recorded
    range: tuple[float, float] = (-math.inf, math.inf)
    at_least: float | None = None
    at_most: float | None = None
    reduce: Literal["mean", "median", "max", "min"] = "mean"

    model_config = Section.model_config | {"allow_inf_nan": True}

    @field_validator("goal", mode="before")
    @classmethod
    def _known_goal(cls, goal: Any) -> Any:
        if goal not in ("max", "min") and not (type(goal) in (int, float) and math.isfinite(goal)):
            raise ValueError(f'must be "max", "min" or a number to hit, not {goal!r}.')
        return goal

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.goal is None and self.at_least is None and self.at_most is None:
            raise ValueError("needs a goal, or a limit (at_least or at_most).")
        if not self.range[0] < self.range[1]:
            raise ValueError("range must be [lowest, highest].")
        if not self.limits[0] < self.limits[1]:
            raise ValueError("at_least must be below at_most.")
        return self

    @property
    def limits(self) -> tuple[float, float]:
        """The lowest and the highest acceptable value."""
        return (
            -math.inf if self.at_least is None else self.at_least,
            math.inf if self.at_most is None else self.at_most,
        )

    def reduced(self, values: Sequence[float]) -> float:
        """One value for a sample that was measured several times."""
        return values[0] if len(values) == 1 else _REDUCTIONS[self.reduce](values)
