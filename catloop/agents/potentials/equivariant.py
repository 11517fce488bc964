"""EquiformerV2's layers. Attributes are named as in the OC20 checkpoints, so that those load.

Features have the shape (atoms or edges, coefficients, channels). `harmonics` gives their order.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, silu

from catloop.agents.neural.layers import dense
from catloop.agents.potentials.harmonics import Sphere, degrees
from catloop.agents.potentials.network import Graph

GRID_BLOCK = 250_000  # values on grids at a time, which then stay in the processor's cache


class Geometry(NamedTuple):
    """What all layers need to know of a batch's edges, worked out once."""

    graph: Graph
    sphere: Sphere
    radial_basis: Tensor  # (edges, Gaussians of their lengths)
    onto: Tensor  # (edges, kept coefficients, coefficients): rotates into an edge's frame
    back: Tensor  # (edges, coefficients, kept coefficients): the inverse
    chunks: list[tuple[int, int]]  # how many atoms are taken at a time, and how many edges
    has_proton: bool


class ElementEmbedding(nn.Module):
    """An embedding for each element, and one for the proton, which starts as hydrogen's."""

    def __init__(self, count: int, width: int, spread: float) -> None:
        super().__init__()
        self.weight = nn.Parameter(spread * torch.randn(count, width))
        self.proton = nn.Parameter(spread * torch.randn(width))

    def forward(self, geometry: Geometry) -> Tensor:
        """Return each atom's embedding, shape (atoms, width). PROTON, being -1, takes the last."""
        table = torch.cat([self.weight, self.proton[None]]) if geometry.has_proton else self.weight
        return table[geometry.graph.numbers]


class Radial(nn.Module):
    """Weights for an edge, from its length and its two elements."""

    def __init__(self, gaussians: int, width: int, outputs: int) -> None:
        super().__init__()
        self.net = nn.Sequential(
            *(nn.Linear(gaussians + 2 * width, width), nn.LayerNorm(width), nn.SiLU()),
            *(nn.Linear(width, width), nn.LayerNorm(width), nn.SiLU()),
            nn.Linear(width, outputs),
        )

    def hidden(self, geometry: Geometry, of_others: Tensor, of_centres: Tensor) -> Tensor:
        """Return all but the last layer, (edges, width), from embeddings of (atoms, width)."""
        first, *middle, _ = self.net
        graph = geometry.graph
        # The first layer is split, so that its elements' parts act on atoms and not on all edges.
        widths = [geometry.radial_basis.shape[1], of_others.shape[1], of_centres.shape[1]]
        length, other, centre = first.weight.split(widths, dim=1)  # type: ignore[operator]
        values = (
            dense(geometry.radial_basis, length, first.bias)  # type: ignore[arg-type]
            + linear(of_others, other).index_select(0, graph.others)
            + linear(of_centres, centre).index_select(0, graph.centres)
        )
        for layer in middle:
            values = layer(values)
        return values

    def weights(self, hidden: Tensor) -> Tensor:
        """Apply the last layer, whose output is large and so is made a chunk of edges at a time."""
        return dense(hidden, self.net[-1].weight, self.net[-1].bias)  # type: ignore[arg-type]


class DegreeLinear(nn.Module):
    """Mixes channels, with one matrix for each degree."""

    degree: Tensor

    def __init__(self, inputs: int, outputs: int, lmax: int) -> None:
        super().__init__()
        bound = 1 / math.sqrt(inputs)
        self.weight = nn.Parameter(torch.empty(lmax + 1, outputs, inputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.zeros(outputs))
        self.register_buffer("degree", degrees(lmax), persistent=False)

    def forward(self, features: Tensor) -> Tensor:
        mixed = torch.bmm(features.transpose(0, 1), self.weight[self.degree].mT)
        mixed[0] += self.bias
        return mixed.transpose(0, 1)


class Norm(nn.Module):
    """Layer normalisation of the scalars, and one common scale for all other degrees."""

    degree: Tensor

    def __init__(self, channels: int, lmax: int) -> None:
        super().__init__()
        self.affine_weight = nn.Parameter(torch.ones(lmax, channels))
        self.norm_l0 = nn.LayerNorm(channels)
        self.register_buffer("degree", degrees(lmax)[1:], persistent=False)

    def forward(self, features: Tensor) -> Tensor:
        scalars, others = features.split([1, len(self.degree)], dim=1)
        shares = 1 / ((2 * self.degree + 1) * len(self.affine_weight))
        scale = (others.square().mean(dim=2) @ shares + 1e-5).rsqrt()
        others = others * scale[:, None, None] * self.affine_weight[self.degree - 1]
        return torch.cat([self.norm_l0(scalars), others], dim=1)


class ComplexLinear(nn.Module):
    """For the orders m and -m, which turn about an edge like the parts of a complex number."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.fc = nn.Linear(inputs, 2 * outputs, bias=False)
        self.fc.weight.data /= math.sqrt(2)

    def forward(self, real: Tensor, imaginary: Tensor) -> list[Tensor]:
        # The weights are a complex matrix A + iB, with A stacked on B.
        a_real, b_real = dense(real, self.fc.weight).chunk(2, dim=1)
        a_imaginary, b_imaginary = dense(imaginary, self.fc.weight).chunk(2, dim=1)
        return [a_real - b_imaginary, a_imaginary + b_real]


class EdgeConvolution(nn.Module):
    """A linear map within each order, which commutes with rotation about the edge."""

    def __init__(self, inputs: int, outputs: int, lmax: int, mmax: int, extra: int = 0) -> None:
        super().__init__()
        self.outputs = outputs
        self.extra = extra
        self.degrees = [lmax + 1 - m for m in range(mmax + 1)]
        self.widths = [inputs * count for count in self.degrees]
        self.fc_m0 = nn.Linear(self.widths[0], extra + outputs * self.degrees[0])
        self.so2_m_conv = nn.ModuleList(
            ComplexLinear(inputs * count, outputs * count) for count in self.degrees[1:]
        )

    def forward(self, features: Tensor, weights: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Return new features (edges, kept coefficients, outputs), and scalars (edges, extra)."""
        orders = [(i + 1) // 2 for i in range(2 * len(self.widths) - 1)]  # 0, 1, 1, 2, 2, ...
        parts = features.flatten(1).split([self.widths[m] for m in orders], dim=1)
        if weights is not None:
            by_order = weights.split(self.widths, dim=1)
            parts = [part * by_order[m] for part, m in zip(parts, orders, strict=True)]
        first = dense(parts[0], self.fc_m0.weight, self.fc_m0.bias)
        extra, first = first.split([self.extra, first.shape[1] - self.extra], dim=1)
        mapped = [first]
        for m, layer in enumerate(self.so2_m_conv, 1):
            mapped += layer(parts[2 * m - 1], parts[2 * m])
        return torch.cat(mapped, dim=1).unflatten(1, (-1, self.outputs)), extra


def through_grid(features: Tensor, to_grid: Tensor, from_grid: Tensor) -> Tensor:
    """Apply SiLU to each channel's function on the sphere, by way of its values on a grid."""
    rows = features.mT.reshape(-1, len(to_grid))
    size = GRID_BLOCK // to_grid.shape[1] if rows.is_cpu else len(rows)
    parts = [
        dense(silu(dense(block, to_grid.T), inplace=not block.requires_grad), from_grid.T)
        for block in rows.split(max(size, 1))
    ]
    return torch.cat(parts).view(len(features), features.shape[2], from_grid.shape[1]).mT


class FeedForward(nn.Module):
    """A network for each atom on its own, which acts on the features' values on a grid."""

    def __init__(self, channels: int, hidden: int, outputs: int, lmax: int) -> None:
        super().__init__()
        self.so3_linear_1 = DegreeLinear(channels, hidden, lmax)
        self.scalar_mlp = nn.Sequential(nn.Linear(channels, hidden), nn.SiLU())
        self.grid_mlp = nn.Sequential(
            *(nn.Linear(hidden, hidden, bias=False), nn.SiLU()),
            *(nn.Linear(hidden, hidden, bias=False), nn.SiLU()),
            nn.Linear(hidden, hidden, bias=False),
        )
        self.so3_linear_2 = DegreeLinear(hidden, outputs, lmax)

    def scalars(self, features: Tensor) -> Tensor:
        """Return only the output of degree 0, shape (atoms, outputs), which needs no grid."""
        last = self.so3_linear_2
        return linear(self.scalar_mlp(features[:, 0]), last.weight[0], last.bias)

    def forward(self, features: Tensor, sphere: Sphere) -> Tensor:
        # The grid's first and last maps are linear, so they act on the fewer coefficients instead.
        first, _, middle, _, last = self.grid_mlp
        inner = first(self.so3_linear_1(features))
        parts = []
        size = GRID_BLOCK // (sphere.to_grid.shape[1] * inner.shape[2]) + 1
        for block in inner.split(size if inner.is_cpu else len(inner)):
            grid = silu(sphere.to_grid.T @ block)
            grid = silu(dense(grid.flatten(0, 1), middle.weight)).view_as(grid)  # type: ignore[arg-type]
            parts.append(sphere.from_grid.T[1:] @ grid)
        others = last(torch.cat(parts))
        return self.so3_linear_2(torch.cat([self.scalar_mlp(features[:, :1]), others], dim=1))
