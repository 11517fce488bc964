"""Spherical-harmonic features: their rotation onto an edge, and their values on a grid.

An atom's coefficients are ordered by degree l, then order m. On an edge only the orders up to
`mmax` are kept, in runs of one order each: 0, then 1, -1, 2, -2 and so on.
"""

import math
from functools import cache

import torch
from torch import Tensor, nn


def degrees(lmax: int) -> Tensor:
    """Return the degree of each coefficient: 0, 1, 1, 1, 2 and so on, (lmax + 1)² in all."""
    return torch.arange(lmax + 1).repeat_interleave(2 * torch.arange(lmax + 1) + 1)


@cache
def _grid(lmax: int, resolution: int) -> tuple[Tensor, Tensor]:
    """The maps to and from a grid, of shapes (coefficients, points) and (points, coefficients)."""
    from e3nn.o3 import FromS2Grid, ToS2Grid

    shape = (resolution, resolution)
    to = ToS2Grid(lmax, shape, "component")
    back = FromS2Grid(shape, lmax, "component")
    with torch.inference_mode(False):
        points = torch.eye(resolution**2).view(-1, *shape)
        return to(torch.eye((lmax + 1) ** 2)).flatten(1), back(points)


class Sphere(nn.Module):
    """Constants for one set of degrees and orders. None of them is saved."""

    degree: Tensor
    kept: Tensor
    gain: Tensor
    points: Tensor
    solver: Tensor
    same_degree: Tensor
    to_grid: Tensor
    from_grid: Tensor

    def __init__(self, lmax: int, mmax: int, resolution: int) -> None:
        super().__init__()
        self.lmax = lmax
        orders = [0, *(sign * m for m in range(1, mmax + 1) for sign in (1, -1))]
        kept = torch.tensor([n * (n + 1) + m for m in orders for n in range(abs(m), lmax + 1)])
        degree = degrees(lmax)
        # Rotating a few fixed points, and solving for the harmonics there, gives a Wigner matrix.
        turns = torch.arange(4 * lmax, dtype=torch.float64) + 0.5
        height = 1 - turns / len(turns)
        angle = math.pi * (1 + math.sqrt(5)) * turns  # a golden spiral spreads the points evenly
        radius = (1 - height**2).sqrt()
        points = torch.stack([radius * angle.cos(), height, radius * angle.sin()], dim=1)
        values = self._harmonics(points)
        solver = torch.cat([values[:, degree == n].pinverse() for n in range(lmax + 1)]).T
        to_grid, from_grid = _grid(lmax, resolution)
        constants = {
            "degree": degree,
            "kept": kept,
            # Makes up for the orders that are dropped.
            "gain": ((2 * degree[kept] + 1) / (2 * mmax + 1)).clamp(min=1).sqrt(),
            "points": points.float(),
            "solver": solver.float(),
            "same_degree": (degree[kept, None] == degree).float(),
            "to_grid": to_grid,
            "from_grid": from_grid,
        }
        for name, value in constants.items():
            self.register_buffer(name, value.clone(), persistent=False)

    def _harmonics(self, directions: Tensor) -> Tensor:
        from e3nn.o3._spherical_harmonics import _spherical_harmonics

        # The public wrapper builds a module on each call, which takes longer than a small graph.
        return _spherical_harmonics(self.lmax, *directions.unbind(-1))

    def onto_edges(self, vectors: Tensor) -> Tensor:
        """Return the Wigner matrices that point each edge vector along y.

        Vectors of shape (edges, 3) give the shape (edges, kept coefficients, coefficients).
        """
        along = nn.functional.normalize(vectors, dim=1)
        helper = torch.eye(3, device=along.device)[along.abs().argmin(dim=1)]
        side = nn.functional.normalize(torch.linalg.cross(along, helper), dim=1)
        rotations = torch.stack([side, along, torch.linalg.cross(side, along)], dim=1)
        values = self._harmonics((rotations @ self.points.T).mT)
        return (values[..., self.kept].mT @ self.solver) * self.same_degree

    def edge_grid(self) -> tuple[Tensor, Tensor]:
        """Return `to_grid` and `from_grid` for the coefficients that are kept on an edge."""
        to_grid = self.to_grid[self.kept] * self.gain[:, None]
        from_grid = self.from_grid[:, self.kept] * self.gain
        return to_grid, from_grid
