"""Small pieces that several networks use."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import linear

LEAST_WEIGHTS = 5_000  # for oneDNN to repay the kernel that it compiles for each new shape


def gaussians(values: Tensor, low: float, high: float, count: int, width: float = 1.0) -> Tensor:
    """Expand values in `count` Gaussians from `low` to `high`: (...) to (..., count).

    `width` is their standard deviation, in spacings.
    """
    centres = torch.linspace(low, high, count, device=values.device, dtype=values.dtype)
    scaled = (values[..., None] - centres) * ((count - 1) / (high - low) / width)
    # The far tails would be subnormal numbers, with which processors are a hundred times slower.
    return scaled.square_().clamp_(max=60).mul_(-0.5).exp_()


def segment_sum(values: Tensor, segments: Tensor, count: int) -> Tensor:
    """Sum the rows of each segment, such as an atom's edges: (rows, ...) to (count, ...).

    `segments` has the shape (rows,), and numbers each row's segment from 0 to `count - 1`.
    """
    return values.new_zeros(count, *values.shape[1:]).index_add_(0, segments, values)


def segment_softmax(scores: Tensor, segments: Tensor, count: int) -> Tensor:
    """Turn scores of shape (rows, channels) into weights that sum to 1 within each segment."""
    highest = scores.new_zeros(count, scores.shape[1]).scatter_reduce_(
        0, segments[:, None].expand_as(scores), scores.detach(), "amax", include_self=False
    )
    weights = (scores - highest.index_select(0, segments)).exp()  # shifted, so as not to overflow
    return weights / segment_sum(weights, segments, count).index_select(0, segments)


def _onednn(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(rows, weight.contiguous(), bias, "none", [], "")


class _Dense(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(rows if weight.requires_grad else None, weight)
        return _onednn(rows, weight, bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        rows, weight = context.saved_tensors
        for_rows, for_weight, for_bias = context.needs_input_grad
        return (
            _onednn(gradient, weight.T) if for_rows else None,
            _onednn(gradient.T, rows.T) if for_weight else None,
            gradient.sum(0) if for_bias else None,
        )


def dense(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Apply a linear map to rows: (rows, inputs) to (rows, outputs).

    This is `linear`, but by oneDNN: on AMD processors, PyTorch's default runs at half its speed.
    """
    is_large = weight.numel() >= LEAST_WEIGHTS and len(rows) >= 64
    is_plain = rows.is_cpu and rows.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    if is_large and is_plain and torch.backends.mkldnn.is_available():
        return _Dense.apply(rows, weight, bias)  # type: ignore[no-untyped-call]
    return linear(rows, weight, bias)
