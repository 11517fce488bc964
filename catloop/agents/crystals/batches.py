"""Structures as one graph in which every atom has the same number of slots for neighbours."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from catloop.agents.neural.layers import segment_sum
from catloop.agents.neural.lookup import Lookup
from catloop.arrays import Ints
from catloop.atomistic.neighbours import alike_atoms, neighbours
from catloop.atomistic.structure import Structure

NEIGHBOURS = 12
CUTOFF = 8.0  # Å


class Graphs(NamedTuple):
    """A batch of structures, with their atoms numbered end to end."""

    numbers: Tensor  # (atoms,): atomic numbers
    others: Tensor  # (atoms, slots): the neighbours, the nearest first
    vectors: Tensor  # (atoms, slots, 3): to the neighbours, in Å
    real: Tensor  # (atoms, slots): 1 for a neighbour, 0 for padding
    reach: Tensor  # (atoms,): the distance in Å to the first neighbour that has no slot
    share: Tensor  # (atoms,): the fraction of its structure that each stands for
    owner: Tensor  # (atoms,): the number of each atom's structure
    size: int  # the number of structures
    of_others: Lookup  # fills the slots with the neighbours' features

    def mean(self, values: Tensor) -> Tensor:
        """Average over each structure's atoms: (atoms, channels) to (structures, channels)."""
        return segment_sum(values * self.share[:, None], self.owner, self.size)


def graphs_of(
    structures: Sequence[Structure],
    device: torch.device,
    folding: np.random.Generator | None = None,
) -> Graphs:
    """Build the batch of these structures.

    With `folding`, one atom drawn from each class of alike atoms stands for the class. A MOF's cell
    repeats each atom about four times, so this makes an epoch that much shorter.
    """
    near = [neighbours(each, NEIGHBOURS + 1, CUTOFF) for each in structures]  # one more for `reach`
    others, vectors, real = (np.concatenate(part) for part in zip(*near, strict=True))
    sizes = np.array([len(each) for each in structures])
    owner = np.repeat(np.arange(len(sizes)), sizes)
    first_atoms = (np.cumsum(sizes) - sizes)[owner]
    if folding:
        own_classes = np.concatenate([_classes(each) for each in structures])
        classes = np.unique(own_classes + first_atoms, return_inverse=True)[1]
        shuffled = folding.permutation(len(owner))
        kept = shuffled[np.unique(classes[shuffled], return_index=True)[1]]
    else:
        classes = kept = np.arange(len(owner))  # each atom is a class of its own

    def tensor(array: NDArray[Any]) -> Tensor:
        return torch.from_numpy(array).to(device)

    kept_others = tensor(classes[others[kept, :-1] + first_atoms[kept, None]])
    return Graphs(
        numbers=tensor(np.concatenate([each.numbers for each in structures])[kept]),
        others=kept_others,
        vectors=tensor(vectors[kept, :-1]),
        real=tensor(real[kept, :-1].astype(np.float32)),
        reach=tensor(np.linalg.norm(vectors[kept, -1], axis=1)),
        share=tensor((np.bincount(classes) / sizes[owner[kept]]).astype(np.float32)),
        owner=tensor(owner[kept]),
        size=len(structures),
        of_others=Lookup(kept_others, len(kept)),
    )


def _classes(structure: Structure) -> Ints:
    if "classes" not in structure.cache:
        near = neighbours(structure, NEIGHBOURS + 1, CUTOFF)
        structure.cache["classes"] = alike_atoms(structure.numbers, near)
    return structure.cache["classes"]
