"""A space: its materials, crossed with the values of its conditions."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from catloop.arrays import Bools, Floats, Ints
from catloop.canonical import Level
from catloop.points import Points, Schema
from catloop.spaces.candidate import Candidate
from catloop.spaces.counting import blocks_needed, numbers_in_blocks
from catloop.spaces.materials import Materials
from catloop.spaces.parameters.parameter import Condition


@dataclass(frozen=True)
class Space:
    """Every candidate that could be proposed. It is counted and streamed, and never built whole.

    A *setting* is one value for each of `conditions`. A candidate is one material at one setting.
    `pinned` holds conditions at one value, as when a whole batch shares an oven.
    """

    materials: Materials
    conditions: Sequence[Condition] = ()
    pinned: Mapping[str, Level] = field(default_factory=dict)

    @cached_property
    def schema(self) -> Schema:
        """All the inputs: first the materials' own, such as a table's columns, then the crossed."""
        own = self.materials.schema
        crossed = {condition.name: condition for condition in self.conditions}
        return replace(own, conditions={**own.conditions, **crossed})

    def pinned_to(self, values: Mapping[str, Level]) -> "Space":
        """Return the part of the space in which these conditions have these values."""
        return replace(self, pinned=values) if values else self

    @cached_property
    def _pinned_codes(self) -> dict[str, float]:
        example = [Candidate({}, dict(self.pinned))]
        return {name: self.schema.conditions[name].encode(example)[0] for name in self.pinned}

    def fits_pinned(self, points: Points) -> Bools:
        """Say which rows have the pinned values. Only a table's own columns can lack them."""
        fits = np.ones(len(points), dtype=bool)
        for column, name in enumerate(self.schema.conditions):
            if name in self.pinned and name in self.materials.schema.conditions:
                fits &= points.conditions[:, column] == self._pinned_codes[name]
        return fits

    @cached_property
    def _codes(self) -> list[Floats]:
        """For each crossed condition, the codes that it can take."""
        pinned = self._pinned_codes
        return [
            np.array([pinned[each.name]]) if each.name in pinned else each.codes
            for each in self.conditions
        ]

    @property
    def settings_count(self) -> int:
        """How many combinations of the crossed conditions there are."""
        return math.prod(len(codes) for codes in self._codes)

    @cached_property
    def size(self) -> int:
        """How many candidates there are. It is an estimate unless `materials.is_counted`."""
        return self.materials.size * self.settings_count

    def __contains__(self, candidate: Candidate) -> bool:
        if not self.conditions:
            return candidate in self.materials
        crossed = {condition.name for condition in self.conditions}
        own = {name: x for name, x in candidate.conditions.items() if name not in crossed}
        return (
            all(condition.offers(candidate) for condition in self.conditions)
            and replace(candidate, conditions=own) in self.materials
        )

    def settings(self) -> Points:
        """Return every setting, each on a blank material."""
        blank = Points.of([Candidate({}, {})], self.materials.schema)
        return self._numbered(blank, np.arange(self.settings_count))

    @property
    def block_count(self) -> int:
        """About as many as `blocks` yields."""
        return max(self.materials.patch_count, blocks_needed(self.size))

    def blocks(self) -> Iterator[Points]:
        """Yield every candidate, a few thousand at a time."""
        for patch in self.materials.patches():
            materials = patch()
            for numbers in numbers_in_blocks(0, len(materials) * self.settings_count):
                yield self._numbered(materials, numbers)

    def sample(self, count: int, rng: np.random.Generator) -> Points:
        """Draw candidates at random, with replacement."""
        codes = [self._unless_pinned(each, each.sample(count, rng)) for each in self.conditions]
        return self._crossed(self.materials.sample(count, rng), codes)

    def overview(self, count: int = 5_000) -> Points:
        """Return the whole space if it has at most `count` candidates, or else a fixed sample."""
        if not self.size:
            return Points.of([], self.schema)
        if self.size <= count and self.materials.is_counted:
            return Points.joined(list(self.blocks()))
        return self.sample(count, np.random.default_rng(0))

    def neighbours(self, points: Points, rng: np.random.Generator) -> Points:
        """Return a slightly changed candidate for each of these, which must lie in the space."""
        count = len(points)
        if self.schema.has_structures:  # a structure has no neighbours, so any other will do
            return self.sample(count, rng)
        conditions = points.conditions.copy()
        has_moved = np.zeros(count, dtype=bool)
        first_crossed = len(self.materials.schema.conditions)
        for column, condition in enumerate(self.conditions, first_crossed):
            if condition.name not in self.pinned:
                moves = rng.random(count) < 0.5 / len(self.conditions)
                conditions[moves, column] = condition.perturb(conditions[moves, column], rng)
                has_moved |= moves
        amounts = points.amounts[:, : len(self.schema.components)]
        keeps_material = has_moved & (rng.random(count) < 0.5)
        amounts = np.where(keeps_material[:, None], amounts, self.materials.perturb(amounts, rng))
        return Points(self.schema, amounts, conditions)

    def _unless_pinned(self, condition: Condition, codes: Floats) -> Floats:
        if condition.name in self.pinned:
            return np.full(len(codes), self._pinned_codes[condition.name])
        return codes

    def _numbered(self, materials: Points, numbers: Ints) -> Points:
        """Candidates are numbered material by material, and within one, setting by setting."""
        counts = [len(codes) for codes in self._codes]
        rows, *places = np.unravel_index(numbers, [len(materials), *counts])
        codes = [each[place] for each, place in zip(self._codes, places, strict=True)]
        return self._crossed(materials[rows], codes)

    def _crossed(self, materials: Points, codes: Sequence[Floats]) -> Points:
        conditions = np.column_stack([materials.conditions, *codes])
        return replace(materials, schema=self.schema, conditions=conditions)
