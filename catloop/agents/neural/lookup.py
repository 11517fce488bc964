"""Look up rows by a table of their numbers, as a graph's atoms do with their neighbours.

PyTorch scatters the gradient of a lookup, which is slow. Here it is gathered, through the reversed
table, which every layer shares.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag


@dataclass(frozen=True)
class Lookup:
    rows: Tensor  # askers by places
    count: int  # of the rows that there are

    @cached_property
    def reverse(self) -> tuple[Tensor, Tensor]:
        """The places in order of their row, and where each row's begin."""
        rows = self.rows.flatten()
        counts = rows.bincount(minlength=self.count)
        return rows.int().argsort(stable=True), counts.cumsum(0) - counts

    def __call__(self, values: Tensor) -> Tensor:
        """Askers by places by channels."""
        return _Looking.apply(values, self, None)  # type: ignore[no-untyped-call]

    def summed(self, values: Tensor, weights: Tensor) -> Tensor:
        """Askers by channels. The places' weights get no gradient."""
        return _Looking.apply(values, self, weights)  # type: ignore[no-untyped-call]


class _Looking(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor, lookup: Lookup, weights: Tensor | None) -> Tensor:
        context.lookup, context.weights = lookup, weights
        if weights is None:
            # Not a view, so that callers may change it in place.
            found = values.new_empty(*lookup.rows.shape, values.shape[1])
            torch.index_select(values, 0, lookup.rows.flatten(), out=found.flatten(0, 1))
            return found
        return embedding_bag(lookup.rows, values, mode="sum", per_sample_weights=weights)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        (places, starts), weights = context.lookup.reverse, context.weights
        if weights is not None:
            places, weights = places // weights.shape[1], weights.flatten()[places]
        gradient = gradient.flatten(0, -2).contiguous()
        found = embedding_bag(places, gradient, starts, mode="sum", per_sample_weights=weights)
        return found, None, None
