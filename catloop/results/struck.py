"""Results that a worksheet shows struck through, which may or may not be meant to count."""

from collections.abc import Collection
from dataclasses import replace

from catloop.results.names import ReadingContext
from catloop.results.plan import BlockPlan, ColumnRole, listed_rows
from catloop.tables.blocks import RowFate
from catloop.tables.table import Table

_SAY_NOTHING = (ColumnRole.UNUSED, ColumnRole.IGNORED, ColumnRole.OWN, ColumnRole.NOTE)


def ask_about_struck(rows: Collection[int]) -> str:
    """Say that these rows need the user's word."""
    return (
        f"has struck-through cells in rows ({listed_rows(sorted(rows))}), which may be withdrawn "
        'or only ticked off. Set [results] struck to "read" or "skip".'
    )


def without_struck(block: BlockPlan, table: Table, context: ReadingContext) -> Table:
    """Apply [results] struck, or raise DataError if it is needed and not given.

    A struck result is skipped by itself. Any other struck cell that is read takes its row with it.
    """
    treatment = context.mapping.struck
    if not table.sheet.struck or treatment == "read":
        return table
    used = [column.index for column in block.columns if column.role not in _SAY_NOTHING]
    struck_in = {
        row: columns
        for row, cells in table.rows
        if (columns := {i for i in used if cells[i] and (row, i) in table.sheet.struck})
    }
    if treatment is None:
        if struck_in and context.recorded:
            raise table.refusal(ask_about_struck(struck_in))
        return table
    objectives = {column.index for column in block.having(ColumnRole.OBJECTIVE)}
    results = objectives | {column.index for column in block.having(ColumnRole.UNCERTAINTY)}
    rows, skipped = [], set()
    for row, cells in table.rows:
        if columns := struck_in.get(row, set()):
            cells = ["" if index in columns else cell for index, cell in enumerate(cells)]
            if columns - results or not any(cells[index] for index in objectives):
                skipped.add(row)
        rows.append((row, cells))
    return replace(table, rows=rows).without(skipped, RowFate.STRUCK)
