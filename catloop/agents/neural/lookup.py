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
    """A table of row numbers with a fixed number of slots for each atom, as for its neighbours."""

    rows: Tensor  # (atoms, slots): the number of the row that fills each slot
    count: int  # of the rows that are looked up in

    @cached_property
    def reverse(self) -> tuple[Tensor, Tensor]:
        """The flattened slots sorted by the row that they hold, and where each row begins."""
        rows = self.rows.flatten()
        counts = rows.bincount(minlength=self.count)
        return rows.int().argsort(stable=True), counts.cumsum(0) - counts

    def __call__(self, values: Tensor) -> Tensor:
        """Fill the slots from values: (count, channels) to (atoms, slots, channels)."""
        return _LookupFunction.apply(values, self, None)  # type: ignore[no-untyped-call]

    def summed(self, values: Tensor, weights: Tensor) -> Tensor:
        """Sum over each atom's slots: (count, channels) to (atoms, channels).

        `weights` has the shape (atoms, slots), and gets no gradient.
        """
        return _LookupFunction.apply(values, self, weights)  # type: ignore[no-untyped-call]


class _LookupFunction(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor, lookup: Lookup, weights: Tensor | None) -> Tensor:
        context.lookup = lookup
        context.weights = weights
        if weights is None:
            # Not a view, so that callers may change it in place.
            found = values.new_empty(*lookup.rows.shape, values.shape[1])
            torch.index_select(values, 0, lookup.rows.flatten(), out=found.flatten(0, 1))
            return found
        return embedding_bag(lookup.rows, values, mode="sum", per_sample_weights=weights)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        slots, starts = context.lookup.reverse
        weights = context.weights
        sources = slots  # the row of `gradient` that each slot's share comes from
        if weights is not None:
            sources = slots // weights.shape[1]
            weights = weights.flatten()[slots]
        gradient = gradient.flatten(0, -2).contiguous()
        found = embedding_bag(sources, gradient, starts, mode="sum", per_sample_weights=weights)
        return found, None, None
