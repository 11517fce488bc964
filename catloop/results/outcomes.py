"""Read the outcome of a row: its measurements, or its failure."""

import json
from typing import NamedTuple

from catloop.canonical import Level, canonical
from catloop.measurement import INVALID, Measurement
from catloop.results.cells import (
    FAILURES,
    NO_VALUE,
    UNREMARKABLE,
    BadCell,
    ResultReader,
    text_of,
)
from catloop.results.entries import FAILED, INFEASIBLE, Entry
from catloop.results.flags import LIMIT_SIGNS
from catloop.results.names import ReadingContext
from catloop.results.plan import BlockPlan, Column, ColumnRole
from catloop.results.quantities import QuantityReader
from catloop.results.unlikely import placeholders_in
from catloop.tables.numbers import looks_numeric, starts_as_number
from catloop.tables.text import MISSING


class _ObjectiveColumns(NamedTuple):
    values: Column
    reader: ResultReader
    qualifier: Column | None
    unit: Column | None
    uncertainty: Column | None


class OutcomeReader:
    """Reads the objectives and the status of one block's rows."""

    def __init__(self, block: BlockPlan, context: ReadingContext) -> None:
        assert block.table is not None
        self._table = block.table
        self._status = block.column(ColumnRole.STATUS)
        self._objective_count = len(context.spec.objectives)
        self._varying = block.having(ColumnRole.MEASURED_UNDER)
        self._objectives = [
            _ObjectiveColumns(
                column,
                ResultReader(
                    name,
                    objective,
                    QuantityReader(block.table, column),
                    placeholders_in(column, block.table),
                ),
                block.column(ColumnRole.QUALIFIER, name),
                block.column(ColumnRole.UNIT, name),
                block.column(ColumnRole.UNCERTAINTY, name),
            )
            for name, objective in context.spec.objectives.items()
            if (column := block.column(ColumnRole.OBJECTIVE, name))
        ]

    def read(self, entry: Entry, cells: list[str]) -> list[ValueError]:
        """Fill in the entry's measurements or failure, and return all that is wrong with them."""
        errors: list[ValueError] = []
        status = text_of(cells, self._status).casefold()
        if status in FAILURES:  # whatever stands beside it, often a 0, is no result
            entry.failure = FAILURES[status]
            return errors
        if self._status and status not in UNREMARKABLE:
            cause = (
                f'"{status}" is not a status. Write ok, failed (may be tried again) or infeasible, '
                "or list the column under [results] ignore."
            )
            errors.append(BadCell(self._status.index, cause))
        try:
            conditions = self._measured_under(cells) if self._varying else ""
        except BadCell as error:
            return [*errors, error]

        failures: dict[str, str] = {}
        for columns in self._objectives:
            cell = cells[columns.values.index] or text_of(cells, columns.qualifier)
            if failure := FAILURES.get(cell.casefold()):
                failures[columns.values.name] = failure
                continue
            try:
                if measurement := self._measurement(cell, cells, columns, conditions):
                    entry.measurements.append((entry.row, measurement))
            except BadCell as error:
                errors.append(error)
        if failures:
            _apply_failures(entry, failures, conditions, self._objective_count)
        return errors

    def _measurement(
        self, cell: str, cells: list[str], columns: _ObjectiveColumns, conditions: str
    ) -> Measurement | None:
        unit = text_of(cells, columns.unit)
        try:
            measurement = columns.reader.read(cell, conditions, unit)
        except ValueError as error:
            raise BadCell(columns.values.index, error) from None
        if columns.qualifier and measurement and measurement.value is not None:
            sign = LIMIT_SIGNS.get(cells[columns.qualifier.index], measurement.qualifier)
            measurement = measurement._replace(qualifier=sign)
        if not measurement or measurement.value is None or not columns.uncertainty:
            return measurement
        spread = cells[columns.uncertainty.index]
        if spread.casefold() in NO_VALUE or spread.startswith("#"):  # one value has no deviation
            return measurement
        try:
            numbers = QuantityReader(self._table, columns.uncertainty)
            text = spread.lstrip("± ") if spread.startswith("±") else spread
            return measurement._replace(uncertainty=numbers.difference(text, unit))
        except ValueError as error:
            raise BadCell(columns.uncertainty.index, error) from None

    def _measured_under(self, cells: list[str]) -> str:
        """Return the row's measurement conditions as canonical JSON."""
        values: dict[str, Level] = {}
        for column in self._varying:
            cell = cells[column.index]
            if looks_numeric(cell) or (column.unit and starts_as_number(cell)):
                try:
                    values[column.name] = canonical(QuantityReader(self._table, column).value(cell))
                except ValueError as error:
                    raise BadCell(column.index, error) from None
            elif cell.casefold() not in MISSING:
                values[column.name] = cell.casefold()
        return json.dumps(values, sort_keys=True) if values else ""


def _apply_failures(
    entry: Entry, failures: dict[str, str], conditions: str, objectives: int
) -> None:
    """One failed analysis leaves the others standing. What cannot be made has no results."""
    if INFEASIBLE in failures.values():
        entry.measurements.clear()
        entry.failure = INFEASIBLE
    elif len(failures) < objectives:
        for name in failures:
            entry.measurements.append((entry.row, Measurement(name, None, INVALID, conditions)))
    else:
        entry.failure = FAILED
