"""GemNet-dT (Gasteiger et al., NeurIPS 2021). It sees neither charge nor proton."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from catloop.agents.neural.layers import gaussians, segment_sum
from catloop.agents.potentials.gemnet_layers import (
    Bases,
    Dense,
    EdgeEmbedding,
    Interaction,
    OutputBlock,
    Shape,
    WeightTensor,
)
from catloop.agents.potentials.network import Edges, Graph, Network, Output, Parts
from catloop.arrays import Ints
from catloop.atomistic.neighbours import nearest_pairs
from catloop.atomistic.structure import Structure

Hidden = tuple[Tensor, Tensor]  # of the atoms, and of the edges


def _paired_edges(structure: Structure, most: int, cutoff: float) -> Edges:
    """Edges in opposite pairs, side by side. A pair exists if its later atom chose the other."""
    pairs = nearest_pairs(structure, most, cutoff)[0]
    # For an edge to an atom's own image, the sign of this picks one of the two directions.
    image = pairs.shifts @ np.array([4096, 64, 1])
    kept = np.where(pairs.others == pairs.centres, image < 0, pairs.others < pairs.centres)
    centres = pairs.centres[kept]
    others = pairs.others[kept]
    vectors = pairs.vectors[kept]
    return Edges(
        np.column_stack([centres, others]).ravel(),
        np.column_stack([others, centres]).ravel(),
        np.hstack([vectors, -vectors]).reshape(-1, 3),
    )


def _ranks(centres: Ints) -> Ints:
    """Number each edge among those of its centre, from 0."""
    order = np.argsort(centres, kind="stable")
    sorted_centres = centres[order]
    ranks = np.arange(len(order)) - np.searchsorted(sorted_centres, sorted_centres)
    return ranks[order.argsort()]


class GemNet(Network):
    """GemNet-dT, which predicts forces directly. Its arguments are the fields of `Shape`."""

    def __init__(self, **given: float) -> None:
        super().__init__()
        self.shape = shape = Shape(**given)  # type: ignore[arg-type]
        self.heaviest = shape.num_elements
        self.mlp_rbf3 = Dense(shape.num_radial, shape.emb_size_rbf, activated=False)
        self.mlp_cbf3 = WeightTensor(shape.num_spherical, shape.num_radial, shape.emb_size_cbf)
        self.mlp_rbf_h = Dense(shape.num_radial, shape.emb_size_rbf, activated=False)
        self.mlp_rbf_out = Dense(shape.num_radial, shape.emb_size_rbf, activated=False)
        self.atom_emb = nn.ModuleDict(
            {"embeddings": nn.Embedding(shape.num_elements, shape.emb_size_atom)}
        )
        self.edge_emb = EdgeEmbedding(shape, shape.num_radial)
        self.out_blocks = nn.ModuleList(OutputBlock(shape) for _ in range(shape.num_blocks + 1))
        self.int_blocks = nn.ModuleList(Interaction(shape) for _ in range(shape.num_blocks))

    def _angles(self, graph: Graph) -> tuple[Tensor, Tensor]:
        """The `slots` and `angles` of `Bases`."""
        ranks = torch.from_numpy(_ranks(graph.centres.cpu().numpy())).to(graph.centres.device)
        atoms = len(graph.numbers)
        width = int(ranks.max()) + 1 if len(ranks) else 1
        slots = graph.centres * width + ranks
        directions = graph.vectors.new_zeros(atoms * width, 3)
        directions[slots] = nn.functional.normalize(graph.vectors, dim=1)
        directions = directions.view(atoms, width, 3)
        cosines = (directions @ directions.mT).clamp(-1, 1)
        others = 1 - torch.eye(width, device=cosines.device)
        terms = [others.expand_as(cosines), others * cosines]
        for n in range(2, self.shape.num_spherical):  # Legendre's recurrence
            terms.append(((2 * n - 1) * cosines * terms[-1] - (n - 1) * terms[-2]) / n)
        scaled = [term * math.sqrt((2 * n + 1) / (4 * math.pi)) for n, term in enumerate(terms)]
        return slots, torch.stack(scaled, dim=2).flatten(1, 2)

    def states(self, structures: Sequence[Structure]) -> tuple[Bases, list[Hidden]]:
        """Return the bases, and the features before the first interaction block and after each.

        Features are those of the atoms, (atoms, emb_size_atom), and edges, (edges, emb_size_edge).
        """
        shape = self.shape
        edges = [_paired_edges(each, shape.max_neighbors, shape.cutoff) for each in structures]
        graph = Graph.of([each.numbers for each in structures], edges, self)
        lengths = graph.vectors.norm(dim=1) / shape.cutoff  # as shares of the cutoff
        envelope = 1 - lengths**5 * (21 - 35 * lengths + 15 * lengths**2)
        radial = envelope[:, None] * gaussians(lengths, 0, 1, shape.num_radial)
        slots, angles = self._angles(graph)
        bases = Bases(
            graph,
            reverse=torch.arange(len(lengths), device=lengths.device) ^ 1,  # 1, 0, 3, 2, ...
            slots=slots,
            angles=angles,
            for_angles=torch.einsum("er,src->ecs", radial, self.mlp_cbf3.weight),
            for_triplets=self.mlp_rbf3(radial),
            for_atoms=self.mlp_rbf_h(radial),
            for_output=self.mlp_rbf_out(radial),
        )
        atoms = self.atom_emb["embeddings"](graph.numbers - 1)
        states = [(atoms, self.edge_emb(atoms, radial, graph))]
        for block in self.int_blocks:
            states.append(block(*states[-1], bases))
        return bases, states

    def output_blocks(self) -> list[OutputBlock]:
        """Return the block that reads each of `states`."""
        return [block for block in self.out_blocks if isinstance(block, OutputBlock)]

    def forward(self, structures: Sequence[Structure]) -> Output:
        bases, states = self.states(structures)
        pairs = zip(self.output_blocks(), states, strict=True)
        shares = [block.read(block.hidden(edges, bases)) for block, (_, edges) in pairs]
        return totals(shares, bases.graph, len(structures))

    def parts(self) -> Parts:
        geometry = (self.mlp_rbf3, self.mlp_cbf3, self.mlp_rbf_h, self.mlp_rbf_out, self.edge_emb)
        return Parts(
            list(self.atom_emb.parameters()),
            [each for layer in geometry for each in layer.parameters()],
            [list(block.parameters()) for block in self.int_blocks],
        )


def totals(shares: list[Hidden], graph: Graph, count: int) -> Output:
    """Sum blocks' energies (atoms, 1) and forces along edges (edges, 1) for `count` structures."""
    energies, pushes = (torch.stack(each).sum(0) for each in zip(*shares, strict=True))
    forces = graph.sum_by_centre(-pushes * nn.functional.normalize(graph.vectors, dim=1))
    return Output(segment_sum(energies[:, 0], graph.owner, count), forces)
