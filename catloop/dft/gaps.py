"""Band gaps from eigenvalues."""

import numpy as np

from catloop.arrays import Floats


def band_gap(energies: Floats, occupations: Floats) -> float | None:
    """Both are spins by k-points by bands, with a full band at 1. None if no band is empty.

    Where some are partly filled, electrons are counted: a threshold on occupations would find a
    gap between any two of a metal's levels.
    """
    if (np.abs(occupations - occupations.round()) < 0.02).all():
        full = occupations > 0.5
        if full.all():
            return None
        return float(max(energies[~full].min() - energies[full].max(), 0.0))
    highest, lowest = -np.inf, np.inf
    for levels, filled in zip(np.sort(energies, axis=2), occupations, strict=True):
        electrons = filled.sum(axis=1)
        count = round(float(electrons.mean()))
        if np.abs(electrons - count).max() > 0.2:
            return 0.0
        if count >= levels.shape[1]:
            return None
        highest = max(highest, levels[:, count - 1].max()) if count else highest
        lowest = min(lowest, levels[:, count].min())
    return float(max(lowest - highest, 0.0))
