"""Turn a composition into what to weigh and pipette, in order."""

from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from catloop.errors import DataError, SpecError
from catloop.instruments.instrument import Lab, Order
from catloop.instruments.plate.layout import Layout
from catloop.instruments.plate.options import RecipeOptions
from catloop.instruments.plate.precursors import Precursor, read_precursors

MG, UL = "mg", "uL"


class Addition(NamedTuple):
    step: int  # the sample is dried between steps
    what: str
    amount: float
    unit: str
    rank: int  # within the step
    element: str = ""
    mmol: float | None = None  # of the element


@dataclass
class Recipe:
    order: Order
    additions: list[Addition] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Cookbook:
    options: RecipeOptions
    precursors: dict[str, Precursor]
    mmol_per_unit: float  # of a composition's amounts
    capacity_ul: float | None

    @classmethod
    def read(cls, options: RecipeOptions, lab: Lab, layout: Layout) -> "Cookbook":
        key = "support_g" if lab.spec.space.basis == "mmol/g" else "total_mmol"
        if not (scale := getattr(options, key)):
            raise SpecError(f"instrument.recipe: amounts in {lab.spec.space.basis} need {key}.")
        precursors = read_precursors(lab.folder / options.precursors, lab.space.schema.components)
        solvents: dict[int, str] = {}
        for each in precursors.values():
            if solvents.setdefault(each.step, each.solvent) != each.solvent:
                raise DataError(
                    options.precursors,
                    f"step {each.step} uses both {solvents[each.step]} and {each.solvent} "
                    f"({each.element}). Give each solvent a step of its own.",
                )
        return cls(options, precursors, scale, options.capacity_ul or layout.capacity_ul)

    def recipe(self, order: Order) -> Recipe:
        composition, recipe = order.candidate.composition, Recipe(order)
        for element in composition.keys() - self.precursors.keys():
            recipe.problems.append(f"{self.options.precursors} has no precursor for {element}.")
        ranked = [(each.step, rank, each) for rank, each in enumerate(self.precursors.values())]
        used = sorted(item for item in ranked if item[2].element in composition)
        for _, items in groupby(used, key=lambda item: item[0]):
            together = [(rank, each) for _, rank, each in items]
            additions = [
                self._addition(each, rank, composition[each.element]) for rank, each in together
            ]
            recipe.additions += additions + self._top_up(additions, together[0][1], recipe.problems)
        if self.options.support_g:  # stirred into the first solution, once that is complete
            step = min((x.step for x in recipe.additions), default=1)
            support = Addition(step, self.options.support, 1000 * self.options.support_g, MG, 0)
            recipe.additions.insert(sum(x.step == step for x in recipe.additions), support)
        for addition in recipe.additions:
            verb, smallest = (
                ("pipette", self.options.smallest_ul)
                if addition.unit == UL
                else ("weigh", self.options.smallest_mg)
            )
            if addition.amount < smallest:
                recipe.problems.append(
                    f"{addition.amount:.3g} {addition.unit} of {addition.what} is too little to "
                    f"{verb} (the least is {smallest:g} {addition.unit})."
                )
        return recipe

    def _addition(self, precursor: Precursor, rank: int, amount: float) -> Addition:
        mmol = amount * self.mmol_per_unit
        units = mmol / precursor.atoms
        if stock := precursor.stock_mol_per_l:
            what, quantity, unit = f"{precursor.formula} {stock:g} M", 1000 * units / stock, UL
        else:  # solids go in before liquids
            what, quantity, unit = (
                precursor.formula,
                units * precursor.molar_mass / precursor.purity,
                MG,
            )
            rank -= len(self.precursors)
        return Addition(precursor.step, what, quantity, unit, rank, precursor.element, mmol)

    def _top_up(
        self, additions: list[Addition], precursor: Precursor, problems: list[str]
    ) -> list[Addition]:
        additions.sort(key=lambda addition: addition.rank)
        stocks = sum(addition.amount for addition in additions if addition.unit == UL)
        volume, room = self.options.volume_ul, self.options.volume_ul - stocks
        if self.capacity_ul and max(volume, stocks) > self.capacity_ul * (1 + 1e-6):
            problems.append(
                f"{max(volume, stocks):.4g} uL overfills a well of {self.capacity_ul:g} uL."
            )
        elif room < -1e-6 * volume:
            problems.append(
                f"the stocks take {stocks:.4g} uL, which overfills the {volume:g} uL of solution."
            )
        # A top-up too small to pipette changes no amount of any element, so it is left out.
        if room < self.options.smallest_ul:
            return []
        return [Addition(precursor.step, precursor.solvent, room, UL, len(self.precursors))]
