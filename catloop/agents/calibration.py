"""Held-out errors, and the honest intervals that are made from them for every model."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from catloop.agents.model import ModelFactory, Posterior
from catloop.arrays import Bools, Floats, Ints
from catloop.parallel import run_all
from catloop.points import Points

FOLDS = 5
MOST_ROWS_SIDE_BY_SIDE = 3_000  # with more, folds take turns to save memory
COVERAGE = 0.9
NORMAL_HALF_WIDTH = 1.6448536  # of a 90% interval, in standard deviations


class Prediction(NamedTuple):
    """Each part has the shape (rows,). `low` to `high` is a 90% interval for a new measurement."""

    mean: Floats
    std: Floats
    low: Floats
    high: Floats


def folds_of(groups: Ints, count: int, seed: int) -> list[Ints]:
    """Split rows into `count` folds, and return each fold's rows. A group's rows share a fold."""
    count = min(count, groups.max() + 1)
    fold = np.random.default_rng(seed).permutation(groups.max() + 1)[groups] % count
    return [np.flatnonzero(fold == number) for number in range(count)]


def unseen_rows(groups: Ints, members: int, rng: np.random.Generator) -> Bools:
    """Say which rows each member of an ensemble does without, shape (members, rows).

    Each does without one fold of the groups. With too few groups for that, all see every row.
    """
    unseen = np.zeros((members, len(groups)), dtype=bool)
    distinct = groups.max() + 1
    if distinct < FOLDS:
        return unseen
    for first in range(0, members, FOLDS):
        fold = rng.permutation(distinct)[groups] % FOLDS
        unseen[first : first + FOLDS] = fold == np.arange(min(FOLDS, members - first))[:, None]
    return unseen


def cross_predict(
    predict: Callable[[Points, Floats, Points], tuple[Floats, ...]],
    points: Points,
    y: Floats,
    folds: list[Ints],
    label: str,
) -> Floats:
    """Call predict(training points, their results, test points) for each fold.

    Returns what it gives, in the order of the rows, shape (outputs, rows).
    """

    def fold(test: Ints) -> Floats:
        train = np.delete(np.arange(len(y)), test)
        return np.array(predict(points[train], y[train], points[test]))

    jobs = -1 if len(y) <= MOST_ROWS_SIDE_BY_SIDE else 1
    parts = run_all(fold, folds, label, jobs, remote=True)
    return np.concatenate(parts, axis=1)[:, np.argsort(np.concatenate(folds))]


def held_out_posterior(
    new_model: ModelFactory, points: Points, y: Floats, folds: list[Ints]
) -> Posterior:
    """Predict each row with a new model that was fitted without its fold."""

    def predict(train: Points, results: Floats, test: Points) -> Posterior:
        model = new_model()
        model.fit(train, results)
        return model.predict(test)

    return Posterior(*cross_predict(predict, points, y, folds, "Measuring held-out errors"))


@dataclass(frozen=True)
class Calibration:
    """A model's own spread, floored and stretched until it covers its held-out errors."""

    floor: float
    stretch: float
    skill: float = 1.0  # the share of the median's held-out error that the model removes

    @classmethod
    def fit(cls, held_out: Posterior, y: Floats) -> "Calibration":
        """Calibrate on held-out predictions of the results `y`, shape (rows,)."""
        errors = np.abs(held_out.mean - y)
        floor = max(float(errors.mean()), 1e-9 * float(np.abs(y).max()), 1e-12)
        ratios = np.sort(errors / np.hypot(held_out.spread, floor))
        rank = min(math.ceil(COVERAGE * (len(y) + 1)), len(y))  # split conformal prediction
        # Where nine results in ten are the same, that rank alone would promise no error at all.
        stretch = max(float(ratios[rank - 1]), 1.0) / NORMAL_HALF_WIDTH
        return cls(floor, stretch, 1 - floor / max(_error_of_the_median(y), 1e-300))

    def posterior(self, raw: Posterior, value_range: tuple[float, float]) -> Posterior:
        """Return the calibrated posterior.

        Both parts rise with the raw ones, so bounds carry over.
        """
        spread = self.stretch * np.sqrt(np.square(raw.spread) + self.floor**2)
        return Posterior(np.clip(raw.mean, *value_range), spread)

    def apply(self, raw: Posterior, value_range: tuple[float, float]) -> Prediction:
        """Return the calibrated prediction, with its mean and interval kept inside the range."""
        mean, std = self.posterior(raw, value_range)
        low, high = np.clip(
            [mean - NORMAL_HALF_WIDTH * std, mean + NORMAL_HALF_WIDTH * std], *value_range
        )
        return Prediction(mean, std, low, high)


def _error_of_the_median(y: Floats) -> float:
    """Left out, a result moves the median half a rank away from itself."""
    ordered = np.sort(y)
    middle = (len(y) - 1) / 2
    others = np.where(np.arange(len(y)) < middle, middle + 0.5, middle - 0.5)
    return float(np.abs(ordered - np.interp(others, np.arange(len(y)), ordered)).mean())
