"""Fit a constant energy for each element and for the charge.

DFT codes differ by such constants, which a network should not have to learn.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from catloop.agents.potentials.card import CHARGE, offset_counts
from catloop.agents.potentials.potential import Potential
from catloop.agents.potentials.splits import evenly_spaced
from catloop.atomistic.structure import Frame

MOST_FRAMES = 600


def with_fitted_offsets(potential: Potential, frames: Sequence[Frame]) -> Potential:
    """Return the potential with the offsets that best remove its energy errors on these frames."""
    sample = _sample_of(frames)
    structures = [frame.structure for frame in sample]
    predicted, _ = potential.predict(structures)
    errors = np.array([frame.energy for frame in sample]) - predicted
    names = [*sorted({symbol for each in structures for symbol in each.counts}), CHARGE]
    counts = np.array([[offset_counts(each).get(name, 0) for name in names] for each in structures])
    changes = np.linalg.lstsq(counts, errors, rcond=1e-9)[0]
    offsets = dict(potential.card.offsets)
    for name, change in zip(names, changes, strict=True):
        offsets[name] = offsets.get(name, 0.0) + round(float(change), 6)
    return replace(potential, card=replace(potential.card, offsets=offsets))


def _sample_of(frames: Sequence[Frame]) -> list[Frame]:
    """An equal share of each formula and charge, so that a rare one still sets its offset."""
    systems: dict[tuple[str, int], list[Frame]] = {}
    for frame in frames:
        systems.setdefault((frame.structure.formula, frame.structure.charge), []).append(frame)
    share = max(MOST_FRAMES // len(systems), 1)
    return [frame for alike in systems.values() for frame in evenly_spaced(alike, share)]
