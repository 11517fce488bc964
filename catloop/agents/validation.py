"""Held-out errors, and the intervals made from them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from catloop.agents.model import Model, Posterior
from catloop.arrays import Floats, Ints
from catloop.points import Points
from catloop.progress import reported_to, track

FOLDS = 5
COVERAGE = 0.9
NORMAL_HALF_WIDTH = 1.6448536  # of a 90% interval, in standard deviations


class Prediction(NamedTuple):
    """`low` to `high` is a 90% interval for a new measurement."""

    mean: Floats
    std: Floats
    low: Floats
    high: Floats


def folds_of(points: Points, count: int, seed: int) -> list[Ints]:
    """Each fold's rows. Replicates share a fold."""
    groups = points.groups()
    count = min(count, groups.max() + 1)
    fold = np.random.default_rng(seed).permutation(groups.max() + 1)[groups] % count
    return [np.flatnonzero(fold == number) for number in range(count)]


def cross_predict(
    predict: Callable[[Points, Floats, Points], tuple[Floats, ...]],
    points: Points,
    y: Floats,
    folds: list[Ints],
    label: str,
) -> Floats:
    """Call predict(training points, their results, test points) for each fold; join the parts."""
    parts = []
    for test in track(folds, len(folds), label):
        train = np.delete(np.arange(len(y)), test)
        with reported_to(None):
            parts.append(np.array(predict(points[train], y[train], points[test])))
    return np.concatenate(parts, axis=1)[:, np.argsort(np.concatenate(folds))]


def cross_validate(
    new_model: Callable[[], Model], points: Points, y: Floats, seed: int
) -> Posterior:
    def predict(train: Points, results: Floats, test: Points) -> Posterior:
        model = new_model()
        model.fit(train, results)
        return model.predict(test)

    folds = folds_of(points, FOLDS, seed)
    return Posterior(*cross_predict(predict, points, y, folds, "Measuring held-out errors"))


@dataclass(frozen=True)
class Calibration:
    """A model's own spread, floored and stretched until it covers its held-out errors."""

    floor: float
    stretch: float

    @classmethod
    def fit(cls, held_out: Posterior, y: Floats) -> "Calibration":
        errors = np.abs(held_out.mean - y)
        floor = max(float(errors.mean()), 1e-9 * float(np.abs(y).max()), 1e-12)
        ratios = np.sort(errors / np.hypot(held_out.spread, floor))
        rank = min(math.ceil(COVERAGE * (len(y) + 1)), len(y))  # split conformal prediction
        # Where nine results in ten are the same, that rank alone would promise no error at all.
        return cls(floor, max(float(ratios[rank - 1]), 1.0) / NORMAL_HALF_WIDTH)

    def apply(self, posterior: Posterior, bounds: tuple[float, float]) -> Prediction:
        mean = np.clip(posterior.mean, *bounds)
        std = self.stretch * np.hypot(posterior.spread, self.floor)
        low, high = np.clip(
            [mean - NORMAL_HALF_WIDTH * std, mean + NORMAL_HALF_WIDTH * std], *bounds
        )
        return Prediction(mean, std, low, high)
