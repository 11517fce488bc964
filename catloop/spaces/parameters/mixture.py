"""The composition of a `mixtures` space: fractions of a few elements, on a grid, that sum to 1."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from catloop.arrays import Floats, Ints
from catloop.canonical import canonical
from catloop.spaces.candidate import Candidate
from catloop.spaces.counting import (
    BLOCK,
    blocks_needed,
    numbered_choices,
    numbers_in_blocks,
    one_of_each_row,
    random_choices,
)
from catloop.spaces.parameters.composition import GeneratedComposition

FINE_GRID = 500  # mixtures of one set of elements


class _Runs(NamedTuple):
    """Equal runs of consecutive mixtures. No patch crosses from one run to the next."""

    how_many: int
    length: int
    patch_length: int


@dataclass(frozen=True)
class Mixture(GeneratedComposition):
    """From `fewest` to `most` elements, which share a whole that is cut into `shares` equal shares.

    A mixture of k elements is numbered as a choice of k elements, and of k - 1 places to cut.
    """

    shares: int = 10
    fewest: int = 1
    most: int = 1

    @cached_property
    def _fraction_by_shares(self) -> Floats:
        return np.array([canonical(held / self.shares) for held in range(self.shares + 1)])

    @cached_property
    def _shares_by_fraction(self) -> dict[float, int]:
        return {fraction: held for held, fraction in enumerate(self._fraction_by_shares.tolist())}

    def _ways_to_cut(self, elements: int) -> int:
        return math.comb(self.shares - 1, elements - 1)

    @cached_property
    def _count_by_elements(self) -> dict[int, int]:
        allowed = len(self.allowed_columns)
        return {
            elements: math.comb(allowed, elements) * self._ways_to_cut(elements)
            for elements in range(self.fewest, min(self.most, allowed, self.shares) + 1)
        }

    @property
    def count(self) -> int:
        return sum(self._count_by_elements.values())

    @property
    def largest_total(self) -> float:
        return 1.0

    def offers(self, candidate: Candidate) -> bool:
        fractions = candidate.composition.values()
        held = sum(self._shares_by_fraction.get(fraction, math.inf) for fraction in fractions)
        is_on_grid = held == self.shares and len(fractions) in self._count_by_elements
        return is_on_grid and super().offers(candidate)

    def _runs(self) -> Iterator[_Runs]:
        """On a fine grid a patch keeps to one set of elements, since alike materials bound best."""
        for elements, count in self._count_by_elements.items():
            grid = self._ways_to_cut(elements)
            if grid < FINE_GRID:
                yield _Runs(1, count, BLOCK)
            else:
                even_length = blocks_needed(grid, blocks_needed(grid))
                yield _Runs(count // grid, grid, even_length)

    @property
    def patch_count(self) -> int:
        return sum(
            runs.how_many * blocks_needed(runs.length, runs.patch_length) for runs in self._runs()
        )

    def patches(self) -> Iterator[Ints]:
        start = 0
        for runs in self._runs():
            for _ in range(runs.how_many):
                yield from numbers_in_blocks(start, start + runs.length, runs.patch_length)
                start += runs.length

    def take(self, numbers: Ints) -> Floats:
        amounts = np.zeros((len(numbers), len(self.components)))
        first = 0
        for elements, count in self._count_by_elements.items():
            rows = np.flatnonzero((first <= numbers) & (numbers < first + count))
            if len(rows):
                which, how = np.divmod(numbers[rows] - first, self._ways_to_cut(elements))
                chosen = numbered_choices(which, len(self.allowed_columns), elements)
                cuts = numbered_choices(how, self.shares - 1, elements - 1)
                self._fill(amounts, rows, chosen, cuts)
            first += count
        return amounts

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        amounts = np.zeros((count, len(self.components)))
        chances = [each / self.count for each in self._count_by_elements.values()]
        sizes = rng.choice(list(self._count_by_elements), count, p=chances)
        for elements in np.unique(sizes).tolist():
            rows = np.flatnonzero(sizes == elements)
            chosen = random_choices(len(rows), len(self.allowed_columns), elements, rng)
            cuts = random_choices(len(rows), self.shares - 1, elements - 1, rng)
            self._fill(amounts, rows, chosen, cuts)
        return amounts

    def _fill(self, amounts: Floats, rows: Ints, chosen: Ints, cuts: Ints) -> None:
        held = np.diff(cuts + 1, axis=1, prepend=0, append=self.shares)
        amounts[rows[:, None], self.allowed_columns[chosen]] = self._fraction_by_shares[held]

    def perturb(self, amounts: Floats, rng: np.random.Generator) -> Floats:
        """Pass some or all of one element's shares to another, which may be new to the mixture."""
        held = np.rint(amounts * self.shares)
        count = len(amounts)
        rows = np.arange(count)
        giver = one_of_each_row(held, rng)
        anyone = rng.choice(self.allowed_columns, count)
        taker = np.where(rng.random(count) < 0.5, one_of_each_row(held, rng), anyone)
        owned = held[rows, giver]
        passed = np.where(rng.random(count) < 0.3, owned, np.rint(owned ** rng.random(count)))
        held[rows, giver] -= passed
        held[rows, taker] += passed
        is_offered = np.isin((held > 0).sum(axis=1), list(self._count_by_elements))
        return np.where(is_offered[:, None], self._fraction_by_shares[held.astype(int)], amounts)
