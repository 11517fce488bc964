"""BoTorch's SingleTaskGP, fitted by closed-form gradients, which are much faster than autograd.

It has a constant mean, a length scale for each input, and log-normal priors on those and on the
noise (Hvarfner et al., ICML 2024). Results must be standardised.
"""

import math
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
from catloop.parallel import one_blas_thread

MOST_TUNING_ROWS = 1_000
BLOCK_CELLS = 500_000  # of a kernel matrix at a time
NOISE_PRIOR, LEAST_NOISE, SHORTEST_LENGTH = (-4.0, 1.0), 1e-4, 0.025


def _priors(inputs: int) -> tuple[Floats, Floats]:
    """The centre and width of each logarithm: the length scales', then the noise's."""
    length = (math.sqrt(2) + math.log(max(inputs, 1)) / 2, math.sqrt(3))
    centres, widths = np.array([length] * inputs + [NOISE_PRIOR]).T
    return centres, widths


def loss_and_gradient(
    parameters: Floats, x: Tensor, y: Tensor, kernel: Kernel
) -> tuple[float, Floats]:
    """Minus the log marginal likelihood and prior, a row. Parameters: the logs, then the mean."""
    logs, count = parameters[:-1], len(y)
    scaled, noise = x / x.new_tensor(np.exp(logs[:-1])), math.exp(logs[-1])
    values, slopes = with_slope(kernel, squared_distances(scaled, scaled))
    noisy = values.clone()
    noisy.diagonal().add_(noise)
    factor = torch.linalg.cholesky(noisy)
    inverse = torch.cholesky_inverse(factor)
    residuals = y - parameters[-1]
    weights = inverse @ residuals
    loss = float(0.5 * residuals @ weights + factor.diagonal().log().sum())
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
            (x[rows], y[rows], kernel),
            "L-BFGS-B",
            jac=True,
            bounds=[*of_lengths, (math.log(LEAST_NOISE), 3), (None, None)],
            options={"ftol": tolerance, "maxcor": 30, "maxiter": 500},
        ).x


@dataclass(frozen=True)
class GaussianProcess:
    kernel: Kernel
    parameters: Floats  # as `loss_and_gradient` takes them
    centre: Tensor
    lengths: Tensor
    noise: float
    level: float
    inputs: Tensor  # centred and divided by the lengths
    y: Tensor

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
        """`spans` is the range of each input, which the priors take as its unit."""
        inputs, results, ranges = (
            torch.tensor(each, dtype=torch.float64, device=choose_device(device))
            for each in (x, y, spans)
        )
        centre, found = inputs.mean(0), parameters
        if found is None:
            found = _most_likely((inputs - centre) / ranges, results, kernel, tolerance)
        lengths = ranges * ranges.new_tensor(np.exp(found[:-2]))
        return cls(
            kernel,
            found,
            centre,
            lengths,
            math.exp(found[-2]),
            float(found[-1]),
            (inputs - centre) / lengths,
            results,
        )

    @cached_property
    def factor(self) -> Tensor:
        noisy = covariance(self.kernel, self.inputs, self.inputs)
        noisy.diagonal().add_(self.noise)
        return torch.linalg.cholesky(noisy)

    @cached_property
    def weights(self) -> Tensor:
        return torch.cholesky_solve((self.y - self.level)[:, None], self.factor)[:, 0]

    def scaled(self, x: Floats, columns: slice = slice(None)) -> Tensor:
        return (torch.as_tensor(x, device=self.y.device) - self.centre[columns]) / self.lengths[
            columns
        ]

    def whitened(self, covariances: Tensor) -> Tensor:
        """Rows whose inner products are what the training results explain of a covariance."""
        return torch.linalg.solve_triangular(self.factor, covariances.T, upper=False).T

    def _blocks(self, x: Floats) -> Any:
        for block in torch.split(self.scaled(x), max(512, BLOCK_CELLS // len(self.y))):
            yield covariance(self.kernel, block, self.inputs)

    def mean(self, x: Floats) -> Floats:
        return (
            torch.cat([block @ self.weights for block in self._blocks(x)]).cpu().numpy()
            + self.level
        )

    def posterior(self, x: Floats) -> tuple[Floats, Floats]:
        """The mean and the variance of the true value."""
        parts = [
            torch.stack(
                [block @ self.weights + self.level, 1 - self.whitened(block).square().sum(1)]
            )
            for block in self._blocks(x)
        ]
        mean, variance = torch.cat(parts, 1).cpu().numpy()
        return mean, np.maximum(variance, 0)

    def to_botorch(self) -> Any:
        """The same model as a BoTorch object, for its other acquisition functions."""
        from botorch.models import SingleTaskGP
        from botorch.models.utils.gpytorch_modules import get_covar_module_with_dim_scaled_prior

        module = get_covar_module_with_dim_scaled_prior(
            len(self.lengths), use_rbf_kernel=self.kernel == "rbf"
        )
        x = self.inputs * self.lengths + self.centre
        model: Any = SingleTaskGP(x, self.y[:, None], covar_module=module, outcome_transform=None)
        model.covar_module.lengthscale = self.lengths
        model.likelihood.noise = self.y.new_tensor(self.noise)
        model.mean_module.constant = self.y.new_tensor(self.level)
        return model.eval()
