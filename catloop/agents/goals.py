"""What is wanted of an objective, and how likely a candidate is to deliver it.

*Merit* turns any goal into "larger is better". The *incumbent* is the merit to beat. Arrays may
have any shape, and values are in the objective's unit.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from catloop.agents.model import Bounds, Posterior
from catloop.arrays import Bools, Floats

NO_LIMITS = (-math.inf, math.inf)


@dataclass(frozen=True, kw_only=True)
class Goal(ABC):
    """An objective's direction, and the `limits` that an acceptable value lies within."""

    limits: tuple[float, float] = NO_LIMITS
    is_optimised: ClassVar[bool] = True  # False if it has only limits

    @abstractmethod
    def merit(self, values: Floats) -> Floats:
        """Return how good each value is."""

    @abstractmethod
    def merit_of_level(self, level: float) -> float:
        """Return the merit that meets a threshold or a stopping target."""

    @abstractmethod
    def level_of_merit(self, merit: Floats) -> Floats:
        """Undo `merit_of_level`."""

    @abstractmethod
    def label_of_best(self, name: str) -> str:
        """Say what `level_of_merit` gives for the best result of the named objective."""

    @abstractmethod
    def worsened(self, mean: Floats, loss: Floats) -> Floats:
        """Return the means whose merit is less by `loss`."""

    @abstractmethod
    def optimistic_mean(self, bounds: Bounds) -> Floats:
        """Return the mean of highest merit that the bounds allow."""

    @abstractmethod
    def log_probability_of_improvement(self, posterior: Posterior, incumbent: float) -> Floats:
        """Return the log of the chance that a result beats the incumbent."""

    @abstractmethod
    def log_expected_improvement(self, posterior: Posterior, incumbent: float) -> Floats:
        """Return the log of the merit that a result is expected to add to the incumbent."""

    def _optimistic_gain(self, bounds: Bounds, incumbent: float) -> Floats:
        return self.merit(self.optimistic_mean(bounds)) - incumbent

    def upper_log_probability_of_improvement(self, bounds: Bounds, incumbent: float) -> Floats:
        """Return a value that no posterior within the bounds exceeds."""
        return _upper_log_chance(self._optimistic_gain(bounds, incumbent), bounds)

    def upper_log_expected_improvement(self, bounds: Bounds, incumbent: float) -> Floats:
        """Return a value that no posterior within the bounds exceeds."""
        spread = bounds.high.spread
        return np.log(spread) + _log_ramp(self._optimistic_gain(bounds, incumbent) / spread)

    @property
    def is_limited(self) -> bool:
        """Whether some values are not acceptable."""
        return self.limits != NO_LIMITS

    def within_limits(self, values: Floats) -> Bools:
        """A missing value meets no limit, but passes where there is none."""
        if not self.is_limited:
            return np.ones(values.shape, dtype=bool)
        return (self.limits[0] <= values) & (values <= self.limits[1])

    def log_probability_within_limits(self, posterior: Posterior) -> Floats:
        """Return the log of the chance that a result meets the limits."""
        return _log_chance_between(posterior, *self.limits)

    def upper_log_probability_within_limits(self, bounds: Bounds) -> Floats:
        """Return a value that no posterior within the bounds exceeds."""
        margin = np.minimum(bounds.high.mean - self.limits[0], self.limits[1] - bounds.low.mean)
        return _upper_log_chance(margin, bounds)

    def trade_off_merit(self, values: Floats) -> Floats:
        """Return the merit that a Pareto front weighs against those of other objectives."""
        return self.merit(values)


@dataclass(frozen=True, kw_only=True)
class Extreme(Goal):
    """As high as possible if `sign` is 1, and as low as possible if it is -1."""

    sign: int = 1

    def merit(self, values: Floats) -> Floats:
        return values if self.sign > 0 else -values

    def merit_of_level(self, level: float) -> float:
        return self.sign * level

    def level_of_merit(self, merit: Floats) -> Floats:
        return self.sign * merit

    def label_of_best(self, name: str) -> str:
        return f"Best {name}"

    def worsened(self, mean: Floats, loss: Floats) -> Floats:
        return mean - self.sign * loss

    def optimistic_mean(self, bounds: Bounds) -> Floats:
        return bounds.high.mean if self.sign > 0 else bounds.low.mean

    def log_probability_of_improvement(self, posterior: Posterior, incumbent: float) -> Floats:
        from scipy.special import log_ndtr

        return np.asarray(log_ndtr((self.merit(posterior.mean) - incumbent) / posterior.spread))

    def log_expected_improvement(self, posterior: Posterior, incumbent: float) -> Floats:
        gain = self.merit(posterior.mean) - incumbent
        return np.asarray(np.log(posterior.spread) + _log_ramp(gain / posterior.spread))


@dataclass(frozen=True, kw_only=True)
class LimitsOnly(Extreme):
    """Any value within the limits will do."""

    is_optimised: ClassVar[bool] = False

    def worsened(self, mean: Floats, loss: Floats) -> Floats:
        return mean

    def trade_off_merit(self, values: Floats) -> Floats:
        """A limit counts as a wish to be on its safe side."""
        return np.minimum(values - self.limits[0], self.limits[1] - values)


@dataclass(frozen=True, kw_only=True)
class Target(Goal):
    """As near to `value` as possible. A threshold or stopping target is then a distance."""

    value: float

    def merit(self, values: Floats) -> Floats:
        return -np.abs(values - self.value)

    def merit_of_level(self, level: float) -> float:
        return -level

    def level_of_merit(self, merit: Floats) -> Floats:
        return -merit

    def label_of_best(self, name: str) -> str:
        return "Nearest miss"

    def worsened(self, mean: Floats, loss: Floats) -> Floats:
        return mean + np.where(mean < self.value, -loss, loss)

    def optimistic_mean(self, bounds: Bounds) -> Floats:
        return np.clip(self.value, bounds.low.mean, bounds.high.mean)

    @staticmethod
    def _radius(posterior: Posterior, incumbent: float) -> Floats:
        """How near the target counts as better. An exact hit must not make every chance zero."""
        return np.maximum(-incumbent, 0.01 * posterior.spread)

    def _optimistic_gain(self, bounds: Bounds, incumbent: float) -> Floats:
        return self.merit(self.optimistic_mean(bounds)) + self._radius(bounds.high, incumbent)

    def log_probability_of_improvement(self, posterior: Posterior, incumbent: float) -> Floats:
        radius = self._radius(posterior, incumbent)
        return _log_chance_between(posterior, self.value - radius, self.value + radius)

    def log_expected_improvement(self, posterior: Posterior, incumbent: float) -> Floats:
        """The gain around a target has the shape of a tent, which is the sum of three ramps."""
        merit = self.merit(posterior.mean)
        radius = self._radius(posterior, incumbent)
        rise = _log_ramp((merit + radius) / posterior.spread)
        peak = _log_ramp(merit / posterior.spread)
        fall = _log_ramp((merit - radius) / posterior.spread)
        tent = 1 - 2 * np.exp(peak - rise) + np.exp(fall - rise)
        return np.asarray(np.log(posterior.spread) + rise + np.log(np.maximum(tent, 1e-300)))


def goal_for(
    goal: Literal["max", "min"] | float | None, limits: tuple[float, float] = NO_LIMITS
) -> Goal:
    """Return the goal that an objective's `goal` setting stands for."""
    if goal is None:
        return LimitsOnly(limits=limits)
    if isinstance(goal, str):
        return Extreme(sign=1 if goal == "max" else -1, limits=limits)
    return Target(value=goal, limits=limits)


def _upper_log_chance(margin: Floats, bounds: Bounds) -> Floats:
    """A small spread helps a candidate that is ahead, and a large one helps one that is behind."""
    from scipy.special import log_ndtr

    return log_ndtr(margin / np.where(margin > 0, bounds.low.spread, bounds.high.spread))


def _log_chance_between(posterior: Posterior, low: Floats | float, high: Floats | float) -> Floats:
    from scipy.special import log_ndtr

    lower, upper = ((bound - posterior.mean) / posterior.spread for bound in (low, high))
    mirrored = lower > 0  # the lower tail keeps its precision; the upper one rounds to 1
    near = log_ndtr(np.where(mirrored, -lower, upper))
    far = log_ndtr(np.where(mirrored, -upper, lower))
    return np.asarray(near + np.log(np.maximum(-np.expm1(far - near), 1e-300)))


def _log_ramp(z: Floats) -> Floats:
    """log E[max(z + noise, 0)] for standard normal noise, accurate far into the tail."""
    from scipy.special import erfcx, ndtr

    above, below = np.maximum(z, 0), np.minimum(z, 0)
    root = math.sqrt(2 * math.pi)
    direct = np.log(above * ndtr(above) + np.exp(-(above**2) / 2) / root)
    factor = 1 + below * erfcx(-below / math.sqrt(2)) * root / 2
    factor = np.where(below < -1e3, 1 / (below**2 + 3), factor)
    return np.where(z > 0, direct, np.log(factor / root) - below**2 / 2)
