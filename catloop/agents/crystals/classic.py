"""CGCNN, GCN, MEGNet and SchNet, in the frame that MatDeepLearn gives them.

Each equals the network made of PyTorch Geometric's stock layers. They are quicker because a linear
map of an edge's two atoms is applied to atoms, not edges, and a sum over neighbours is dense.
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
        """Each place's features, and its weight in the sum over neighbours."""
        return gaussians(graphs.vectors.norm(dim=2), 0, CUTOFF, GAUSSIANS), _shares(graphs)

    def pooled(self, graphs: Graphs) -> Tensor:
        atoms, edges = self.element(graphs.numbers), self.edges(graphs)
        for block, norm in zip(self.blocks, self.norms, strict=True):
            atoms = norm(block(atoms, *edges, graphs))
        return graphs.mean(atoms)


class GatedConvolution(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.gate = nn.Linear(2 * width + GAUSSIANS, width)
        self.value = nn.Linear(2 * width + GAUSSIANS, width)

    def forward(self, atoms: Tensor, edges: Tensor, weights: Tensor, graphs: Graphs) -> Tensor:
        gate, value = (_of_edges(x, atoms, edges, graphs) for x in (self.gate, self.value))
        return atoms + _weighted_sum(gate.sigmoid() * softplus(value), weights)


class CGCNN(Classic):
    convolution = GatedConvolution


class LinearConvolution(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.map = nn.Linear(width, width)

    def forward(self, atoms: Tensor, heard: Lookup, weights: Tensor, graphs: Graphs) -> Tensor:
        return self.map(heard.summed(atoms.float(), weights)).relu_()


class GCN(Classic):
    convolution = LinearConvolution

    def edges(self, graphs: Graphs) -> tuple[Lookup, Tensor]:
        """The normalised adjacency. A nearer atom weighs more, and the atom itself the most."""
        weights = (1 - graphs.vectors.norm(dim=2) / CUTOFF) * graphs.real
        weights, own = pad(weights, (0, 1), value=1), torch.arange(len(weights)).to(graphs.others)
        heard, scale = torch.column_stack([graphs.others, own]), weights.sum(1).rsqrt()
        return Lookup(heard, len(heard)), scale[:, None] * weights * scale[heard]


class ShiftedSoftplus(nn.Module):
    def forward(self, values: Tensor) -> Tensor:
        return softplus(values) - math.log(2)


class FilterConvolution(nn.Module):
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
        self, atoms: Tensor, bells: Tensor, envelope: Tensor, of_places: Lookup, graphs: Graphs
    ) -> Tensor:
        filters = of_places(self.filter(bells) * envelope)
        return atoms + self.after((graphs.of_others(self.before(atoms)) * filters).sum(1))


class SchNet(Classic):
    convolution = FilterConvolution

    def edges(self, graphs: Graphs) -> tuple[Tensor, Tensor, Lookup]:
        """Of the distinct distances, to 0.0001 Å, since places with the same one share a filter."""
        distances = torch.where(graphs.real > 0, graphs.vectors.norm(dim=2), CUTOFF)
        steps, places = (distances * 1e4).round().int().unique(return_inverse=True)
        envelope = (torch.cos(steps[:, None] * (1e-4 * math.pi / CUTOFF)) + 1) / 2
        return gaussians(steps / 1e4, 0, CUTOFF, GAUSSIANS), envelope, Lookup(places, len(steps))


class MEGNetBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.edge = nn.Linear(3 * width, width)
        self.edge_state = nn.Linear(width, width, bias=False)
        self.edge_out = nn.Linear(width, width)
        self.atom, self.state = (
            nn.Sequential(nn.Linear(3 * width, width), nn.ReLU(), nn.Linear(width, width))
            for _ in range(2)
        )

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
    convolution = MEGNetBlock

    def __init__(self, width: int = 64, depth: int = 4) -> None:
        super().__init__(width, depth)
        self.edge = nn.Linear(GAUSSIANS, width)

    def pooled(self, graphs: Graphs) -> Tensor:
        atoms, edges = self.element(graphs.numbers), self.edge(self.edges(graphs)[0])
        state = atoms.new_zeros(graphs.size, atoms.shape[1])
        for block, norm in zip(self.blocks, self.norms, strict=True):
            atoms, edges, state = block(atoms, edges, state, graphs)
            atoms = norm(atoms)
        return graphs.mean(atoms) + state
