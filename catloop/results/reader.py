"""Read a table of results, one entry a row."""

import json
from functools import partial

from catloop.atomistic.labels import NAME_COLUMNS
from catloop.canonical import canonical
from catloop.errors import DataError, SpecError, shortened, suggestion
from catloop.results.cells import FAILURES, UNREMARKABLE, WITHDRAWN, read_position, read_result
from catloop.results.entries import Entry, Findings
from catloop.results.inputs import SLOT_HEADINGS, BadCell, InputReader, in_column
from catloop.results.structures import NameReader
from catloop.spaces.candidate import Candidate
from catloop.spaces.space import Space
from catloop.spec import Spec
from catloop.tables.numbers import looks_numeric
from catloop.tables.table import MISSING, Table, folded, parse_table, unguarded, without_unit

# Columns that catloop writes into sheets and exports; no input or objective may be named so.
BOOKKEEPING = ("sample_id", "cycle", "position", "status", "role", "reason", "note", "nearest")
SUFFIXES = ("_pred", "_std", "_low", "_high", "_qualifier")
# These keep a row of element symbols, such as Li, Na, K, from being taken for the header.
_USUAL_HEADINGS = ("name", "catalyst", "formula", "composition", *SLOT_HEADINGS)
_ALSO_CALLED = {
    "position": ("well", "well position", "well id"),
    "note": ("notes", "comment", "comments"),
}


def _mapped(spec: Spec) -> list[str]:
    mapping = spec.results
    return [*filter(None, [mapping.formula]), *mapping.slots, *mapping.amounts, *mapping.conditions]


def check_names(spec: Spec, space: Space) -> None:
    names = [*space.schema.names, *spec.objectives]
    taken = {*BOOKKEEPING, *(name + suffix for name in spec.objectives for suffix in SUFFIXES)}
    for name in names:
        if name in taken or names.count(name) > 1:
            raise SpecError(
                f'"{name}" cannot be an input or objective, since another column has that name. '
                "Rename it, or list a table's column under [space] ignore."
            )
    for name in spec.results.columns:
        if name not in (*names, *BOOKKEEPING, "structure"):
            hint = suggestion(name, [*names, *BOOKKEEPING])
            raise SpecError(f'results.columns: "{name}" is not an input or objective.{hint}')
    if both := set(spec.results.conditions) & set(names):
        raise SpecError(f'results.conditions: "{both.pop()}" is already an input or objective.')


def find_table(content: bytes, source: str, spec: Spec, space: Space) -> Table:
    mapping = spec.results
    names = [
        "sample_id",
        *(NAME_COLUMNS if space.schema.has_structures else space.schema.names),
        *spec.objectives,
        *_mapped(spec),
        *mapping.columns.values(),
    ]
    return parse_table(content, source, [*names, *_USUAL_HEADINGS], mapping.sheet, mapping.decimal)


class RowReader:
    def __init__(self, table: Table, spec: Spec, space: Space) -> None:
        self._table, self._spec = table, spec
        mapping = spec.results
        unwanted = {folded(name) for name in mapping.ignore}
        ignored = {c for c, heading in enumerate(table.header) if folded(heading) in unwanted}
        found = table.match([*mapping.columns.values(), *_mapped(spec)], ignored)
        # The lab's own sheets come back under catloop's headings, with none of the mapped ones.
        columns = {name: found[x] for name, x in mapping.columns.items() if x in found}
        columns |= {name: found[name] for name in _mapped(spec) if name in found}
        qualifiers = [name + "_qualifier" for name in spec.objectives]
        wanted = [*space.schema.names, *spec.objectives, *BOOKKEEPING, *qualifiers]
        columns |= table.match(
            [x for x in wanted if x not in columns], {*ignored, *columns.values()}
        )
        for name, others in _ALSO_CALLED.items():
            if name not in columns and (
                alias := table.match(others, {*ignored, *columns.values()})
            ):
                columns[name] = next(iter(alias.values()))
        self._columns = columns
        self._check_mapping_fits()
        derived = {name + suffix for name in spec.objectives for suffix in SUFFIXES}
        taken = {*ignored, *columns.values()}
        spare = [c for c, x in enumerate(table.header) if x and c not in taken and x not in derived]
        self._inputs = (
            NameReader(table, space.materials.structure, columns, spare)
            if space.materials.structure
            else InputReader(table, spec, space, columns, spare)
        )
        self._unused = [table.header[c] for c in spare if c not in self._inputs.used]
        self._varying = [name for name in mapping.conditions if name in columns]

    def _check_mapping_fits(self) -> None:
        mapping, columns = self._spec.results, self._columns
        for names in ([*mapping.slots, *mapping.amounts], mapping.conditions):
            missing = [name for name in names if name not in columns]
            if 0 < len(missing) < len(names):
                raise DataError(self._table.source, [self._table.lacks(name) for name in missing])
        for name, objective in self._spec.objectives.items():
            heading = self._table.header[columns[name]] if name in columns else name
            unit = heading.removeprefix(without_unit(heading)).strip(" ()[]/")
            guessed = folded(heading) != folded(name) and name not in mapping.columns
            if guessed and objective.unit and folded(unit) != folded(objective.unit):
                raise DataError(
                    self._table.source,
                    f'column "{heading}" is not in {objective.unit}, the unit of {name}. If it is '
                    "the same unit, map the column under [results.columns].",
                )

    def candidates(self) -> list[Candidate]:
        """Every row as a candidate, for predictions."""
        self._inputs.require_all()
        candidates, problems = [], []
        for row, cells in self._table.rows:
            try:
                entry = Entry(row)
                self._inputs.read(entry, cells)
                candidates.append(entry.candidate())
            except ValueError as error:
                problems.append(self._located(row, error))
        if problems:
            raise DataError(self._table.source, problems)
        return candidates

    def results(self) -> Findings:
        table, objectives = self._table, self._spec.objectives
        present = [name for name in objectives if name in self._columns]
        if not present and "status" not in self._columns:
            raise DataError(table.source, [table.lacks(name) for name in objectives])
        # An old spreadsheet's own well numbers say nothing about this campaign's plates.
        by_position = "sample_id" not in self._columns and not self._inputs.used
        findings, empty, checked = Findings(), [], False
        for row, cells in table.rows:
            entry = Entry(
                row, self._cell(cells, "sample_id"), note=unguarded(self._cell(cells, "note"))
            )
            entry.position = read_position(self._cell(cells, "position")) if by_position else ""
            errors = self._read_outcome(entry, cells, present)
            is_remark = errors and sum(map(bool, cells)) == 1 and not any(map(looks_numeric, cells))
            if is_remark or not (entry.measurements or entry.failure or errors):
                empty.append(row)
                continue
            if not (checked or entry.sample_id or entry.position):
                self._inputs.require_all()
                checked = True
            try:
                self._inputs.read(entry, cells)
            except ValueError as error:
                errors.append(error)
            findings.problems += [self._located(row, error) for error in errors]
            if not errors:
                findings.entries.append(entry)
        findings.notes = self._notes(empty, present, earlier=checked)
        return findings

    def _notes(self, empty: list[int], present: list[str], earlier: bool) -> list[str]:
        listed = {
            "Rows with no result, left out": list(map(str, empty)),
            "Columns not used": self._unused,
            "Objectives with no column": [x for x in self._spec.objectives if x not in present],
            "Columns read as elements outside the space": self._inputs.outside,
            "Elements with no column, taken as 0": self._inputs.absent_elements if earlier else [],
        }
        return [f"{label}: {shortened(names)}." for label, names in listed.items() if names]

    def _cell(self, cells: list[str], name: str) -> str:
        return cells[self._columns[name]] if name in self._columns else ""

    def _located(self, row: int, error: ValueError) -> str:
        where = self._table.at(row, error.column) if isinstance(error, BadCell) else f"row {row}"
        return f"{where}: {error}"

    def _read_outcome(
        self, entry: Entry, cells: list[str], objectives: list[str]
    ) -> list[ValueError]:
        errors: list[ValueError] = []
        status = self._cell(cells, "status").casefold()
        if status in WITHDRAWN:
            return errors
        entry.failure = FAILURES.get(status, "")
        if not entry.failure and status not in UNREMARKABLE:
            cause = (
                f'"{status}" is not a status. Write ok, failed (may be tried again) or infeasible.'
            )
            errors.append(BadCell(self._columns["status"], cause))
        try:
            conditions = self._measured_under(cells)
        except ValueError as error:
            return [*errors, error]
        for name in objectives:
            column = self._columns[name]
            cell = cells[column] or self._cell(cells, name + "_qualifier")
            entry.failure = FAILURES.get(cell.casefold(), entry.failure)
            if entry.failure:  # whatever stands beside "failed", often a 0, is no result
                entry.measurements.clear()
                break
            to_number = partial(self._table.number, column=column)
            try:
                measurement = read_result(
                    cell, name, self._spec.objectives[name], conditions, to_number
                )
                entry.measurements += [(entry.row, measurement)] if measurement else []
            except ValueError as error:
                errors.append(BadCell(column, error))
        return errors

    def _measured_under(self, cells: list[str]) -> str:
        values: dict[str, object] = {}
        for name in self._varying:
            column = self._columns[name]
            cell = cells[column]
            if looks_numeric(cell):
                values[name] = canonical(in_column(column, self._table.number, cell, column))
            elif cell.casefold() not in MISSING:
                values[name] = cell.casefold()
        return json.dumps(values, sort_keys=True) if values else ""
