"""BoTorch's SingleTaskGP, fitted by closed-form gradients, which are much faster than autograd.

It has a constant mean, a length scale for each input, and log-normal priors on those and on the
noise (Hvarfner et al., ICML 2024). Results must be standardised.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor

from catloop.agents.gp.kernels import Kernel, covariance, squared_distances, with_slope
from catloop.agents.neural.devices import choose_device
from catloop.arrays import Floats
from catloop.errors import missing_extra
from catloop.parallel import one_blas_thread

MOST_TUNING_ROWS = 1_000
BLOCK_CELLS = 500_000  # of a kernel matrix at a time
NOISE_PRIOR = (-4.0, 1.0)  # the mean and standard deviation of the noise variance's logarithm
LEAST_NOISE = 1e-4
SHORTEST_LENGTH = 0.025  # in spans of an input


def _priors(inputs: int) -> tuple[Floats, Floats]:
    """The centre and width of each logarithm: the length scales', then the noise's."""
    length = (math.sqrt(2) + math.log(max(inputs, 1)) / 2, math.sqrt(3))
    centres, widths = np.array([length] * inputs + [NOISE_PRIOR]).T
    return centres, widths


def loss_and_gradient(
    parameters: Floats, x: Tensor, y: Tensor, kernel: Kernel
) -> tuple[float, Floats]:
    """Return minus the log of the marginal likelihood and prior, per row, and its gradient.

    `parameters` holds the logarithm of each length scale, that of the noise variance, and the prior
    mean. `x` has the shape (rows, inputs), and `y` (rows,).
    """
    logs = parameters[:-1]
    count = len(y)
    scaled = x / x.new_tensor(np.exp(logs[:-1]))
    noise = math.exp(logs[-1])
    values, slopes = with_slope(kernel, squared_distances(scaled, scaled))
    noisy = values.clone()
    noisy.diagonal().add_(noise)
    factor = torch.linalg.cholesky(noisy)
    inverse = torch.cholesky_inverse(factor)
    residuals = y - parameters[-1]
    weights = inverse @ residuals
    loss = float(0.5 * residuals @ weights + factor.diagonal().log().sum())

    # `by_...` is the loss's derivative by that: twice by each entry of the kernel matrix, then by
    # the logarithms of the noise and of each length scale.
    by_entry = inverse.addr_(weights, weights, alpha=-1)
    by_noise = 0.5 * noise * float(by_entry.diagonal().sum())
    by_entry.mul_(slopes)
    by_length = by_entry.sum(1) @ scaled.square() - (scaled * (by_entry @ scaled)).sum(0)

    centres, widths = _priors(x.shape[1])
    loss += float((((logs - centres) / widths) ** 2 / 2 + logs + np.log(widths)).sum())
    loss += (count + len(logs)) * math.log(2 * math.pi) / 2
    by_log = np.append(by_length.cpu().numpy(), by_noise) + (logs - centres) / widths**2 + 1
    return loss / count, np.append(by_log, -float(weights.sum())) / count


def _most_likely(x: Tensor, y: Tensor, kernel: Kernel, tolerance: float) -> Floats:
    rows = np.random.default_rng(0).permutation(len(y))[:MOST_TUNING_ROWS]
    centres, widths = _priors(x.shape[1])
    of_lengths = [(math.log(SHORTEST_LENGTH), 12)] * x.shape[1]
    with one_blas_thread():  # SciPy's idle threads would compete with PyTorch's
        return minimize(
            loss_and_gradient,
            np.append(centres - widths**2, 0.0),  # the priors' modes
            args=(x[rows], y[rows], kernel),
            method="L-BFGS-B",
            jac=True,
            bounds=[*of_lengths, (math.log(LEAST_NOISE), 3), (None, None)],
            options={"ftol": tolerance, "maxcor": 30, "maxiter": 500},
        ).x


@dataclass(frozen=True)
class GaussianProcess:
    """An exact Gaussian process with unit prior variance, fitted to standardised results."""

    kernel: Kernel
    parameters: Floats  # as `loss_and_gradient` takes them
    centre: Tensor  # (inputs,): the mean of the training rows
    lengths: Tensor  # (inputs,): the length scales, in the inputs' units
    noise: float  # its variance
    prior_mean: float
    inputs: Tensor  # (training rows, inputs), centred and divided by the length scales
    y: Tensor  # (training rows,)

    @classmethod
    def fit(
        cls,
        x: Floats,
        y: Floats,
        spans: Floats,
        kernel: Kernel = "rbf",
        device: str = "auto",
        tolerance: float = 1e-6,
        parameters: Floats | None = None,
    ) -> "GaussianProcess":
        """Fit to inputs of shape (rows, inputs) and standardised results of shape (rows,).

        `spans` is the range of each input, which the priors take as its unit. Given the
        `parameters` of an earlier fit, this does not search for them again.
        """
        inputs, results, ranges = (
            torch.tensor(each, dtype=torch.float64, device=choose_device(device))
            for each in (x, y, spans)
        )
        centre = inputs.mean(0)
        if parameters is None:
            parameters = _most_likely((inputs - centre) / ranges, results, kernel, tolerance)
        lengths = ranges * ranges.new_tensor(np.exp(parameters[:-2]))
        return cls(
            kernel,
            parameters,
            centre,
            lengths,
            noise=math.exp(parameters[-2]),
            prior_mean=float(parameters[-1]),
            inputs=(inputs - centre) / lengths,
            y=results,
        )

    @cached_property
    def factor(self) -> Tensor:
        """The lower Cholesky factor of the training rows' covariance, noise included."""
        noisy = covariance(self.kernel, self.inputs, self.inputs)
        noisy.diagonal().add_(self.noise)
        return torch.linalg.cholesky(noisy)

    @cached_property
    def weights(self) -> Tensor:
        """What each training row adds to the mean per unit of covariance, shape (rows,)."""
        return torch.cholesky_solve((self.y - self.prior_mean)[:, None], self.factor)[:, 0]

    def scaled(self, x: Floats, columns: slice = slice(None)) -> Tensor:
        """Centre inputs and divide them by the length scales. `x` holds only these `columns`."""
        centred = torch.as_tensor(x, device=self.y.device) - self.centre[columns]
        return centred / self.lengths[columns]

    def whitened(self, covariances: Tensor) -> Tensor:
        """Whiten covariances with the training rows, of shape (rows, training rows).

        The inner product of two whitened rows is the part of their covariance that the results
        explain.
        """
        return torch.linalg.solve_triangular(self.factor, covariances.T, upper=False).T

    def _blocks(self, x: Floats) -> Iterator[Tensor]:
        """The covariances of `x` with the training rows, a few rows of `x` at a time."""
        for block in torch.split(self.scaled(x), max(512, BLOCK_CELLS // len(self.y))):
            yield covariance(self.kernel, block, self.inputs)

    def mean(self, x: Floats) -> Floats:
        """Predict the mean alone at inputs of shape (rows, inputs), which is quicker."""
        parts = [block @ self.weights for block in self._blocks(x)]
        return torch.cat(parts).cpu().numpy() + self.prior_mean

    def posterior(self, x: Floats) -> tuple[Floats, Floats]:
        """Predict the mean and the variance of the true value, each of shape (rows,)."""
        parts = []
        for block in self._blocks(x):
            means = block @ self.weights + self.prior_mean
            variances = 1 - self.whitened(block).square().sum(1)
            parts.append(torch.stack([means, variances]))
        mean, variance = torch.cat(parts, 1).cpu().numpy()
        return mean, np.maximum(variance, 0)

    def to_botorch(self) -> Any:
        """Return the same model as a BoTorch object, for its other acquisition functions."""
        with missing_extra("botorch"):
            from botorch.models import SingleTaskGP
        from botorch.models.utils.gpytorch_modules import get_covar_module_with_dim_scaled_prior

        module = get_covar_module_with_dim_scaled_prior(
            len(self.lengths), use_rbf_kernel=self.kernel == "rbf"
        )
        x = self.inputs * self.lengths + self.centre
        model: Any = SingleTaskGP(x, self.y[:, None], covar_module=module, outcome_transform=None)
        model.covar_module.lengthscale = self.lengths
        model.likelihood.noise = self.y.new_tensor(self.noise)
        model.mean_module.constant = self.y.new_tensor(self.prior_mean)
        return model.eval()
