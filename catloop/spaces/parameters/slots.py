"""The composition of a `combinations` space: slots that each hold an element or nothing."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from catloop.arrays import Floats, Ints
from catloop.canonical import canonical
from catloop.chemistry.formula import Term
from catloop.spaces.candidate import Candidate
from catloop.spaces.counting import numbered_choices, one_of_each_row, random_choices
from catloop.spaces.parameters.composition import Amounts, GeneratedComposition, summed


@dataclass(frozen=True)
class Slots(GeneratedComposition):
    """Each of `slots` places adds `amount` of one element, or stays blank. Repeats add up."""

    slots: int = 3
    amount: float = 1.0

    @cached_property
    def _fillings(self) -> Ints:
        """What a slot can hold, as columns. The first is the blank, one column past the end."""
        return np.array([len(self.components), *self.allowed_columns])

    @cached_property
    def _amount_by_slots(self) -> Floats:
        return np.array([canonical(filled * self.amount) for filled in range(self.slots + 1)])

    @cached_property
    def _slots_by_amount(self) -> dict[float, int]:
        return {amount: filled for filled, amount in enumerate(self._amount_by_slots.tolist())}

    @property
    def _among(self) -> int:
        """Choosing with repeats is choosing without, among one more for each further slot."""
        return len(self._fillings) + self.slots - 1

    @property
    def count(self) -> int:
        return math.comb(self._among, self.slots)

    @property
    def largest_total(self) -> float:
        return self.slots * self.amount

    def amounts_of(self, terms: Sequence[Term]) -> Amounts:
        """Whole numbers count slots, as in Li2Mg. Any others are amounts already."""
        totals = summed(terms)
        if any(total != int(total) for total in totals.values()):
            return totals
        has_numbers = any(amount is not None for _, amount in terms)
        if has_numbers and self.amount != 1 and sum(totals.values()) > self.slots:
            raise ValueError(
                f"the numbers add up to more than {self.slots} slots, so they may be amounts. "
                "Write their unit after them, as in Mo8Ba4 (wt%), or give it as [results] basis."
            )
        return {name: total * self.amount for name, total in totals.items()}

    def offers(self, candidate: Candidate) -> bool:
        amounts = candidate.composition.values()
        filled = sum(self._slots_by_amount.get(amount, math.inf) for amount in amounts)
        return filled <= self.slots and super().offers(candidate)

    def take(self, numbers: Ints) -> Floats:
        return self._amounts(numbered_choices(numbers, self._among, self.slots))

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        return self._amounts(random_choices(count, self._among, self.slots, rng))

    def _amounts(self, choices: Ints) -> Floats:
        rows = np.arange(len(choices))
        filled = np.zeros((len(choices), len(self.components) + 1), dtype=int)
        for slot in range(self.slots):
            filled[rows, self._fillings[choices[:, slot] - slot]] += 1
        return self._amount_by_slots[filled[:, :-1]]

    def perturb(self, amounts: Floats, rng: np.random.Generator) -> Floats:
        """Empty one slot, and fill it anew."""
        filled = np.rint(amounts / self.amount).astype(int)
        blanks = self.slots - filled.sum(axis=1)
        filled = np.column_stack([filled, blanks])
        rows = np.arange(len(filled))
        filled[rows, one_of_each_row(filled, rng)] -= 1
        filled[rows, rng.choice(self._fillings, len(filled))] += 1
        return self._amount_by_slots[filled[:, :-1]]
