"""A Gaussian process on what a network gets wrong, which also says how much to doubt it."""

import numpy as np

from catloop.agents.gp.process import GaussianProcess
from catloop.agents.model import Posterior
from catloop.arrays import Floats

MOST_ROWS = 3_000


class Residuals:
    def __init__(self, features: Floats, errors: Floats) -> None:
        rows = np.random.default_rng(0).permutation(len(errors))[:MOST_ROWS]
        self.centre = float(errors.mean())
        self.scale = max(float(errors.std()), 1e-9)
        spans = np.full(features.shape[1], np.ptp(features, axis=0).max() or 1.0)
        standard = (errors[rows] - self.centre) / self.scale
        self.process = GaussianProcess.fit(features[rows], standard, spans, "matern", "cpu", 1e-4)

    def __call__(self, features: Floats) -> Posterior:
        mean, variance = self.process.posterior(features.astype(float))
        spread = np.sqrt(variance + self.process.noise)
        return Posterior(self.centre + self.scale * mean, self.scale * spread)
