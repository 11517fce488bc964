"""A table of a file: its headings, its rows, and the numbers in them."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from catloop.arrays import Floats
from catloop.errors import DataError, Problem, suggestion
from catloop.tables.blocks import Block, RowFate, Vocabulary, best_header, blocks_of
from catloop.tables.numbers import (
    LARGEST,
    Ambiguity,
    AmbiguousNumber,
    Marks,
    TypedNumber,
    needs_marks,
    proven_marks,
    settled_marks,
    split_quantity,
    to_number,
)
from catloop.tables.sheet import Row, Sheet
from catloop.tables.sheets import read_bytes, sheets_of
from catloop.tables.summaries import find_summaries
from catloop.tables.text import MISSING, folded, split_unit, unguarded

__all__ = [
    "MISSING",
    "Table",
    "folded",
    "header_fit",
    "named_sheets",
    "parse_table",
    "read_table",
    "tables_of",
    "unguarded",
]
_THREE_DECIMALS = re.compile(r"-?[1-9][0-9]{0,2}\.[0-9]{3}")


@dataclass(frozen=True)
class Table:
    """One block of a sheet. Columns go by their index, and rows by their number in the file."""

    source: str
    header: list[str]
    rows: list[Row]  # each as long as the header
    decimal: str | None = None  # the user's decimal mark; otherwise the cells tell
    decimal_key_in: str = ""  # the table of settings that takes `decimal`, for messages
    number_columns: Collection[int] | None = None  # those that tell the mark; by default, all
    sheet: Sheet = field(default_factory=Sheet)
    sheet_name: str | None = None  # only where the file has several
    header_row: int = 1
    units: Sequence[str] = ()  # from a row of units
    set_aside: dict[int, RowFate] = field(default_factory=dict)  # its rows that are not data
    remarks: Sequence[str] = ()
    faults: dict[int, str] = field(default_factory=dict)  # lines that are too long or cut off
    spare_separators: Collection[int] = ()  # lines with more cells than the header, all blank

    def match(self, names: Collection[str], skipped: Collection[int] = ()) -> dict[str, int]:
        """Find each name's column: spelled exactly, or in another case, or with a unit after it."""
        found: dict[str, int] = {}
        comparisons: list[tuple[Callable[[str], str], Callable[[str], str]]] = [
            (str, str),
            (folded, folded),
            (lambda heading: split_unit(heading)[0], str),
            (lambda heading: folded(split_unit(heading)[0]), folded),
        ]
        for heading_key, name_key in comparisons:
            taken = {*found.values(), *skipped}
            free: dict[str, list[int]] = {}
            for column, heading in enumerate(self.header):
                if heading and column not in taken:
                    free.setdefault(heading_key(heading), []).append(column)
            for name in names:
                columns = [] if name in found else free.pop(name_key(name), [])
                if len(columns) > 1:
                    raise self.refusal(self.rivals(columns, name))
                if columns:
                    found[name] = columns[0]
        return found

    def rivals(self, columns: Sequence[int], name: str) -> str:
        """Say that several columns could hold one thing."""
        where = " and ".join(f'{column + 1} ("{self.header[column]}")' for column in columns)
        return f'columns {where} could each be "{name}". Rename or ignore all but one.'

    def require(self, names: Collection[str]) -> dict[str, int]:
        """Like `match`, but raise DataError if a name has no column."""
        found = self.match(names)
        if missing := [name for name in names if name not in found]:
            raise self.refusal(*map(self.lacks, missing))
        return found

    def lacks(self, name: str) -> str:
        """Say that there is no such column, and suggest the nearest heading."""
        return f'there is no column "{name}".{suggestion(name, self.header)}'

    def at(self, row: int, column: int) -> str:
        """Name a cell's place for a message."""
        return f'row {row}, column "{self.header[column] or column + 1}"'

    def problem(self, cause: object, row: int | None = None, column: int | None = None) -> Problem:
        """Locate a problem in this table."""
        heading = None if column is None else self.header[column] or str(column + 1)
        return Problem(str(cause), row, heading, self.sheet_name)

    def refusal(self, *causes: str) -> DataError:
        """Make the error for what is wrong with the table as a whole."""
        return DataError(self.source, [self.problem(cause) for cause in causes])

    def cells(self, column: int) -> list[str]:
        """Return the cells of one column."""
        return [cells[column] for _, cells in self.rows]

    def labels_in(self, column: int) -> set[str]:
        """Return the texts that number formats show beside a column's numbers, such as "mV"."""
        if self.sheet.separator:
            return set()
        labels = {cell.labels for cell in self.cells(column) if isinstance(cell, TypedNumber)}
        return {text for pair in labels for text in pair if text}

    def unit_under(self, column: int) -> str:
        """Return what the row of units gives for a column, if anything."""
        return self.units[column] if column < len(self.units) else ""

    def without(self, rows: Collection[int], fate: RowFate) -> "Table":
        """Return the table with these rows set aside."""
        if not rows:
            return self
        kept = [row for row in self.rows if row[0] not in rows]
        return replace(self, rows=kept, set_aside=self.set_aside | dict.fromkeys(rows, fate))

    @cached_property
    def _marks(self) -> list[Marks]:
        columns = range(len(self.header))
        telling = columns if self.number_columns is None else self.number_columns
        nothing = Marks(frozenset(), frozenset())
        own = [proven_marks(self.cells(c)) if c in telling else nothing for c in columns]
        whole = Marks(
            frozenset().union(*(marks.decimal for marks in own)),
            frozenset().union(*(marks.grouping for marks in own)),
        )
        # Spreadsheets write semicolons in the countries where a point separates thousands.
        usual = None if self.sheet.separator == ";" else "."
        return [settled_marks(marks, whole, self.decimal, usual) for marks in own]

    def number(self, cell: str, column: int) -> float:
        """Read a cell that is a bare number, or raise ValueError."""
        if isinstance(cell, TypedNumber) and not cell.unit:
            return self.quantity(cell, column)[0]
        if not needs_marks(cell):
            return to_number(cell)
        try:
            return to_number(cell, self._marks[column])
        except AmbiguousNumber as error:
            if self.decimal or not self.decimal_key_in:
                raise Ambiguity(f"{error} Write it without the mark, or add a zero.") from None
            raise Ambiguity(f"{error} {error.advice(self.decimal_key_in)}") from None

    def quantity(self, cell: str, column: int) -> tuple[float, str]:
        """Read a number and the unit written after it, if any. Raises ValueError."""
        if isinstance(cell, TypedNumber):
            if abs(cell.value) > LARGEST:
                raise ValueError(f'"{cell}" is too large.')
            if cell.labels.before and cell.labels.limit_sign:
                raise ValueError(
                    f'holds {cell.value:g}, but its format shows "{cell.labels.before}". For a '
                    f'limit, type it as text, as in "{cell}". For a value, clear the format.'
                )
            return cell.value, cell.unit
        if _THREE_DECIMALS.fullmatch(cell) and "." in self._marks[column].decimal:
            return float(cell), ""  # a usual cell, which the general way reads slowly
        text, unit = split_quantity(cell)
        return self.number(text, column), unit

    def numbers(self, column: int) -> Floats:
        """Read a column in which every cell must be a number."""
        values, problems = [], []
        for row, cells in self.rows:
            try:
                values.append(self.number(cells[column], column))
            except ValueError as error:
                problems.append(self.problem(error, row, column))
        if problems:
            raise DataError(self.source, problems)
        return np.array(values)


def tables_of(sheet: Sheet, source: str, vocabulary: Vocabulary) -> list[Table]:
    """Return one table for each block of the sheet."""
    return [_table(block, sheet, source) for block in blocks_of(sheet, vocabulary)]


def _table(block: Block, sheet: Sheet, source: str) -> Table:
    header = block.header
    if not sheet.separator:  # a worksheet may have cells to the right of its last heading
        widest = max((len(cells) for _, cells in block.rows), default=0)
        header = header + [""] * (widest - len(header))
    width = len(header)
    rows, faults, spare_separators = [], {}, set()
    for number, cells in block.rows:
        if any(cells[width:]):
            faults[number] = (
                f"has {len(cells)} cells but the header has {width}. "
                f'Is there a stray "{sheet.separator}", such as a decimal comma?'
            )
        elif len(cells) > width:
            spare_separators.add(number)
        rows.append((number, cells if len(cells) == width else (cells + [""] * width)[:width]))
    if _is_cut_off(block, sheet):
        faults[block.rows[-1][0]] = "looks cut off. If it is whole, end it with a line break."
    return Table(
        source,
        header,
        rows,
        sheet=sheet,
        header_row=block.header_row,
        units=block.units,
        set_aside=block.set_aside,
        remarks=block.remarks,
        faults=faults,
        spare_separators=spare_separators,
    )


def _is_cut_off(block: Block, sheet: Sheet) -> bool:
    """Say whether the file ends without a line break, in a line that is shorter than the rest."""
    if not (sheet.ends_mid_line and block.rows and block.rows[-1] == sheet.rows[-1]):
        return False
    *others, last = (cells for _, cells in block.rows)
    if len(last) < min(map(len, [block.header, *others])):
        return bool(others)
    if re.fullmatch(r"-?\d+([.,]|[.,]?\d*[eE][+-]?)", last[-1]):
        return True
    places = {_decimal_places(cells[-1]) for cells in others}
    is_uniform = len(others) >= 3 and len(places) == 1
    return is_uniform and 0 <= _decimal_places(last[-1]) < places.pop()


def _decimal_places(cell: str) -> int:
    number = re.fullmatch(r"-?\d+(?:[.,](\d+))?", cell)
    return len(number[1] or "") if number else -1


def named_sheets(sheets: list[Sheet], names: Sequence[str], source: str) -> list[Sheet]:
    """Return the sheets with these names. With none, or in text, return all that are visible."""
    if not names or "*" in names or not any(sheet.name for sheet in sheets):
        return [sheet for sheet in sheets if not sheet.is_hidden]
    by_name = {folded(sheet.name): sheet for sheet in sheets}
    for name in names:
        if folded(name) not in by_name:
            hint = suggestion(name, (sheet.name for sheet in sheets))
            raise DataError(source, f'has no sheet "{name}" that holds anything.{hint}')
    return [sheet for sheet in sheets if folded(sheet.name) in map(folded, names)]


def read_table(path: Path, expected: Collection[str] = ()) -> Table:
    """Read a file that holds one table, whose header has some of the `expected` names."""
    return parse_table(read_bytes(path), path.name, Vocabulary.of(expected))


def parse_table(
    content: bytes, source: str, vocabulary: Vocabulary, sheet_name: str | None = None
) -> Table:
    """Return the one table of a file, without its totals. Raises DataError if it has rivals."""
    sheets = sheets_of(content, source, partial(header_fit, vocabulary))
    chosen = named_sheets(sheets, [sheet_name] if sheet_name else [], source)
    tables = [table for sheet in chosen for table in tables_of(sheet, source, vocabulary)]
    if not tables:
        raise DataError(source, "holds no table.")

    def known(table: Table) -> int:
        return len(vocabulary.headings_in(table.header) | vocabulary.symbols_in(table.header))

    table = max(tables, key=lambda each: (known(each), len(each.rows)))
    rivals = [
        each
        for each in tables
        if each is table or (each.rows and 2 * known(each) >= known(table) and _alike(each, table))
    ]
    if len(rivals) > 1:
        places = " and ".join(_place(each) for each in rivals)
        raise DataError(source, f"{places} could each be the table. Keep one, or join them.")
    if table.faults:
        raise DataError(source, [table.problem(cause, row) for row, cause in table.faults.items()])
    return table.without(find_summaries(table.rows).certain, RowFate.SUMMARY)


def header_fit(vocabulary: Vocabulary, sheet: Sheet) -> tuple[int, int, int]:
    """Score how well the sheet's best row serves as a header."""
    return best_header(sheet, vocabulary)[0]


def _alike(table: Table, other: Table) -> bool:
    """Say whether the two share a heading, as a second month does and a page of notes does not."""
    return bool({*map(folded, table.header)} & {*map(folded, other.header)} - {""})


def _place(table: Table) -> str:
    start = f"row {table.header_row}"
    return f'sheet "{table.sheet.name}" from {start}' if table.sheet.name else f"that from {start}"
