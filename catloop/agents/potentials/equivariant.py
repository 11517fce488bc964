"""EquiformerV2's layers. Attributes are named as in the OC20 checkpoints, so that those load."""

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
    graph: Graph
    sphere: Sphere
    bells: Tensor  # edges by Gaussians of their lengths
    onto: Tensor  # edges by kept coefficients by coefficients
    back: Tensor  # the inverse
    runs: list[tuple[int, int]]  # how many atoms are taken at a time, and their edges
    has_proton: bool


class Elements(nn.Module):
    """An embedding for each element, and one for the proton, which starts as hydrogen's."""

    def __init__(self, count: int, width: int, spread: float) -> None:
        super().__init__()
        self.weight = nn.Parameter(spread * torch.randn(count, width))
        self.proton = nn.Parameter(spread * torch.randn(width))

    def forward(self, geometry: Geometry) -> Tensor:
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
        first, *middle, _ = self.net
        graph, width = geometry.graph, of_others.shape[1]
        length, other, centre = first.weight.split([geometry.bells.shape[1], width, width], dim=1)  # type: ignore[operator]
        values = (
            dense(geometry.bells, length, first.bias)  # type: ignore[arg-type]
            + linear(of_others, other).index_select(0, graph.others)
            + linear(of_centres, centre).index_select(0, graph.centres)
        )
        for layer in middle:
            values = layer(values)
        return values

    def weights(self, hidden: Tensor) -> Tensor:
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
        first, second = dense(real, self.fc.weight), dense(imaginary, self.fc.weight)
        (a, b), (c, d) = first.chunk(2, dim=1), second.chunk(2, dim=1)
        return [a - d, c + b]


class EdgeConvolution(nn.Module):
    """A linear map within each order, which commutes with rotation about the edge."""

    def __init__(self, inputs: int, outputs: int, lmax: int, mmax: int, extra: int = 0) -> None:
        super().__init__()
        self.outputs, self.extra = outputs, extra
        self.degrees = [lmax + 1 - m for m in range(mmax + 1)]
        self.widths = [inputs * count for count in self.degrees]
        self.fc_m0 = nn.Linear(self.widths[0], extra + outputs * self.degrees[0])
        self.so2_m_conv = nn.ModuleList(
            ComplexLinear(inputs * count, outputs * count) for count in self.degrees[1:]
        )

    def forward(self, features: Tensor, weights: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The new features, and the extra scalars."""
        orders = [(i + 1) // 2 for i in range(2 * len(self.widths) - 1)]
        runs = features.flatten(1).split([self.widths[m] for m in orders], dim=1)
        if weights is not None:
            by_order = weights.split(self.widths, dim=1)
            runs = [run * by_order[m] for run, m in zip(runs, orders, strict=True)]
        first = dense(runs[0], self.fc_m0.weight, self.fc_m0.bias)
        extra, first = first.split([self.extra, first.shape[1] - self.extra], dim=1)
        mapped = [first]
        for m, layer in enumerate(self.so2_m_conv, 1):
            mapped += layer(runs[2 * m - 1], runs[2 * m])
        return torch.cat(mapped, dim=1).unflatten(1, (-1, self.outputs)), extra


def through_grid(features: Tensor, to_grid: Tensor, from_grid: Tensor) -> Tensor:
    """SiLU of each channel's function on the sphere."""
    rows = features.mT.reshape(-1, len(to_grid))
    size = GRID_BLOCK // to_grid.shape[1] if rows.is_cpu else len(rows)
    parts = [
        dense(silu(dense(block, to_grid.T), inplace=not block.requires_grad), from_grid.T)
        for block in rows.split(max(size, 1))
    ]
    return torch.cat(parts).view(len(features), features.shape[2], from_grid.shape[1]).mT


class FeedForward(nn.Module):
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
        """Only the output of degree 0, which needs no grid."""
        last = self.so3_linear_2
        return linear(self.scalar_mlp(features[:, 0]), last.weight[0], last.bias)

    def forward(self, features: Tensor, sphere: Sphere) -> Tensor:
        # The grid's first and last maps are linear, so they act on the fewer coefficients instead.
        first, _, middle, _, last = self.grid_mlp
        inner, parts = first(self.so3_linear_1(features)), []
        size = GRID_BLOCK // (sphere.to_grid.shape[1] * inner.shape[2]) + 1
        for block in inner.split(size if inner.is_cpu else len(inner)):
            grid = silu(sphere.to_grid.T @ block)
            grid = silu(dense(grid.flatten(0, 1), middle.weight)).view_as(grid)  # type: ignore[arg-type]
            parts.append(sphere.from_grid.T[1:] @ grid)
        others = last(torch.cat(parts))
        return self.so3_linear_2(torch.cat([self.scalar_mlp(features[:, :1]), others], dim=1))
