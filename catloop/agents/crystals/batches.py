"""Structures as one graph in which every atom has the same number of places for neighbours."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from catloop.agents.neural.lookup import Lookup
from catloop.arrays import Ints
from catloop.atomistic.neighbours import alike_atoms, neighbours
from catloop.atomistic.structure import Structure

NEIGHBOURS = 12
CUTOFF = 8.0


class Graphs(NamedTuple):
    numbers: Tensor  # atoms
    others: Tensor  # atoms by places
    vectors: Tensor  # atoms by places by 3
    real: Tensor  # atoms by places: 1 for a neighbour, 0 for padding
    reach: Tensor  # atoms: the distance to the first neighbour that has no place
    share: Tensor  # atoms: of their structure
    owner: Tensor  # atoms: their structure's number
    size: int
    of_others: Lookup

    def mean(self, values: Tensor) -> Tensor:
        """Atoms by channels, to structures by channels."""
        from torch_geometric.nn import global_add_pool

        return global_add_pool(values * self.share[:, None], self.owner, self.size)


def graphs_of(
    structures: Sequence[Structure],
    device: torch.device,
    folding: np.random.Generator | None = None,
) -> Graphs:
    """With `folding`, one atom drawn from each class of alike atoms stands for the class.

    A MOF's cell repeats each atom about four times, so this makes an epoch that much shorter.
    """
    near = [neighbours(x, NEIGHBOURS + 1, CUTOFF) for x in structures]
    sizes = np.array([len(x) for x in structures])
    owner = np.repeat(np.arange(len(sizes)), sizes)
    first = (np.cumsum(sizes) - sizes)[owner]
    others, vectors, real = (np.concatenate(part) for part in zip(*near, strict=True))
    classes = kept = np.arange(len(owner))
    if folding:
        local = np.concatenate([_classes(x) for x in structures])
        classes = np.unique(local + first, return_inverse=True)[1]
        order = folding.permutation(len(owner))
        kept = order[np.unique(classes[order], return_index=True)[1]]
    arrays = [
        np.concatenate([x.numbers for x in structures])[kept],
        classes[others[kept, :-1] + first[kept, None]],
        vectors[kept, :-1],
        real[kept, :-1].astype(np.float32),
        np.linalg.norm(vectors[kept, -1], axis=1),
        (np.bincount(classes) / sizes[owner[kept]]).astype(np.float32),
        owner[kept],
    ]
    tensors = [torch.from_numpy(x).to(device) for x in arrays]
    return Graphs._make([*tensors, len(sizes), Lookup(tensors[1], len(kept))])


def _classes(structure: Structure) -> Ints:
    if "classes" not in structure.cache:
        near = neighbours(structure, NEIGHBOURS + 1, CUTOFF)
        structure.cache["classes"] = alike_atoms(structure.numbers, near)
    return structure.cache["classes"]
