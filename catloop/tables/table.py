"""Find the table in a file: its sheet or separator, its header and its rows."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from pathlib import Path

import numpy as np

from catloop.arrays import Floats
from catloop.errors import DataError, suggestion
from catloop.tables.numbers import decimal_mark, looks_numeric, to_number
from catloop.tables.sheets import Row, Sheet, read_bytes, sheets_of

HEADER_WITHIN = 100  # rows that hold anything
MISSING = frozenset({"", "-", "–", "—", "na", "n/a", "n.a.", "nan", "none", "null"})

_UNIT = re.compile(r"\s*(\([^()]*\)|\[[^\[\]]*\]|/\s*%|%)$")
_SUMMARY = re.compile(r"(grand )?(totals?|sum|average|avg|mean|std|stdev|sd)[.:]?", re.IGNORECASE)
_GUARDED = re.compile(r"'(?=[=+\-@])")  # how `writing` keeps text from becoming a formula


def folded(name: str) -> str:
    """What is left of a name without letter case, spacing and the like."""
    return re.sub(r"[\s_\-\u200b\ufeff]+", "", unicodedata.normalize("NFKC", name)).casefold()


def unguarded(cell: str) -> str:
    return cell[1:] if _GUARDED.match(cell) else cell


def without_unit(name: str) -> str:
    return _UNIT.sub("", name)


@dataclass(frozen=True)
class Table:
    source: str
    header: list[str]
    rows: list[Row]  # each as long as the header
    decimal: str | None = None  # known beforehand, or else worked out from the cells

    def match(self, names: Collection[str], skipped: Collection[int] = ()) -> dict[str, int]:
        """Find each name's column: spelled exactly, or in another case, or with a unit after it."""
        found: dict[str, int] = {}
        for key, wanted in (
            (str, str),
            (folded, folded),
            (lambda x: folded(without_unit(x)), folded),
        ):
            taken = {*found.values(), *skipped}
            free: dict[str, list[int]] = {}
            for column, heading in enumerate(self.header):
                if column not in taken:
                    free.setdefault(key(heading), []).append(column)
            for name in names:
                columns = [] if name in found else free.pop(wanted(name), [])
                if len(columns) > 1:
                    where = " and ".join(f'{c + 1} ("{self.header[c]}")' for c in columns)
                    raise DataError(self.source, f'columns {where} could each be "{name}".')
                if columns:
                    found[name] = columns[0]
        return found

    def require(self, names: Collection[str]) -> dict[str, int]:
        found = self.match(names)
        if missing := [name for name in names if name not in found]:
            raise DataError(self.source, [self.lacks(name) for name in missing])
        return found

    def lacks(self, name: str) -> str:
        return f'there is no column "{name}".{suggestion(name, self.header)}'

    def at(self, row: int, column: int) -> str:
        return f'row {row}, column "{self.header[column] or column + 1}"'

    @cached_property
    def _marks(self) -> dict[int, str | None]:
        cells = [set(column) for column in zip(*(cells for _, cells in self.rows), strict=True)]
        own = [decimal_mark(c for c in column if "." in c or "," in c) for column in cells]
        proven = set(own) - {None}
        shared = proven.pop() if len(proven) == 1 else None
        return {column: mark or shared for column, mark in enumerate(own)}

    def number(self, cell: str, column: int) -> float:
        return to_number(cell, self.decimal or self._marks[column])

    def numbers(self, column: int) -> Floats:
        """A column in which every cell must be a number."""
        values, problems = [], []
        for row, cells in self.rows:
            try:
                values.append(self.number(cells[column], column))
            except ValueError as error:
                problems.append(f"{self.at(row, column)}: {error}")
        if problems:
            raise DataError(self.source, problems)
        return np.array(values)


def read_table(path: Path, expected: Collection[str] = ()) -> Table:
    return parse_table(read_bytes(path), path.name, expected)


def parse_table(
    content: bytes,
    source: str,
    expected: Collection[str] = (),
    sheet_name: str | None = None,
    decimal: str | None = None,
) -> Table:
    """Take as header the first row that holds the most expected names."""
    sheets = chosen_sheets(content, source, sheet_name)
    wanted = {folded(name) for name in expected}
    ranked = sorted(
        ((*_find_header(sheet, wanted), sheet) for sheet in sheets),
        key=lambda x: x[0],
        reverse=True,
    )
    (known, width), (header_row, header), sheet = ranked[0]
    if not width:
        raise DataError(source, "holds no table.")
    rivals = [other.name for fit, _, other in ranked if fit[1] and fit[0] == known]
    if sheet.name and len(rivals) > 1:
        names = " and ".join(f'"{name}"' for name in rivals)
        raise DataError(source, f"sheets {names} could each be the table. Name or keep one.")
    header = [unguarded(heading) for heading in header]
    return Table(source, header, _body(sheet, header_row, header, source), decimal)


def chosen_sheets(content: bytes, source: str, sheet_name: str | None) -> list[Sheet]:
    sheets = sheets_of(content, source)
    names = [sheet.name for sheet in sheets]
    if sheet_name and any(names):
        sheets = [sheet for sheet in sheets if folded(sheet.name) == folded(sheet_name)]
        if not sheets:
            raise DataError(source, f'has no sheet "{sheet_name}".{suggestion(sheet_name, names)}')
    if not sheets:
        raise DataError(source, "holds no table.")
    return sheets


def _find_header(sheet: Sheet, wanted: set[str]) -> tuple[tuple[int, int], Row]:
    rows: list[Row] = []
    # A wrong separator can make a good file unreadable. The right one's errors show in `_body`.
    with suppress(DataError) if sheet.separator else nullcontext():
        rows.extend(islice(sheet.rows(), HEADER_WITHIN))
    if not rows:
        return (0, 0), (0, [])
    usual = Counter(sum(map(bool, cells)) for _, cells in rows).most_common(1)[0][0]

    def fit(row: Row) -> tuple[int, int]:
        cells = [cell for cell in row[1] if cell]
        known = wanted & {*map(folded, cells), *(folded(without_unit(cell)) for cell in cells)}
        mostly_words = 2 * sum(map(looks_numeric, cells)) <= len(cells)
        half_split = sheet.separator == "," and any(";" in cell or "\t" in cell for cell in cells)
        is_possible = known or (mostly_words and not half_split)
        return len(known), min(len(cells), usual) if is_possible else 0

    best = max(rows, key=fit)
    return fit(best), best


def _body(sheet: Sheet, header_row: int, header: list[str], source: str) -> list[Row]:
    rows, problems = [], []
    width = len(header)
    for number, cells in sheet.rows():
        if number <= header_row or cells == header:
            continue
        if cells[0].startswith("#") and not any(map(looks_numeric, cells[1:])):
            continue
        if sheet.separator and any(cells[width:]):
            problems.append(
                f"row {number}: has {len(cells)} cells but the header has {width}. "
                f'Is there a stray "{sheet.separator}", such as a decimal comma?'
            )
        if len(cells) != width:
            cells = list(islice(chain(cells, [""] * width), width))
        rows.append((number, cells))
    if problems:
        raise DataError(source, problems)
    while rows and _SUMMARY.fullmatch(next(filter(None, rows[-1][1]), "")):
        rows.pop()
    return rows
