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


class Settings(NamedTuple):
    """What depends only on the conditions, one row a setting."""

    likeness: Tensor  # to the conditions of each training row
    weights: Tensor
    squared_norms: Tensor  # of the mean, as a function of the material

    @classmethod
    def of(cls, process: GaussianProcess, conditions: Floats) -> "Settings":
        split = len(process.lengths) - conditions.shape[1]
        own = process.scaled(conditions, slice(split, None))
        likeness = covariance("rbf", own, process.inputs[:, split:])
        weights, trained = likeness * process.weights, process.inputs[:, :split]
        return cls(
            likeness, weights, (weights @ covariance("rbf", trained, trained) * weights).sum(1)
        )


class PatchEnclosure:
    """Bounds start from the prior spread, then take the anchors' spread, then the exact mean."""

    def __init__(
        self,
        process: GaussianProcess,
        materials: Floats,
        anchors: Ints,
        settings: Settings,
        in_units: Callable[[Posterior], Posterior],
    ) -> None:
        self._process, self._settings, self._in_units = process, settings, in_units
        self._trained = process.inputs[:, : materials.shape[1]]
        self._materials = process.scaled(materials, slice(materials.shape[1]))
        held = self._materials[anchors]
        identity = torch.eye(len(held), dtype=held.dtype, device=held.device)
        factor = torch.linalg.cholesky(covariance("rbf", held, held) + JITTER * identity)
        whiten = torch.linalg.solve_triangular(factor, identity, upper=False)
        self._basis = whiten @ covariance("rbf", held, self._trained)
        self._projections = whiten @ covariance("rbf", held, self._materials)
        self._captured = self._projections.square().sum(0)
        self._remainders = ((1 - self._captured).clamp_min(0) + ROUNDING).sqrt()

        along = settings.weights @ self._basis.T
        across = (
            (settings.squared_norms * (1 + 1e-6) - along.square().sum(1)).clamp_min(ROUNDING).sqrt()
        )
        mean, error = along @ self._projections + process.level, across[:, None] * self._remainders
        self._means = [(mean - error).cpu().numpy(), (mean + error).cpu().numpy()]
        self._deviations: list[Floats] = [np.zeros((1, 1)), np.ones((1, 1))]
        self._steps = [PatchEnclosure._narrow_spread, PatchEnclosure._narrow_mean]

    @property
    def bounds(self) -> Bounds:
        low, high = (
            self._in_units(Posterior(mean, np.sqrt(np.square(deviation) + self._process.noise)))
            for mean, deviation in zip(self._means, self._deviations, strict=True)
        )
        return Bounds(low, high)

    def narrow(self, wanted: Bools) -> bool:
        if not self._steps:
            return False
        self._steps.pop(0)(self, wanted)
        return True

    def _narrow_spread(self, wanted: Bools) -> None:
        low, high = np.zeros(wanted.shape), np.ones(wanted.shape)
        self._deviations = [low, high]
        # With fewer candidates than anchors, predicting them outright is cheaper.
        chosen = np.flatnonzero(wanted.sum(axis=1) > len(self._basis))
        covariances = self._settings.likeness[chosen, None] * self._basis
        whitened = self._process.whitened(covariances.flatten(0, 1)).reshape(covariances.shape)
        for setting, explained in zip(chosen, whitened @ whitened.mT, strict=True):
            rows = np.flatnonzero(wanted[setting])
            span = slice(rows[0], rows[-1] + 1)
            projections, remainders = self._projections[:, span], self._remainders[span]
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
        mean = torch.cat(parts, 1).cpu().numpy() + self._process.level
        self._means[0][:, rows], self._means[1][:, rows] = mean - 1e-7, mean + 1e-7
