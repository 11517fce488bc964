"""Find the rows whose number may be in another unit than the rest of its column."""

import re
from collections.abc import Iterator
from contextlib import suppress
from statistics import median

from catloop.chemistry.units import differs
from catloop.results.mentions import units_in_note
from catloop.results.names import ReadingContext
from catloop.results.plan import BlockPlan, Column, ColumnRole
from catloop.results.quantities import unit_in
from catloop.tables.numbers import starts_as_number
from catloop.tables.table import Table
from catloop.tables.text import split_unit

_OF_REMARKS = re.compile(r"^$|note|comment|remar[kq]|merkung|observa|info", re.IGNORECASE)


def rows_in_doubt(block: BlockPlan, table: Table, context: ReadingContext) -> dict[int, str]:
    """Return each such row's number, and what is wrong with it."""
    notes = block.having(ColumnRole.NOTE)
    notes += [x for x in block.having(ColumnRole.UNUSED) if _OF_REMARKS.search(x.heading)]
    if block.is_own_sheet and block.having(ColumnRole.QUALIFIER):
        notes = []  # an export has the old notes beside converted values
    doubts: dict[int, str] = {}
    for column in block.having(ColumnRole.OBJECTIVE, ColumnRole.CONDITION):
        used = column.unit or column.recorded_unit
        if used == "%":
            doubts.update(_fractions_among_percentages(column, block, table))
        is_settled = column.name in context.mapping.units and not split_unit(column.heading)[1]
        for note in notes if used and not is_settled else ():
            doubts.update(_units_in_notes(column, note, block, table))
    return doubts


def _bare_rows(column: Column, block: BlockPlan, table: Table) -> Iterator[tuple[int, list[str]]]:
    """Yield the rows that have a number in this column, and no unit of their own for it."""
    units = block.column(ColumnRole.UNIT, column.name)
    for row, cells in table.rows:
        cell = cells[column.index]
        is_number = starts_as_number(cell.lstrip("<>≤≥= "))
        if is_number and not unit_in(cell) and not (units and cells[units.index]):
            yield row, cells


def _units_in_notes(
    column: Column, note: Column, block: BlockPlan, table: Table
) -> Iterator[tuple[int, str]]:
    used = column.unit or column.recorded_unit
    others = {
        text: found
        for text in set(table.cells(note.index))
        if (found := [pair for pair in units_in_note(text, column) if differs(pair[1], used)])
    }
    for row, cells in _bare_rows(column, block, table) if others else ():
        cell, text = cells[column.index], cells[note.index]
        for number, unit in others.get(text, ()):
            if number in ("", cell):
                cause = (
                    f'{cell} under "{column.heading}" would be read in {used}, but the note '
                    f'"{text}" mentions {unit}. Write its unit in the cell: "{cell} {unit}" or '
                    f'"{cell} {used}".'
                )
                yield row, cause


def _fractions_among_percentages(
    column: Column, block: BlockPlan, table: Table
) -> Iterator[tuple[int, str]]:
    """A spreadsheet holds 88% as 0.88, so a plain 0.93 below it has probably lost its format."""
    cells = table.cells(column.index)
    if "%" not in "".join(cells):
        return
    marked = []
    for cell in cells:
        with suppress(ValueError):  # which is that row's problem
            if "%" in cell:
                marked.append(table.quantity(cell, column.index)[0])
    if not marked:
        return
    usual = median(marked)
    for row, row_cells in _bare_rows(column, block, table):
        cell = row_cells[column.index]
        with suppress(ValueError):
            value = table.quantity(cell, column.index)[0]
            if 0 < value <= 1 and 10 * value < usual:  # nearer to the others as a fraction
                cause = (
                    f'{cell} under "{column.heading}" has no % sign, unlike other cells, so it may '
                    f'be a fraction. Write "{100 * value:g}%" or "{value:g}%".'
                )
                yield row, cause
