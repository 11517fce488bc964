"""The compound that supplies an element, and how it is weighed or pipetted."""

import math
import re
from dataclasses import dataclass

from catloop.chemistry.compounds import Compound, mass_of, parse_compound
from catloop.chemistry.elements import builtin_elements
from catloop.instruments.plate.handbook import Ions, ions_of, solubility_in_water

WATER = "water"
MOST_G_PER_L = 1500.0  # stands for a solubility that is not known; hardly any salt exceeds it
MASS_TOLERANCE = 0.02  # between a given molar mass and the formula's
MOST_WATERS = 40  # of crystallisation
BURNT_OFF = {"H", "C", "N", "O"}  # what ligands and counter-ions lose in calcination

_WATER = re.compile(
    r"((di|dd?|deioni[sz]ed|distilled|ultrapure|pure|milli-?q)[ -]?)?(water|h2o)|aq\.?|aqueous"
)


@dataclass(frozen=True)
class PrecursorRow:
    """One row of the user's table, with its numbers read. None stands for a blank cell."""

    element: str
    formula: str
    solvent: str = WATER
    step: int = 1
    purity: float = 1.0
    stock_mol_per_l: float | None = None  # of the formula unit; None if it is weighed
    molar_mass: float | None = None
    solubility_g_per_l: float | None = None  # of the compound as it is weighed, in its solvent
    incompatible: frozenset[str] | None = None  # elements; if empty, the handbook's pairs are void


@dataclass(frozen=True)
class Precursor:
    """A row of the table, checked, and completed from its formula and the handbook."""

    element: str
    formula: str
    label: str  # as the recipe names it
    solvent: str
    step: int
    is_stock: bool
    quantity_per_mmol: float  # uL of stock or mg of solid, for one mmol of the element
    solubility_g_per_l: float
    ions: Ions
    incompatible: frozenset[str]  # elements whose precursors the user keeps it from
    brings: dict[str, float]  # mmol of each other element that stays, for one mmol of its own

    @classmethod
    def of(cls, row: PrecursorRow) -> "Precursor":
        """Raises ValueError if the row contradicts itself, or gives no certain mass."""
        is_element = row.element in builtin_elements().components
        if is_element or row.molar_mass is None:
            compound = parse_compound(row.formula)
            molar_mass = _molar_mass(row, compound)
        else:  # a component that is not an element is added as itself, under any name
            compound = Compound({}, 0)
            molar_mass = row.molar_mass
        atoms = compound.atoms.get(row.element, 0) if is_element else 1
        if not atoms > 0:
            raise ValueError(f'"{row.formula}" holds no {row.element}.')
        solvent = WATER if _WATER.fullmatch(row.solvent) else row.solvent
        solubility = _solubility(row, compound, molar_mass, solvent)
        if row.stock_mol_per_l:
            _check_stock(row, solubility / molar_mass, solvent)
            label = f"{row.formula} {row.stock_mol_per_l:g} M"
            quantity = 1000 / row.stock_mol_per_l
        else:
            label = row.formula
            quantity = molar_mass / row.purity
        follows_handbook = compound.atoms and row.incompatible != frozenset()
        return cls(
            element=row.element,
            formula=row.formula,
            label=label,
            solvent=solvent,
            step=row.step,
            is_stock=bool(row.stock_mol_per_l),
            quantity_per_mmol=quantity / atoms,
            solubility_g_per_l=solubility,
            ions=ions_of(row.formula, compound.atoms) if follows_handbook else Ions(),
            incompatible=row.incompatible or frozenset(),
            brings={
                element: count / atoms
                for element, count in compound.atoms.items()
                if is_element and element != row.element and element not in BURNT_OFF
            },
        )

    def clashes_with(self, other: "Precursor") -> bool:
        """Say whether the two would precipitate or react in one solution."""
        is_listed = other.element in self.incompatible or self.element in other.incompatible
        return is_listed or self.ions.clash(other.ions)


def _molar_mass(row: PrecursorRow, compound: Compound) -> float:
    """Return the mass in g/mol. A given one may only account for water that the formula omits."""
    dry = mass_of(compound.atoms)
    given = row.molar_mass
    if given is None:
        if not math.isnan(compound.molar_mass):
            return compound.molar_mass
        if row.stock_mol_per_l and not math.isnan(dry):  # nothing is weighed
            return dry
        raise ValueError(
            f'"{row.formula}" has an amount that is not a number. Write the number, or give the '
            "molar_mass that follows from the bottle's assay."
        )
    if compound.waters > 0:
        least = most = compound.molar_mass
    else:
        least = dry
        most = Compound(compound.atoms, MOST_WATERS).molar_mass
    if given < least * (1 - MASS_TOLERANCE) or given > most * (1 + MASS_TOLERANCE):
        raise ValueError(
            f'a molar_mass of {given:g} does not fit "{row.formula}", which weighs {least:.1f} '
            "g/mol. Correct one of them."
        )
    return given


def _solubility(row: PrecursorRow, compound: Compound, molar_mass: float, solvent: str) -> float:
    """Return g/L: the user's own value, or the handbook's for water."""
    if row.solubility_g_per_l is not None:
        return row.solubility_g_per_l
    mol_per_l = solubility_in_water(compound.atoms) if solvent == WATER else None
    return MOST_G_PER_L if mol_per_l is None else mol_per_l * molar_mass


def _check_stock(row: PrecursorRow, most_mol_per_l: float, solvent: str) -> None:
    if (row.stock_mol_per_l or 0) > most_mol_per_l:
        raise ValueError(
            f"a {row.stock_mol_per_l:g} M stock of {row.formula} is above its solubility in "
            f"{solvent}, about {most_mol_per_l:.2g} M. Correct the concentration or the solvent, "
            "or give your own solubility_g_per_l."
        )
