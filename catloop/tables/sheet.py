"""A worksheet or text file as rows of cells, before anything is known of its meaning."""

import re
from dataclasses import dataclass, field

MAX_BYTES = 200_000_000
MAX_ROWS = 1_000_000
MAX_COLUMNS = 2_000
MAX_CELLS = 50_000_000
UNCALCULATED = "=…"  # stands for a formula whose value was never saved

Row = tuple[int, list[str]]  # its number as a spreadsheet shows it, and its stripped cells
Place = tuple[int, int]  # a row's number, and a column's index from 0

_INVISIBLE = re.compile("[\u200b\u200e\u200f\u2060\ufeff\x00\x1a]")


@dataclass
class Sheet:
    """The rows that hold anything. Text has no `name`, and a worksheet no `separator`."""

    name: str = ""
    separator: str = ""
    rows: list[Row] = field(default_factory=list)
    is_hidden: bool = False
    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: set[int] = field(default_factory=set)
    struck: set[Place] = field(default_factory=set)  # cells whose text is struck through
    merged_down: set[Place] = field(default_factory=set)  # each holds a copy of the cell above
    merged_across: set[Place] = field(default_factory=set)  # blank, under a cell to the left
    comments: dict[Place, str] = field(default_factory=dict)  # only of .xlsx files
    ends_mid_line: bool = False
    _cell_count: int = 0

    def add_row(self, number: int, cells: list[str]) -> None:
        """Keep the row unless it is empty. Raises ValueError past the limits on size."""
        if not any(cells):
            return
        self._cell_count += len(cells)
        if number > MAX_ROWS or self._cell_count > MAX_CELLS or any(cells[MAX_COLUMNS:]):
            limits = f"{MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns or {MAX_CELLS:,} cells"
            raise ValueError(f"row {number}: the table is past the limit of {limits}")
        self.rows.append((number, cells))

    def merge(self, ranges: list[tuple[Place, Place]]) -> None:
        """Apply merged ranges, each from its first cell to its last, once all rows are there."""
        cells_of = dict(self.rows) if ranges else {}
        last_row = max(cells_of, default=0)
        for (top, left), (bottom, right) in ranges:
            first = cells_of.get(top, [])[left : left + 1]
            if not any(first):
                continue
            for number in range(top, min(bottom, last_row) + 1):
                covered = range(left + 1, min(right + 1, MAX_COLUMNS))
                self.merged_across.update((number, column) for column in covered)
                if number > top and number in cells_of:
                    cells = cells_of[number]
                    cells += [""] * (left + 1 - len(cells))
                    cells[left] = first[0]
                    self.merged_down.add((number, left))


def visible(text: str) -> str:
    """Drop the characters that take up no room, such as zero-width spaces."""
    return _INVISIBLE.sub("", text)


def text_cell(value: object) -> str:
    """Make the cell for anything but a number."""
    return "" if value is None else visible(str(value)).strip()
