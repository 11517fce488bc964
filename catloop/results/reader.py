"""Read the rows of a file as its plan says, one entry a row. Nothing is guessed here."""

import json
import re

from catloop.errors import DataError, Problem
from catloop.results.bad_marks import rows_under_bad_captions, warns
from catloop.results.cells import BadCell, OutsideSpace, read_position, text_of
from catloop.results.condition_hints import (
    hinting_columns,
    hints_of_cells,
    hints_of_note,
    hints_of_table,
)
from catloop.results.entries import Entry
from catloop.results.flags import objections_in
from catloop.results.inputs import InputReader
from catloop.results.names import ReadingContext
from catloop.results.outcomes import OutcomeReader
from catloop.results.plan import BlockPlan, ColumnRole
from catloop.results.row_units import rows_in_doubt
from catloop.results.sample_names import sample_name
from catloop.tables.numbers import Ambiguity
from catloop.tables.table import Table
from catloop.tables.text import unguarded

_AMOUNTS_AND_NAMES = (
    ColumnRole.ELEMENT,
    ColumnRole.SLOT,
    ColumnRole.SLOT_AMOUNT,
    ColumnRole.CONDITION,
)
_NUMBERS = (
    ColumnRole.OBJECTIVE,
    ColumnRole.UNCERTAINTY,
    ColumnRole.ELEMENT,
    ColumnRole.SLOT_AMOUNT,
    ColumnRole.CONDITION,
)
_NOT_READ = (ColumnRole.UNUSED, ColumnRole.IGNORED, ColumnRole.OWN)
_CYCLE = re.compile(r"(batch|cycle)[ _]?(no\.?|number|#)?", re.IGNORECASE)


class BlockReader:
    """Reads one block. A row with anything wrong gives problems in place of an entry."""

    def __init__(self, block: BlockPlan, context: ReadingContext) -> None:
        assert block.table is not None
        self._block = block
        self._table: Table = block.table
        self._context = context
        self._inputs = InputReader(block, context)
        self._outcomes = OutcomeReader(block, context)
        self._sample_id = block.column(ColumnRole.SAMPLE_ID)
        self._position = block.column(ColumnRole.POSITION)
        self._cycle = next((x for x in block.columns if _CYCLE.fullmatch(x.heading)), None)
        self._note = block.column(ColumnRole.NOTE)
        self._used = [column for column in block.columns if column.role not in _NOT_READ]
        # The likeliest to be damaged come first.
        self._used.sort(key=lambda column: column.role != ColumnRole.OBJECTIVE)
        self._names = block.having(ColumnRole.SAMPLE_NAME)
        judging = block.having(ColumnRole.VERDICT)
        is_export = block.is_own_sheet and bool(block.having(ColumnRole.QUALIFIER))
        if self._note and context.recorded and not is_export:
            judging.append(self._note)
        self._objections = [(column, objections_in(column, self._table)) for column in judging]
        self._faults = rows_in_doubt(block, self._table, context) | self._table.faults
        self._unheaded = {column.index for column in block.columns if not column.heading}
        self._hints = hints_of_table(block, self._table, context)
        self._hinting = hinting_columns(block, context)
        self._marks = self._marked_rows() if context.recorded else {}

    def _marked_rows(self) -> dict[int, ValueError]:
        """Find the rows against which a caption above them, or a cell's comment, speaks."""
        advice = "To leave it out, pass --skip-bad-rows. To record it, delete"
        marks = {
            row: ValueError(f'stands under "{text}", so it may not count. {advice} that line.')
            for row, text in rows_under_bad_captions(self._table).items()
        }
        used = {column.index for column in self._used}
        for (row, index), text in self._table.sheet.comments.items():
            if index in used and warns(text):
                cause = f'has the comment "{text}", so it may not count. {advice} the comment.'
                marks[row] = BadCell(index, cause)
        return marks

    def read(self) -> tuple[list[Entry], list[Problem]]:
        """Return the entries and the problems. Raises DataError if any row is ambiguous."""
        entries: list[Entry] = []
        problems: list[Problem] = []
        is_ambiguous = False
        outside: dict[str, int] = {}  # each name, and the index of its first problem
        for row, cells in self._table.rows:
            entry = Entry(row, sheet=self._table.sheet_name)
            errors = self._damage(row, cells) or self._read_row(entry, cells)
            for error in errors:
                column = error.column if isinstance(error, BadCell) else None
                cause = error.cause if isinstance(error, BadCell) else error
                is_ambiguous |= isinstance(cause, Ambiguity)
                if isinstance(cause, OutsideSpace):
                    outside.setdefault(cause.name, len(problems))
                problems.append(self._table.problem(error, row, column))
            if not errors:
                entries.append(entry)
        if len(outside) > 1:
            first = min(outside.values())
            names = json.dumps(list(outside), ensure_ascii=False)
            whole = f"{problems[first].cause} The whole list for this file is {names}."
            problems[first] = problems[first]._replace(cause=whole)
        if is_ambiguous:
            raise DataError(self._table.source, problems)
        return entries, problems

    def _read_row(self, entry: Entry, cells: list[str]) -> list[ValueError]:
        entry.sample_id = text_of(cells, self._sample_id)
        entry.note = unguarded(text_of(cells, self._note))
        entry.hints = self._hints
        if entry.note or self._hinting:
            in_cells = hints_of_cells(self._hinting, cells, self._context)
            entry.hints = self._hints | in_cells | hints_of_note(entry.note, self._context)
        if position := text_of(cells, self._position):
            entry.by_position = not entry.sample_id and not self._inputs.are_given(cells)
            entry.position = read_position(position)
            if (cycle := text_of(cells, self._cycle)).isdecimal():
                entry.cycle = int(cycle)
        errors = self._outcomes.read(entry, cells)
        try:
            self._inputs.read(entry, cells)
        except ValueError as error:
            errors.append(error)
        if self._names and entry.sample_id:
            names = (sample_name(cells[x.index], x, self._context) for x in self._names)
            entry.names = tuple(filter(None, names))
        for column, objections in self._objections:
            if entry.measurements and cells[column.index] in objections:
                cause = (
                    f'"{cells[column.index]}" may mean that this result should not count. To leave '
                    "it out, pass --skip-bad-rows, or write rejected in a status column. To record "
                    f'it, set [results] ignore = ["{column.heading}"].'
                )
                errors.append(BadCell(column.index, cause))
        if self._marks and entry.measurements and entry.row in self._marks:
            errors.append(self._marks[entry.row])
        return errors

    def _damage(self, row: int, cells: list[str]) -> list[ValueError]:
        """Find what keeps a row's cells from being what their columns say."""
        table, sheet = self._table, self._table.sheet
        if row in self._faults:
            return [ValueError(self._faults[row])]
        if sheet.merged_down or sheet.merged_across:
            for column in self._used:
                place = (row, column.index)
                if place in sheet.merged_down and column.role == ColumnRole.OBJECTIVE:
                    return [BadCell(column.index, "is merged with the result of the row above.")]
                if place in sheet.merged_across and column.role in _AMOUNTS_AND_NAMES:
                    return [BadCell(column.index, "is merged with the cell on its left.")]
        if sheet.separator == "," and (self._unheaded or row in table.spare_separators):
            return self._split_numbers(row, cells)
        return []

    def _split_numbers(self, row: int, cells: list[str]) -> list[ValueError]:
        """12,5 typed into a line of a CSV file pushes the cells after it one column on."""
        table = self._table
        is_longer = row in table.spare_separators
        is_odd_one = is_longer and len(table.spare_separators) < len(table.rows)
        for column in self._used if table.decimal != "." else ():
            pair = ",".join(cells[column.index : column.index + 2])
            is_suspect = is_odd_one or (is_longer and column.role == ColumnRole.OBJECTIVE)
            is_suspect |= column.index + 1 in self._unheaded
            if is_suspect and column.role in _NUMBERS and re.fullmatch(r"[<>]?-?\d+,\d+", pair):
                cause = (
                    f'"{pair}" could be one number with a decimal comma, or two cells. Write '
                    f'{pair.replace(",", ".")} for the first, or set [results] decimal = "." for '
                    "the second."
                )
                return [BadCell(column.index, Ambiguity(cause))]
        return []
