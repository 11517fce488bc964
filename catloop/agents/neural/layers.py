"""Small pieces that several networks use."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import linear

LEAST_WEIGHTS = 5_000  # for oneDNN to repay the kernel that it compiles for each new shape


def gaussians(values: Tensor, low: float, high: float, count: int, width: float = 1.0) -> Tensor:
    """Evenly spaced bells along a new last axis. `width` is in spacings."""
    centres = torch.linspace(low, high, count, device=values.device, dtype=values.dtype)
    scaled = (values[..., None] - centres) * ((count - 1) / (high - low) / width)
    # The far tails would be subnormal numbers, with which processors are a hundred times slower.
    return scaled.square_().clamp_(max=60).mul_(-0.5).exp_()


def _onednn(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(rows, weight.contiguous(), bias, "none", [], "")


class _Dense(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(rows if weight.requires_grad else None, weight)
        return _onednn(rows, weight, bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (rows, weight), wanted = context.saved_tensors, context.needs_input_grad
        return (
            _onednn(gradient, weight.T) if wanted[0] else None,
            _onednn(gradient.T, rows.T) if wanted[1] else None,
            gradient.sum(0) if wanted[2] else None,
        )


def dense(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`linear`, but by oneDNN: on AMD processors, PyTorch's default runs at half its speed."""
    is_large = weight.numel() >= LEAST_WEIGHTS and len(rows) >= 64
    is_plain = rows.is_cpu and rows.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    if is_large and is_plain and torch.backends.mkldnn.is_available():
        return _Dense.apply(rows, weight, bias)  # type: ignore[no-untyped-call]
    return linear(rows, weight, bias)
