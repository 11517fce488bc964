"""What is wanted of an objective, and how likely a candidate is to deliver it."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from catloop.agents.model import Bounds, Posterior
from catloop.arrays import Bools, Floats


@dataclass(frozen=True)
class Goal:
    aim: Literal["max", "min"] | float | None
    limits: tuple[float, float] = (-math.inf, math.inf)

    @property
    def is_limited(self) -> bool:
        return self.limits != (-math.inf, math.inf)

    def merit(self, values: Floats) -> Floats:
        """Larger is better."""
        if isinstance(self.aim, float | int):
            return -np.abs(values - self.aim)
        return -values if self.aim == "min" else values

    def merit_of(self, level: float) -> float:
        """The merit that meets a threshold or target. Around an aim, the level is a distance."""
        return level if self.aim == "max" else -level

    def within_limits(self, values: Floats) -> Bools:
        """A missing value meets no limit, but passes where there is none."""
        return (not self.is_limited) | ((self.limits[0] <= values) & (values <= self.limits[1]))

    def log_chance_within_limits(self, posterior: Posterior) -> Floats:
        return _log_chance_between(posterior, *self.limits)

    def log_chance_of_improving(self, posterior: Posterior, best_merit: float) -> Floats:
        from scipy.special import log_ndtr

        if isinstance(self.aim, float | int):
            reach = _reach(posterior, best_merit)
            return _log_chance_between(posterior, self.aim - reach, self.aim + reach)
        return np.asarray(log_ndtr((self.merit(posterior.mean) - best_merit) / posterior.spread))

    def kindest_mean(self, bounds: Bounds) -> Floats:
        if isinstance(self.aim, float | int):
            return np.clip(self.aim, bounds.low.mean, bounds.high.mean)
        return bounds.low.mean if self.aim == "min" else bounds.high.mean

    def ceiling_within_limits(self, bounds: Bounds) -> Floats:
        """This and the next two are never below what any posterior within the bounds gives."""
        margin = np.minimum(bounds.high.mean - self.limits[0], self.limits[1] - bounds.low.mean)
        return _ceiling_of_chance(margin, bounds)

    def ceiling_of_improving(self, bounds: Bounds, best_merit: float) -> Floats:
        return _ceiling_of_chance(self._kindest_gain(bounds, best_merit), bounds)

    def ceiling_of_improvement(self, bounds: Bounds, best_merit: float) -> Floats:
        spread = bounds.high.spread
        return np.log(spread) + _log_ramp(self._kindest_gain(bounds, best_merit) / spread)

    def _kindest_gain(self, bounds: Bounds, best_merit: float) -> Floats:
        has_target = isinstance(self.aim, float | int)
        to_beat = -_reach(bounds.high, best_merit) if has_target else best_merit
        return self.merit(self.kindest_mean(bounds)) - to_beat

    def log_expected_improvement(self, posterior: Posterior, best_merit: float) -> Floats:
        merit, spread = self.merit(posterior.mean), posterior.spread
        if not isinstance(self.aim, float | int):
            return np.asarray(np.log(spread) + _log_ramp((merit - best_merit) / spread))
        # The gain around a target is a tent, which is three ramps.
        reach = _reach(posterior, best_merit)
        rise, peak, fall = (_log_ramp((merit + shift) / spread) for shift in (reach, 0, -reach))
        tent = 1 - 2 * np.exp(peak - rise) + np.exp(fall - rise)
        return np.asarray(np.log(spread) + rise + np.log(np.maximum(tent, 1e-300)))


def _ceiling_of_chance(margin: Floats, bounds: Bounds) -> Floats:
    from scipy.special import log_ndtr

    return log_ndtr(margin / np.where(margin > 0, bounds.low.spread, bounds.high.spread))


def _reach(posterior: Posterior, best_merit: float) -> Floats:
    """How near the target counts as better. An exact hit must not make every chance zero."""
    return np.maximum(-best_merit, 0.01 * posterior.spread)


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
