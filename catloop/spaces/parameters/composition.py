"""What a material is made of: an amount of each of its components."""

from abc import abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from catloop.arrays import Floats, Ints
from catloop.canonical import canonical
from catloop.chemistry.bases import MOLE_FRACTION, converted
from catloop.chemistry.formula import PERCENT, Components, Term
from catloop.errors import suggestion
from catloop.spaces.candidate import Candidate
from catloop.spaces.counting import blocks_needed, numbers_in_blocks
from catloop.spaces.parameters.parameter import NumberReader, Parameter

Amounts = dict[str, float]  # by component, on the composition's basis

SUM_TOLERANCE = 0.02  # shares that are rounded may miss the whole by this part of it


@dataclass(frozen=True)
class Composition(Parameter[Amounts]):
    """Amounts of `components`, whose unit is the `basis`, such as mmol/g. None means not stated.

    This class serves where the compositions are listed, as in a table. `GeneratedComposition` also
    makes them. A banned component keeps its column in arrays, but is never offered.
    """

    components: tuple[str, ...] = ()
    basis: str | None = None
    banned: frozenset[str] = frozenset()

    @property
    def unit(self) -> str:
        """The unit of each amount; empty if the user has not stated it."""
        return self.basis or ""

    @cached_property
    def names(self) -> Components:
        """The names that a formula may hold: the components, and every other element."""
        return Components(self.components, are_shares=self.basis == MOLE_FRACTION)

    def parse(
        self, text: str, read_number: NumberReader = float, leave_out: Collection[str] = ()
    ) -> Amounts:
        """Read a name such as Li-Mg-Zr or 5 wt% Ni/SiO2, and return its amounts on this basis.

        `leave_out` lists parts that are not inputs.
        """
        terms, basis = self.names.read(text, leave_out)
        if basis is None:
            return self.amounts_of(terms)
        amounts = summed(terms)
        if basis == PERCENT:
            if self.basis not in ("wt%", "mol%"):
                raise ValueError(f'"{text}" does not say % of what. Write wt% or mol%.')
            basis = self.basis
        whole = 1 if basis == MOLE_FRACTION else 100
        is_whole = basis != "mmol/g" and abs(sum(amounts.values()) / whole - 1) <= SUM_TOLERANCE
        if self.basis == MOLE_FRACTION and not is_whole:
            raise ValueError(
                f'"{text}" gives loadings, but this space holds only ratios, so the total would be '
                "lost. Write the mole ratio, as in Ni0.7Fe0.3."
            )
        return converted(amounts, basis, self.basis)

    def amounts_of(self, terms: Sequence[Term]) -> Amounts:
        """Say what a formula's terms mean on this basis, where no other basis is stated."""
        totals = summed(terms)
        if self.basis == MOLE_FRACTION:  # a formula is a ratio
            return converted(totals, "mol%", self.basis)
        if terms and all(amount is None for _, amount in terms):
            raise ValueError(
                "the composition has no amounts. For equal shares, set [space] basis to "
                '"mole fraction".'
            )
        return totals

    def check(self, value: Mapping[str, Any]) -> Amounts:
        for name, amount in value.items():
            if name not in self.names.known:
                raise ValueError(f'"{name}" is not an input.{suggestion(name, self.components)}')
            if isinstance(amount, str):
                raise ValueError(f'"{name}" must be a number.')
            if amount < 0:
                raise ValueError(f'"{name}" cannot be negative.')
        return {name: canonical(amount) for name, amount in value.items() if amount}

    @cached_property
    def allowed_columns(self) -> Ints:
        """The columns of the components that are not banned."""
        columns = [i for i, name in enumerate(self.components) if name not in self.banned]
        return np.array(columns, dtype=int)

    @cached_property
    def _allowed(self) -> frozenset[str]:
        return frozenset(self.components) - self.banned

    def offers(self, candidate: Candidate) -> bool:
        return self._allowed.issuperset(candidate.composition)

    def encode(self, candidates: Sequence[Candidate]) -> Floats:
        """Return the amounts, shape (candidates, components). Other components are left out."""
        column_of = {name: column for column, name in enumerate(self.components)}
        amounts = np.zeros((len(candidates), len(column_of)))
        for row, candidate in enumerate(candidates):
            for name, amount in candidate.composition.items():
                if name in column_of:
                    amounts[row, column_of[name]] = amount
        return amounts

    def decode(self, amounts: Sequence[float]) -> Amounts:
        """Name the amounts in one row of an array."""
        return dict(zip(self.components, amounts, strict=True))

    def show(self, amounts: Mapping[str, float]) -> str:
        """Write amounts for people, with their unit: Li0.5 Mg1 (mmol/g)."""
        formula = " ".join(f"{name}{amount:.4g}" for name, amount in amounts.items())
        return f"{formula} ({self.unit})" if self.unit else formula

    def covers(self, candidate: Candidate) -> bool:
        """Say whether `encode` has a column for each of the candidate's components."""
        return all(name in self.components for name in candidate.composition)

    def widened(self, candidates: Sequence[Candidate]) -> Self:
        """Return a composition that also has these candidates' components, after its own."""
        used = {name for candidate in candidates for name in candidate.composition}
        added = sorted(used.difference(self.components))
        if not added:
            return self
        return replace(self, components=(*self.components, *added), banned=self.banned | {*added})


@dataclass(frozen=True)
class GeneratedComposition(Composition):
    """Compositions that follow from a rule. They are numbered, so no list of them is ever built.

    Arrays of amounts have the shape (rows, components), and hold exactly canonical numbers.
    """

    @property
    @abstractmethod
    def count(self) -> int:
        """How many compositions are on offer."""

    @property
    @abstractmethod
    def largest_total(self) -> float:
        """The largest sum of one composition's amounts."""

    @abstractmethod
    def take(self, numbers: Ints) -> Floats:
        """Return the amounts of the compositions with these numbers, from 0 up to `count`."""

    @abstractmethod
    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        """Draw amounts uniformly, with replacement. This works where numbers would overflow."""

    @abstractmethod
    def perturb(self, amounts: Floats, rng: np.random.Generator) -> Floats:
        """Move each row to a neighbouring composition that is on offer."""

    def patches(self) -> Iterator[Ints]:
        """Yield all the numbers in order, in groups of similar compositions."""
        return numbers_in_blocks(0, self.count)

    @property
    def patch_count(self) -> int:
        """How many groups `patches` yields."""
        return blocks_needed(self.count)


def summed(terms: Sequence[Term]) -> Amounts:
    """Add up each component's terms. A term with no amount counts as 1."""
    totals: Amounts = {}
    for name, amount in terms:
        totals[name] = totals.get(name, 0) + (1 if amount is None else amount)
    return totals
