"""The held-out error of a model, with all of its fitting repeated inside each fold."""

from typing import TypedDict

import numpy as np

from catloop.agents.calibration import cross_predict, folds_of
from catloop.agents.evaluation.metrics import coverage_of, errors_of
from catloop.agents.surrogate import TrainingSet
from catloop.arrays import Floats
from catloop.points import Points


class HeldOutScores(TypedDict):
    """Errors are in the objective's unit."""

    results: int
    mae: float
    rmse: float
    median_mae: float  # of predicting the median of the training results
    coverage: float  # the share of 90% intervals that held


def validate(data: TrainingSet, folds: int) -> HeldOutScores:
    """Cross-validate everything, feature selection and calibration included."""

    def predict(train: Points, y: Floats, test: Points) -> tuple[Floats, ...]:
        surrogate = TrainingSet(data.new_model, train, y, data.value_range, data.seed).fit()
        found = surrogate.predict(test)
        return found.mean, found.low, found.high, np.full(len(test), np.median(y))

    split = folds_of(data.points.groups(), folds, data.seed)
    mean, low, high, median = cross_predict(predict, data.points, data.y, split, "Validating")
    errors = errors_of(mean, data.y)
    return HeldOutScores(
        results=len(data.y),
        mae=errors["mae"],
        rmse=errors["rmse"],
        median_mae=errors_of(median, data.y)["mae"],
        coverage=coverage_of(low, high, data.y),
    )
