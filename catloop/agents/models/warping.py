"""Results as normal scores of their ranks, in which an outlier or a heap of zeros is harmless."""

from dataclasses import dataclass

import numpy as np

from catloop.agents.model import Posterior
from catloop.arrays import Floats

KNOTS = 9


@dataclass(frozen=True)
class Warp:
    """Piecewise linear through a few quantiles, since every rank would add the sample's noise."""

    values: Floats
    scores: Floats

    @classmethod
    def of(cls, y: Floats) -> "Warp":
        from scipy.special import ndtr, ndtri

        extreme = ndtri(1 - 0.5 / len(y))
        scores = np.linspace(-extreme, extreme, KNOTS)
        values, tied = np.unique(np.quantile(y, ndtr(scores), method="hazen"), return_inverse=True)
        return cls(values, np.bincount(tied, scores) / np.bincount(tied))

    def __call__(self, y: Floats) -> Floats:
        return np.interp(y, self.values, self.scores)

    def undone(self, scores: Floats) -> Floats:
        """Past the results' range it goes on at their typical slope, which keeps the order."""
        slopes = np.diff(self.values) / np.diff(self.scores)
        beyond = scores - np.clip(scores, self.scores[0], self.scores[-1])
        return np.interp(scores, self.scores, self.values) + beyond * (
            np.median(slopes) if len(slopes) else 0
        )

    def posterior(self, warped: Posterior) -> Posterior:
        low, middle, high = (self.undone(warped.mean + z * warped.spread) for z in (-1, 0, 1))
        return Posterior(middle, (high - low) / 2)
