"""Turn a candidate into what to weigh and pipette, in order."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from catloop.arrays import Bools, Ints
from catloop.canonical import Level
from catloop.instruments.instrument import Order
from catloop.instruments.plate.precursors import Precursor
from catloop.instruments.plate.solutions import ROUNDING, UNUSED, Bench, Solutions
from catloop.instruments.plate.supports import Support, Supports
from catloop.points import Points

MG = "mg"
UL = "uL"
ROWS_AT_ONCE = 4096  # keeps the arrays of `can_make` in the processor's cache


class Addition(NamedTuple):
    """One thing to weigh or pipette into a sample."""

    step: int  # the sample is dried between steps
    what: str
    amount: float
    unit: str  # MG or UL
    rank: int = 0  # liquids of one step are added in this order, across the batch
    element: str = ""
    mmol: float | None = None  # of the element
    remark: str = ""  # why the step is not as the table of precursors gives it


@dataclass
class Recipe:
    """What one sample is made from. It cannot be made if there are `problems`."""

    order: Order
    support: Support | None = None
    additions: list[Addition] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Cookbook:
    """Writes recipes from one campaign's precursors and supports."""

    bench: Bench
    supports: Supports
    capacity_ul: float | None  # of a well

    def recipe(self, order: Order) -> Recipe:
        """Return the sample's additions in order, and all that keeps it from being made."""
        candidate = order.candidate
        try:
            support = self._support(candidate.conditions.get(self.supports.condition or ""))
        except ValueError as error:
            return Recipe(order, problems=[str(error)])
        recipe = Recipe(order, support)
        elements = [each.element for each in self.bench.precursors]
        recipe.problems += [
            f"{self.supports.options.precursors} has no precursor for {element}."
            for element in candidate.composition
            if element not in elements
        ]
        amounts = np.array([[candidate.composition.get(element, 0.0) for element in elements]])
        made = self.bench.solutions(amounts, support)
        recipe.problems += self._problems(made, support)
        recipe.additions = self._additions(made, support)
        if support.grams:  # stirred into the first solution, once that is complete
            steps = [addition.step for addition in recipe.additions]
            first = min(steps, default=1)
            powder = Addition(first, support.name, 1000 * support.grams, MG)
            recipe.additions.insert(steps.count(first), powder)
        return recipe

    def can_make(self, points: Points) -> Bools:
        """Say which candidates have a recipe with no problem, shape (rows,)."""
        components = points.schema.components
        elements = [each.element for each in self.bench.precursors]
        supplied = [column for column, name in enumerate(components) if name in elements]
        places = [elements.index(components[column]) for column in supplied]
        possible = np.asarray(~np.delete(points.amounts, supplied, axis=1).any(axis=1))
        for rows, support in self._rows_by_support(points):
            if support is None:
                possible[rows] = False
                continue
            for start in range(0, len(rows), ROWS_AT_ONCE):
                block = rows[start : start + ROWS_AT_ONCE]
                amounts = np.zeros((len(block), len(elements)))
                amounts[:, places] = points.amounts[block][:, supplied]
                made = self.bench.solutions(amounts, support)
                faults = made.too_little | made.undissolved | made.overfilled | (made.surplus > 0)
                possible[block] &= ~faults.any(axis=1)
        return possible

    def _rows_by_support(self, points: Points) -> Iterator[tuple[Ints, Support | None]]:
        """Yield the rows of each support. The support is None if nothing can be made on it."""
        levels: list[Level | None] = [None]
        groups = np.zeros(len(points), dtype=int)
        if condition := points.schema.conditions.get(self.supports.condition or ""):
            column = list(points.schema.conditions).index(condition.name)
            codes, groups = np.unique(points.conditions[:, column], return_inverse=True)
            levels = [None if np.isnan(code) else condition.decode(code) for code in codes]
        for group, level in enumerate(levels):
            try:
                support = self._support(level)
            except ValueError:
                support = None
            yield np.flatnonzero(groups == group), support

    def _support(self, level: Level | None) -> Support:
        """Return the support of this level, or raise ValueError if no sample can be made on it."""
        support = self.supports.at(level)
        if self.capacity_ul and support.volume_ul > self.capacity_ul * (1 + ROUNDING):
            raise ValueError(
                f"{support.volume_ul:.4g} uL overfills a well of {self.capacity_ul:g} uL."
            )
        if support.grams and 1000 * support.grams < self.bench.smallest_mg:
            raise ValueError(self._too_little(1000 * support.grams, MG, support.name))
        return support

    def _members(self, made: Solutions, solution: int) -> dict[int, Precursor]:
        """The precursors in one of a single sample's solutions, by their columns."""
        columns = np.flatnonzero(made.solution[0] == solution).tolist()
        return {column: self.bench.precursors[column] for column in columns}

    def _used(self, made: Solutions) -> list[Precursor]:
        """The precursors of a single sample."""
        columns = np.flatnonzero(made.solution[0] != UNUSED)
        return [self.bench.precursors[column] for column in columns]

    def _additions(self, made: Solutions, support: Support) -> list[Addition]:
        """List a single sample's solutions. Each takes its own step, or the next free one."""
        precursors = self.bench.precursors
        used = self._used(made)
        solutions = sorted(set(made.solution[0].tolist()) - {UNUSED})
        additions: list[Addition] = []
        step = 0
        for solution in sorted(solutions, key=lambda first: precursors[first].step):
            members = self._members(made, solution)
            repeats = int(made.repeats[0, solution])
            for repeat in range(1, repeats + 1):
                step = max(step + 1, precursors[solution].step)
                for column in sorted(members, key=lambda column: members[column].is_stock):
                    precursor = members[column]
                    portion = float(made.portion[0, column])
                    additions.append(
                        Addition(
                            step,
                            precursor.label,
                            portion,
                            _unit_of(precursor),
                            rank=column,
                            element=precursor.element,
                            mmol=portion / precursor.quantity_per_mmol,
                            remark=self._remark(precursor, used, repeat, repeats),
                        )
                    )
                # A top-up too small to pipette changes no element's amount, so it is left out.
                room = support.volume_ul - float(made.stocks_ul[0, solution])
                if room >= self.bench.smallest_ul:
                    solvent = precursors[solution].solvent
                    additions.append(Addition(step, solvent, room, UL, rank=len(precursors)))
        return additions

    def _remark(
        self, precursor: Precursor, used: list[Precursor], repeat: int, repeats: int
    ) -> str:
        rivals = [
            other.formula
            for other in used
            if other is not precursor and self.bench.clash(precursor, other)
        ]
        remarks = []
        if rivals:
            remarks.append(f"kept apart from {', '.join(rivals)}")
        if carriers := _carriers_of(precursor.element, used):
            remarks.append(f"the rest of the {precursor.element} comes with {carriers}")
        if repeats > 1:
            remarks.append(f"portion {repeat} of {repeats}, so that all dissolves")
        return "; ".join(remarks)

    def _problems(self, made: Solutions, support: Support) -> list[str]:
        """Put a single sample's faults into words."""
        problems = []
        for column in np.flatnonzero(made.surplus[0]):
            element = self.bench.precursors[column].element
            carriers = _carriers_of(element, self._used(made))
            problems.append(
                f"{carriers} brings {made.surplus[0, column]:.3g} mmol more {element} than the "
                f"sample is to hold. Choose a precursor without {element}."
            )
        for column in np.flatnonzero(made.too_little[0]):
            precursor = self.bench.precursors[column]
            portion = made.portion[0, column]
            problems.append(self._too_little(portion, _unit_of(precursor), precursor.label))
        problems += [
            f"the stocks take {stocks_ul:.4g} uL, which overfills the {support.volume_ul:g} uL of "
            "solution."
            for stocks_ul in made.stocks_ul[made.overfilled]
        ]
        for solution in np.flatnonzero(made.undissolved[0]).tolist():
            problems.append(self._undissolved(made, solution, support))
        return problems

    def _too_little(self, amount: float, unit: str, what: str) -> str:
        if unit == UL:
            verb, least = "pipette", self.bench.smallest_ul
        else:
            verb, least = "weigh", self.bench.smallest_mg
        return (
            f"{amount:.3g} {unit} of {what} is too little to {verb} (the least is {least:g} "
            f"{unit})."
        )

    def _undissolved(self, made: Solutions, solution: int, support: Support) -> str:
        members = self._members(made, solution)
        solids = {column: each for column, each in members.items() if not each.is_stock}
        solvent = members[solution].solvent
        if insoluble := [each.formula for each in solids.values() if not each.solubility_g_per_l]:
            return (
                f"{insoluble[0]} does not dissolve in {solvent}. Choose another precursor or "
                "solvent, or set slurry = true if it need not dissolve."
            )
        masses = " and ".join(
            f"{made.portion[0, column]:.4g} mg of {each.formula} (solubility about "
            f"{each.solubility_g_per_l:.0f} g/L)"
            for column, each in solids.items()
        )
        needed = math.ceil(made.saturation[0, solution])
        remedy = f", or allow most_impregnations = {needed}" if support.grams else ""
        return (
            f"{masses} cannot dissolve in {support.volume_ul:g} uL of {solvent}. Raise volume_ul "
            f"or choose a more soluble precursor{remedy}."
        )


def _carriers_of(element: str, used: list[Precursor]) -> str:
    return " and ".join(each.formula for each in used if element in each.brings)


def _unit_of(precursor: Precursor) -> str:
    return UL if precursor.is_stock else MG
