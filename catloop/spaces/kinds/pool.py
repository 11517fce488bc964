"""A table with one candidate a row."""

from collections.abc import Collection
from functools import cached_property
from pathlib import Path

import numpy as np

from catloop.arrays import Floats, Ints
from catloop.canonical import canonical
from catloop.errors import DataError
from catloop.points import Points, Schema
from catloop.spaces.candidate import Candidate
from catloop.spaces.space import Family
from catloop.spec.space import MAX_CATEGORIES, Pool
from catloop.tables.numbers import looks_numeric
from catloop.tables.table import MISSING, Table, read_table, unguarded


class PoolFamily(Family):
    """Objective columns are never read, so a replay may hide its answers in the same file."""

    def __init__(
        self, spec: Pool, allowed: list[int], folder: Path, objectives: Collection[str]
    ) -> None:
        table = read_table(folder / spec.file, [*spec.elements, *spec.ignore, *objectives])
        if not table.rows:
            raise DataError(table.source, "has no rows.")
        named = table.require([*spec.elements, *spec.ignore])
        taken = {*named.values(), *table.match(objectives, named.values()).values()}
        inputs = [c for c, heading in enumerate(table.header) if heading and c not in taken]
        table.match([table.header[c] for c in inputs])  # refuses a heading that stands twice
        if not inputs and not spec.elements:
            raise DataError(table.source, "has no input columns.")

        problems: list[str] = []
        columns = [_amounts(table, named[name], problems) for name in spec.elements]
        conditions: dict[str, tuple[str, ...] | None] = {}
        for column in inputs:
            conditions[table.header[column]], values = _condition(table, column, problems)
            columns.append(values)
        if problems:
            raise DataError(table.source, problems)

        self.schema = Schema(spec.elements, conditions)
        rows, split = np.column_stack(columns), len(spec.elements)
        rows = rows[~np.delete(rows[:, :split], allowed, axis=1).any(axis=1)]
        rows = rows[np.sort(np.unique(rows, axis=0, return_index=True)[1])]
        self._points = Points(self.schema, rows[:, :split], rows[:, split:])
        self.size = len(rows)
        self.typical_total = float(self._points.amounts.sum(axis=1).max(initial=0))

    def take(self, numbers: Ints) -> Points:
        return self._points[numbers]

    @cached_property
    def _members(self) -> set[Candidate]:
        return set(self._points.candidates())

    def __contains__(self, candidate: Candidate) -> bool:
        return candidate in self._members


def _numbers(table: Table, column: int, problems: list[str], blank: float | None) -> Floats:
    values = np.zeros(len(table.rows))
    for i, (row, cells) in enumerate(table.rows):
        try:
            if cells[column].casefold() not in MISSING:
                values[i] = canonical(table.number(cells[column], column))
            elif blank is None:
                raise ValueError("has no value.")
        except ValueError as error:
            problems.append(f"{table.at(row, column)}: {error}")
    return values


def _amounts(table: Table, column: int, problems: list[str]) -> Floats:
    values = _numbers(table, column, problems, blank=0)
    for i in np.flatnonzero(values < 0):
        problems.append(f"{table.at(table.rows[i][0], column)}: an amount cannot be negative.")
    return values


def _condition(
    table: Table, column: int, problems: list[str]
) -> tuple[tuple[str, ...] | None, Floats]:
    cells = [unguarded(cells[column]) for _, cells in table.rows]
    given = [cell for cell in cells if cell.casefold() not in MISSING]
    # A typo among numbers is an error, not a reason to treat them all as names.
    if 2 * sum(map(looks_numeric, given)) > len(given):
        return None, _numbers(table, column, problems, blank=None)
    for (row, _), cell in zip(table.rows, cells, strict=True):
        if not cell:
            problems.append(
                f"{table.at(row, column)}: has no value. List a column that is not an input "
                "under [space] ignore."
            )
    levels = {level: code for code, level in enumerate(sorted(set(cells)))}
    if len(levels) > MAX_CATEGORIES:
        problems.append(
            f'column "{table.header[column]}" has over {MAX_CATEGORIES:,} different names. If it '
            "only labels the rows, list it under [space] ignore."
        )
    return tuple(levels), np.array([levels[cell] for cell in cells], dtype=float)
