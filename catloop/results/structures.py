"""Candidates and results of a space of structures: by name in a table, or in a structure file."""

import math
from collections.abc import Collection
from pathlib import Path

from catloop.atomistic.files import read_structures
from catloop.atomistic.labels import NAME_COLUMNS, label, without_suffix
from catloop.errors import DataError, shortened
from catloop.measurement import Measurement
from catloop.results.entries import Entry, Findings
from catloop.results.inputs import in_column
from catloop.spaces.candidate import Candidate
from catloop.spaces.parameters.structure import StructureChoice
from catloop.spec import Spec
from catloop.spec.structures import Adsorption
from catloop.tables.table import Table, unguarded


class NameReader:
    """Takes the place of `InputReader`. A row names its structure, or its sample."""

    def __init__(
        self, table: Table, choice: StructureChoice, columns: dict[str, int], spare: Collection[int]
    ) -> None:
        self._table, self._choice = table, choice
        taken = set(range(len(table.header))) - set(spare)
        self._column = columns.get(
            "structure", next(iter(table.match(NAME_COLUMNS, taken).values()), None)
        )
        self.used = set() if self._column is None else {self._column}
        self.outside: list[str] = []
        self.absent_elements: list[str] = []

    def require_all(self) -> None:
        if self._column is None:
            raise DataError(self._table.source, self._table.lacks("structure"))

    def read(self, entry: Entry, cells: list[str]) -> None:
        if self._column is not None and not (entry.sample_id or entry.position):
            name = unguarded(cells[self._column])
            entry.known = in_column(self._column, self._choice.named, name, without_suffix(name))


def candidates_of(
    path: Path, spec: Spec, choice: StructureChoice
) -> tuple[list[Candidate], list[dict[str, object]]]:
    collection = read_structures(path).whole()
    candidates = list(map(choice.check, collection.structures))
    if isinstance(spec.space, Adsorption) and (
        strange := [x for x in candidates if not x.conditions]
    ):
        raise DataError(path.name, [f"{x} is not a candidate of the space." for x in strange])
    return candidates, collection.labels


def results_of(path: Path, spec: Spec, choice: StructureChoice) -> Findings:
    """A row's number is its structure's place in the file."""
    findings, unlabelled = Findings(), []
    for row, (candidate, labels) in enumerate(
        zip(*candidates_of(path, spec, choice), strict=True), 1
    ):
        entry = Entry(row, known=candidate)
        for name, objective in spec.objectives.items():
            try:
                value = label(labels, spec.results.columns.get(name, name))
                if not math.isnan(value):
                    if not objective.range[0] <= value <= objective.range[1]:
                        raise ValueError(f"{name} is {value:g}, which is outside its range.")
                    entry.measurements.append((row, Measurement(name, value)))
            except ValueError as error:
                findings.problems.append(f"row {row} ({candidate}): {error}")
        findings.entries += [entry] if entry.measurements else []
        unlabelled += [] if entry.measurements else [str(candidate)]
    if not (findings.entries or findings.problems):
        raise DataError(
            path.name,
            f"has no value of {', '.join(spec.objectives)}. If it has another name there, give "
            "that under [results.columns].",
        )
    if unlabelled:
        findings.notes.append(f"Structures with no result, left out: {shortened(unlabelled)}.")
    return findings
