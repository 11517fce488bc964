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
from catloop.errors import SpecError

FEWEST_NEIGHBOURS = 5


class Attention(NamedTuple):
    frame: Frame
    atom: int
    others: Ints  # the nearest first; the proton's number is one past the last atom
    scores: Floats  # neighbours by heads

    @property
    def is_support(self) -> Bools:
        roles = np.r_[self.frame.structure.roles, -1]
        return roles[self.others] == SUPPORT

    def correlations(self) -> Floats:
        """Spearman's coefficient and its p-value, for each head. NaN if they cannot be had."""
        from scipy.stats import spearmanr

        found, support = np.full((self.scores.shape[1], 2), np.nan), self.is_support
        if self.frame.mulliken is not None and support.sum() >= FEWEST_NEIGHBOURS:
            charges = np.abs(self.frame.mulliken[self.others[support]])
            for head, scores in enumerate(self.scores[support].T):
                if np.ptp(scores) and np.ptp(charges):
                    found[head] = tuple(spearmanr(scores, charges))
        return found


def marked(frame: Frame, metals: Sequence[str]) -> Frame:
    """With the atoms of these elements counted as the metal, and not as the support."""
    structure = frame.structure
    is_metal = np.isin(structure.numbers, [NUMBERS.get(x, 0) for x in metals])
    return replace(
        frame, structure=structure.changed(roles=np.where(is_metal, METAL, structure.roles))
    )


def attention_of(
    potential: Potential, frame: Frame, atom: int | None = None, block: int = -1
) -> Attention:
    """By default of the adsorbate's first atom, or of the last atom if none is marked as such."""
    network = next((x for x in potential.network.modules() if isinstance(x, EquiformerV2)), None)
    structure = frame.structure
    if network is None:
        raise SpecError("Only an EquiformerV2, alone or in the dual model, has attention scores.")
    if atom is None:
        atom = int(next(iter(np.flatnonzero(structure.roles == ADSORBATE)), len(structure) - 1))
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
    """Of all heads' scores side by side, the proton's last; and their shares of the variance."""
    from sklearn.decomposition import PCA

    rows = np.zeros((len(found), max(len(x.others) for x in found) + 1, found[0].scores.shape[1]))
    for row, each in zip(rows, found, strict=True):
        is_proton = each.others == len(each.frame.structure)
        row[np.where(is_proton, -1, np.arange(len(each.others)))] = each.scores
    analysis = PCA(min(count, len(found)), random_state=0)
    return analysis.fit_transform(rows.reshape(len(found), -1)), analysis.explained_variance_ratio_
