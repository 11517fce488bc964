"""What every potential's network offers, and the graph that ours share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from catloop.agents.neural.devices import device_of
from catloop.agents.neural.layers import segment_sum
from catloop.arrays import Floats, Ints
from catloop.atomistic.neighbours import nearest_pairs
from catloop.atomistic.structure import Structure

PROTON = -1  # in place of an atomic number


class Output(NamedTuple):
    """A network's prediction, before the card's scales and offsets make it eV and eV/Å."""

    energies: Tensor  # (structures,)
    forces: Tensor  # (atoms of all structures, 3)


class Parts(NamedTuple):
    """The parameters that a freezing scheme tells apart. All others belong to the output."""

    elements: list[nn.Parameter]  # the embeddings of the elements
    geometry: list[nn.Parameter]  # the layers that embed distances and angles
    blocks: list[list[nn.Parameter]]  # of each interaction block, in order
    always: list[nn.Parameter] = []  # those that take in the charge


class Network(nn.Module, ABC):
    """Base of the networks that map structures to energies and forces."""

    heaviest: int  # the largest atomic number that it takes
    elements: list[str] | None = None  # if it takes only some of those
    charges: tuple[int, ...] | None = None  # that it takes, if not all
    uses_gradients = False  # whether its forces are the energy's derivatives

    @abstractmethod
    def forward(self, structures: Sequence[Structure]) -> Output:
        """Predict for a batch of structures."""

    @abstractmethod
    def parts(self) -> Parts:
        """Sort the parameters into the groups that a scheme may freeze."""

    def training_outputs(self, structures: Sequence[Structure]) -> tuple[Output, Output | None]:
        """Return the prediction, and any further output that the loss should push to zero."""
        return self(structures), None


class Edges(NamedTuple):
    """The directed edges of one structure."""

    centres: Ints  # (edges,): the atom that receives
    others: Ints  # (edges,): its neighbour
    vectors: Floats  # (edges, 3), in Å, from the centre to the other

    @classmethod
    def by_centre(cls, *parts: "Edges") -> "Edges":
        """Join sets of edges, and sort them so that each centre's lie together."""
        centres, others, vectors = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
        order = np.argsort(centres, kind="stable")
        return cls(centres[order], others[order], vectors[order])


class Graph(NamedTuple):
    """A batch of structures as one graph, with their atoms numbered end to end."""

    numbers: Tensor  # (atoms,): atomic numbers, or PROTON
    owner: Tensor  # (atoms,): the number of each atom's structure
    centres: Tensor  # this and the next two are as in `Edges`
    others: Tensor
    vectors: Tensor

    @classmethod
    def of(cls, numbers: Sequence[Ints], edges: Sequence[Edges], network: nn.Module) -> "Graph":
        """Join each structure's atomic numbers and edges, on the network's device."""
        sizes = np.array([len(each) for each in numbers])
        first_atoms = np.repeat(np.cumsum(sizes) - sizes, [len(each.centres) for each in edges])
        centres, others, vectors = (np.concatenate(part) for part in zip(*edges, strict=True))
        owner = np.repeat(np.arange(len(sizes)), sizes)
        arrays = [np.concatenate(numbers), owner, centres + first_atoms, others + first_atoms]
        arrays.append(vectors.astype(np.float32))
        return cls._make(torch.from_numpy(array).to(device_of(network)) for array in arrays)

    def sum_by_centre(self, of_edges: Tensor) -> Tensor:
        """Sum over each atom's edges: (edges, ...) to (atoms, ...)."""
        return segment_sum(of_edges, self.centres, len(self.numbers))


def with_proton(structure: Structure, most: int, cutoff: float) -> tuple[Ints, Edges]:
    """Return the atomic numbers, and each atom's edges to its `most` nearest within `cutoff` Å.

    The counter-proton of a charged structure is one more node, linked both ways to every atom.
    """
    key = ("with proton", most, cutoff)
    if key not in structure.cache:
        pairs = nearest_pairs(structure, most, cutoff)[0]
        numbers = structure.numbers
        edges = Edges(pairs.centres, pairs.others, pairs.vectors)
        if (proton := structure.counter_proton) is not None:
            numbers = np.r_[numbers, PROTON]
            edges = Edges.by_centre(edges, *_proton_edges(structure, proton))
        structure.cache[key] = numbers, edges
    return structure.cache[key]


def _proton_edges(structure: Structure, position: Floats) -> tuple[Edges, Edges]:
    atoms = np.arange(len(structure))
    proton = np.full(len(structure), len(structure))
    vectors = position - structure.positions
    lattice = structure.cell[structure.periodic]
    if 0 < len(lattice) < 3:  # above a slab, each atom sees the proton's nearest image
        vectors -= np.rint(vectors @ np.linalg.pinv(lattice)) @ lattice
    return Edges(atoms, proton, vectors), Edges(proton, atoms, -vectors)
