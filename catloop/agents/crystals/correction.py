"""The straight line from computed to measured values."""

from typing import NamedTuple

import numpy as np

from catloop.agents.evaluation.metrics import errors_of
from catloop.arrays import Floats

FEWEST_PAIRS = 3


class Correction(NamedTuple):
    """A least-squares line. `intercept` and `mae` are in the unit of the measured values."""

    slope: float
    intercept: float
    mae: float  # of each pair, by the line through the others

    @classmethod
    def fit(cls, computed: Floats, measured: Floats) -> "Correction":
        """Fit pairs of shape (pairs,). Raise a ValueError if they are too few."""
        if len(np.unique(computed)) < FEWEST_PAIRS:
            raise ValueError(f"needs at least {FEWEST_PAIRS} pairs with different computed values.")
        slope, intercept = np.polyfit(computed, measured, 1)
        offsets = computed - computed.mean()
        leverage = 1 / len(computed) + offsets**2 / (offsets**2).sum()
        # Scaling a pair's residual by its leverage gives that of the line through the others.
        residuals = (slope * computed + intercept - measured) / (1 - leverage)
        mae = errors_of(measured + residuals, measured)["mae"]
        return cls(float(slope), float(intercept), mae)

    def __call__(self, computed: Floats) -> Floats:
        """Return what would be measured for these computed values."""
        return self.slope * computed + self.intercept
