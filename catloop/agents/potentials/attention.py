"""What an atom attends to, and whether that follows the support's Mulliken charges."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from catloop.agents.potentials.equiformer import EquiformerV2
from catloop.agents.potentials.potential import Potential
from catloop.arrays import Bools, Floats, Ints
from catloop.atomistic.structure import ADSORBATE, METAL, NUMBERS, SUPPORT, Frame
from catloop.errors import SpecError, suggestion

FEWEST_NEIGHBOURS = 5


class Attention(NamedTuple):
    """The attention that one atom of a frame pays to its neighbours, in one block."""

    frame: Frame
    atom: int  # counted from 0
    others: Ints  # the nearest first; the proton's number is one past the last atom
    scores: Floats  # (neighbours, heads); each head's sum to 1

    @property
    def is_support(self) -> Bools:
        """Whether each neighbour belongs to the support, shape (neighbours,)."""
        roles = np.r_[self.frame.structure.roles, -1]  # the proton has no role
        return roles[self.others] == SUPPORT

    def correlations(self) -> Floats:
        """Correlate each head's scores with the support atoms' absolute Mulliken charges.

        Return Spearman's coefficient and its p-value, shape (heads, 2); NaN where they cannot be
        had.
        """
        from scipy.stats import spearmanr

        found = np.full((self.scores.shape[1], 2), np.nan)
        support = self.is_support
        if self.frame.mulliken is not None and support.sum() >= FEWEST_NEIGHBOURS:
            charges = np.abs(self.frame.mulliken[self.others[support]])
            for head, scores in enumerate(self.scores[support].T):
                if np.ptp(scores) and np.ptp(charges):
                    found[head] = tuple(spearmanr(scores, charges))
        return found


def attention_by_run(
    potential: Potential,
    frames: Sequence[Frame],
    metals: Sequence[str] = (),
    atom: int | None = None,
    block: int = -1,
) -> list[Attention]:
    """Return `attention_of` the last frame of each run and charge.

    Atoms of the elements in `metals` count as the metal, and so not as the support.
    """
    for symbol in metals:
        if symbol not in NUMBERS:
            raise SpecError(f'There is no element "{symbol}".{suggestion(symbol, NUMBERS)}')
    last = {(frame.run, frame.structure.charge): frame for frame in frames}
    return [attention_of(potential, _marked(frame, metals), atom, block) for frame in last.values()]


def _marked(frame: Frame, metals: Sequence[str]) -> Frame:
    structure = frame.structure
    is_metal = np.isin(structure.numbers, [NUMBERS[symbol] for symbol in metals])
    roles = np.where(is_metal, METAL, structure.roles)
    return replace(frame, structure=structure.changed(roles=roles))


def attention_of(
    potential: Potential, frame: Frame, atom: int | None = None, block: int = -1
) -> Attention:
    """Return an atom's attention in one block. Both are counted from 0.

    By default that is the last block, and the adsorbate's first atom, or else the last atom.
    """
    modules = potential.network.modules()
    network = next((module for module in modules if isinstance(module, EquiformerV2)), None)
    structure = frame.structure
    if network is None:
        raise SpecError("Only an EquiformerV2, alone or in the dual model, has attention scores.")
    if atom is None:
        adsorbate = np.flatnonzero(structure.roles == ADSORBATE)
        atom = int(adsorbate[0]) if len(adsorbate) else len(structure) - 1
    if not (0 <= atom < len(structure) and -1 <= block < len(network.blocks)):
        raise SpecError(
            f"{structure.name} has {len(structure)} atoms, and the model "
            f"{len(network.blocks)} blocks."
        )
    potential.check([structure])
    with torch.no_grad():
        others, scores = network.attention(structure, atom, block % len(network.blocks))
    return Attention(frame, atom, others.cpu().numpy(), scores.double().cpu().numpy())


def principal_components(found: Sequence[Attention], count: int = 3) -> tuple[Floats, Floats]:
    """Project all heads' scores, side by side, on their first principal components.

    Return the coordinates, shape (frames, count), and each component's share of the variance.
    """
    from sklearn.decomposition import PCA

    most_neighbours = max(len(each.others) for each in found)
    heads = found[0].scores.shape[1]
    rows = np.zeros((len(found), most_neighbours + 1, heads))  # the last slot is the proton's
    for row, each in zip(rows, found, strict=True):
        is_proton = each.others == len(each.frame.structure)
        row[np.where(is_proton, -1, np.arange(len(each.others)))] = each.scores
    analysis = PCA(min(count, len(found)), random_state=0)
    return analysis.fit_transform(rows.reshape(len(found), -1)), analysis.explained_variance_ratio_
