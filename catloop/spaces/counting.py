"""Number the ways to choose some of many things, so that no list of them is needed."""

import math
from collections.abc import Iterator
from functools import cache

import numpy as np

from catloop.arrays import Floats, Ints

BLOCK = 8192  # candidates that are built and scored at a time
_LARGEST = np.iinfo(np.int64).max


def blocks_needed(count: int, size: int = BLOCK) -> int:
    """Divide and round up, in whole numbers, since a count may be too large for a float."""
    return (count + size - 1) // size


def numbers_in_blocks(start: int, stop: int, size: int = BLOCK) -> Iterator[Ints]:
    """Yield the numbers from `start` up to `stop`, in arrays of at most `size`."""
    for first in range(start, stop, size):
        yield np.arange(first, min(first + size, stop))


@cache
def _binomials(among: int, chosen: int) -> Ints:
    return np.array([min(math.comb(n, chosen), _LARGEST) for n in range(among)], dtype=np.int64)


def numbered_choices(numbers: Ints, among: int, chosen: int) -> Ints:
    """Return the choice behind each number below C(among, chosen), shape (rows, chosen)."""
    choices = np.empty((len(numbers), chosen), dtype=np.int64)
    for place in range(chosen, 0, -1):
        skipped = _binomials(among, place)
        choices[:, place - 1] = np.searchsorted(skipped, numbers, side="right") - 1
        numbers = numbers - skipped[choices[:, place - 1]]
    return choices


def random_choices(count: int, among: int, chosen: int, rng: np.random.Generator) -> Ints:
    """Draw uniform choices, shape (count, chosen), by Floyd's method, which cannot overflow."""
    choices = np.empty((count, chosen), dtype=np.int64)
    for place, top in enumerate(range(among - chosen, among)):
        drawn = rng.integers(top + 1, size=count)
        choices[:, place] = np.where((choices[:, :place] == drawn[:, None]).any(axis=1), top, drawn)
    return np.sort(choices, axis=1)


def one_of_each_row(weights: Floats | Ints, rng: np.random.Generator) -> Ints:
    """Pick a random column of each row, among those with a positive weight."""
    return np.asarray(np.argmax((weights > 0) * (1 + rng.random(weights.shape)), axis=1))
