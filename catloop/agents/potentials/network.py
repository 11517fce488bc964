"""What every potential's network offers, and the graph that ours share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from catloop.agents.neural.devices import device_of
from catloop.arrays import Floats, Ints
from catloop.atomistic.neighbours import nearest_pairs
from catloop.atomistic.structure import Structure

PROTON = -1  # in place of an atomic number


class Output(NamedTuple):
    energies: Tensor  # structures
    forces: Tensor  # their atoms by 3


class Parts(NamedTuple):
    """The parameters that a freezing scheme tells apart. All others belong to the output."""

    elements: list[nn.Parameter]
    geometry: list[nn.Parameter]
    blocks: list[list[nn.Parameter]]
    always: list[nn.Parameter] = []  # those that take in the charge


class Network(nn.Module, ABC):
    heaviest: int  # the largest atomic number that it takes
    elements: list[str] | None = None  # if it takes only some of those
    charges: tuple[int, ...] | None = None  # that it takes, if not all
    uses_gradients = False  # whether its forces are the energy's derivatives

    @abstractmethod
    def forward(self, structures: Sequence[Structure]) -> Output: ...

    @abstractmethod
    def parts(self) -> Parts: ...

    def terms(self, structures: Sequence[Structure]) -> tuple[Output, Output | None]:
        """For training: the prediction, and another that is to be pushed to zero."""
        return self(structures), None


class Edges(NamedTuple):
    centres: Ints
    others: Ints
    vectors: Floats  # from the centre to the other


class Graph(NamedTuple):
    numbers: Tensor
    owner: Tensor
    centres: Tensor
    others: Tensor
    vectors: Tensor

    @classmethod
    def of(cls, numbers: Sequence[Ints], edges: Sequence[Edges], network: nn.Module) -> "Graph":
        sizes = np.array([len(x) for x in numbers])
        first = np.repeat(np.cumsum(sizes) - sizes, [len(x.centres) for x in edges])
        centres, others, vectors = (np.concatenate(part) for part in zip(*edges, strict=True))
        owner = np.repeat(np.arange(len(sizes)), sizes)
        arrays = [np.concatenate(numbers), owner, centres + first, others + first]
        arrays.append(vectors.astype(np.float32))
        return cls._make(torch.from_numpy(x).to(device_of(network)) for x in arrays)

    def gathered(self, of_edges: Tensor) -> Tensor:
        """Each atom's sum over its edges."""
        return summed(of_edges, self.centres, len(self.numbers))


def summed(values: Tensor, owner: Tensor, count: int) -> Tensor:
    return values.new_zeros(count, *values.shape[1:]).index_add_(0, owner, values)


def with_proton(structure: Structure, most: int, cutoff: float) -> tuple[Ints, Edges]:
    """Nearest neighbours, by centre. A proton is one more node, linked both ways to every atom."""
    key = ("with proton", most, cutoff)
    if key not in structure.cache:
        numbers, edges = structure.numbers, Edges(*nearest_pairs(structure, most, cutoff)[0][:3])
        if (proton := structure.counter_proton) is not None:
            atoms, last = np.arange(len(structure)), np.full(len(structure), len(structure))
            up, repeating = proton - structure.positions, structure.cell[structure.periodic]
            if 0 < len(repeating) < 3:
                up -= np.rint(up @ np.linalg.pinv(repeating)) @ repeating
            joined = zip(edges, (atoms, last, up), (last, atoms, -up), strict=True)
            numbers, edges = np.r_[numbers, PROTON], Edges._make(map(np.concatenate, joined))
            edges = Edges._make(x[np.argsort(edges.centres, kind="stable")] for x in edges)
        structure.cache[key] = numbers, edges
    return structure.cache[key]
