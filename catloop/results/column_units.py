"""Work out which unit each column of an objective or condition is in."""

from dataclasses import replace

from catloop.chemistry.units import converts, converts_unchanged, differs, looks_like_unit
from catloop.errors import DataError
from catloop.results.heading_units import SCALE, unit_in_heading
from catloop.results.headings import is_bare_uncertainty, says_measured
from catloop.results.mentions import (
    foreign_unit,
    mentioned_units,
    take_unit_columns,
    units_in_formats,
)
from catloop.results.names import ReadingContext
from catloop.results.plan import BlockPlan, Column, ColumnRole
from catloop.results.quantities import bare_numbers, unit_in
from catloop.results.resemblance import lacks_quantity
from catloop.results.unlikely import (
    refuse_likely_fractions,
    refuse_other_scale,
    refuse_unlikely_conditions,
    rules_out,
)
from catloop.spaces.parameters.parameter import Condition
from catloop.tables.numbers import starts_as_number
from catloop.tables.table import Table
from catloop.tables.text import folded, split_unit

_NO_UNIT = ("-", "–", "—")


def settle_units(block: BlockPlan, table: Table, context: ReadingContext) -> dict[str, str]:
    """Give each column of numbers its unit. Returns those for which the campaign declares none."""
    conditions = context.space.schema.conditions
    bounds = {name: each.bounds for name, each in conditions.items() if each.bounds}
    quantities = [
        column
        for column in block.having(
            ColumnRole.OBJECTIVE, ColumnRole.CONDITION, ColumnRole.MEASURED_UNDER
        )
        if column.role != ColumnRole.CONDITION or column.name in bounds
    ]
    for column in quantities:
        column.recorded_unit = _declared_unit(column, context)
    take_unit_columns(quantities, block, table)
    undeclared: dict[str, str] = {}
    for column in quantities:
        declared = column.recorded_unit
        _ColumnUnit(column, block, table, context).settle(declared)
        if column.unit and not declared:
            undeclared[column.name] = column.unit
        if column.role == ColumnRole.OBJECTIVE:
            refuse_likely_fractions(column, context.spec.objectives[column.name], block, table)
        if column.name not in bounds or column.name in context.mapping.units:
            continue
        if column.unit and not declared:
            refuse_other_scale(column, conditions[column.name], table)
        elif context.recorded and not block.is_own_sheet:
            refuse_unlikely_conditions(column, bounds[column.name], block, table)
    for column in block.having(ColumnRole.UNCERTAINTY):
        if objective := block.column(ColumnRole.OBJECTIVE, column.name):
            _settle_uncertainty(column, objective, table)
        else:
            column.role = ColumnRole.UNUSED
            column.name = ""
    return undeclared


def lacks_condition(condition: Condition, block: BlockPlan, table: Table) -> str:
    """Say that a condition has no column, and which one it probably is."""
    lacks = lacks_quantity(condition.name, condition.unit, block, table)
    return f"{lacks} Give any other heading under [results] columns."


def _declared_unit(column: Column, context: ReadingContext) -> str:
    declared = ""
    if column.role == ColumnRole.OBJECTIVE:
        declared = context.spec.objectives[column.name].unit
    elif column.role == ColumnRole.CONDITION:
        declared = context.space.schema.conditions[column.name].unit
    return declared or split_unit(column.name)[1]  # a name may be "T (°C)"


class _ColumnUnit:
    """Weighs what the heading, a row of units, the cells and the user say about one column."""

    def __init__(
        self, column: Column, block: BlockPlan, table: Table, context: ReadingContext
    ) -> None:
        self._column = column
        self._block = block
        self._table = table
        condition = context.space.schema.conditions.get(column.name)
        self._bounds = condition.bounds if condition else None
        self._unit_column = block.column(ColumnRole.UNIT, column.name)
        mapped = context.mapping.columns.get(column.name, "")
        self._is_mapped = column.has_longer_heading or folded(mapped) == folded(column.heading)
        # Catloop writes conditions in their declared units, whatever the lab's own files use.
        is_catloops = block.is_own_sheet and column.role == ColumnRole.CONDITION
        self._users_unit = "" if is_catloops else context.mapping.units.get(column.name, "")

    def settle(self, declared: str) -> None:
        """Set the column's two units, or raise DataError."""
        stated = self._stated(declared)
        if declared:
            said = stated or foreign_unit(self._column, self._table)
            self._column.unit = self._convertible(said, declared)
            if not self._column.unit:
                self._refuse_mentioned_unit(declared)
            elif self._users_unit and not said:
                self._refuse_outdated_word(declared)
            self._column.recorded_unit = declared
        else:
            self._column.unit = self._as_found(stated)
            self._column.recorded_unit = self._column.unit
        self._refuse_unit_in_format(stated)

    def _stated(self, declared: str) -> str:
        column = self._column
        in_heading = unit_in_heading(
            column.heading, column.name, declared, is_mapped=self._is_mapped
        )
        words, unit_after = split_unit(in_heading)
        if says_measured(words):
            in_heading = unit_after
        under = self._table.unit_under(column.index)
        is_given_twice = in_heading and under and looks_like_unit(in_heading)
        if is_given_twice and not converts_unchanged(in_heading, under):
            raise self._refusal(f"is headed {in_heading}, but has {under} under it. Mend one.")
        return under or in_heading

    def _convertible(self, stated: str, declared: str) -> str:
        name = self._column.name
        if stated != declared and stated.casefold() == declared.casefold():
            if not converts(stated, declared):
                return declared  # such as MMOL/G
            if stated.isupper() and not self._users_unit:
                raise self._refusal(
                    f"is in capitals, so {stated} may stand for {declared}. "
                    + self._say_which(declared, stated)
                )
            return self._users_unit or stated
        if stated and converts(stated, declared):
            return stated
        if self._users_unit and not converts(self._users_unit, declared):
            raise self._refusal(f"[results] units: {self._users_unit} is not a kind of {declared}.")
        is_remark = self._is_mapped and not (looks_like_unit(stated) or SCALE.match(stated))
        if stated and not self._users_unit and not is_remark:
            raise self._refusal(
                f"is not in {declared}, the unit of {name}, and {stated} cannot be converted to "
                "it. If its numbers are in a unit that can, spell out the one that the file uses: "
                f'[results] units = {{ "{name}" = "<unit of the file>" }}. Otherwise convert them '
                "in the spreadsheet, and mend the heading."
            )
        return self._users_unit

    def _refuse_mentioned_unit(self, declared: str) -> None:
        """A title such as "Rates in µmol/h" may or may not be about this column."""
        column, block, table = self._column, self._block, self._table
        for unit, place in mentioned_units(column, block, table):
            values = bare_numbers(column, block, table)
            if not values:
                return
            if not (self._bounds and rules_out(unit, declared, values, self._bounds)):
                raise self._refusal(
                    f"could be in {unit}, which {place} mentions, or in {declared}. "
                    f"{self._say_which(unit, declared)} If its rows differ, give each one's unit "
                    'in a column headed "unit", on its right.'
                )

    def _refuse_outdated_word(self, declared: str) -> None:
        """The user's unit may have been given for an older file, whose title named that one."""
        column, users = self._column, self._users_unit
        if not differs(users, declared) or not bare_numbers(column, self._block, self._table):
            return

        def signs_against(unit: str) -> list[str]:
            as_read = replace(column, recorded_unit=unit)
            mentions = [each for each, _ in mentioned_units(as_read, self._block, self._table)]
            return mentions + [
                x for x in units_in_formats(as_read, self._table) if differs(x, unit)
            ]

        others = signs_against(users)
        if others and all(differs(unit, users) for unit in signs_against(declared)):
            raise self._refusal(
                f"would be read in {users}, as [results] units says, but this file shows "
                f"{others[0]}. Put the column's unit in its heading."
            )

    def _refuse_unit_in_format(self, stated: str) -> None:
        """A format's label is never converted from, but neither is it overruled in silence."""
        column = self._column
        shown = units_in_formats(column, self._table)
        if not shown or not bare_numbers(column, self._block, self._table):
            return
        if other := next((unit for unit in shown if differs(unit, shown[0])), None):
            raise self._refusal(
                f"has number formats that show both {shown[0]} and {other}. Type each unit into "
                'its cell, or into a column headed "unit" on its right.'
            )
        used = column.unit or column.recorded_unit
        if not used or not differs(shown[0], used) or used == self._users_unit:
            return
        cause = f"has a number format that shows {shown[0]}, but would be read in {used}. "
        if stated == used:
            raise self._refusal(cause + "Mend the heading, or clear the format.")
        raise self._refusal(cause + self._say_which(shown[0], used))

    def _say_which(self, unit: str, other: str) -> str:
        setting = f'[results] units = {{ "{self._column.name}" = "{unit}" }}'
        return f'Say which its numbers are in: {setting}, or "{other}".'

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
                units.add(unit_in(cell) or beside)
                if "" in units or len(units) > 1:
                    return ""
        return next(filter(looks_like_unit, units), "")

    def _refusal(self, cause: str) -> DataError:
        return self._table.refusal(f'column "{self._column.heading}" {cause}')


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
    used = column.unit or recorded
    for shown in units_in_formats(column, table):
        if used and differs(shown, used):
            raise table.refusal(
                f'column "{column.heading}" has a number format that shows {shown}, but would be '
                f"read in {used}. Put its unit in its heading, or clear the format."
            )
