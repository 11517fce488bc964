"""Slots that each hold an element or nothing, with repeats allowed."""

import math

import numpy as np

from catloop.arrays import Floats, Ints
from catloop.canonical import canonical
from catloop.points import Points, Schema
from catloop.spaces.candidate import Candidate
from catloop.spaces.kinds.counting import numbered_choices, one_of_each_row, random_choices
from catloop.spaces.space import Family
from catloop.spec.space import Combinations


class CombinationsFamily(Family):
    def __init__(self, spec: Combinations, allowed: list[int]) -> None:
        self.schema = Schema(spec.elements)
        self._slots, self._amount = spec.slots, spec.amount
        self._names = {spec.elements[i] for i in allowed}
        self._fillings = np.array([len(spec.elements), *allowed])  # the first is the blank
        self._amounts = np.array([canonical(n * spec.amount) for n in range(spec.slots + 1)])
        self._filled = {amount: n for n, amount in enumerate(self._amounts.tolist())}
        # Choosing with repeats is choosing without, among one more thing for each further slot.
        self._among = len(allowed) + spec.slots
        self.size = math.comb(self._among, spec.slots)
        self.typical_total = spec.slots * spec.amount

    def take(self, numbers: Ints) -> Points:
        return self._points(numbered_choices(numbers, self._among, self._slots))

    def sample(self, count: int, rng: np.random.Generator) -> Points:
        return self._points(random_choices(count, self._among, self._slots, rng))

    def _points(self, choices: Ints) -> Points:
        counts = np.zeros((len(choices), len(self.schema.components) + 1), dtype=int)
        for slot in range(self._slots):
            counts[np.arange(len(choices)), self._fillings[choices[:, slot] - slot]] += 1
        return Points(self.schema, self._amounts[counts[:, :-1]], np.empty((len(choices), 0)))

    def __contains__(self, candidate: Candidate) -> bool:
        used = sum(self._filled.get(x, math.inf) for x in candidate.composition.values())
        return (
            used <= self._slots
            and self._names >= set(candidate.composition)
            and not candidate.conditions
        )

    def vary(self, amounts: Floats, rng: np.random.Generator) -> Floats:
        counts = np.rint(amounts / self._amount).astype(int)
        counts = np.column_stack([counts, self._slots - counts.sum(axis=1)])
        rows = np.arange(len(counts))
        counts[rows, one_of_each_row(counts, rng)] -= 1
        counts[rows, rng.choice(self._fillings, len(counts))] += 1
        return self._amounts[counts[:, :-1]]
