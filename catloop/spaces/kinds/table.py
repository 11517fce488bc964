"""A space that lists its candidates in a table, one a row."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from catloop.arrays import Floats, Ints
from catloop.errors import DataError
from catloop.points import Points, Schema
from catloop.spaces.candidate import Candidate
from catloop.spaces.kinds.table_columns import ColumnReader
from catloop.spaces.materials import ListedMaterials
from catloop.spaces.parameters.composition import Composition
from catloop.spec import Spec
from catloop.spec.space import TableSettings
from catloop.tables.blocks import RowFate, Vocabulary
from catloop.tables.numbers import looks_numeric
from catloop.tables.sheets import read_bytes
from catloop.tables.table import Table, parse_table
from catloop.tables.text import folded, unguarded

_REMARKS = re.compile(r"remarks?|notes?|comments?|description|doi|url|link|date|operator")
_IDENTIFIER = re.compile(
    r"(sample|run|exp(eriment)?|entry|row|candidate|cat(alyst)?|material|alloy|compound|mof)?\.?"
    r"(id|no|nr|number|code|label|#)\.?|run|entry|row|index|idx|sample|experiment|unnamed:\d+"
)


class TableMaterials(ListedMaterials):
    """The distinct rows of a table, with the text of their labels."""

    def __init__(self, points: Points, labels: dict[str, list[str]], left_out: list[str]) -> None:
        super().__init__(points)
        self._label_cells = labels
        self.labels = tuple(labels)
        self.left_out = left_out

    @cached_property
    def _row_of(self) -> dict[Candidate, int]:
        return {candidate: row for row, candidate in enumerate(self._points.candidates())}

    def candidates(self) -> list[Candidate]:
        """Return the candidates, in the table's order."""
        return list(self._row_of)

    def label_cells(self, label: str) -> list[str]:
        """Return each candidate's text under one of `labels`, in the table's order."""
        return self._label_cells[label]

    def labels_of(self, candidate: Candidate) -> list[str]:
        if not self.labels:
            return []
        own = {x: value for x, value in candidate.conditions.items() if x in self.schema.conditions}
        row = self._row_of.get(replace(candidate, conditions=own))
        return ["" if row is None else cells[row] for cells in self._label_cells.values()]


def table_materials(spec: Spec, folder: Path, banned: frozenset[str]) -> TableMaterials:
    """Read the table. Objective columns are never read, so a replay may keep its answers there."""
    settings = spec.space
    assert isinstance(settings, TableSettings)
    table = _open(folder / settings.file, settings, spec)
    named = table.require([*settings.elements, *settings.ignore, *settings.labels, *settings.names])
    objectives = table.match(spec.objectives, named.values())
    declared = table.match(settings.conditions, [*named.values(), *objectives.values()])
    stated_inputs = {*(named[name] for name in settings.names), *declared.values()}
    taken = {*named.values(), *objectives.values()} - stated_inputs
    inputs = [c for c, heading in enumerate(table.header) if heading and c not in taken]
    table.match([table.header[column] for column in inputs])  # refuses a heading that stands twice
    elements = [named[name] for name in settings.elements]
    found_labels = _labels_among(table, set(inputs) - stated_inputs, [*inputs, *elements])
    inputs = [column for column in inputs if column not in found_labels]
    if not inputs and not elements:
        raise DataError(table.source, "has no input columns.")

    reader = ColumnReader(replace(table, number_columns={*inputs, *elements}), settings)
    amounts, basis = reader.amounts(dict(zip(settings.elements, elements, strict=True)))
    name_of = {column: name for name, column in declared.items()}
    read = [reader.condition(column, name_of.get(column)) for column in inputs]
    if reader.problems:
        raise DataError(table.source, reader.problems)

    composition = Composition(settings.elements, basis, banned)
    schema = Schema(composition, {condition.name: condition for condition, _ in read})
    codes = np.array([column for _, column in read]).reshape(len(read), len(table.rows)).T
    rows = _distinct_allowed_rows(amounts, codes, composition)
    label_columns = sorted({*(named[name] for name in settings.labels), *found_labels})
    labels = {
        table.header[column]: [str(unguarded(table.rows[row][1][column])) for row in rows]
        for column in label_columns
    }
    points = Points(schema, amounts[rows], codes[rows])
    return TableMaterials(points, labels, [*_summaries(table), *reader.notes])


def _open(path: Path, settings: TableSettings, spec: Spec) -> Table:
    headings = [*settings.ignore, *settings.labels, *settings.names, *settings.conditions]
    vocabulary = Vocabulary.of([*headings, *spec.objectives], settings.elements)
    table = parse_table(read_bytes(path), path.name, vocabulary, settings.sheet)
    if not table.rows:
        raise DataError(table.source, "has no rows.")
    return replace(table, decimal=settings.decimal, decimal_key_in="[space]")


def _labels_among(table: Table, undeclared: set[int], inputs: Sequence[int]) -> set[int]:
    """Find the columns of remarks, and those that only give each row a name or number."""
    remarks = {c for c in undeclared if _REMARKS.fullmatch(folded(table.header[c]))}
    empty = {column for column in undeclared if not any(table.cells(column))}
    identifiers = {
        column
        for column in undeclared - empty
        if _IDENTIFIER.fullmatch(folded(table.header[column]))
        and len(set(table.cells(column))) == len(table.rows) > 1
    }
    others = [column for column in inputs if column not in remarks | empty | identifiers]
    if not others:  # then the names are all that tells the candidates apart
        return remarks | empty
    worded = [c for c in sorted(identifiers) if not all(map(looks_numeric, table.cells(c)))]
    if worded and len({tuple(cells[c] for c in others) for _, cells in table.rows}) < len(
        table.rows
    ):
        heading = table.header[worded[0]]
        raise table.refusal(
            f'some rows differ only in "{heading}", which could be an input or only a label. Set '
            f'[space] names = ["{heading}"] for the first, or labels = ["{heading}"] for the '
            "second."
        )
    return remarks | empty | identifiers


def _distinct_allowed_rows(amounts: Floats, codes: Floats, composition: Composition) -> Ints:
    """Return the first row of each candidate that holds no banned element, in the file's order."""
    banned_amounts = np.delete(amounts, composition.allowed_columns, axis=1)
    allowed = np.flatnonzero(~banned_amounts.any(axis=1))
    first = np.unique(np.hstack([amounts, codes])[allowed], axis=0, return_index=True)[1]
    return allowed[np.sort(first)]


def _summaries(table: Table) -> list[str]:
    return [
        f"{table.source}: row {row}, which is taken for an average or total."
        for row, fate in table.set_aside.items()
        if fate == RowFate.SUMMARY
    ]
