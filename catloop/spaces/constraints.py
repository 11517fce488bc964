"""A family of materials, less those that break the constraints."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial

import numpy as np

from catloop.arrays import Bools, Floats, Ints
from catloop.errors import SpecError
from catloop.points import Points, Schema
from catloop.spaces.candidate import Candidate
from catloop.spaces.space import Family
from catloop.spec.space import Constraints

COUNTED_UP_TO = 1_000_000  # materials; in a larger family the allowed share is estimated
DRAW, MOST_DRAWS = 20_000, 100


class ConstrainedFamily(Family):
    def __init__(self, inner: Family, constraints: Constraints) -> None:
        self._inner, self._constraints = inner, constraints
        self.schema, self.typical_total = inner.schema, inner.typical_total
        self.is_counted = inner.size <= COUNTED_UP_TO

    def _allows(self, amounts: Floats) -> Bools:
        rules, column = self._constraints, dict(zip(self.schema.components, amounts.T, strict=True))
        totals = np.maximum(amounts.sum(axis=1), 1e-300)
        tests = [np.ones(len(amounts), dtype=bool)]
        tests += [column[name] > 0 for name in rules.require]
        tests += [(column[a] > 0) == (column[b] > 0) for a, b in rules.require_pairs]
        tests += [(column[a] == 0) | (column[b] == 0) for a, b in rules.ban_pairs]
        for name, (low, high) in rules.bounds.items():
            share = column[name] / totals
            tests.append((share == 0) | ((low - 1e-7 <= share) & (share <= high + 1e-7)))
        return np.all(tests, axis=0)

    @cached_property
    def _numbers(self) -> Ints:
        allowed = [self._allows(make().amounts) for make in self._inner.patches()]
        return np.flatnonzero(np.concatenate([np.zeros(0, dtype=bool), *allowed]))

    @cached_property
    def size(self) -> int:  # type: ignore[override]
        if self.is_counted:
            return len(self._numbers)
        hits = int(self._allows(self._inner.sample(DRAW, np.random.default_rng(0)).amounts).sum())
        return max(1, 2 * hits) * self._inner.size // (2 * DRAW)

    @property
    def numbered(self) -> int:
        return self.size if self.is_counted else self._inner.size

    def take(self, numbers: Ints) -> Points:
        return self._inner.take(self._numbers[numbers])

    @property
    def patch_count(self) -> int:
        return super().patch_count if self.is_counted else self._inner.patch_count

    def patches(self) -> Iterator[Callable[[], Points]]:
        if self.is_counted:
            return super().patches()
        return (partial(self._allowed, make) for make in self._inner.patches())

    def _allowed(self, make: Callable[[], Points]) -> Points:
        points = make()
        return points[self._allows(points.amounts)]

    def sample(self, count: int, rng: np.random.Generator) -> Points:
        if self.is_counted:
            return super().sample(count, rng)
        found: list[Points] = []
        while sum(map(len, found)) < count and len(found) < MOST_DRAWS:
            found.append(self._allowed(partial(self._inner.sample, DRAW, rng)))
        if not len(drawn := Points.joined(found)):
            raise SpecError(
                f"None of {DRAW * MOST_DRAWS:,} random materials meets [space.constraints]. "
                "Loosen them, or list fewer elements."
            )
        return drawn[np.arange(count) % len(drawn)]

    def vary(self, amounts: Floats, rng: np.random.Generator) -> Floats:
        varied = self._inner.vary(amounts, rng)
        return np.where(self._allows(varied)[:, None], varied, amounts)

    def __contains__(self, candidate: Candidate) -> bool:
        if candidate not in self._inner:
            return False
        return bool(self._allows(Points.of([candidate], Schema(self.schema.components)).amounts)[0])
