"""A Gaussian process on what a network gets wrong, which also says how much to doubt it."""

import numpy as np

from catloop.agents.gp.process import GaussianProcess
from catloop.agents.model import Posterior
from catloop.arrays import Floats
from catloop.scaling import Scaling

MOST_ROWS = 3_000


class Residuals:
    """Learns errors of shape (rows,) from features of shape (rows, features)."""

    def __init__(self, features: Floats, errors: Floats) -> None:
        rows = np.random.default_rng(0).permutation(len(errors))[:MOST_ROWS]
        self._scaling = Scaling.standard(errors, if_constant=1e-9)
        # The features share one unit, so they share one span.
        spans = np.full(features.shape[1], np.ptp(features, axis=0).max() or 1.0)
        self._process = GaussianProcess.fit(
            features[rows],
            self._scaling(errors[rows]),
            spans,
            kernel="matern",
            device="cpu",
            tolerance=1e-4,
        )

    def __call__(self, features: Floats) -> Posterior:
        """Predict the error of each row, and its standard deviation, in the errors' unit."""
        mean, variance = self._process.posterior(features.astype(float))
        spread = np.sqrt(variance + self._process.noise)
        return Posterior(self._scaling.undone(mean), self._scaling.scale * spread)
