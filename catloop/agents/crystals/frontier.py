"""The shipped network. It sees bond angles, and pools by extremes as well as by means.

A band gap is set by the few atoms that hold the frontier orbitals, which a mean would dilute.
"""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from catloop.agents.crystals.batches import Graphs
from catloop.agents.neural.layers import gaussians, segment_softmax, segment_sum
from catloop.atomistic.neighbours import covalent_radii
from catloop.chemistry.elements import builtin_elements

EDGE = 32  # channels
DISTANCES = 20  # this and the next two: the sizes of an edge's three expansions
STRETCHES = 10  # of its length over the sum of the two covalent radii
ANGLES = 8
BONDS = 9  # the nearest slots, whose angles count


class Block(nn.Module):
    """Updates each atom's features (atoms, width) from its neighbours and its structure's mean."""

    def __init__(self, width: int, message: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.second_norm = nn.LayerNorm(width)
        self.ends = nn.Linear(width, 2 * message)
        self.shift = nn.Linear(EDGE, message, bias=False)
        self.gate = nn.Linear(EDGE, message, bias=False)
        self.gathered = nn.Linear(message, width)
        self.whole = nn.Linear(width, width)
        self.update = nn.Sequential(
            nn.Linear(width, 2 * width), nn.SiLU(), nn.Linear(2 * width, width)
        )

    def forward(self, atoms: Tensor, edges: Tensor, graphs: Graphs) -> Tensor:
        normal = self.norm(atoms)
        own, other = self.ends(normal).chunk(2, dim=1)
        inner = self.shift(edges).add_(graphs.of_others(other.contiguous())).add_(own[:, None])
        atoms = atoms + self.gathered((silu(inner) * self.gate(edges)).sum(1))
        context = self.whole(graphs.mean(normal)).index_select(0, graphs.owner)
        return atoms + self.update(self.second_norm(atoms) + context)


class Frontier(nn.Module):
    """catloop's own network for crystals, of `depth` blocks with `width` channels."""

    radii: Tensor
    properties: Tensor

    def __init__(self, width: int = 128, depth: int = 6) -> None:
        super().__init__()
        table = builtin_elements().values
        # Each property becomes its rank among the elements, from -1 to 1. Row 0 is no element.
        ranks = (table[:, None] > table).mean(axis=1) + (table[:, None] >= table).mean(axis=1) - 1
        properties = torch.tensor(np.pad(ranks, ((1, 0), (0, 0))), dtype=torch.float32)
        self.register_buffer("properties", 1.7 * properties)  # about unit variance
        self.register_buffer("radii", torch.tensor(covalent_radii(), dtype=torch.float32))
        # An element that training never sees keeps a zero here, and has its properties to go by.
        self.element = nn.Embedding.from_pretrained(
            torch.zeros(len(properties), width), freeze=False
        )
        self.chemistry = nn.Linear(table.shape[1], width)
        self.edge = nn.Sequential(
            nn.Linear(DISTANCES + STRETCHES + ANGLES, 64), nn.SiLU(), nn.Linear(64, EDGE)
        )
        self.blocks = nn.ModuleList(Block(width, width // 2) for _ in range(depth))
        self.norm = nn.LayerNorm(width)
        self.levels = nn.Linear(width, 2 * width)
        self.summary = nn.Sequential(
            nn.Linear(2 * width, 2 * width), nn.SiLU(), nn.Linear(2 * width, width), nn.SiLU()
        )
        self.output = nn.Linear(width, 1)

    def edges(self, graphs: Graphs) -> Tensor:
        """Embed each edge's length and its angles to its atom's bonds, as (atoms, slots, EDGE)."""
        with torch.autocast(graphs.vectors.device.type, enabled=False):
            distances = graphs.vectors.norm(dim=2)
            radii = self.radii[graphs.numbers]
            stretch = distances / (radii[:, None] + radii[graphs.others])
            # An edge fades out before it loses its slot, so ties at the last one do not matter.
            weight = ((graphs.reach[:, None] - distances) / 0.3).clamp(0, 1) * graphs.real
            bonded = (torch.sigmoid((1.25 - stretch) * 20).clamp(min=1e-6) * weight)[:, :BONDS]
            directions = graphs.vectors / distances[..., None]
            cosines = directions @ directions[:, :BONDS].mT
            terms = [bonded[:, None].expand_as(cosines), bonded[:, None] * cosines]
            while len(terms) < ANGLES:  # Chebyshev's recurrence gives the cosines of multiples
                terms.append(torch.addcmul(-terms[-2], cosines, terms[-1], value=2))
            features = [
                gaussians(distances.log(), math.log(0.9), math.log(5.0), DISTANCES),
                gaussians(stretch, 0.78, 1.32, STRETCHES),
                torch.stack([term.sum(2) for term in terms], dim=2) / 3,
            ]
        edges = self.edge(torch.cat(features, dim=2))
        return edges * weight[..., None].to(edges.dtype)

    def pooled(self, graphs: Graphs) -> Tensor:
        """Return each structure's extremes and means, (structures, 2 × width), for `summary`."""
        elements = self.element.weight + self.chemistry(self.properties)
        atoms = elements.index_select(0, graphs.numbers)
        edges = self.edges(graphs)
        for block in self.blocks:
            atoms = block(atoms, edges, graphs)
        atoms = self.norm(atoms)
        scores, values = self.levels(atoms).float().chunk(2, dim=1)
        # A soft maximum in each channel. An atom that stands for several counts that many times.
        scores = 2 * scores + graphs.share.log()[:, None]
        shares = segment_softmax(scores, graphs.owner, graphs.size)
        extremes = segment_sum(shares * values, graphs.owner, graphs.size)
        return torch.cat([extremes, graphs.mean(atoms)], dim=1)
