"""A space: a family of materials, crossed with the levels of its conditions."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from catloop.arrays import Floats, Ints
from catloop.canonical import Level
from catloop.points import Points, Schema
from catloop.spaces.candidate import Candidate

BLOCK = 8192


class Family(ABC):
    """Materials that are numbered from 0 to `size`. Their values are exactly canonical."""

    schema: Schema
    size: int
    typical_total: float  # of one material's amounts
    is_counted = True  # False if `size` is an estimate
    problems: Sequence[str] = ()  # what its files hold that had to be left out

    @property
    def numbered(self) -> int:
        """How many materials a pass through `patches` looks at."""
        return self.size

    @property
    def patch_count(self) -> int:
        return -(-self.size // BLOCK)

    def patches(self) -> Iterator[Callable[[], Points]]:
        """Every material, in order, in groups that are built when called."""
        for first in range(0, self.size, BLOCK):
            yield partial(self.take, np.arange(first, min(first + BLOCK, self.size)))

    @abstractmethod
    def take(self, numbers: Ints) -> Points: ...

    @abstractmethod
    def __contains__(self, candidate: Candidate) -> bool: ...

    def sample(self, count: int, rng: np.random.Generator) -> Points:
        """Draw uniformly, with replacement."""
        return self.take(rng.integers(self.size, size=count))

    def vary(self, amounts: Floats, rng: np.random.Generator) -> Floats:
        """Move each row to a neighbouring material."""
        return amounts


@dataclass(frozen=True)
class Space:
    family: Family
    conditions: Mapping[str, Sequence[Level]]

    @cached_property
    def schema(self) -> Schema:
        crossed = {
            name: tuple(map(str, levels)) if isinstance(levels[0], str) else None
            for name, levels in self.conditions.items()
        }
        return replace(self.family.schema, conditions=self.family.schema.conditions | crossed)

    @cached_property
    def size(self) -> int:
        return self.family.size * self.settings_count

    @cached_property
    def _level_sets(self) -> dict[str, frozenset[Level]]:
        return {name: frozenset(levels) for name, levels in self.conditions.items()}

    def __contains__(self, candidate: Candidate) -> bool:
        if not self.conditions:
            return candidate in self.family
        own = dict(candidate.conditions)
        return (
            all(own.pop(name, None) in levels for name, levels in self._level_sets.items())
            and replace(candidate, conditions=own) in self.family
        )

    @property
    def settings_count(self) -> int:
        return math.prod(map(len, self.conditions.values()))

    def settings(self) -> Points:
        """Each combination of the conditions, on a blank."""
        blank = Points.of([Candidate({}, {})], self.family.schema)
        return self._at(blank, np.arange(self.settings_count))

    def _at(self, materials: Points, numbers: Ints) -> Points:
        counts = [len(levels) for levels in self.conditions.values()]
        rows, *settings = np.unravel_index(numbers, [len(materials), *counts])
        return self._crossed(materials[rows], settings)

    @property
    def block_count(self) -> int:
        """About as many as `blocks` yields."""
        return max(self.family.patch_count, -(-self.size // BLOCK))

    def blocks(self) -> Iterator[Points]:
        for make_patch in self.family.patches():
            materials = make_patch()
            count = len(materials) * self.settings_count
            for first in range(0, count, BLOCK):
                yield self._at(materials, np.arange(first, min(first + BLOCK, count)))

    def sample(self, count: int, rng: np.random.Generator) -> Points:
        """Draw uniformly, with replacement."""
        settings = [rng.integers(len(levels), size=count) for levels in self.conditions.values()]
        return self._crossed(self.family.sample(count, rng), settings)

    def overview(self, count: int, rng: np.random.Generator) -> Points:
        """The whole space if it has at most `count` candidates, otherwise a sample."""
        if not self.size:
            return Points.of([], self.schema)
        return (
            Points.joined(list(self.blocks()))
            if self.size <= count and self.family.is_counted
            else self.sample(count, rng)
        )

    def neighbours(self, points: Points, rng: np.random.Generator) -> Points:
        """A slightly changed candidate for each of these, which must lie in the space."""
        if self.schema.has_structures:
            return self.sample(len(points), rng)
        amounts = points.amounts[:, : len(self.schema.components)]
        redrawn = rng.random(points.conditions.shape) < 0.5 / max(1, len(self.conditions))
        redrawn[:, : len(self.family.schema.conditions)] = False
        conditions = np.where(redrawn, self.sample(len(points), rng).conditions, points.conditions)
        keep = redrawn.any(axis=1, keepdims=True) & (rng.random((len(points), 1)) < 0.5)
        return Points(
            self.schema, np.where(keep, amounts, self.family.vary(amounts, rng)), conditions
        )

    def _crossed(self, materials: Points, settings: Sequence[Ints]) -> Points:
        columns = [
            chosen if isinstance(levels[0], str) else np.asarray(levels)[chosen]
            for levels, chosen in zip(self.conditions.values(), settings, strict=True)
        ]
        conditions = np.column_stack([materials.conditions, *columns])
        return replace(materials, schema=self.schema, conditions=conditions)
