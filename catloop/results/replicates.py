"""Refuse rows that would become replicates although something in the file tells them apart."""

import math
import re
from bisect import bisect
from collections.abc import Hashable, Iterator

from catloop.errors import DataError
from catloop.results import headings
from catloop.results.entries import Entry
from catloop.results.plan import BlockPlan, Column
from catloop.results.set_columns import (
    Evidence,
    evidence_of_settings,
    labels_samples,
    names_choice,
    states_in,
)
from catloop.results.spare import spare_columns
from catloop.tables.blocks import RowFate
from catloop.tables.numbers import starts_as_number
from catloop.tables.table import Table
from catloop.tables.text import MISSING, folded

SAME_SETTING = 0.01  # a logged temperature or pressure wanders by less than this share
DISAGREEMENT = 0.15  # between replicates, as a share of the objective's largest value in the table

# A caption that only says when the rows under it were measured.
_IN_TIME = re.compile(
    r"^\W*(week|day|run|batch|plate|series|set|round|repeat|replicate|retest|duplicate)s?\W*\d*\W*$"
    r"|^\W*\d{1,4}[-./]\d{1,2}[-./]\d{1,4}\W*$",
    re.IGNORECASE,
)


def subject_of(entry: Entry) -> Hashable:
    """Return what the entry is about, such that rows of one sample or candidate are equal."""
    if entry.sample_id or entry.by_position or entry.known:
        return entry.sample_id.casefold() or entry.position or entry.known
    amounts = frozenset((name, amount) for name, amount in entry.amounts.items() if amount)
    return amounts, frozenset(entry.conditions.items())


def refuse_false_replicates(block: BlockPlan, table: Table, entries: list[Entry]) -> None:
    """Rows of one candidate at 300 and 400 °C are no replicates, though the column is not used."""
    suspects = []
    for column in spare_columns(block):
        evidence = evidence_of_settings(column, table)
        if evidence != Evidence.NONE:
            suspects.append((column, evidence))
    labels = [x for x in spare_columns(block) if _tells_states(x, table)]
    if not suspects and not labels:
        return
    cells_of = dict(table.rows)
    for rows, disagree in _replicate_rows(entries):
        for column, evidence in suspects:
            if evidence == Evidence.WEAK and not disagree:
                continue
            blank_is_value = names_choice(column.heading)  # such as no additive
            cells = [(row, cells_of[row][column.index]) for row in rows]
            stated = [(row, cell) for row, cell in cells if blank_is_value or not _is_gap(cell)]
            for other in stated[1:]:
                if other[1] != stated[0][1] and _differ(stated[0][1], other[1], column, table):
                    raise _refusal(stated[0], other, column, table)
        for column in labels:
            first, *others = [(row, cells_of[row][column.index]) for row in rows]
            for other in others:
                if states_in(other[1]) != states_in(first[1]):
                    raise _refusal(first, other, column, table)


def _tells_states(column: Column, table: Table) -> bool:
    return labels_samples(column.heading) and bool(states_in(" ".join(table.cells(column.index))))


def _refusal(
    first: tuple[int, str], other: tuple[int, str], column: Column, table: Table
) -> DataError:
    """Make the error for two rows, each given with its cell in the column."""
    cause = (
        f'has "{other[1]}" where row {first[0]} has "{first[1]}" for the same candidate, so the '
        "two may not be replicates. If it is a condition of the measurement, set [results] "
        f'conditions = ["{column.heading}"]; if it does not matter, list it under ignore. An input '
        "belongs under [space.conditions], and different quantities each need their own column."
    )
    return DataError(table.source, [table.problem(cause, other[0], column.index)])


def _replicate_rows(entries: list[Entry]) -> Iterator[tuple[list[int], bool]]:
    """Group the rows that give one objective of one subject under the same conditions.

    Each group comes with whether its values disagree by more than replicates usually do.
    """
    groups: dict[tuple[Hashable, str, str], list[tuple[int, float | None]]] = {}
    largest: dict[str, float] = {}
    for entry in entries:
        subject = subject_of(entry)
        for _, (name, value, _, conditions, _) in entry.measurements:
            groups.setdefault((subject, name, conditions), []).append((entry.row, value))
            largest[name] = max(largest.get(name, 0), abs(value or 0))
    for (_, name, _), group in groups.items():
        if len(group) > 1:
            values = [value for _, value in group if value is not None]
            spread = max(values, default=0) - min(values, default=0)
            yield [row for row, _ in group], spread > DISAGREEMENT * largest[name]


def _is_gap(cell: str) -> bool:
    """Say whether a cell leaves its value unstated. "none" states that there was nothing."""
    return cell.casefold() in MISSING and cell.casefold() != "none"


def _differ(cell: str, other: str, column: Column, table: Table) -> bool:
    if folded(cell) == folded(other) and not starts_as_number(cell):
        return False
    if {cell.casefold(), other.casefold()} <= MISSING | {"0"}:
        return False
    if not (starts_as_number(cell) and starts_as_number(other)):
        return True
    try:
        value, unit = table.quantity(cell, column.index)
        other_value, other_unit = table.quantity(other, column.index)
    except ValueError:
        return True
    has_other_unit = bool(unit and other_unit) and folded(unit) != folded(other_unit)
    return has_other_unit or not math.isclose(value, other_value, rel_tol=SAME_SETTING)


def refuse_replicates_across_captions(table: Table, entries: list[Entry]) -> None:
    """A line such as "T = 400 °C" within a table sets the rows under it apart from those above.

    So does any other, such as "Phosphides", if it is no date or count and the results disagree.
    """
    captions = [
        (row, "".join(cells))
        for row, cells in (table.sheet.rows if len(table.set_aside) > 1 else ())
        if table.set_aside.get(row) in (RowFate.NO_RESULT, RowFate.REMARK)
        and len(cells) - cells.count("") == 1
        and not _IN_TIME.search("".join(cells))
    ]
    if not captions:
        return
    for rows, disagree in _replicate_rows(entries):
        for row, text in captions[bisect(captions, (rows[0],)) : bisect(captions, (rows[-1],))]:
            is_prose = re.search("[a-z]{4}", text)  # and no ID or formula whose result is blank
            if (disagree and is_prose) or headings.names_condition(text):
                cause = (
                    f'"{text}" parts rows of the same candidate, which may then not be replicates. '
                    "Put it in a column of its own, and list that under [results] conditions. If "
                    "it does not matter, delete the line."
                )
                raise DataError(table.source, [table.problem(cause, row)])
