"""Proven bounds on an RBF process's posterior over a patch of similar materials.

In the kernel's feature space, each material is its projection on a few anchor materials plus a
remainder of known length P. The mean is linear there and the spread is a seminorm, so both follow
from the anchors' posterior: the mean to within P times its own norm, and the spread to within P.
The kernel is a product over materials and conditions, so one projection serves every setting.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from catloop.agents.gp.kernels import covariance
from catloop.agents.gp.process import GaussianProcess
from catloop.agents.model import Bounds, Posterior
from catloop.arrays import Bools, Floats, Ints

JITTER = 1e-8  # counts as a feature of each anchor's own, which keeps the projection exact
ROUNDING = 1e-9  # added to squared lengths
MEAN_ROUNDING = 1e-7  # by which an exact mean may differ when it is summed in another order


class SettingTerms(NamedTuple):
    """The parts of the bounds that depend only on the conditions, and so serve every patch."""

    covariances: Tensor  # (settings, training rows): the kernel of the conditions alone
    weights: Tensor  # (settings, training rows): the process's weights times those
    squared_norms: Tensor  # (settings,): of the mean, as a function of the material

    @classmethod
    def of(cls, process: GaussianProcess, conditions: Floats) -> "SettingTerms":
        """Compute them for the design's condition columns, of shape (settings, those columns)."""
        first_condition = len(process.lengths) - conditions.shape[1]
        scaled = process.scaled(conditions, slice(first_condition, None))
        covariances = covariance("rbf", scaled, process.inputs[:, first_condition:])
        weights = covariances * process.weights
        trained = process.inputs[:, :first_condition]
        squared_norms = (weights @ covariance("rbf", trained, trained) * weights).sum(1)
        return cls(covariances, weights, squared_norms)


class PatchEnclosure:
    """Bounds on the predictions for a patch of materials under each setting.

    They start from the prior spread. `narrow` takes the anchors' spread, and then the exact mean.
    `materials` holds the design's material columns, and `anchors` numbers some of its rows.
    """

    def __init__(
        self,
        process: GaussianProcess,
        materials: Floats,
        anchors: Ints,
        settings: SettingTerms,
        in_units: Callable[[Posterior], Posterior],
    ) -> None:
        self._process = process
        self._settings = settings
        self._in_units = in_units
        self._trained = process.inputs[:, : materials.shape[1]]
        self._materials = process.scaled(materials, slice(materials.shape[1]))

        # Project on an orthonormal basis of the anchors' features.
        anchored = self._materials[anchors]
        identity = torch.eye(len(anchored), dtype=anchored.dtype, device=anchored.device)
        factor = torch.linalg.cholesky(covariance("rbf", anchored, anchored) + JITTER * identity)
        whiten = torch.linalg.solve_triangular(factor, identity, upper=False)
        self._basis = whiten @ covariance("rbf", anchored, self._trained)
        self._projections = whiten @ covariance("rbf", anchored, self._materials)
        self._captured = self._projections.square().sum(0)
        self._remainders = ((1 - self._captured).clamp_min(0) + ROUNDING).sqrt()

        # Split each setting's mean function into a part along that basis and one across it.
        along = settings.weights @ self._basis.T
        squared_across = settings.squared_norms * (1 + 1e-6) - along.square().sum(1)
        across = squared_across.clamp_min(ROUNDING).sqrt()
        mean = along @ self._projections + process.prior_mean
        error = across[:, None] * self._remainders
        # Each of these pairs is a lower and an upper bound.
        self._means = [(mean - error).cpu().numpy(), (mean + error).cpu().numpy()]
        self._deviations: list[Floats] = [np.zeros((1, 1)), np.ones((1, 1))]
        # Plain functions: bound methods would form a cycle that keeps large arrays alive.
        self._steps = [PatchEnclosure._narrow_spread, PatchEnclosure._narrow_mean]

    @property
    def bounds(self) -> Bounds:
        """The present bounds in the objective's unit. They broadcast to (settings, materials)."""
        low, high = (
            self._in_units(Posterior(mean, np.sqrt(np.square(deviation) + self._process.noise)))
            for mean, deviation in zip(self._means, self._deviations, strict=True)
        )
        return Bounds(low, high)

    def narrow(self, wanted: Bools) -> bool:
        """Tighten the bounds where `wanted`, of shape (settings, materials), is true.

        Return False if no step was left.
        """
        if not self._steps:
            return False
        self._steps.pop(0)(self, wanted)
        return True

    def _narrow_spread(self, wanted: Bools) -> None:
        low = np.zeros(wanted.shape)
        high = np.ones(wanted.shape)
        self._deviations = [low, high]
        # With fewer candidates than anchors, predicting them outright is cheaper.
        chosen = np.flatnonzero(wanted.sum(axis=1) > len(self._basis))
        covariances = self._settings.covariances[chosen, None] * self._basis
        whitened = self._process.whitened(covariances.flatten(0, 1)).reshape(covariances.shape)
        for setting, explained in zip(chosen, whitened @ whitened.mT, strict=True):
            rows = np.flatnonzero(wanted[setting])
            span = slice(rows[0], rows[-1] + 1)
            projections = self._projections[:, span]
            remainders = self._remainders[span]
            squares = (explained @ projections).mul_(projections).sum(0)
            deviation = (self._captured[span] - squares).clamp_min_(0).sqrt_()
            low[setting, span] = (deviation - remainders).clamp_min_(0).cpu().numpy()
            high[setting, span] = (deviation + remainders).clamp_max_(1).cpu().numpy()

    def _narrow_mean(self, wanted: Bools) -> None:
        rows = np.flatnonzero(wanted.any(axis=0))
        parts = [
            self._settings.weights @ covariance("rbf", self._trained, block)
            for block in torch.split(self._materials[rows], 256)
        ]
        mean = torch.cat(parts, 1).cpu().numpy() + self._process.prior_mean
        low, high = self._means
        low[:, rows] = mean - MEAN_ROUNDING
        high[:, rows] = mean + MEAN_ROUNDING
