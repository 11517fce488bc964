"""GemNet-dT's layers. Attributes are named as in the OC20 checkpoints, so that those load."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, silu

from catloop.agents.neural.layers import dense
from catloop.agents.potentials.network import Graph

SQRT_HALF = math.sqrt(0.5)  # keeps the variance of a sum of two branches


@dataclass(frozen=True)
class Shape:
    """The size of a GemNet-dT. Keys and defaults are those of OC20, with `cutoff` in Å."""

    num_spherical: int = 7
    num_radial: int = 128
    num_blocks: int = 3
    emb_size_atom: int = 512
    emb_size_edge: int = 512
    emb_size_trip: int = 64
    emb_size_rbf: int = 16
    emb_size_cbf: int = 16
    emb_size_bil_trip: int = 64
    num_before_skip: int = 1
    num_after_skip: int = 2
    num_concat: int = 1
    num_atom: int = 3
    num_elements: int = 83
    cutoff: float = 6.0
    max_neighbors: int = 50


class Bases(NamedTuple):
    """The embedded distances and angles of a batch, which all blocks share.

    For the angles, edges are also laid out in a dense block with equally many slots for each atom.
    """

    graph: Graph
    reverse: Tensor  # (edges,): the number of each edge's opposite
    slots: Tensor  # (edges,): each edge's row in the flattened block of (atoms, slots)
    angles: Tensor  # (atoms, slots × degrees, slots): harmonics of the angle between two edges
    for_angles: Tensor  # (edges, channels, degrees)
    for_triplets: Tensor  # this and the next two: (edges, channels)
    for_atoms: Tensor
    for_output: Tensor


def _scaled_silu(values: Tensor) -> Tensor:
    return silu(values) / 0.6


class Dense(nn.Module):
    """A linear map without bias, followed by a scaled SiLU if `activated`."""

    def __init__(self, inputs: int, outputs: int, activated: bool = True) -> None:
        super().__init__()
        self.linear = nn.Linear(inputs, outputs, bias=False)
        self.activated = activated
        nn.init.normal_(self.linear.weight, std=inputs**-0.5)

    def forward(self, values: Tensor) -> Tensor:
        values = dense(values, self.linear.weight)
        return _scaled_silu(values) if self.activated else values


class WeightTensor(nn.Module):
    """Holds the weights of a bilinear map, which its owner applies."""

    def __init__(self, *shape: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(shape) / math.sqrt(shape[0] * shape[1]))


class Scale(nn.Module):
    """A constant that was fitted before training. Zero stands for one that never was."""

    scale_factor: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("scale_factor", torch.tensor(1.0))

    def forward(self, values: Tensor) -> Tensor:
        return values * torch.where(self.scale_factor == 0, 1, self.scale_factor)


class Residual(nn.Module):
    """Two dense layers with a skip connection."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.dense_mlp = nn.Sequential(Dense(width, width), Dense(width, width))

    def forward(self, values: Tensor) -> Tensor:
        return (values + self.dense_mlp(values)) * SQRT_HALF


def _stack(width: int, count: int, inputs: int | None = None) -> nn.Sequential:
    first = [Dense(inputs, width)] if inputs else []
    return nn.Sequential(*first, *(Residual(width) for _ in range(count)))


class EdgeEmbedding(nn.Module):
    """New edge features (edges, emb_size_edge) from an edge's two atoms and its own features."""

    def __init__(self, shape: Shape, inputs: int) -> None:
        super().__init__()
        self.dense = Dense(2 * shape.emb_size_atom + inputs, shape.emb_size_edge)

    def forward(self, atoms: Tensor, edges: Tensor, graph: Graph) -> Tensor:
        widths = [atoms.shape[1], atoms.shape[1], edges.shape[1]]
        other, centre, own = self.dense.linear.weight.split(widths, dim=1)
        return _scaled_silu(
            dense(edges, own)
            + linear(atoms, other).index_select(0, graph.others)
            + linear(atoms, centre).index_select(0, graph.centres)
        )


class AtomUpdate(nn.Module):
    """Atom features from those of their edges."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.dense_rbf = Dense(shape.emb_size_rbf, shape.emb_size_edge, activated=False)
        self.scale_sum = Scale()
        self.layers = _stack(shape.emb_size_atom, shape.num_atom, shape.emb_size_edge)

    def gather(self, edges: Tensor, radial: Tensor, graph: Graph) -> Tensor:
        """Sum each atom's edges, weighted by their lengths, to (atoms, emb_size_atom)."""
        return self.layers(self.scale_sum(graph.sum_by_centre(edges * self.dense_rbf(radial))))


class OutputBlock(AtomUpdate):
    """Reads an energy for each atom, and a force along each edge, from the edges' features."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        edge = shape.emb_size_edge
        self.out_energy = Dense(shape.emb_size_atom, 1, activated=False)
        self.scale_rbf_F = Scale()
        self.seq_forces = _stack(edge, shape.num_atom, edge)
        self.out_forces = Dense(edge, 1, activated=False)
        self.dense_rbf_F = Dense(shape.emb_size_rbf, edge, activated=False)

    def hidden(self, edges: Tensor, bases: Bases) -> tuple[Tensor, Tensor]:
        """Return the last features of the atoms and of the edges, which `read` takes."""
        of_edges = self.seq_forces(edges) * self.dense_rbf_F(self.scale_rbf_F(bases.for_output))
        return self.gather(edges, bases.for_output, bases.graph), of_edges

    def read(self, hidden: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        """Return the atoms' energies (atoms, 1), and the forces along the edges (edges, 1)."""
        return self.out_energy(hidden[0]), self.out_forces(hidden[1])


class TripletInteraction(nn.Module):
    """Each edge receives messages from the other edges of its atom, by their angle to it."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        edge = shape.emb_size_edge
        narrow = shape.emb_size_bil_trip
        self.dense_ba = Dense(edge, edge)
        self.mlp_rbf = Dense(shape.emb_size_rbf, edge, activated=False)
        self.scale_rbf = Scale()
        self.mlp_cbf = WeightTensor(shape.emb_size_trip, shape.emb_size_cbf, narrow)
        self.scale_cbf_sum = Scale()
        self.down_projection = Dense(edge, shape.emb_size_trip)
        self.up_projection_ca = Dense(narrow, edge)
        self.up_projection_ac = Dense(narrow, edge)

    def forward(self, edges: Tensor, bases: Bases) -> Tensor:
        radial = self.mlp_rbf(self.scale_rbf(bases.for_triplets))
        messages = self.down_projection(self.dense_ba(edges) * radial)
        atoms, _, slots = bases.angles.shape
        laid_out = messages.new_zeros(atoms * slots, messages.shape[1]).index_copy(
            0, bases.slots, messages
        )
        received = bases.angles @ laid_out.view(atoms, slots, -1)
        received = received.view(atoms * slots, -1, messages.shape[1]).index_select(0, bases.slots)
        mixer = self.mlp_cbf.weight.permute(2, 1, 0).flatten(1)
        mixed = self.scale_cbf_sum(dense((bases.for_angles @ received).flatten(1), mixer))
        opposite = self.up_projection_ac(mixed.index_select(0, bases.reverse))
        return (self.up_projection_ca(mixed) + opposite) * SQRT_HALF


class Interaction(nn.Module):
    """One round of message passing, which updates the features of atoms and edges."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        edge = shape.emb_size_edge
        self.dense_ca = Dense(edge, edge)
        self.trip_interaction = TripletInteraction(shape)
        self.layers_before_skip = _stack(edge, shape.num_before_skip)
        self.layers_after_skip = _stack(edge, shape.num_after_skip)
        self.atom_update = AtomUpdate(shape)
        self.concat_layer = EdgeEmbedding(shape, edge)
        self.residual_m = _stack(edge, shape.num_concat)

    def forward(self, atoms: Tensor, edges: Tensor, bases: Bases) -> tuple[Tensor, Tensor]:
        change = (self.dense_ca(edges) + self.trip_interaction(edges, bases)) * SQRT_HALF
        edges = self.layers_after_skip((edges + self.layers_before_skip(change)) * SQRT_HALF)
        atoms = (atoms + self.atom_update.gather(edges, bases.for_atoms, bases.graph)) * SQRT_HALF
        from_atoms = self.residual_m(self.concat_layer(atoms, edges, bases.graph))
        return atoms, (edges + from_atoms) * SQRT_HALF
