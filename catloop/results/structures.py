"""Candidates and results of a space of structures, from a structure file."""

import math
from pathlib import Path

from catloop.atomistic.files import read_structures
from catloop.atomistic.labels import label
from catloop.errors import DataError, Problem, shortened
from catloop.measurement import Measurement
from catloop.results.entries import Entry, Findings
from catloop.results.plan import BlockPlan, ReadingPlan, SheetPlan
from catloop.spaces.candidate import Candidate
from catloop.spaces.parameters.structure import StructureChoice
from catloop.spec import Spec
from catloop.spec.structures import Adsorption
from catloop.tables.blocks import RowFate


def candidates_of(
    path: Path, spec: Spec, choice: StructureChoice
) -> tuple[list[Candidate], list[dict[str, object]]]:
    """Return each structure of a file or folder as a candidate, and the labels of each."""
    collection = read_structures(path).whole()
    candidates = list(map(choice.check, collection.structures))
    if isinstance(spec.space, Adsorption) and (
        strange := [x for x in candidates if not x.conditions]
    ):
        raise DataError(path.name, [f"{x} is not a candidate of the space." for x in strange])
    return candidates, collection.labels


def results_of(path: Path, spec: Spec, choice: StructureChoice) -> Findings:
    """Read the objectives from the structures' labels. A row is a structure's place in the file."""
    findings = Findings()
    rows: dict[RowFate, list[int]] = {}
    unlabelled = []
    candidates, labels_of_each = candidates_of(path, spec, choice)
    for row, (candidate, labels) in enumerate(zip(candidates, labels_of_each, strict=True), 1):
        fate = RowFate.READ
        try:
            if measurements := [(row, each) for each in _measurements(labels, spec)]:
                findings.entries.append(Entry(row, known=candidate, measurements=measurements))
            else:
                fate = RowFate.NO_RESULT
                unlabelled.append(str(candidate))
        except ValueError as error:
            findings.problems.append(Problem(f"{candidate}: {error}", row))
        rows.setdefault(fate, []).append(row)
    if not (findings.entries or findings.problems):
        raise DataError(
            path.name,
            f"has no value of {', '.join(spec.objectives)}. If it has another name there, give "
            "that under [results.columns].",
        )
    if unlabelled:
        findings.notes.append(f"Structures with no result, left out: {shortened(unlabelled)}.")
    findings.plan = ReadingPlan([SheetPlan("", [BlockPlan("Structures, one a row", rows)])])
    return findings


def _measurements(labels: dict[str, object], spec: Spec) -> list[Measurement]:
    measurements = []
    for name, objective in spec.objectives.items():
        value = label(labels, spec.results.columns.get(name, name))
        if math.isnan(value):
            continue
        if not objective.range[0] <= value <= objective.range[1]:
            raise ValueError(f"{name} is {value:g}, which is outside its range.")
        measurements.append(Measurement(name, value))
    return measurements
