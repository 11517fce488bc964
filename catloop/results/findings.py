"""Read a whole file as its plan says, and check what only its rows together can show."""

import math
from bisect import bisect
from collections.abc import Hashable, Iterator

from catloop.chemistry.bases import MOLE_FRACTION, PER_GRAM, WEIGHT_PERCENT
from catloop.chemistry.units import converts_unchanged
from catloop.errors import DataError, shortened
from catloop.results import headings
from catloop.results.entries import Entry, Findings
from catloop.results.names import ReadingContext
from catloop.results.plan import BlockPlan, Column, ColumnRole, ReadingPlan, listed_rows
from catloop.results.reader import BlockReader
from catloop.tables.blocks import RowFate
from catloop.tables.numbers import starts_as_number
from catloop.tables.table import Table
from catloop.tables.text import MISSING

SAME_SETTING = 0.01  # a logged temperature or pressure wanders by less than this share

_NOTED_FATES = {
    RowFate.NO_RESULT: "Rows with no result, left out",
    RowFate.WITHDRAWN: "Rows marked rejected or retracted, left out",
    RowFate.SUMMARY: "Rows taken for averages or totals, left out",
    RowFate.REMARK: "Rows taken for remarks, left out",
    RowFate.HIDDEN: "Hidden rows, left out",
}


def read(plan: ReadingPlan, context: ReadingContext) -> Findings:
    """Read the planned blocks. Raises DataError if their rows could mean two things."""
    findings = Findings(plan=plan, notes=list(_notes(plan, context)))
    by_block: list[tuple[Table, list[Entry]]] = []
    for block in plan.read_blocks:
        assert block.table is not None
        entries, problems = BlockReader(block, context).read()
        if context.recorded:
            _refuse_false_replicates(block, block.table, entries)
            _refuse_replicates_across_captions(block.table, entries)
        by_block.append((block.table, entries))
        findings.entries += entries
        findings.problems += problems
    if len(by_block) > 1 and context.recorded and not context.mapping.read:
        _refuse_overlapping_tables(by_block)
    return findings


def _subject(entry: Entry) -> Hashable:
    """Return what the entry is about, such that rows of one sample or candidate are equal."""
    if entry.sample_id or entry.by_position or entry.known:
        return entry.sample_id.casefold() or entry.position or entry.known
    amounts = frozenset((name, amount) for name, amount in entry.amounts.items() if amount)
    return amounts, frozenset(entry.conditions.items())


def _refuse_false_replicates(block: BlockPlan, table: Table, entries: list[Entry]) -> None:
    """Rows of one candidate at 300 and 400 °C are no replicates, though the column is not used."""
    suspects = [
        column
        for column in block.having(ColumnRole.UNUSED)
        if headings.names_condition(column.heading) or headings.names_setting(column.heading)
    ]
    cells_of = dict(table.rows) if suspects else {}
    first_rows: dict[Hashable, int] = {}
    for entry in entries if suspects else ():
        if not entry.measurements:
            continue
        first = first_rows.setdefault(
            (_subject(entry), entry.measurements[0][1].conditions), entry.row
        )
        for column in suspects:
            cells = cells_of[first][column.index], cells_of[entry.row][column.index]
            if _differ(*cells, column, table):
                cause = (
                    f'has "{cells[1]}" where row {first} has "{cells[0]}" for the same candidate, '
                    "so the two may not be replicates. If it is a condition of the measurement, "
                    f'set [results] conditions = ["{column.heading}"]; if it does not matter, list '
                    "it under ignore. An input belongs under [space.conditions]."
                )
                raise DataError(table.source, [table.problem(cause, entry.row, column.index)])


def _refuse_replicates_across_captions(table: Table, entries: list[Entry]) -> None:
    """A line such as "T = 400 °C" within a table sets the rows under it apart from those above."""
    captions = [
        (row, text)
        for row, cells in (table.sheet.rows if len(table.set_aside) > 1 else ())
        if table.set_aside.get(row) in (RowFate.NO_RESULT, RowFate.REMARK)
        and len(cells) - cells.count("") == 1
        and headings.names_condition(text := "".join(cells))
    ]
    caption_rows = [row for row, _ in captions]
    first_sections: dict[Hashable, int] = {}
    for entry in entries if captions else ():
        section = bisect(caption_rows, entry.row)
        conditions = {measurement.conditions for _, measurement in entry.measurements}
        if not any(conditions) and first_sections.setdefault(_subject(entry), section) != section:
            row, text = captions[section - 1]
            cause = (
                f'"{text}" parts rows of the same candidate, which may then not be replicates. Put '
                "it in a column of its own, and list that under [results] conditions."
            )
            raise DataError(table.source, [table.problem(cause, row)])


def _differ(cell: str, other: str, column: Column, table: Table) -> bool:
    if cell.casefold() == other.casefold() or MISSING & {cell.casefold(), other.casefold()}:
        return False
    if not (starts_as_number(cell) and starts_as_number(other)):
        return headings.names_setting(column.heading)
    try:
        values = table.quantity(cell, column.index)[0], table.quantity(other, column.index)[0]
    except ValueError:
        return ":" not in cell and "-" not in cell[1:]  # a time of day or a date is no condition
    return not math.isclose(*values, rel_tol=SAME_SETTING)


def _refuse_overlapping_tables(by_block: list[tuple[Table, list[Entry]]]) -> None:
    """Two tables of a sheet about the same samples may be a copy, a correction or two settings."""
    first_tables: dict[Hashable, tuple[int, int]] = {}
    for number, (table, entries) in enumerate(by_block, 1):
        for entry in entries:
            for _, measurement in entry.measurements:
                key = (
                    table.sheet_name,
                    _subject(entry),
                    measurement.property,
                    measurement.conditions,
                )
                first_number, first_row = first_tables.setdefault(key, (number, entry.row))
                if first_number != number:
                    cause = (
                        f"gives {measurement.property} for the same candidate as row {first_row}, "
                        "in another table. The tables may be replicates, or differ in something "
                        f"else. Set [results] read = {first_number} or {number} for one of them, "
                        f"or read = {list(range(1, len(by_block) + 1))} for all."
                    )
                    raise DataError(table.source, [table.problem(cause, entry.row)])


def _notes(plan: ReadingPlan, context: ReadingContext) -> Iterator[str]:
    """Yield the parts of the plan that the user should see even without a dry run."""
    for sheet in plan.sheets:
        place = f'Sheet "{sheet.name}": ' if len(plan.sheets) > 1 else ""
        for block in sheet.blocks:
            if block.table:
                yield from (place + note for note in _block_notes(block, block.table, context))
            else:
                yield f"{place}{block.description}."


def _block_notes(block: BlockPlan, table: Table, context: ReadingContext) -> Iterator[str]:
    for fate, label in _NOTED_FATES.items():
        if fate in block.rows:
            yield f"{label}: {listed_rows(block.rows[fate])}."
    components = context.composition.components
    elements = [column.name for column in block.having(ColumnRole.ELEMENT)]
    is_complete = not elements or bool(block.having(ColumnRole.SAMPLE_ID))
    listed = {
        "Columns not used": [
            column.heading or f"{column.index + 1} (no heading)"
            for column in block.having(ColumnRole.UNUSED)
        ],
        "Hidden columns that were read": [
            column.heading
            for column in block.columns
            if column.is_hidden
            and column.role not in (ColumnRole.UNUSED, ColumnRole.IGNORED, ColumnRole.OWN)
        ],
        "Converted": [
            f"{column.heading} from {column.unit} to {column.recorded_unit}"
            for column in block.columns
            if column.unit and not converts_unchanged(column.unit, column.recorded_unit)
        ],
        "Objectives with no column": [
            name for name in context.spec.objectives if not block.column(ColumnRole.OBJECTIVE, name)
        ],
        "Columns read as elements outside the space": [x for x in elements if x not in components],
        "Elements with no column, taken as 0": [
            name for name in components if name not in elements and not is_complete
        ],
    }
    for label, names in listed.items():
        if names:
            yield f"{label}: {shortened(names)}."
    amounts = block.having(ColumnRole.ELEMENT, ColumnRole.SLOT_AMOUNT, ColumnRole.FORMULA)
    if any(
        x.recorded_unit == MOLE_FRACTION and x.unit in (WEIGHT_PERCENT, PER_GRAM) for x in amounts
    ):
        yield "Only the ratios of the elements are recorded, and not their total loading."
    if hidden := sorted(table.sheet.hidden_rows.intersection(block.rows.get(RowFate.READ, ()))):
        yield f"Hidden rows that were read: {listed_rows(hidden)}."
