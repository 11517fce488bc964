"""Band gaps from eigenvalues."""

import numpy as np

from catloop.arrays import Floats

NEARLY_WHOLE = 0.02  # an occupation so close to 0 or 1 counts as empty or full
METALLIC = 0.2  # electrons; a k-point that differs more from a whole count lies in a metal


def band_gap(energies: Floats, occupations: Floats) -> float | None:
    """Give the gap in the energies' unit: 0 for a metal, and None if no band is empty.

    Both arrays have shape (spins, k-points, bands). A full band has an occupation of 1.
    """
    is_whole = np.abs(occupations - occupations.round()) < NEARLY_WHOLE
    if not is_whole.all():
        return _gap_by_counting(energies, occupations)
    is_full = occupations > 0.5
    if is_full.all():
        return None
    return float(max(energies[~is_full].min() - energies[is_full].max(), 0.0))


def _gap_by_counting(energies: Floats, occupations: Floats) -> float | None:
    """A threshold on partial occupations would find a gap between any two of a metal's levels."""
    highest_full = -np.inf
    lowest_empty = np.inf
    for levels, filling in zip(np.sort(energies, axis=2), occupations, strict=True):
        electrons_by_k_point = filling.sum(axis=1)
        full_bands = round(float(electrons_by_k_point.mean()))
        if np.abs(electrons_by_k_point - full_bands).max() > METALLIC:
            return 0.0
        if full_bands >= levels.shape[1]:
            return None
        if full_bands:
            highest_full = max(highest_full, levels[:, full_bands - 1].max())
        lowest_empty = min(lowest_empty, levels[:, full_bands].min())
    return float(max(lowest_empty - highest_full, 0.0))
