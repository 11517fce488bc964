"""CGCNN, GCN, MEGNet and SchNet, in the frame that MatDeepLearn gives them.

Each equals the network made of PyTorch Geometric's stock layers. They are quicker because a linear
map of an edge's two atoms is applied to atoms, not edges, and a sum over neighbours is dense.

Atoms' features have the shape (atoms, width), and edges' (atoms, slots, channels).
"""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, pad, softplus

from catloop.agents.crystals.batches import CUTOFF, Graphs
from catloop.agents.neural.layers import gaussians
from catloop.agents.neural.lookup import Lookup
from catloop.atomistic.structure import SYMBOLS

GAUSSIANS = 50


def _of_edges(layer: nn.Linear, atoms: Tensor, edges: Tensor, graphs: Graphs) -> Tensor:
    """The layer applied to each edge's own atom, other atom and features, joined."""
    width = atoms.shape[1]
    own, other, edge = layer.weight.split([width, width, edges.shape[2]], dim=1)
    total = graphs.of_others(linear(atoms, other)).add_(linear(atoms, own, layer.bias)[:, None])
    return total.flatten(0, 1).addmm(edges.flatten(0, 1), edge.T).view_as(total)


def _weighted_sum(messages: Tensor, weights: Tensor) -> Tensor:
    return (messages * weights[..., None].to(messages.dtype)).sum(1)


def _shares(graphs: Graphs) -> Tensor:
    """Weights that average over each atom's real neighbours, shape (atoms, slots)."""
    return graphs.real / graphs.real.sum(1, keepdim=True).clamp(min=1)


class Classic(nn.Module):
    """Elements are embedded, passed through the convolutions, averaged, and read by two layers."""

    convolution: type[nn.Module]

    def __init__(self, width: int = 64, depth: int = 4) -> None:
        super().__init__()
        self.element = nn.Embedding(len(SYMBOLS), width)
        self.blocks = nn.ModuleList(self.convolution(width) for _ in range(depth))
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(depth))
        self.summary = nn.Sequential(
            nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()
        )
        self.output = nn.Linear(width, 1)

    def edges(self, graphs: Graphs) -> tuple[Any, ...]:
        """Return what each convolution takes between the atoms and the graphs.

        Here that is each slot's expanded distance, and its weight in the sum over neighbours.
        """
        return gaussians(graphs.vectors.norm(dim=2), 0, CUTOFF, GAUSSIANS), _shares(graphs)

    def pooled(self, graphs: Graphs) -> Tensor:
        """Return each structure's features, shape (structures, width), which `summary` takes."""
        atoms = self.element(graphs.numbers)
        edges = self.edges(graphs)
        for block, norm in zip(self.blocks, self.norms, strict=True):
            atoms = norm(block(atoms, *edges, graphs))
        return graphs.mean(atoms)


class GatedConvolution(nn.Module):
    """CGCNN's layer: each neighbour's message passes a learned gate."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.gate = nn.Linear(2 * width + GAUSSIANS, width)
        self.value = nn.Linear(2 * width + GAUSSIANS, width)

    def forward(self, atoms: Tensor, edges: Tensor, weights: Tensor, graphs: Graphs) -> Tensor:
        gate = _of_edges(self.gate, atoms, edges, graphs)
        value = _of_edges(self.value, atoms, edges, graphs)
        return atoms + _weighted_sum(gate.sigmoid() * softplus(value), weights)


class CGCNN(Classic):
    """The crystal graph convolutional network (Xie and Grossman, 2018)."""

    convolution = GatedConvolution


class LinearConvolution(nn.Module):
    """GCN's layer: a linear map of a fixed weighted sum of the neighbours."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.map = nn.Linear(width, width)

    def forward(self, atoms: Tensor, sources: Lookup, weights: Tensor, graphs: Graphs) -> Tensor:
        return self.map(sources.summed(atoms.float(), weights)).relu_()


class GCN(Classic):
    """A graph convolutional network (Kipf and Welling, 2017), with edges weighted by distance."""

    convolution = LinearConvolution

    def edges(self, graphs: Graphs) -> tuple[Lookup, Tensor]:
        """Return the normalised adjacency. A nearer atom weighs more, and the atom itself most."""
        weights = (1 - graphs.vectors.norm(dim=2) / CUTOFF) * graphs.real
        weights = pad(weights, (0, 1), value=1)  # one more slot, for the atom itself
        itself = torch.arange(len(weights)).to(graphs.others)
        sources = torch.column_stack([graphs.others, itself])
        scale = weights.sum(1).rsqrt()
        return Lookup(sources, len(sources)), scale[:, None] * weights * scale[sources]


class ShiftedSoftplus(nn.Module):
    """SchNet's activation: softplus, shifted to pass through zero."""

    def forward(self, values: Tensor) -> Tensor:
        return softplus(values) - math.log(2)


class FilterConvolution(nn.Module):
    """SchNet's layer: each neighbour is weighted by a filter that is learned from its distance."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.filter = nn.Sequential(
            nn.Linear(GAUSSIANS, width), ShiftedSoftplus(), nn.Linear(width, width)
        )
        self.before = nn.Linear(width, width, bias=False)
        self.after = nn.Sequential(
            nn.Linear(width, width), ShiftedSoftplus(), nn.Linear(width, width)
        )

    def forward(
        self,
        atoms: Tensor,
        radial_basis: Tensor,
        envelope: Tensor,
        of_slots: Lookup,
        graphs: Graphs,
    ) -> Tensor:
        filters = of_slots(self.filter(radial_basis) * envelope)
        return atoms + self.after((graphs.of_others(self.before(atoms)) * filters).sum(1))


class SchNet(Classic):
    """The continuous-filter network (Schütt et al., 2017)."""

    convolution = FilterConvolution

    def edges(self, graphs: Graphs) -> tuple[Tensor, Tensor, Lookup]:
        """Return the expansion and envelope of each distinct distance, and the slots' lookup.

        Slots with the same distance, to 0.0001 Å, share a filter.
        """
        distances = torch.where(graphs.real > 0, graphs.vectors.norm(dim=2), CUTOFF)
        steps, slots = (distances * 1e4).round().int().unique(return_inverse=True)
        envelope = (torch.cos(steps[:, None] * (1e-4 * math.pi / CUTOFF)) + 1) / 2
        return gaussians(steps / 1e4, 0, CUTOFF, GAUSSIANS), envelope, Lookup(slots, len(steps))


def _two_layers(inputs: int, width: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, width))


class MEGNetBlock(nn.Module):
    """MEGNet's layer: it updates the edges, then the atoms, then each structure's state."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.edge = nn.Linear(3 * width, width)
        self.edge_state = nn.Linear(width, width, bias=False)
        self.edge_out = nn.Linear(width, width)
        self.atom = _two_layers(3 * width, width)
        self.state = _two_layers(3 * width, width)

    def forward(
        self, atoms: Tensor, edges: Tensor, state: Tensor, graphs: Graphs
    ) -> tuple[Tensor, Tensor, Tensor]:
        inner = _of_edges(self.edge, atoms, edges, graphs)
        inner = inner.add_(self.edge_state(state)[graphs.owner, None]).relu_()
        new_edges = self.edge_out(inner)
        around = _weighted_sum(new_edges, _shares(graphs))
        new_atoms = self.atom(torch.cat([atoms, around, state[graphs.owner]], dim=1))
        whole = torch.cat([graphs.mean(around), graphs.mean(new_atoms), state], dim=1)
        return atoms + new_atoms, edges + new_edges, state + self.state(whole)


class MEGNet(Classic):
    """The materials graph network (Chen et al., 2019)."""

    convolution = MEGNetBlock

    def __init__(self, width: int = 64, depth: int = 4) -> None:
        super().__init__(width, depth)
        self.edge = nn.Linear(GAUSSIANS, width)

    def pooled(self, graphs: Graphs) -> Tensor:
        atoms = self.element(graphs.numbers)
        edges = self.edge(self.edges(graphs)[0])
        state = atoms.new_zeros(graphs.size, atoms.shape[1])
        for block, norm in zip(self.blocks, self.norms, strict=True):
            atoms, edges, state = block(atoms, edges, state, graphs)
            atoms = norm(atoms)
        return graphs.mean(atoms) + state
