"""Stationary kernels with unit variance, on inputs already divided by their length scales."""

import math
from typing import Literal

import torch
from torch import Tensor

Kernel = Literal["rbf", "matern"]
_FARTHEST = 400.0  # squared; beyond it a kernel would be subnormal, which is very slow


def squared_distances(left: Tensor, right: Tensor) -> Tensor:
    """Return the squared distance between each two rows, shape (left rows, right rows)."""
    squares = torch.addmm(right.square().sum(1), left, right.T, alpha=-2)
    return squares.add_(left.square().sum(1, keepdim=True)).clamp_(0, _FARTHEST)


def covariance(kernel: Kernel, left: Tensor, right: Tensor) -> Tensor:
    """Return the prior covariance of each two rows, shape (left rows, right rows)."""
    squares = squared_distances(left, right)
    if kernel == "rbf":
        return squares.mul_(-0.5).exp_()  # in place, since a scan spends most of its time here
    return with_slope(kernel, squares)[0]


def with_slope(kernel: Kernel, squares: Tensor) -> tuple[Tensor, Tensor]:
    """Return the kernel at these squared distances, and -2 times its derivative by them."""
    if kernel == "rbf":
        values = torch.exp(-0.5 * squares)
        return values, values
    distances = math.sqrt(5) * squares.sqrt()  # Matérn 5/2
    decay = torch.exp(-distances)
    linear_part = (1 + distances) * decay
    return linear_part + 5 / 3 * squares * decay, 5 / 3 * linear_part
