"""What stays the same from one of a lab's files to the next: its sheets and headings."""

import re

from catloop.results.grid import grids_of
from catloop.tables.blocks import HEADER_WITHIN
from catloop.tables.numbers import stands_for_number
from catloop.tables.sheet import Sheet
from catloop.tables.unit_rows import units_in


def layout_of(sheet: Sheet) -> list[object]:
    """Return a sheet's name, headings and units, or the labels of its grids without digits."""
    if grids := list(grids_of(sheet)):
        return [sheet.name, [re.sub(r"\d+", "", " ".join(grid.labels)) for grid in grids]]
    rows = sheet.rows[:HEADER_WITHIN]
    index = max(range(len(rows)), key=lambda index: _heading_count(rows[index][1]))
    header = rows[index][1]
    units = units_in(header, rows[index + 1 :]) if rows[index + 1 :] else []
    return [sheet.name, list(filter(None, header)), list(filter(None, units))]


def _heading_count(cells: list[str]) -> int:
    """A header has more words than any row of data, since some of those are numbers."""
    return sum(cell != "" and not stands_for_number(cell) for cell in cells)
