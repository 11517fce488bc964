"""The one scaler: a centre and a scale for each column, and three ways to choose them.

scikit-learn's scalers check their input on every call, which costs more than the arithmetic in a
scan of millions of candidates. They also keep their state in objects, and fits are saved as arrays.
"""

from typing import NamedTuple

import numpy as np

from catloop.arrays import Floats

QUARTILE_RANGE = 1.35  # of a normal distribution, in standard deviations


class Scaling(NamedTuple):
    """Maps each column to `(value - centre) / scale`. Both are in the column's own unit.

    Fitted to values of shape (rows, columns), both have the shape (columns,). Fitted to values of
    shape (rows,), both are single numbers.
    """

    centre: Floats
    scale: Floats

    @classmethod
    def standard(cls, values: Floats, if_constant: float = 1.0) -> "Scaling":
        """Fit to mean 0 and variance 1, ignoring NaN. `if_constant` is a constant's scale."""
        centre = column_means(values)
        deviation = np.ma.filled(np.ma.masked_invalid(values).std(axis=0), 0)
        varies = deviation > 1e-9 * np.abs(centre)  # by more than rounding
        return cls(centre, np.where(varies, deviation, if_constant))

    @classmethod
    def unit_range(cls, values: Floats) -> "Scaling":
        """Fit so that each column runs from 0 to 1, ignoring NaN."""
        known = np.ma.masked_invalid(values)
        low = np.ma.filled(known.min(axis=0), 0)
        span = np.ma.filled(known.max(axis=0), 0) - low
        return cls(low, np.where(span > 0, span, 1))

    @classmethod
    def robust(cls, values: Floats) -> "Scaling":
        """Fit to the median and a standard deviation that outliers hardly move. NaN counts as 0."""
        values = np.clip(np.nan_to_num(values), -1e300, 1e300)
        lower, median, upper = np.quantile(values, [0.25, 0.5, 0.75], axis=0)
        # Where most rows share one value, the quartiles meet, and the mean deviation stands in.
        mean_deviation = np.abs(values - median).mean(axis=0)
        spread = np.maximum((upper - lower) / QUARTILE_RANGE, mean_deviation)
        return cls(median, np.where(spread > 0, spread, 1))

    def __call__(self, values: Floats) -> Floats:
        """Scale values of shape (rows, columns)."""
        return (values - self.centre) / self.scale

    def undone(self, scaled: Floats) -> Floats:
        """Return scaled values to their own unit."""
        return scaled * self.scale + self.centre

    def of_columns(self, columns: slice) -> "Scaling":
        """Return the scaling of these columns alone."""
        return Scaling(self.centre[columns], self.scale[columns])


def column_means(values: Floats) -> Floats:
    """Return the mean of each column's known values, or 0 where it has none."""
    return np.ma.filled(np.ma.masked_invalid(values).mean(axis=0), 0)


def imputed(values: Floats, means: Floats) -> Floats:
    """Replace each NaN in values of shape (rows, columns) by its column's entry of `means`."""
    return np.where(np.isnan(values), means, values)
