"""The user's table of the compounds that supply each element."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from catloop.chemistry.elements import builtin_elements
from catloop.chemistry.formula import Components
from catloop.errors import DataError
from catloop.tables.table import MISSING, Table, read_table, unguarded

_REQUIRED = ("element", "formula")
_DEFAULTS = {"step": 1.0, "purity": 1.0, "stock_mol_per_l": None, "molar_mass": None}
_SUBSCRIPTS = str.maketrans("₀₁₂₃₄₅₆₇₈₉[]", "0123456789()", " ")
_ADDUCT = re.compile(r"(\d+(?:\.\d+)?)?(.+)")
_LIGANDS = {
    "OAc": "C2H3O2",
    "OiPr": "OC3H7",
    "OEt": "OC2H5",
    "OMe": "OCH3",
    "OBu": "OC4H9",
    "acac": "C5H7O2",
}


@dataclass(frozen=True)
class Precursor:
    element: str
    formula: str
    atoms: float  # of the element in a formula unit
    molar_mass: float
    solvent: str
    step: int
    purity: float
    stock_mol_per_l: float | None  # of the formula unit; None if it is weighed


def atoms_in(formula: str) -> Counter[str]:
    """Count the atoms of a formula such as (NH4)6Mo7O24·4H2O."""
    from ase.formula import Formula

    text = formula.translate(_SUBSCRIPTS)
    for short, whole in _LIGANDS.items():
        text = text.replace(short, f"({whole})")
    atoms: Counter[str] = Counter()
    # A full stop joins a hydrate too, unless a better sign does so and leaves it for decimals.
    for part in re.split(r"[·•⋅∙*×]" if re.search(r"[·•⋅∙*×]", text) else r"\.", text):
        try:
            times, compound = _ADDUCT.fullmatch(part).groups()  # type: ignore[union-attr]
            counts = Formula(compound, strict=True).count()
        except (ValueError, AttributeError, RecursionError):
            raise ValueError(f'"{formula}" is not a formula such as Ca(NO3)2·4H2O.') from None
        atoms.update({name: count * float(times or 1) for name, count in counts.items()})
    return atoms


def read_precursors(path: Path, components: tuple[str, ...]) -> dict[str, Precursor]:
    """In the file's order, which is the order of addition within a step."""
    table = read_table(path, [*_REQUIRED, *_DEFAULTS, "solvent"])
    columns = table.require(_REQUIRED) | table.match([*_DEFAULTS, "solvent"])
    known, precursors, problems = Components(components), {}, []
    for row, cells in table.rows:
        try:
            element = known.named(cells[columns["element"]])
            if element in precursors:
                raise ValueError(f"{element} has a precursor already.")
            precursors[element] = _precursor(element, table, columns, cells)
        except ValueError as error:
            problems.append(f"row {row}: {error}")
    if problems:
        raise DataError(table.source, problems)
    return precursors


def _precursor(element: str, table: Table, columns: dict[str, int], cells: list[str]) -> Precursor:
    numbers = dict(_DEFAULTS)
    for name in _DEFAULTS.keys() & columns:
        cell = cells[columns[name]]
        if cell.casefold() not in MISSING:
            value = table.number(cell.removesuffix("%").rstrip(), columns[name])
            numbers[name] = value / 100 if cell.endswith("%") else value
            if value <= 0:
                raise ValueError(f"{name} must be above 0.")
    purity, step = numbers["purity"] or 1.0, numbers["step"] or 1.0
    if purity > 1 or step != int(step):
        raise ValueError("purity must be a fraction, such as 0.98 or 98%, and step a whole number.")
    formula, elements = unguarded(cells[columns["formula"]]), builtin_elements()
    if element in elements.components or not numbers["molar_mass"]:
        atoms = atoms_in(formula)
        weights = elements.rows(list(atoms))[:, elements.properties.index("atomic_weight")]
        mass = numbers["molar_mass"] or float(weights @ list(atoms.values()))
        count = atoms[element] if element in elements.components else 1
    else:  # a component that is not an element is added as itself
        mass, count = numbers["molar_mass"], 1
    if not count:
        raise ValueError(f'"{formula}" holds no {element}.')
    solvent = unguarded(cells[columns["solvent"]]).casefold() if "solvent" in columns else ""
    return Precursor(
        element,
        formula,
        count,
        mass,
        solvent or "water",
        int(step),
        purity,
        numbers["stock_mol_per_l"],
    )
