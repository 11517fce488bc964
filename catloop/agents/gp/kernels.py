"""Stationary kernels with unit variance, on inputs already divided by their length scales."""

import math
from typing import Literal

import torch
from torch import Tensor

Kernel = Literal["rbf", "matern"]
_FARTHEST = 400.0  # squared; beyond it a kernel would be subnormal, which is very slow


def squared_distances(left: Tensor, right: Tensor) -> Tensor:
    squares = torch.addmm(right.square().sum(1), left, right.T, alpha=-2)
    return squares.add_(left.square().sum(1, keepdim=True)).clamp_(0, _FARTHEST)


def covariance(kernel: Kernel, left: Tensor, right: Tensor) -> Tensor:
    squares = squared_distances(left, right)
    return squares.mul_(-0.5).exp_() if kernel == "rbf" else with_slope(kernel, squares)[0]


def with_slope(kernel: Kernel, squares: Tensor) -> tuple[Tensor, Tensor]:
    """The kernel, and -2 times its derivative by the squared distance."""
    if kernel == "rbf":
        values = torch.exp(-0.5 * squares)
        return values, values
    reach = math.sqrt(5) * squares.sqrt()
    decay = torch.exp(-reach)
    near = (1 + reach) * decay
    return near + 5 / 3 * squares * decay, 5 / 3 * near
