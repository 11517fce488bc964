"""Work out which unit each column of an objective or condition is in."""

import re
from contextlib import suppress

from catloop.chemistry.units import (
    converts,
    converts_unchanged,
    is_unit,
    looks_like_unit,
)
from catloop.errors import DataError
from catloop.results.headings import is_bare_uncertainty, says_measured
from catloop.results.names import ReadingContext
from catloop.results.plan import BlockPlan, Column, ColumnRole
from catloop.spaces.parameters.numeric import Numeric
from catloop.spaces.parameters.parameter import Condition
from catloop.tables.numbers import TypedNumber, split_quantity, starts_as_number
from catloop.tables.table import Table
from catloop.tables.text import folded, split_unit, splits

_NO_UNIT = ("-", "–", "—")
_OTHER_SCALES = ("K", "°F")  # a space's bare temperatures are most often in °C
_UNIT_IN_TITLE = re.compile(r"\bin ([^\s,;]{2,}|K\b)|[(\[]([^()\[\]]+)[)\]]")


def settle_units(block: BlockPlan, table: Table, context: ReadingContext) -> dict[str, str]:
    """Give each column of numbers its unit. Returns those for which the campaign declares none."""
    conditions = context.space.schema.conditions
    undeclared: dict[str, str] = {}
    for column in block.having(
        ColumnRole.OBJECTIVE, ColumnRole.CONDITION, ColumnRole.MEASURED_UNDER
    ):
        if column.role == ColumnRole.OBJECTIVE:
            declared = context.spec.objectives[column.name].unit
        elif column.role == ColumnRole.MEASURED_UNDER:
            declared = ""
        elif isinstance(conditions[column.name], Numeric):
            declared = conditions[column.name].unit
        else:
            continue
        declared = declared or split_unit(column.name)[1]  # a name may be "T (°C)"
        _ColumnUnit(column, block, table, context).settle(declared)
        if column.unit and not declared:
            undeclared[column.name] = column.unit
            if column.role == ColumnRole.CONDITION and column.name not in context.mapping.units:
                _refuse_other_scale(column, conditions[column.name], table)
    for column in block.having(ColumnRole.UNCERTAINTY):
        if objective := block.column(ColumnRole.OBJECTIVE, column.name):
            _settle_uncertainty(column, objective, table)
        else:
            column.role = ColumnRole.UNUSED
            column.name = ""
    return undeclared


class _ColumnUnit:
    """Weighs what the heading, a row of units, the cells and the user say about one column."""

    def __init__(
        self, column: Column, block: BlockPlan, table: Table, context: ReadingContext
    ) -> None:
        self._column = column
        self._table = table
        self._unit_column = block.column(ColumnRole.UNIT, column.name)
        mapped = context.mapping.columns.get(column.name, "")
        self._is_mapped = folded(mapped) == folded(column.heading)
        # Catloop writes conditions in their declared units, whatever the lab's own files use.
        is_catloops = block.is_own_sheet and column.role == ColumnRole.CONDITION
        self._users_unit = "" if is_catloops else context.mapping.units.get(column.name, "")

    def settle(self, declared: str) -> None:
        """Set the column's two units, or raise DataError."""
        stated = self._stated(declared)
        if declared:
            self._column.unit = self._convertible(stated, declared)
            if not self._column.unit and not self._unit_column:
                self._refuse_unit_in_title(declared)
            self._column.recorded_unit = declared
        else:
            self._column.unit = self._as_found(stated)
            self._column.recorded_unit = self._column.unit

    def _stated(self, declared: str) -> str:
        column = self._column
        in_heading = "" if column.heading == column.name else self._in_heading(declared)
        words, unit_after = split_unit(in_heading)
        if says_measured(words):
            in_heading = unit_after
        under = self._table.unit_under(column.index)
        is_given_twice = in_heading and under and looks_like_unit(in_heading)
        if is_given_twice and not converts_unchanged(in_heading, under):
            raise self._refusal(f"is headed {in_heading}, but has {under} under it. Mend one.")
        return under or in_heading

    def _in_heading(self, declared: str) -> str:
        heading = self._column.heading
        if folded(heading) == folded(self._column.name) and not split_unit(heading)[1]:
            return ""
        for start, rest in splits(heading):
            if folded(start) == folded(self._column.name) and not rest.startswith(("(", "[")):
                return rest
        if bracketed := split_unit(heading)[1]:
            return bracketed
        for _, rest in splits(heading):  # as in "CO rate_mmol min-1 g-1"
            is_compound = "/" in rest or "-1" in rest
            if (declared and converts(rest, declared)) or (is_compound and is_unit(rest)):
                return rest
        return ""

    def _convertible(self, stated: str, declared: str) -> str:
        name = self._column.name
        if stated != declared and stated.casefold() == declared.casefold():
            if not converts(stated, declared):
                return declared  # such as MMOL/G
            if self._column.heading.isupper() and not self._users_unit:
                raise self._refusal(
                    f"is in capitals, so {stated} may stand for {declared}. Say which with "
                    f'[results] units = {{ "{name}" = "{declared}" }}.'
                )
            return self._users_unit or stated
        if stated and converts(stated, declared):
            return stated
        if self._users_unit and not converts(self._users_unit, declared):
            raise self._refusal(f"[results] units: {self._users_unit} is not a kind of {declared}.")
        is_remark = self._is_mapped and not looks_like_unit(stated)
        if stated and not self._users_unit and not is_remark:
            raise self._refusal(
                f"is not in {declared}, the unit of {name}, and {stated} cannot be converted to "
                f'it. If it is {name} all the same, give its unit: [results] units = {{ "{name}" = '
                f'"{declared}" }}.'
            )
        return self._users_unit

    def _refuse_unit_in_title(self, declared: str) -> None:
        """A title such as "Rates in µmol/h" may or may not be about this column."""
        for found in _UNIT_IN_TITLE.finditer(" ; ".join(self._table.remarks)):
            unit = (found[1] or found[2]).rstrip(".")
            if converts(unit, declared) and not converts_unchanged(unit, declared):
                raise self._refusal(
                    f"could be in {unit}, which the file mentions, or in {declared}. Say which "
                    f'with [results] units = {{ "{self._column.name}" = "{unit}" }}.'
                )

    def _as_found(self, stated: str) -> str:
        column = self._column
        if stated and looks_like_unit(stated):
            return stated
        is_vouched_for = (
            self._is_mapped or self._users_unit or column.role == ColumnRole.MEASURED_UNDER
        )
        if stated and stated not in _NO_UNIT and not is_vouched_for:
            raise self._refusal(
                f'may be {column.name} or something else, since "{stated}" is not a known unit. If '
                f'it is, set [results] columns = {{ "{column.name}" = "{column.heading}" }}.'
            )
        return self._users_unit or self._shared_by_cells()

    def _shared_by_cells(self) -> str:
        """Return the unit that every number of the column has, if there is one."""
        units = set()
        for _, cells in self._table.rows:
            cell = cells[self._column.index]
            if starts_as_number(cell):
                beside = cells[self._unit_column.index] if self._unit_column else ""
                units.add(_unit_in(cell) or beside)
                if "" in units or len(units) > 1:
                    return ""
        return next(filter(looks_like_unit, units), "")

    def _refusal(self, cause: str) -> DataError:
        return self._table.refusal(f'column "{self._column.heading}" {cause}')


def _refuse_other_scale(column: Column, condition: Condition, table: Table) -> None:
    """A condition with no declared unit takes the file's, but only if the values fit the space."""
    offered = set(condition.codes.tolist())
    values = set()
    for cell in set(table.cells(column.index)):
        with suppress(ValueError):  # which is that row's problem
            values.add(table.quantity(cell, column.index)[0])
    low, high = min(offered), max(offered)
    if column.unit in _OTHER_SCALES:
        fits = values <= offered
    else:
        fits = any(low <= value <= high for value in values)
    if values and not fits:
        raise table.refusal(
            f'column "{column.heading}" is in {column.unit}, but {column.name} declares no unit, '
            f"and its values of {low:g} to {high:g} may be in another. Declare its unit under "
            f"[space.conditions]; or, if that is {column.unit}, set [results] units = "
            f'{{ "{column.name}" = "{column.unit}" }}.'
        )


def _unit_in(cell: str) -> str:
    if isinstance(cell, TypedNumber):
        return cell.unit
    return split_quantity(cell.rpartition("±")[2].lstrip("<>≤≥= "))[1]


def _settle_uncertainty(column: Column, objective: Column, table: Table) -> None:
    name, unit = split_unit(column.heading)
    if unit and is_bare_uncertainty(unit.replace("error", "sd").replace("err", "sd")):
        unit = split_unit(name)[1]
    unit = table.unit_under(column.index) or unit
    recorded = objective.recorded_unit
    if unit and not (converts(unit, recorded) if recorded else unit != "%"):
        raise table.refusal(
            f'column "{column.heading}" is an uncertainty in {unit}, which is not the unit of '
            f"{column.name}. Give it in that unit, or list it under [results] ignore."
        )
    column.unit = unit if unit and recorded else objective.unit
    column.recorded_unit = recorded
