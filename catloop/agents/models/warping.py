"""Results as normal scores of their ranks, in which an outlier or a heap of zeros is harmless."""

from dataclasses import dataclass

import numpy as np

from catloop.agents.model import Posterior
from catloop.arrays import Floats

KNOTS = 9


@dataclass(frozen=True)
class Warp:
    """A monotonic map from results to normal scores.

    It is piecewise linear through a few quantiles, since every rank would add the sample's noise.
    """

    values: Floats  # (knots,), ascending, in the results' unit
    scores: Floats  # (knots,), in standard deviations

    @classmethod
    def of(cls, y: Floats) -> "Warp":
        """Fit the map to results of shape (rows,)."""
        from scipy.special import ndtr, ndtri

        extreme = ndtri(1 - 0.5 / len(y))
        scores = np.linspace(-extreme, extreme, KNOTS)
        values, tied = np.unique(np.quantile(y, ndtr(scores), method="hazen"), return_inverse=True)
        # Knots of equal value become one, with their mean score.
        return cls(values, np.bincount(tied, scores) / np.bincount(tied))

    def __call__(self, y: Floats) -> Floats:
        """Return the normal score of each result."""
        return np.interp(y, self.values, self.scores)

    def undone(self, scores: Floats) -> Floats:
        """Turn scores into results.

        Past the results' range, this goes on at their typical slope, which keeps the order.
        """
        slopes = np.diff(self.values) / np.diff(self.scores)
        beyond = scores - np.clip(scores, self.scores[0], self.scores[-1])
        typical_slope = np.median(slopes) if len(slopes) else 0
        return np.interp(scores, self.scores, self.values) + beyond * typical_slope

    def posterior(self, warped: Posterior) -> Posterior:
        """Turn a prediction of scores into one of results: its median, and half its ±1σ range."""
        low, middle, high = (self.undone(warped.mean + z * warped.spread) for z in (-1, 0, 1))
        return Posterior(middle, (high - low) / 2)
