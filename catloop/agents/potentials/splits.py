"""Choose which frames to learn from, and which to test on."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from catloop.atomistic.structure import Frame
from catloop.errors import SpecError

FEWEST_RUNS_TO_VALIDATE = 10


def split_by_run(
    frames: Sequence[Frame], share: float, seed: int = 0
) -> tuple[list[Frame], list[Frame]]:
    """Return the frames to train on, and those of this share of the runs to validate on.

    Whole runs are held out, since the frames of one relaxation are nearly copies.
    """
    runs = list(dict.fromkeys(frame.run for frame in frames))
    if len(runs) < FEWEST_RUNS_TO_VALIDATE:
        return list(frames), []
    drawn = np.random.default_rng(seed).permutation(len(runs))[: round(share * len(runs))]
    held_out = {runs[row] for row in drawn}
    training = [frame for frame in frames if frame.run not in held_out]
    return training, [frame for frame in frames if frame.run in held_out]


class ElementSplit(NamedTuple):
    """Frames with some elements held out, to see how well a potential carries over to those."""

    atoms: list[Frame]  # of single metal atoms, to train on
    clusters: list[Frame]  # of metal clusters, to train on
    tests: dict[str, list[Frame]]  # of both kinds, by the held-out element that they hold


def split_by_element(
    atoms: Sequence[Frame], clusters: Sequence[Frame], elements: Collection[str]
) -> ElementSplit:
    """Hold out every frame with one of these elements. Refuse if a side would be left empty."""

    def without_them(frames: Sequence[Frame]) -> list[Frame]:
        return [frame for frame in frames if frame.structure.counts.keys().isdisjoint(elements)]

    tests = {
        element: [frame for frame in (*atoms, *clusters) if element in frame.structure.counts]
        for element in sorted(elements)
    }
    split = ElementSplit(without_them(atoms), without_them(clusters), tests)
    last_stage = split.clusters if clusters else split.atoms
    if not last_stage or not all(tests.values()):
        raise SpecError("--hold-out must name elements that some frames have, and some lack.")
    return split


def evenly_spaced(frames: Sequence[Frame], most: int) -> Sequence[Frame]:
    """Return at most this many of the frames, at equal steps from the first."""
    return frames[:: math.ceil(len(frames) / most)]
