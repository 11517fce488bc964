"""What a sample's measurements of one objective come to, limits such as <0.1 and n.d. included."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from catloop.measurement import ABOVE, BELOW, EXACT, Measurement
from catloop.spec.objectives import Objective


class Value(NamedTuple):
    """The number that a result trains as, and the least and the most that it could really be."""

    estimate: float = math.nan
    low: float = math.nan
    high: float = math.nan


@dataclass(frozen=True)
class Valuation:
    """Values measurements of `objective`. `lowest_exact` is the lowest number measured for it."""

    objective: Objective
    lowest_exact: float = 0.0

    @classmethod
    def among(cls, objective: Objective, measurements: Iterable[Measurement]) -> "Valuation":
        """Make the valuation for an objective, given all of its measurements."""
        exact = (x.value for x in measurements if x.qualifier == EXACT and x.value is not None)
        return cls(objective, min(exact, default=0.0))

    def of_all(self, measurements: Sequence[Measurement]) -> Value:
        """Return one value for a sample, by the objective's `reduce`. It is NaN if none trains."""
        if len(measurements) == 1 and measurements[0].value is not None:  # as nearly all samples
            return self.of(measurements[0]) or Value()
        values = [value for value in map(self.of, measurements) if value]
        if not values:
            return Value()
        if all(measurement.value is None for measurement in measurements):
            return Value(values[0].estimate)  # n.d. alone promises nothing
        if len(values) == 1:
            return values[0]
        return Value(*(self.objective.reduced(column) for column in zip(*values, strict=True)))

    def of(self, measurement: Measurement) -> Value | None:
        """Return the value of one measurement, or None if it does not train."""
        number = measurement.value
        if measurement.qualifier == BELOW:
            return self._undetected() if number is None else self._below(number)
        if number is None:
            return None
        if measurement.qualifier == ABOVE:
            return Value(number, number, self.objective.range[1])
        return Value(number, number, number)

    @property
    def _floor(self) -> float:
        """The least that a value can be. With no range and no negative result, that is zero."""
        if math.isfinite(self.objective.range[0]) or self.lowest_exact < 0:
            return self.objective.range[0]
        return 0.0

    @property
    def _high_is_wanted(self) -> bool:
        objective = self.objective
        return objective.goal == "max" or (objective.goal is None and objective.at_most is None)

    def _below(self, limit: float) -> Value:
        """Where values can be negative, there is no middle, so take the unflattering end."""
        if self.lowest_exact < 0 or limit <= 0:
            estimate = min(limit, self.lowest_exact) if self._high_is_wanted else limit
            floor = self._floor if self._floor < limit else self.objective.range[0]
            return Value(estimate, floor, limit)
        return Value((max(self._floor, 0) + limit) / 2, self._floor, limit)

    def _undetected(self) -> Value | None:
        """The letters n.d. may also mean "not determined", so they train only as the worst."""
        if not self._high_is_wanted:
            return None
        estimate = self._floor if math.isfinite(self._floor) else self.lowest_exact
        return Value(estimate, self._floor, self.objective.range[1])
