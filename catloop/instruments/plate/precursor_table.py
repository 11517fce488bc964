"""Read the user's table of precursors."""

import difflib
import re
import unicodedata
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from catloop.chemistry.formula import Components
from catloop.chemistry.units import conversion
from catloop.errors import DataError, Problem
from catloop.instruments.plate.precursors import Precursor, PrecursorRow
from catloop.tables.table import Table, read_table
from catloop.tables.text import MISSING, folded, split_unit, unguarded


class _Column(NamedTuple):
    unit: str | None = None  # None for text
    aliases: tuple[str, ...] = ()


_REQUIRED = ("element", "formula")
_OPTIONAL = {
    "solvent": _Column(),
    "incompatible": _Column(aliases=("incompatible with",)),
    "step": _Column(""),
    "purity": _Column("", ("assay",)),
    "stock_mol_per_l": _Column("mol/L", ("stock", "concentration", "conc", "conc.", "molarity")),
    "molar_mass": _Column("g/mol", ("mw", "fw", "molecular weight", "formula weight")),
    "solubility_g_per_l": _Column("g/L", ("solubility",)),
}
_NEEDS_A_UNIT = ("stock", "concentration", "conc", "conc.", "solubility")
LEAST_LIKENESS = 0.8  # of a heading that is taken for a misspelling


def read_precursors(path: Path, components: tuple[str, ...]) -> tuple[Precursor, ...]:
    """Return the precursors in the file's order, which is the order of addition within a step."""
    table = read_table(path, [*_REQUIRED, *_OPTIONAL])
    reader = _Reader(table, _columns(table), Components(components))
    precursors: dict[str, Precursor] = {}
    solvents: dict[int, str] = {}
    rows: dict[str, int] = {}
    problems = []
    for row, cells in table.rows:
        try:
            precursor = _bringing_only(components, Precursor.of(reader.read(cells)))
            if precursor.element in precursors:
                raise ValueError(f"{precursor.element} has a precursor already.")
            precursors[precursor.element] = precursor
            rows[precursor.element] = row
            solvent = solvents.setdefault(precursor.step, precursor.solvent)
            if solvent != precursor.solvent:
                raise ValueError(
                    f"step {precursor.step} uses both {solvent} and {precursor.solvent}. Give each "
                    "solvent a step of its own."
                )
        except ValueError as error:
            problems.append(Problem(str(error), row))
    if not problems:
        causes = {x: _unaccounted(each, precursors) for x, each in precursors.items()}
        problems = [Problem(cause, rows[element]) for element, cause in causes.items() if cause]
    if problems or not precursors:
        raise DataError(table.source, problems or "lists no precursor.")
    return tuple(precursors.values())


def _bringing_only(components: tuple[str, ...], precursor: Precursor) -> Precursor:
    """A table may serve several campaigns, so it may list elements that this one does not count."""
    brings = {element: mmol for element, mmol in precursor.brings.items() if element in components}
    return replace(precursor, brings=brings)


def _unaccounted(precursor: Precursor, precursors: dict[str, Precursor]) -> str:
    """Say so if it brings another of the space's elements, whose amount cannot then be set."""
    for element in sorted(precursor.brings):
        if element not in precursors or precursors[element].brings:
            return (
                f'"{precursor.formula}" also brings {element}, which is in the space. Give '
                f"{element} a precursor that holds no other element of the space."
            )
    return ""


def _columns(table: Table) -> dict[str, int]:
    """Find each column. One that is nearly understood is refused, lest its values be lost."""
    columns = table.require(_REQUIRED) | table.match(_OPTIONAL)
    for name, kind in _OPTIONAL.items():
        for column in table.match(kind.aliases, columns.values()).values():
            if columns.setdefault(name, column) != column:
                rivals = f'"{table.header[columns[name]]}" and "{table.header[column]}"'
                raise DataError(table.source, f'{rivals} could each be "{name}". Keep one.')
    absent = {folded(name): name for name in _OPTIONAL if name not in columns}
    for column, heading in enumerate(table.header):
        key = folded(heading)
        near = difflib.get_close_matches(key, absent, n=1, cutoff=LEAST_LIKENESS)
        near += [name for name in absent if key.startswith(name.removesuffix("molperl"))]
        if near and column not in columns.values():
            raise DataError(
                table.source,
                f'the column "{heading}" is not understood. If it is "{absent[near[0]]}", name it '
                "so; if not, give it a name unlike that.",
            )
    return columns


@dataclass(frozen=True)
class _Reader:
    table: Table
    columns: dict[str, int]
    components: Components

    def read(self, cells: list[str]) -> PrecursorRow:
        given: dict[str, Any] = {}
        for name, column in self.columns.items():
            cell = cells[column]
            if name == "incompatible":
                given[name] = self._incompatible(cell)
            elif name == "element":
                given[name] = self.components.named(cell)
            elif name == "formula":
                given[name] = unguarded(cell)
            elif cell.casefold() in MISSING:
                continue
            elif name == "solvent":
                given[name] = unicodedata.normalize("NFKC", unguarded(cell)).casefold()
            else:
                given[name] = self._number(name, cell)
        return PrecursorRow(**given)

    def _incompatible(self, cell: str) -> frozenset[str] | None:
        if cell.casefold() == "none":
            return frozenset()
        if cell != "Na" and cell.casefold() in MISSING:
            return None
        return frozenset(map(self.components.named, re.findall(r"[^\s,;/]+", cell)))

    def _number(self, name: str, cell: str) -> float:
        """Read a cell in the unit that its column's own name stands for."""
        value, unit = self._quantity(name, cell)
        if value < 0 or (value == 0 and name != "solubility_g_per_l"):
            raise ValueError(f"{name} must be above 0.")
        if name == "purity":
            return _purity(value, unit)
        if name == "step":
            if unit or not value.is_integer():
                raise ValueError("step must be a whole number.")
            return int(value)
        wanted = _OPTIONAL[name].unit or ""
        heading = self.table.header[self.columns[name]]
        if not unit and folded(heading) in _NEEDS_A_UNIT:
            raise ValueError(
                f'"{heading}" has no unit. Name the column {name}, if it is in {wanted}.'
            )
        return conversion(unit, wanted)(value) if unit else value

    def _quantity(self, name: str, cell: str) -> tuple[float, str]:
        """Return the cell's number, with its own unit or else its column's."""
        column = self.columns[name]
        if name == "purity" and cell.startswith((">", "≥")):  # as on a bottle
            cell = cell.lstrip(">≥= ")
        value, unit = self.table.quantity(cell, column)
        _, in_heading = split_unit(self.table.header[column])
        return value, unit or in_heading or self.table.unit_under(column)


def _purity(value: float, unit: str) -> float:
    """Read 0.98, 98 and 98% alike. 0.98% could be either, and is refused."""
    if 1 < value <= 100 and unit in ("", "%", "wt%"):
        return value / 100
    if value <= 1 and not unit:
        return value
    raise ValueError("purity must be a fraction, such as 0.98, or a percentage, such as 98%.")
