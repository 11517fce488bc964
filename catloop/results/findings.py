"""Read a whole file as its plan says, and check what only its rows together can show."""

from collections.abc import Hashable, Iterator

from catloop.chemistry.bases import MOLE_FRACTION, PER_GRAM, WEIGHT_PERCENT
from catloop.chemistry.units import converts_unchanged
from catloop.errors import DataError, shortened
from catloop.results.entries import Entry, Findings
from catloop.results.names import ReadingContext
from catloop.results.plan import BlockPlan, ColumnRole, ReadingPlan, listed_rows
from catloop.results.reader import BlockReader
from catloop.results.replicates import (
    refuse_false_replicates,
    refuse_replicates_across_captions,
    subject_of,
)
from catloop.results.slips import slips_in
from catloop.tables.blocks import RowFate
from catloop.tables.table import Table


def read(plan: ReadingPlan, context: ReadingContext) -> Findings:
    """Read the planned blocks. Raises DataError if their rows could mean two things."""
    findings = Findings(plan=plan, notes=list(_notes(plan, context)))
    by_block: list[tuple[Table, list[Entry]]] = []
    for block in plan.read_blocks:
        assert block.table is not None
        entries, problems = BlockReader(block, context).read()
        if context.recorded:
            refuse_false_replicates(block, block.table, entries)
            refuse_replicates_across_captions(block.table, entries)
            for name, objective in context.spec.objectives.items():
                for slip in slips_in(entries, name, objective):
                    problems.append(slip)
                    entries = [entry for entry in entries if entry.row != slip.row]
        by_block.append((block.table, entries))
        findings.entries += entries
        findings.problems += problems
    if len(by_block) > 1 and context.recorded and not context.mapping.read:
        _refuse_overlapping_tables(by_block)
    return findings


def _refuse_overlapping_tables(by_block: list[tuple[Table, list[Entry]]]) -> None:
    """Two tables of a sheet about the same samples may be a copy, a correction or two settings."""
    first_tables: dict[Hashable, tuple[int, int]] = {}
    for number, (table, entries) in enumerate(by_block, 1):
        for entry in entries:
            for _, measurement in entry.measurements:
                key = (
                    table.sheet_name,
                    subject_of(entry),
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
    for fate in RowFate:
        if fate.note and fate in block.rows:
            yield f"{fate.note}: {listed_rows(block.rows[fate])}."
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
        "Columns taken by their wording": [
            f"{column.heading} as {column.name}"
            for column in block.columns
            if column.has_longer_heading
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
