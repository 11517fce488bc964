"""Fractions of a few elements, on a grid, that sum to 1."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import accumulate

import numpy as np

from catloop.arrays import Floats, Ints
from catloop.canonical import canonical
from catloop.points import Points, Schema
from catloop.spaces.candidate import Candidate
from catloop.spaces.kinds.counting import numbered_choices, one_of_each_row, random_choices
from catloop.spaces.space import BLOCK, Family
from catloop.spec.space import Mixtures

FINE_GRID = 500


class MixturesFamily(Family):
    """A mixture of k elements is a choice of k, and of k - 1 places to cut the whole."""

    typical_total = 1.0

    def __init__(self, spec: Mixtures, allowed: list[int]) -> None:
        self.schema = Schema(spec.elements)
        self._allowed, self._parts = np.array(allowed, dtype=int), spec.parts
        self._names = {spec.elements[i] for i in allowed}
        self._fractions = np.array([canonical(n / spec.parts) for n in range(spec.parts + 1)])
        self._shares = {fraction: n for n, fraction in enumerate(self._fractions.tolist())}
        fewest, most = spec.components
        self._counts = {
            k: math.comb(len(allowed), k) * math.comb(spec.parts - 1, k - 1)
            for k in range(fewest, min(most, len(allowed), spec.parts) + 1)
        }
        self.size = sum(self._counts.values())

    def _patching(self) -> Iterator[tuple[int, int, int]]:
        """For each number of elements: how many runs, their length, and a patch's length.

        On a fine grid a patch keeps to one set of elements, since alike materials bound best.
        """
        for k, count in self._counts.items():
            grid = math.comb(self._parts - 1, k - 1)
            yield (
                (count // grid, grid, -(-grid // -(-grid // BLOCK)))
                if grid >= FINE_GRID
                else (1, count, BLOCK)
            )

    @property
    def patch_count(self) -> int:
        return sum(runs * -(-length // size) for runs, length, size in self._patching())

    def patches(self) -> Iterator[Callable[[], Points]]:
        start = 0
        for runs, length, size in self._patching():
            for _ in range(runs):
                for first in range(start, start + length, size):
                    yield partial(self.take, np.arange(first, min(first + size, start + length)))
                start += length

    def take(self, numbers: Ints) -> Points:
        amounts = np.zeros((len(numbers), len(self.schema.components)))
        for (k, count), end in zip(
            self._counts.items(), accumulate(self._counts.values()), strict=True
        ):
            rows = np.flatnonzero((end - count <= numbers) & (numbers < end))
            if not len(rows):
                continue
            elements, cuts = np.divmod(
                numbers[rows] - (end - count), math.comb(self._parts - 1, k - 1)
            )
            self._fill(
                amounts,
                rows,
                numbered_choices(elements, len(self._allowed), k),
                numbered_choices(cuts, self._parts - 1, k - 1),
            )
        return Points(self.schema, amounts, np.empty((len(numbers), 0)))

    def sample(self, count: int, rng: np.random.Generator) -> Points:
        amounts = np.zeros((count, len(self.schema.components)))
        sizes = rng.choice(
            list(self._counts), count, p=[n / self.size for n in self._counts.values()]
        )
        for k in np.unique(sizes).tolist():
            rows = np.flatnonzero(sizes == k)
            self._fill(
                amounts,
                rows,
                random_choices(len(rows), len(self._allowed), k, rng),
                random_choices(len(rows), self._parts - 1, k - 1, rng),
            )
        return Points(self.schema, amounts, np.empty((count, 0)))

    def _fill(self, amounts: Floats, rows: Ints, elements: Ints, cuts: Ints) -> None:
        shares = np.diff(cuts + 1, axis=1, prepend=0, append=self._parts)
        amounts[rows[:, None], self._allowed[elements]] = self._fractions[shares]

    def __contains__(self, candidate: Candidate) -> bool:
        composition = candidate.composition
        return (
            len(composition) in self._counts
            and sum(self._shares.get(x, math.inf) for x in composition.values()) == self._parts
            and self._names >= set(composition)
            and not candidate.conditions
        )

    def vary(self, amounts: Floats, rng: np.random.Generator) -> Floats:
        """Pass some or all of one element's share to another element."""
        shares, rows = np.rint(amounts * self._parts), np.arange(len(amounts))
        giver, anyone = one_of_each_row(shares, rng), rng.choice(self._allowed, len(rows))
        taker = np.where(rng.random(len(rows)) < 0.5, one_of_each_row(shares, rng), anyone)
        held = shares[rows, giver]
        passed = np.where(rng.random(len(rows)) < 0.3, held, np.rint(held ** rng.random(len(rows))))
        shares[rows, giver] -= passed
        shares[rows, taker] += passed
        valid = np.isin((shares > 0).sum(axis=1), list(self._counts))
        return np.where(valid[:, None], self._fractions[shares.astype(int)], amounts)
