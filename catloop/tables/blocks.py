"""Cut a sheet into blocks, each a header with the rows under it."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from functools import lru_cache
from itertools import pairwise
from typing import Self

from catloop.tables.numbers import looks_numeric, stands_for_number, starts_as_number
from catloop.tables.sheet import Row, Sheet
from catloop.tables.text import MISSING, folded, split_unit, splits, unguarded
from catloop.tables.unit_rows import LOOK_AHEAD, units_above, units_in

HEADER_WITHIN = 100  # rows that hold anything

_COMMENT = re.compile(r"#+\s+[^\W\d]")


class RowFate(StrEnum):
    """What becomes of a row that is not empty. The values are shown to the user.

    Each has a `note`, with which every ingest lists such rows. It is empty if no result is lost.
    """

    note: str

    def __new__(cls, value: str, note: str) -> Self:
        fate = str.__new__(cls, value)
        fate._value_ = value
        fate.note = note
        return fate

    READ = "read", ""
    TITLE = "title", ""
    HEADINGS = "headings", ""
    UNITS = "units", ""
    NO_RESULT = "no result", "Rows with no result, left out"
    WITHDRAWN = "rejected or retracted", "Rows marked rejected or retracted, left out"
    SUMMARY = "summary", "Rows taken for averages or totals, left out"
    REMARK = "remark", "Rows taken for remarks, left out"
    HIDDEN = "hidden", "Hidden rows, left out"
    STRUCK = "struck through", "Rows with struck-through cells, left out"
    NOT_READ = "not read", ""  # the whole block is named instead


@dataclass(frozen=True)
class Vocabulary:
    """The folded names that mark a header. `symbols`, such as Ni, may stand in cells as well."""

    headings: frozenset[str] = frozenset()
    symbols: frozenset[str] = frozenset()

    @classmethod
    def of(cls, headings: Iterable[str], symbols: Iterable[str] = ()) -> "Vocabulary":
        """Fold the names."""
        folded_symbols = frozenset(map(folded, symbols))
        return cls(frozenset(map(folded, headings)), folded_symbols)

    def headings_in(self, cells: list[str]) -> set[str]:
        """Return the headings among these cells, with or without a unit after them."""
        return {name for cell in cells for name in _names_in(cell) if name in self.headings}

    def symbols_in(self, cells: list[str]) -> set[str]:
        """Return the symbols among these cells, with or without a unit after them."""
        return {folded(split_unit(cell)[0]) for cell in cells} & self.symbols


@dataclass
class Block:
    """One table of a sheet. `set_aside` gives the fate of each of its rows that is not data."""

    header_row: int
    header: list[str]
    rows: list[Row] = field(default_factory=list)
    units: list[str] = field(default_factory=list)  # from a row of units, if there is one
    set_aside: dict[int, RowFate] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)  # the text of its titles and remarks

    def put_aside(self, row: Row, fate: RowFate) -> None:
        """Give a row of text its fate, and keep what it says."""
        self.set_aside[row[0]] = fate
        self.remarks.append(" ".join(filter(None, row[1])))


@lru_cache(maxsize=4096)
def _names_in(cell: str) -> frozenset[str]:
    beginnings = [cell, split_unit(cell)[0], *(start for start, _ in splits(cell))]
    return frozenset(map(folded, beginnings))


def _extent(cells: list[str]) -> int:
    return max((column + 1 for column, cell in enumerate(cells) if cell), default=0)


def _filled(cells: list[str]) -> int:
    return len(cells) - cells.count("")


def best_header(sheet: Sheet, vocabulary: Vocabulary) -> tuple[tuple[int, int, int], int]:
    """Find the first row that is most like a header. Returns its score, and its index."""
    rows = [cells for _, cells in sheet.rows[:HEADER_WITHIN]]
    if not rows:
        return (0, 0, 0), 0
    extents = Counter(map(_extent, rows))
    usual = max(extents, key=lambda extent: (extents[extent] * min(extent, 3), extent))

    def score(index: int) -> tuple[int, int, int]:
        cells = rows[index]
        numbers = sum(map(looks_numeric, cells))
        if 2 * numbers > _filled(cells):
            return 0, 0, 0
        headings = vocabulary.headings_in(cells)
        known = len(headings)
        numbers_follow = any(any(map(starts_as_number, row)) for row in rows[index + 1 : index + 3])
        if headings or (not numbers and (numbers_follow or not index)):
            known += len(vocabulary.symbols_in(cells))
        is_half_split = sheet.separator == "," and any(";" in x or "\t" in x for x in cells)
        is_sparse = 2 * _filled(cells) <= _extent(cells)
        width = 1 if is_half_split or is_sparse else min(_extent(cells), usual)
        is_named = bool(headings) and _filled(cells) >= min(2, usual)
        return is_named, known, width

    best = max(range(len(rows)), key=score)
    return score(best), best


def blocks_of(sheet: Sheet, vocabulary: Vocabulary) -> list[Block]:
    """Return the sheet's blocks from top to bottom. Every row is in exactly one."""
    rows = sheet.rows
    main = best_header(sheet, vocabulary)[1]
    headings = set(rows[main][1]) if rows else set()
    starts = [
        index
        for index in range(len(rows))
        if index == main
        or _starts_block(rows, index, vocabulary, is_below_main=index > main)
        or (rows[index][1][0] in headings and _reorders(rows[index][1], rows[main][1]))
    ]
    if main + 1 in starts and units_in(rows[main][1], rows[main + 1 : main + 1 + LOOK_AHEAD]):
        starts.remove(main + 1)
    blocks: list[Block] = []
    titles = rows[: starts[0]]
    for start, end in pairwise([*starts, len(rows)]):
        number, header = rows[start]
        body = rows[start + 1 : end]
        next_titles = _pop_titles(body) if end < len(rows) else []
        block = Block(number, _cleaned(header), set_aside={number: RowFate.HEADINGS})
        for title in titles:
            block.put_aside(title, RowFate.TITLE)
        _fill(block, body)
        if titles and not block.units and (units := units_above(titles[-1][1])):
            block.units = units
            block.set_aside[titles[-1][0]] = RowFate.UNITS
        if blocks and not titles and _continues(blocks[-1], block):
            blocks[-1].rows += block.rows
            blocks[-1].set_aside |= block.set_aside
        else:
            blocks.append(block)
        titles = next_titles
    return blocks


def _starts_block(
    rows: list[Row], index: int, vocabulary: Vocabulary, *, is_below_main: bool
) -> bool:
    cells = rows[index][1]
    if not cells[0] and _heads_grid(rows, index):
        return True
    if any(map(looks_numeric, cells)) or _filled(cells) < 2:
        return False
    following = [row for _, row in rows[index + 1 : index + 3]]
    over_numbers = [
        cell
        for column, cell in enumerate(cells)
        if cell.casefold() not in MISSING
        and not stands_for_number(cell)
        and any(starts_as_number(row[column]) for row in following if column < len(row))
    ]
    known = {folded(split_unit(cell)[0]) for cell in cells} & vocabulary.headings
    if known and len(known) + len(vocabulary.symbols_in(cells)) > 1:
        return is_below_main or bool(over_numbers)
    if {folded(split_unit(cell)[0]) for cell in over_numbers} & vocabulary.headings:
        return True
    if not is_below_main or not over_numbers:
        return False
    return bool(known) or _interrupts_numbers(rows, index, vocabulary)


def _reorders(cells: list[str], header: list[str]) -> bool:
    """Say whether the row has the header's cells in another order, and so heads another table."""
    return cells != header and sorted(cells) == sorted(header)


def _repeats(cells: list[str], header: list[str]) -> bool:
    """Say whether the row is the header again, as where two files were joined."""
    if cells[0].lstrip("\ufeff").casefold() != header[0].casefold():
        return False
    return [*map(folded, cells[: _extent(cells)])] == [*map(folded, header[: _extent(header)])]


def _heads_grid(rows: list[Row], index: int) -> bool:
    """Say whether the row numbers a plate's columns, with the plate's row A under it."""
    below = [cells[0] for _, cells in rows[index + 1 : index + 2]]
    return below == ["A"] and [cell.lstrip("0") for cell in rows[index][1][1:3]] == ["1", "2"]


def _interrupts_numbers(rows: list[Row], index: int, vocabulary: Vocabulary) -> bool:
    """Unknown headings show by standing in columns of numbers. "Ni-Fe, leak" is only a bad row."""
    number, cells = rows[index]
    earlier = reversed(rows[max(0, index - LOOK_AHEAD) : index])
    previous_number, previous = next((row for row in earlier if _filled(row[1]) > 1), (number, []))
    words = [
        cell
        for cell, above in zip(cells, previous, strict=False)
        if looks_numeric(above) and cell.casefold() not in MISSING and not stands_for_number(cell)
    ]
    if vocabulary.symbols_in(words):
        return True
    parts = re.findall(r"[A-Z][a-z]?(?![a-z])|\d", " ".join(cells))
    may_name_sample = any(part.isdigit() or folded(part) in vocabulary.symbols for part in parts)
    is_set_off = number > previous_number + 1
    return is_set_off and (len(words) > 1 or (len(words) == 1 and not may_name_sample))


def _cleaned(header: list[str]) -> list[str]:
    headings = [unguarded(heading) for heading in header]
    headings[0] = re.sub(r"^#\s*(?=[^\W\d])", "", headings[0])  # as NumPy writes a header
    return headings


def _pop_titles(body: list[Row]) -> list[Row]:
    """Take the lines of text at the end of a block, which are the title of the next."""
    titles: list[Row] = []
    while body and _filled(body[-1][1]) == 1:
        titles.insert(0, body.pop())
    return titles


def _continues(block: Block, following: Block) -> bool:
    """Say whether the header is only repeated, as on each page of a printout."""
    same_units = not following.units or following.units == block.units
    follows_at_once = not block.rows or following.header_row == block.rows[-1][0] + 1
    return following.header == block.header and same_units and follows_at_once


def _fill(block: Block, body: list[Row]) -> None:
    if body and (units := units_in(block.header, body)):
        block.units = units
        block.set_aside[body[0][0]] = RowFate.UNITS
        body = body[1:]
    footer = _footer_start(block, body)
    for index, row in enumerate(body):
        if index >= footer or (row[1][0].startswith("#") and _is_comment(row[1])):
            block.put_aside(row, RowFate.REMARK)
        elif _repeats(row[1], block.header):
            block.set_aside[row[0]] = RowFate.HEADINGS
        else:
            block.rows.append(row)


def _is_comment(cells: list[str]) -> bool:
    """A label such as #2 makes no comment of its row."""
    return bool(_COMMENT.match(cells[0])) and not any(map(stands_for_number, cells[1:]))


def _footer_start(block: Block, body: list[Row]) -> int:
    """Return where the sentences under a table begin, such as "Measured by Ana on Friday"."""
    start = len(body)
    while start > 1 and _filled(block.header) > 1:
        cells = body[start - 1][1]
        is_sentence = _filled(cells) == 1 and (len(cells[0].split()) > 2 or ": " in cells[0])
        if not is_sentence or _filled(body[0][1]) == 1:
            break
        start -= 1
    return start
