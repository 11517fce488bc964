"""Units that stand apart from a column's heading: in titles, names, formats and other columns."""

import re
from collections.abc import Iterator
from pathlib import PurePath

from catloop.chemistry.units import converts, differs, looks_like_unit, with_slashes
from catloop.results.heading_units import BRACKETED, PLAINLY_UNIT
from catloop.results.headings import names_setting, names_unit
from catloop.results.plan import BlockPlan, Column, ColumnRole
from catloop.results.spare import sampled_cells
from catloop.tables.numbers import looks_numeric, starts_as_number
from catloop.tables.table import Table
from catloop.tables.text import LONGEST_HEADING, folded, split_unit

MOST_WORDS = 4  # of one unit, as in "g MeOH kg-1 h-1"
MOST_UNITS = 6  # different ones, in a column of units

_WORD = re.compile(r"[^\s,;:=()\[\]]+")
_FOOTNOTE_MARK = re.compile(r"[a-f]")
_SHORT_UNIT = re.compile(r"[VKMhs%]|min|fraction|[kmµμ]?[gL]")  # as a whole note
_QUANTITY = re.compile(r"(?<![\w.,])(\d+(?:[.,]\d+)?) ?([^\s\d,;()][^\s,;()]*)")
_LINKS = ("in", "en", "/")  # as in "values in V"
_ENGLISH = ("a", "as", "at", "in", "are")  # which Pint would take for units


def take_unit_columns(quantities: list[Column], block: BlockPlan, table: Table) -> None:
    """Find the unused columns that give a quantity's unit row by row.

    Only one with no heading or a word for "unit" does, since elsewhere V or K may be an element.
    """
    for column in block.having(ColumnRole.UNUSED):
        if column.heading and not names_unit(column.heading):
            continue
        units = _units_of(column, table)
        fitting = [each for each in quantities if any(_may_be_of(each, unit) for unit in units)]
        # A unit that fits no column is still about its neighbour, and is then each row's problem.
        is_foreign = not fitting and any(map(PLAINLY_UNIT.fullmatch, units))
        possible = quantities if is_foreign else fitting
        subjects = [each for each in possible if each.index == column.index - 1]
        if not subjects and column.heading and _is_about_none_other(column, block):
            subjects = [each for each in fitting if each.recorded_unit]
        if len(subjects) == 1 and not block.column(ColumnRole.UNIT, subjects[0].name):
            column.role = ColumnRole.UNIT
            column.name = subjects[0].name


def _may_be_of(quantity: Column, unit: str) -> bool:
    declared = quantity.recorded_unit
    return converts(unit, declared) if declared else looks_like_unit(unit)


def _is_about_none_other(units: Column, block: BlockPlan) -> bool:
    """Units beside a column that is not read may well be about that one."""
    unread = block.having(ColumnRole.UNUSED, ColumnRole.IGNORED)
    return all(abs(column.index - units.index) != 1 for column in unread)


def mentioned_units(column: Column, block: BlockPlan, table: Table) -> Iterator[tuple[str, str]]:
    """Yield each other unit of the column's quantity that the file mentions, and where it does."""
    names = {folded(split_unit(text)[0]) for text in (column.name, column.heading)}
    texts = [(text, "the file") for text in table.remarks]
    texts.append((table.sheet.name.replace("_", " "), "the sheet's name"))
    texts.append((PurePath(table.source).stem.replace("_", " "), "the file's name"))
    found = [(unit, place) for text, place in texts for unit in _units_in(text, names)]
    for other in block.having(ColumnRole.UNUSED, ColumnRole.NOTE, ColumnRole.UNIT):
        if other.role == ColumnRole.UNIT and other.name != column.name:
            continue
        place = f'column "{other.heading or other.index + 1}"'
        units = _units_of(other, table)
        is_headed_so = not other.heading or names_unit(other.heading)
        is_beside = abs(other.index - column.index) == 1 and not names_setting(other.heading)
        if is_headed_so or (is_beside and all(converts(x, column.recorded_unit) for x in units)):
            found += [(unit, place) for unit in units]
        for cell in sampled_cells(other, table):
            if looks_numeric(cell):
                continue
            found += [(unit, place) for unit in _units_in(cell, names)]
    return (pair for pair in found if differs(pair[0], column.recorded_unit))


def units_in_note(note: str, column: Column) -> list[tuple[str, str]]:
    """List the units that a row's note may give for a column, each after its number, if any."""
    if "convert" in note.casefold():  # as in "converted from mV"
        return []
    if _SHORT_UNIT.fullmatch(note):
        return [("", note)]
    names = {folded(split_unit(text)[0]) for text in (column.name, column.heading)}
    quantities = [pair for pair in _QUANTITY.findall(note) if PLAINLY_UNIT.fullmatch(pair[1])]
    return [("", unit) for unit in _units_in(note, names)] + quantities


def foreign_unit(column: Column, table: Table) -> str:
    """Return an unconvertible unit that a format shows, or that a title gives this very column."""
    name = re.escape(column.heading)
    pattern = re.compile(rf"(?<!\w){name}(?: in |:? ?[(\[]|: )([^()\[\],;]+)", re.IGNORECASE)
    titled = [found[1] for text in table.remarks if (found := pattern.search(text))]
    for text in (*sorted(table.labels_in(column.index)), *titled):
        words = text.strip(". ").split()[:MOST_WORDS]
        beginnings = [" ".join(words[:count]) for count in range(1, len(words) + 1)]
        unit = next(filter(PLAINLY_UNIT.fullmatch, beginnings), "")
        if unit and not any(converts(each, column.recorded_unit) for each in beginnings):
            return unit
    return ""


def units_in_formats(column: Column, table: Table) -> list[str]:
    """Return the units that number formats show in a column, as 0.00 "V" does."""
    units = []
    for label in sorted(table.labels_in(column.index)):
        words = label.strip("()[] ").split()[:MOST_WORDS]
        beginnings = [" ".join(words[:count]) for count in range(len(words), 0, -1)]
        if column.recorded_unit:  # of a label such as "V vs RHE"
            units += [text for text in beginnings if converts(text, column.recorded_unit)][:1]
        else:
            units += [text for text in beginnings if looks_like_unit(text)][:1]
    return [unit for unit in units if unit not in _ENGLISH]


def _units_of(column: Column, table: Table) -> list[str]:
    """Return a column's different cells, if they are few enough to be units, and no numbers."""
    cells = sampled_cells(column, table)
    has_numbers = any(starts_as_number(cell) and not cell.startswith("1/") for cell in cells)
    return [] if has_numbers or len(cells) > MOST_UNITS else cells


def _units_in(text: str, names: set[str]) -> Iterator[str]:
    """Yield what may be a unit in a line of text, unless it belongs to a number, as in "at 1 V".

    A word such as V, K or min counts only where a unit is expected: in brackets, or after "in", a
    word for "unit" or one of the column's `names`.
    """
    text = text[: 5 * LONGEST_HEADING]
    for bracketed in BRACKETED.findall(text):
        if not _FOOTNOTE_MARK.fullmatch(bracketed):
            yield bracketed.partition(" vs")[0].strip()
    if last := re.search(r"[a-z]{4}, (\w)$", text):  # as in "Potential, V"
        yield last[1]
    spaced = re.sub(r"\b(\w+)/", lambda x: f"{x[1]} " if folded(x[1]) in names else x[0], text)
    words = [word.rstrip(".") for word in _WORD.findall(spaced)]
    for index, word in enumerate(words):
        before = words[index - 1] if index else ""
        is_in_quantity = before[-1:].isdigit() and starts_as_number(before)
        if is_in_quantity or starts_as_number(word) or word in _ENGLISH:
            continue
        is_expected = before.casefold() in _LINKS or names_unit(before) or folded(before) in names
        for count in range(min(MOST_WORDS, len(words) - index), 0, -1):
            phrase = " ".join(words[index : index + count])
            if is_expected or PLAINLY_UNIT.fullmatch(phrase):
                yield with_slashes(phrase)
