"""The one set of error metrics, for every model."""

from typing import TypedDict

import numpy as np

from catloop.arrays import Floats


class Errors(TypedDict):
    """How far predictions lie from the truth. All but `r2` are in the unit of the values."""

    mae: float
    rmse: float
    r2: float
    median_mae: float  # of always predicting the true values' own median


def mean_absolute_error(predicted: Floats, truth: Floats) -> float:
    """Return the MAE alone. Unlike `errors_of`, this is light enough for `catloop status`."""
    return float(np.abs(predicted - truth).mean())


def errors_of(predicted: Floats, truth: Floats) -> Errors:
    """Score predictions against true values. Both have the shape (rows,)."""
    from sklearn import metrics  # slow to import, and quick commands never score

    return Errors(
        mae=mean_absolute_error(predicted, truth),
        rmse=float(metrics.root_mean_squared_error(truth, predicted)),
        r2=float(metrics.r2_score(truth, predicted)) if len(truth) > 1 else float("nan"),
        median_mae=float(np.abs(np.median(truth) - truth).mean()),
    )


def coverage_of(low: Floats, high: Floats, truth: Floats) -> float:
    """Return the share of true values that lie inside their intervals."""
    return float(((low <= truth) & (truth <= high)).mean())
