"""Read the columns of a table space as amounts and conditions."""

from collections import Counter
from dataclasses import replace

import numpy as np

from catloop.arrays import Floats
from catloop.canonical import canonical
from catloop.chemistry.bases import AmountUnit, amount_unit, bases_mentioned, converted
from catloop.chemistry.units import conversion
from catloop.errors import Problem, suggestion
from catloop.spaces.candidate import Candidate
from catloop.spaces.kinds.conditions import CONDITION_KINDS
from catloop.spaces.parameters.categorical import Categorical, case_may_matter, loosely
from catloop.spaces.parameters.numeric import Numeric
from catloop.spaces.parameters.parameter import Condition
from catloop.spec.conditions import MOST_NAMES
from catloop.spec.space import TableSettings
from catloop.tables.numbers import TypedNumber, looks_numeric, why_not_a_number
from catloop.tables.sheet import UNCALCULATED
from catloop.tables.table import Table
from catloop.tables.text import MISSING, split_unit, unguarded


class ColumnReader:
    """Collects `problems` rather than stopping at the first, and `notes` on what it changed."""

    def __init__(self, table: Table, settings: TableSettings) -> None:
        self._table = table
        self._settings = settings
        self.problems: list[Problem] = []
        self.notes: list[str] = []

    def _complain(self, cause: object, index: int | None, column: int | None) -> None:
        row = None if index is None else self._table.rows[index][0]
        self.problems.append(self._table.problem(cause, row, column))

    def _unit_of(self, column: int, name: str) -> str:
        heading = self._table.header[column]
        return self._table.unit_under(column) or ("" if heading == name else split_unit(heading)[1])

    def _quantities(self, column: int, *, may_be_blank: bool) -> tuple[Floats, list[str]]:
        """Return each cell's number and the unit written in it. A blank is 0."""
        cells = self._table.cells(column)
        values = np.zeros(len(cells))
        units = [""] * len(cells)
        remembered: dict[str, tuple[float, str]] = {}
        for index, cell in enumerate(cells):
            try:
                if isinstance(cell, TypedNumber):
                    values[index], units[index] = self._table.quantity(cell, column)
                elif cell in remembered:
                    values[index], units[index] = remembered[cell]
                elif cell.casefold() not in MISSING:
                    remembered[cell] = self._table.quantity(cell, column)
                    values[index], units[index] = remembered[cell]
                elif not may_be_blank:
                    raise ValueError("has no value.")
            except ValueError as error:
                advice = "" if may_be_blank else self._advice(cell, column)
                self._complain(f"{error}{advice}", index, column)
        return values, units

    def _advice(self, cell: str, column: int) -> str:
        if looks_numeric(cell):
            return ""
        return f' If the column holds names, set [space] names = ["{self._table.header[column]}"].'

    def amounts(self, columns: dict[str, int]) -> tuple[Floats, str | None]:
        """Return the amounts, shape (rows, elements), and their basis.

        It is the declared one, to which they are converted; or else that of the headings, if any.
        """
        wanted = self._settings.basis
        amounts = np.zeros((len(self._table.rows), len(columns)))
        bases: set[str | None] = set()
        for place, (name, column) in enumerate(columns.items()):
            amounts[:, place] = self._element(name, column, bases)
        if wanted and not any(self._unit_of(column, name) for name, column in columns.items()):
            bases |= {basis for text in self._table.remarks for basis in bases_mentioned(text)}
        if len(bases) > 1:
            listed = " and ".join(sorted(basis or "no stated unit" for basis in bases))
            self._complain(
                f"the amounts could be in {listed}. Head each with its unit.", None, None
            )
        basis = next(iter(bases), wanted)
        if wanted and basis and basis != wanted and not self.problems:
            for index, row in enumerate(amounts.tolist()):
                try:
                    on_basis = converted(dict(zip(columns, row, strict=True)), basis, wanted)
                    amounts[index] = list(on_basis.values())
                except ValueError as error:
                    self._complain(error, index, None)
        return _canonical(amounts), wanted or basis

    def _element(self, name: str, column: int, bases: set[str | None]) -> Floats:
        """Return one element's amounts, and add the bases that they are on to `bases`."""
        values, units = self._quantities(column, may_be_blank=True)
        for index in np.flatnonzero(values < 0).tolist():
            self._complain("an amount cannot be negative.", index, column)
        in_heading = self._unit_of(column, name)
        of_column = amount_unit(in_heading, self._settings.basis)
        if not of_column and not self._settings.basis:
            of_column = AmountUnit(None)  # with no basis to convert to, any unit will do
        for unit in set(units):
            rows = np.array([each == unit for each in units])
            meaning = amount_unit(unit, of_column.basis) if unit and of_column else of_column
            if meaning is None:
                cause = f'"{unit or in_heading}" is not wt%, mol%, mole fraction or mmol/g.'
                self._complain(cause, int(rows.argmax()) if unit else None, column)
            elif values[rows].any():
                values[rows] *= meaning.factor
                bases.add(meaning.basis)
        return values

    def condition(self, column: int, declared_name: str | None) -> tuple[Condition, Floats]:
        """Return the column as a condition, and each row's code.

        `declared_name` is its entry under [space.conditions], which then gives its kind and unit.
        """
        name = declared_name or self._table.header[column]
        declared = self._settings.conditions.get(name)
        if declared is not None:
            condition = CONDITION_KINDS[type(declared)].declared(name, declared)
            if isinstance(condition, Numeric):  # it offers the table's numbers, whatever they are
                return self._numeric(column, condition)
            return condition, self._declared_codes(column, condition)
        given = [cell for cell in self._table.cells(column) if cell.casefold() not in MISSING]
        counts = Counter(given)
        numbers = sum(count for cell, count in counts.items() if looks_numeric(cell))
        are_names = column in self._table.match(self._settings.names).values()
        # A typo among numbers is an error, not a reason to treat them all as names.
        if 2 * numbers > len(given) and not are_names:
            return self._numeric(column, Numeric(name, self._table.unit_under(column)))
        return self._found_names(column, name)

    def _numeric(self, column: int, condition: Numeric) -> tuple[Numeric, Floats]:
        values, units = self._quantities(column, may_be_blank=False)
        of_column = self._unit_of(column, condition.name)
        if not condition.unit and set(units) == {"%"}:
            condition = replace(condition, unit="%")
        wanted = condition.unit or of_column or split_unit(condition.name)[1]
        for index, unit in enumerate(units):
            try:
                if (unit or of_column) and (unit or of_column) != wanted:
                    if not wanted:
                        cell = self._table.rows[index][1][column]
                        raise ValueError(why_not_a_number(cell) + self._advice(cell, column))
                    values[index] = conversion(unit or of_column, wanted)(values[index])
                if condition.log:
                    condition.check(values[index])
            except ValueError as error:
                self._complain(error, index, column)
        values = _canonical(values)
        unit = condition.unit or of_column
        return replace(condition, unit=unit, values=tuple(np.unique(values).tolist())), values

    def _names(self, column: int) -> list[str]:
        cells = [str(unguarded(cell)) for cell in self._table.cells(column)]
        for index, cell in enumerate(cells):
            if cell == UNCALCULATED:
                self._complain(why_not_a_number(cell), index, column)
            elif not cell:
                cause = "has no value. List a column that is not an input under [space] labels."
                self._complain(cause, index, column)
        return cells

    def _declared_codes(self, column: int, condition: Condition) -> Floats:
        """Return each row's code. Every value must be one that the condition offers."""
        cells = self._names(column)
        code_of = {"": 0.0}  # a blank is a problem already
        for index, cell in enumerate(cells):
            if cell in code_of:
                continue
            try:
                value = condition.parse(cell, lambda text: self._table.number(text, column))
                candidate = Candidate.of({}, {} if value is None else {condition.name: value})
                if not condition.offers(candidate):
                    hint = suggestion(cell, condition.named_values)
                    raise ValueError(f'"{cell}" is not under [space.conditions].{hint}')
                code_of[cell] = condition.encode([candidate])[0]
            except ValueError as error:
                self._complain(error, index, column)
        return np.array([code_of.get(cell, 0.0) for cell in cells])

    def _found_names(self, column: int, name: str) -> tuple[Categorical, Floats]:
        """Water and water are one level, spelled as it most often is."""
        cells = self._names(column)
        by_loose_spelling: dict[str, str] = {}
        level_of: dict[str, str] = {}
        for cell, _ in Counter(cells).most_common():
            key = cell if case_may_matter(cell) else loosely(cell)
            level_of[cell] = by_loose_spelling.setdefault(key, cell)
            if level_of[cell] != cell:
                self.notes.append(
                    f'{self._table.source}: the spelling "{cell}" of {name}, which is read as '
                    f'"{level_of[cell]}".'
                )
        code_of = {level: code for code, level in enumerate(sorted(set(level_of.values())))}
        if len(code_of) > MOST_NAMES:
            cause = (
                f"has over {MOST_NAMES:,} different names. If it only labels the rows, list it "
                "under [space] labels."
            )
            self._complain(cause, None, column)
        codes = np.array([code_of[level_of[cell]] for cell in cells], dtype=float)
        return Categorical(name, levels=tuple(code_of)), codes


def _canonical(values: Floats) -> Floats:
    distinct, places = np.unique(values, return_inverse=True)
    return np.array([canonical(value) for value in distinct.tolist()])[places].reshape(values.shape)
