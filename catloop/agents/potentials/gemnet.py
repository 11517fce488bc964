"""GemNet-dT (Gasteiger et al., NeurIPS 2021). It sees neither charge nor proton."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from catloop.agents.neural.layers import gaussians
from catloop.agents.potentials.gemnet_layers import (
    Bases,
    Dense,
    Interaction,
    Joining,
    OutputBlock,
    Shape,
    Table,
)
from catloop.agents.potentials.network import Edges, Graph, Network, Output, Parts, summed
from catloop.arrays import Ints
from catloop.atomistic.neighbours import nearest_pairs
from catloop.atomistic.structure import Structure

Hidden = tuple[Tensor, Tensor]  # of the atoms, and of the edges


def _paired_edges(structure: Structure, most: int, cutoff: float) -> Edges:
    """Edges in opposite pairs, side by side. The atom with the higher number has the say."""
    pairs = nearest_pairs(structure, most, cutoff)[0]
    image = pairs.shifts @ np.array([4096, 64, 1])
    kept = np.where(pairs.others == pairs.centres, image < 0, pairs.others < pairs.centres)
    centres, others, vectors = pairs.centres[kept], pairs.others[kept], pairs.vectors[kept]
    return Edges(
        np.column_stack([centres, others]).ravel(),
        np.column_stack([others, centres]).ravel(),
        np.hstack([vectors, -vectors]).reshape(-1, 3),
    )


def _ranks(centres: Ints) -> Ints:
    order = np.argsort(centres, kind="stable")
    return (np.arange(len(order)) - np.searchsorted(centres[order], centres[order]))[
        order.argsort()
    ]


class GemNet(Network):
    def __init__(self, **given: float) -> None:
        super().__init__()
        self.shape = shape = Shape(**given)  # type: ignore[arg-type]
        self.heaviest = shape.num_elements
        self.mlp_rbf3 = Dense(shape.num_radial, shape.emb_size_rbf, False)
        self.mlp_cbf3 = Table(shape.num_spherical, shape.num_radial, shape.emb_size_cbf)
        self.mlp_rbf_h = Dense(shape.num_radial, shape.emb_size_rbf, False)
        self.mlp_rbf_out = Dense(shape.num_radial, shape.emb_size_rbf, False)
        self.atom_emb = nn.ModuleDict(
            {"embeddings": nn.Embedding(shape.num_elements, shape.emb_size_atom)}
        )
        self.edge_emb = Joining(shape, shape.num_radial)
        self.out_blocks = nn.ModuleList(OutputBlock(shape) for _ in range(shape.num_blocks + 1))
        self.int_blocks = nn.ModuleList(Interaction(shape) for _ in range(shape.num_blocks))

    def _angles(self, graph: Graph) -> tuple[Tensor, Tensor]:
        ranks = torch.from_numpy(_ranks(graph.centres.cpu().numpy())).to(graph.centres.device)
        atoms, width = len(graph.numbers), int(ranks.max()) + 1 if len(ranks) else 1
        places = graph.centres * width + ranks
        directions = graph.vectors.new_zeros(atoms * width, 3)
        directions[places] = nn.functional.normalize(graph.vectors, dim=1)
        directions = directions.view(atoms, width, 3)
        cosines = (directions @ directions.mT).clamp(-1, 1)
        others = 1 - torch.eye(width, device=cosines.device)
        terms = [others.expand_as(cosines), others * cosines]
        for n in range(2, self.shape.num_spherical):  # Legendre's recurrence
            terms.append(((2 * n - 1) * cosines * terms[-1] - (n - 1) * terms[-2]) / n)
        scaled = [x * math.sqrt((2 * n + 1) / (4 * math.pi)) for n, x in enumerate(terms)]
        return places, torch.stack(scaled, dim=2).flatten(1, 2)

    def states(self, structures: Sequence[Structure]) -> tuple[Bases, list[Hidden]]:
        """The features before the first interaction, and after each."""
        shape = self.shape
        edges = [_paired_edges(x, shape.max_neighbors, shape.cutoff) for x in structures]
        graph = Graph.of([x.numbers for x in structures], edges, self)
        reach = graph.vectors.norm(dim=1) / shape.cutoff
        envelope = 1 - reach**5 * (21 - 35 * reach + 15 * reach**2)
        radial = envelope[:, None] * gaussians(reach, 0, 1, shape.num_radial)
        bases = Bases(
            graph,
            torch.arange(len(reach), device=reach.device) ^ 1,
            *self._angles(graph),
            torch.einsum("er,src->ecs", radial, self.mlp_cbf3.weight),
            *(layer(radial) for layer in (self.mlp_rbf3, self.mlp_rbf_h, self.mlp_rbf_out)),
        )
        atoms = self.atom_emb["embeddings"](graph.numbers - 1)
        states = [(atoms, self.edge_emb(atoms, radial, graph))]
        for block in self.int_blocks:
            states.append(block(*states[-1], bases))
        return bases, states

    def readers(self) -> list[OutputBlock]:
        return [x for x in self.out_blocks if isinstance(x, OutputBlock)]

    def forward(self, structures: Sequence[Structure]) -> Output:
        bases, states = self.states(structures)
        pairs = zip(self.readers(), states, strict=True)
        shares = [block.read(block.hidden(edges, bases)) for block, (_, edges) in pairs]
        return totals(shares, bases.graph, len(structures))

    def parts(self) -> Parts:
        geometry = (self.mlp_rbf3, self.mlp_cbf3, self.mlp_rbf_h, self.mlp_rbf_out, self.edge_emb)
        return Parts(
            list(self.atom_emb.parameters()),
            [x for layer in geometry for x in layer.parameters()],
            [list(block.parameters()) for block in self.int_blocks],
        )


def totals(shares: list[Hidden], graph: Graph, count: int) -> Output:
    """From several blocks' energies of atoms and pushes along edges."""
    energies, pushes = (torch.stack(each).sum(0) for each in zip(*shares, strict=True))
    forces = graph.gathered(-pushes * nn.functional.normalize(graph.vectors, dim=1))
    return Output(summed(energies[:, 0], graph.owner, count), forces)
