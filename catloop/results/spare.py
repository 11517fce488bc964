"""The columns that have no role yet, and what their cells hold."""

import re
from itertools import islice

from catloop.results.plan import BlockPlan, Column, ColumnRole
from catloop.tables.numbers import starts_as_number
from catloop.tables.table import Table
from catloop.tables.text import MISSING

SAMPLED_CELLS = 200  # distinct ones, which decide what a column holds


def spare_columns(block: BlockPlan) -> list[Column]:
    """Return the columns that have a heading and no role."""
    return [column for column in block.having(ColumnRole.UNUSED) if column.heading]


def sampled_cells(column: Column, table: Table) -> list[str]:
    """Return a column's first distinct cells that are not missing. Na may be sodium, and stays."""
    gaps = MISSING - {"na"}
    distinct = dict.fromkeys(table.cells(column.index))
    return list(islice((cell for cell in distinct if cell.casefold() not in gaps), SAMPLED_CELLS))


def is_nonzero(cell: str) -> bool:
    """Say whether a cell has a digit other than 0."""
    return re.search("[1-9]", cell) is not None


def holds_amounts(column: Column, table: Table) -> bool:
    """Say whether a column mostly holds numbers, of which not all are zero."""
    cells = sampled_cells(column, table)
    return 2 * sum(map(starts_as_number, cells)) > len(cells) and any(map(is_nonzero, cells))
