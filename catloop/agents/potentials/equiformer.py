"""EquiformerV2 (Liao et al., 2023), with the proton as one more neighbour of every atom."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from catloop.agents.neural.layers import gaussians, segment_softmax, segment_sum
from catloop.agents.potentials.equivariant import (
    DegreeLinear,
    EdgeConvolution,
    ElementEmbedding,
    FeedForward,
    Geometry,
    Norm,
    Radial,
    through_grid,
)
from catloop.agents.potentials.harmonics import Sphere
from catloop.agents.potentials.network import (
    PROTON,
    Graph,
    Network,
    Output,
    Parts,
    with_proton,
)
from catloop.atomistic.structure import Structure

BLOCK_VALUES = 2_000_000  # of the edges' features at a time: more would leave the cache


@dataclass(frozen=True)
class Shape:
    """The size of an EquiformerV2. Keys are OC20's, defaults its 31M model's, and lengths in Å."""

    num_layers: int = 8
    sphere_channels: int = 128
    attn_hidden_channels: int = 64
    num_heads: int = 8
    attn_alpha_channels: int = 64
    attn_value_channels: int = 16
    ffn_hidden_channels: int = 128
    edge_channels: int = 128
    lmax: int = 4
    mmax: int = 2
    grid_resolution: int = 18
    max_neighbors: int = 20
    max_radius: float = 12.0
    max_num_elements: int = 90
    gaussians: int = 600
    avg_num_nodes: float = 77.81317
    avg_degree: float = 23.395238876342773


class EdgeLayer(nn.Module):
    """Base of the layers that have their own embeddings of an edge's two elements."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.source_embedding = ElementEmbedding(shape.max_num_elements, shape.edge_channels, 0.3)
        self.target_embedding = ElementEmbedding(shape.max_num_elements, shape.edge_channels, 0.3)

    def radial_hidden(self, radial: Radial, geometry: Geometry) -> Tensor:
        """Return the radial function's hidden features, shape (edges, edge_channels)."""
        ends = self.source_embedding(geometry), self.target_embedding(geometry)
        return radial.hidden(geometry, *ends)


class EdgeDegreeEmbedding(EdgeLayer):
    """An atom's first features of higher degree, from the directions to its neighbours."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.degrees = shape.lmax + 1
        self.average = shape.avg_degree
        self.rad_func = Radial(
            shape.gaussians, shape.edge_channels, self.degrees * shape.sphere_channels
        )

    def forward(self, geometry: Geometry) -> Tensor:
        weights = self.rad_func.weights(self.radial_hidden(self.rad_func, geometry))
        along = geometry.back[:, :, : self.degrees] @ weights.unflatten(1, (self.degrees, -1))
        return geometry.graph.sum_by_centre(along) / self.average


class Attention(EdgeLayer):
    """Equivariant graph attention: each atom takes a weighted sum of its neighbours' messages."""

    def __init__(self, shape: Shape, outputs: int) -> None:
        super().__init__(shape)
        heads = shape.num_heads
        hidden = shape.attn_hidden_channels
        orders = (shape.lmax, shape.mmax)
        values = heads * shape.attn_value_channels
        bound = 1 / math.sqrt(shape.attn_alpha_channels)
        self.alpha_dot = nn.Parameter(
            torch.empty(heads, shape.attn_alpha_channels).uniform_(-bound, bound)
        )
        extra = self.alpha_dot.numel() + hidden
        self.so2_conv_1 = EdgeConvolution(2 * shape.sphere_channels, hidden, *orders, extra)
        self.so2_conv_1.rad_func = Radial(
            shape.gaussians, shape.edge_channels, sum(self.so2_conv_1.widths)
        )
        self.alpha_norm = nn.LayerNorm(shape.attn_alpha_channels)
        self.so2_conv_2 = EdgeConvolution(hidden, values, *orders)
        self.proj = DegreeLinear(values, outputs, shape.lmax)

    def messages(self, features: Tensor, geometry: Geometry) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield, for each chunk of atoms, their summed messages and the attention on their edges.

        The shapes are (atoms, coefficients, channels) and (edges, heads).
        """
        graph = geometry.graph
        radial = self.so2_conv_1.rad_func
        assert isinstance(radial, Radial)
        to_grid, from_grid = geometry.sphere.edge_grid()
        hidden = self.radial_hidden(radial, geometry).split([count for _, count in geometry.chunks])
        first_atom = first_edge = 0
        for (atoms, count), own_hidden in zip(geometry.chunks, hidden, strict=True):
            edges = slice(first_edge, first_edge + count)
            ends = [features.index_select(0, end[edges]) for end in (graph.others, graph.centres)]
            along = geometry.onto[edges] @ torch.cat(ends, dim=2)
            inner, extra = self.so2_conv_1(along, radial.weights(own_hidden))
            keys, gates = extra.split([self.alpha_dot.numel(), inner.shape[2]], dim=1)
            inner = through_grid(inner, to_grid, from_grid[:, 1:])
            values = self.so2_conv_2(torch.cat([silu(gates)[:, None], inner], dim=1))[0]
            keys = self.alpha_norm(keys.unflatten(1, self.alpha_dot.shape))
            # The blend of a key and its SiLU is OC20's smooth leaky ReLU.
            scores = (torch.lerp(keys, silu(keys), 0.8) * self.alpha_dot).sum(2)
            centres = graph.centres[edges] - first_atom
            attention = segment_softmax(scores, centres, atoms)
            weights = attention.repeat_interleave(values.shape[2] // scores.shape[1], dim=1)
            messages = geometry.back[edges] @ (values * weights[:, None])
            yield segment_sum(messages, centres, atoms), attention
            first_atom += atoms
            first_edge += count

    def forward(self, features: Tensor, geometry: Geometry) -> Tensor:
        return self.proj(torch.cat([received for received, _ in self.messages(features, geometry)]))


class Block(nn.Module):
    """A transformer block: attention, then a feed-forward network, each with a skip connection."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        channels = shape.sphere_channels
        self.norm_1 = Norm(channels, shape.lmax)
        self.ga = Attention(shape, channels)
        self.norm_2 = Norm(channels, shape.lmax)
        self.ffn = FeedForward(channels, shape.ffn_hidden_channels, channels, shape.lmax)

    def forward(self, features: Tensor, geometry: Geometry) -> Tensor:
        features = features + self.ga(self.norm_1(features), geometry)
        return features + self.ffn(self.norm_2(features), geometry.sphere)


class EquiformerV2(Network):
    """EquiformerV2, which predicts forces directly. Its arguments are the fields of `Shape`."""

    charges = (0, -1)

    def __init__(self, **given: float) -> None:
        super().__init__()
        self.shape = shape = Shape(**given)  # type: ignore[arg-type]
        self.heaviest = shape.max_num_elements - 1
        self.sphere = Sphere(shape.lmax, shape.mmax, shape.grid_resolution)
        self.sphere_embedding = ElementEmbedding(shape.max_num_elements, shape.sphere_channels, 1.0)
        self.edge_degree_embedding = EdgeDegreeEmbedding(shape)
        self.blocks = nn.ModuleList(Block(shape) for _ in range(shape.num_layers))
        self.norm = Norm(shape.sphere_channels, shape.lmax)
        self.energy_block = FeedForward(
            shape.sphere_channels, shape.ffn_hidden_channels, 1, shape.lmax
        )
        self.force_block = Attention(shape, 1)

    def geometry(self, structures: Sequence[Structure]) -> Geometry:
        """Build a batch's graph, with each edge's length embedded and its rotation."""
        shape = self.shape
        numbers, edges = zip(
            *(with_proton(each, shape.max_neighbors, shape.max_radius) for each in structures),
            strict=True,
        )
        graph = Graph.of(numbers, edges, self)
        lengths = graph.vectors.norm(dim=1)
        radial_basis = gaussians(lengths, 0, shape.max_radius, shape.gaussians, width=2)
        onto = self.sphere.onto_edges(graph.vectors)
        back = (onto * self.sphere.gain[:, None]).mT.contiguous()
        counts = graph.centres.bincount(minlength=len(graph.numbers))
        values = counts.sum() * 2 * shape.sphere_channels * (shape.lmax + 1) ** 2
        parts = counts.chunk(int(values // BLOCK_VALUES) + 1 if counts.is_cpu else 1)
        chunks = [(len(part), int(part.sum())) for part in parts]
        has_proton = any(each.charge for each in structures)
        return Geometry(graph, self.sphere, radial_basis, onto, back, chunks, has_proton)

    def _features(self, geometry: Geometry, blocks: int) -> Tensor:
        """The atoms' features after this many blocks."""
        features = self.edge_degree_embedding(geometry)
        features[:, 0] += self.sphere_embedding(geometry)
        for block in self.blocks[:blocks]:
            features = block(features, geometry)
        return features

    def forward(self, structures: Sequence[Structure]) -> Output:
        geometry = self.geometry(structures)
        features = self.norm(self._features(geometry, len(self.blocks)))
        shares = self.energy_block.scalars(features)[:, 0] / self.shape.avg_num_nodes
        is_atom = geometry.graph.numbers != PROTON
        forces = self.force_block(features, geometry)[is_atom, 1:4, 0]  # degree 1 is a vector
        return Output(segment_sum(shares, geometry.graph.owner, len(structures)), forces)

    def attention(self, structure: Structure, atom: int, block: int) -> tuple[Tensor, Tensor]:
        """Return an atom's neighbours, and one block's attention to them, (neighbours, heads).

        The nearest neighbour is first, and the proton is last.
        """
        geometry = self.geometry([structure])
        layer = self.blocks[block]
        assert isinstance(layer, Block)
        found = layer.ga.messages(layer.norm_1(self._features(geometry, block)), geometry)
        scores = torch.cat([attention for _, attention in found])
        own = geometry.graph.centres == atom
        return geometry.graph.others[own], scores[own]

    def embeddings(self) -> list[ElementEmbedding]:
        """Return every layer's embedding of the elements and the proton."""
        return [module for module in self.modules() if isinstance(module, ElementEmbedding)]

    def parts(self) -> Parts:
        return Parts(
            [table.weight for table in self.embeddings()],
            list(self.edge_degree_embedding.parameters()),
            [list(block.parameters()) for block in self.blocks],
            [table.proton for table in self.embeddings()],
        )
