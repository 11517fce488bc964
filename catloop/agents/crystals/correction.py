"""The straight line from computed to measured values."""

from typing import NamedTuple

import numpy as np

from catloop.arrays import Floats

FEWEST_PAIRS = 3


class Correction(NamedTuple):
    slope: float
    intercept: float
    mae: float  # of each pair, by the line through the others

    @classmethod
    def fit(cls, computed: Floats, measured: Floats) -> "Correction":
        if len(np.unique(computed)) < FEWEST_PAIRS:
            raise ValueError(f"needs at least {FEWEST_PAIRS} pairs with different computed values.")
        slope, intercept = np.polyfit(computed, measured, 1)
        offsets = computed - computed.mean()
        leverage = 1 / len(computed) + offsets**2 / (offsets**2).sum()
        left_out = (slope * computed + intercept - measured) / (1 - leverage)
        return cls(float(slope), float(intercept), float(np.abs(left_out).mean()))

    def __call__(self, computed: Floats) -> Floats:
        return self.slope * computed + self.intercept
