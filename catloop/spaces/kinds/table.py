"""A space that lists its candidates in a table, one a row."""

from pathlib import Path

import numpy as np

from catloop.arrays import Floats
from catloop.canonical import canonical
from catloop.errors import DataError
from catloop.points import Points, Schema
from catloop.spaces.materials import ListedMaterials
from catloop.spaces.parameters.categorical import Categorical
from catloop.spaces.parameters.composition import Composition
from catloop.spaces.parameters.numeric import Numeric
from catloop.spaces.parameters.parameter import Condition
from catloop.spec import Spec
from catloop.spec.conditions import MOST_NAMES
from catloop.spec.space import TableSettings
from catloop.tables.numbers import looks_numeric
from catloop.tables.table import MISSING, Table, read_table, unguarded


def table_materials(spec: Spec, folder: Path, banned: frozenset[str]) -> ListedMaterials:
    """Read the table. Objective columns are never read, so a replay may keep its answers there."""
    given = spec.space
    assert isinstance(given, TableSettings)
    table = read_table(folder / given.file, [*given.elements, *given.ignore, *spec.objectives])
    if not table.rows:
        raise DataError(table.source, "has no rows.")
    named = table.require([*given.elements, *given.ignore])
    taken = {*named.values(), *table.match(spec.objectives, named.values()).values()}
    inputs = [c for c, heading in enumerate(table.header) if heading and c not in taken]
    table.match([table.header[c] for c in inputs])  # refuses a heading that stands twice
    if not inputs and not given.elements:
        raise DataError(table.source, "has no input columns.")

    problems: list[str] = []
    columns = [_amounts(table, named[name], problems) for name in given.elements]
    conditions: dict[str, Condition] = {}
    for column in inputs:
        conditions[table.header[column]], codes = _condition(table, column, problems)
        columns.append(codes)
    if problems:
        raise DataError(table.source, problems)

    schema = Schema(Composition(given.elements, given.basis, banned), conditions)
    rows = np.column_stack(columns)
    split = len(given.elements)
    rows = rows[~np.delete(rows[:, :split], schema.composition.allowed_columns, axis=1).any(axis=1)]
    rows = rows[np.sort(np.unique(rows, axis=0, return_index=True)[1])]
    return ListedMaterials(Points(schema, rows[:, :split], rows[:, split:]))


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


def _condition(table: Table, column: int, problems: list[str]) -> tuple[Condition, Floats]:
    cells = [unguarded(cells[column]) for _, cells in table.rows]
    given = [cell for cell in cells if cell.casefold() not in MISSING]
    # A typo among numbers is an error, not a reason to treat them all as names.
    if 2 * sum(map(looks_numeric, given)) > len(given):
        values = _numbers(table, column, problems, blank=None)
        return Numeric(table.header[column], values=tuple(np.unique(values).tolist())), values
    for (row, _), cell in zip(table.rows, cells, strict=True):
        if not cell:
            problems.append(
                f"{table.at(row, column)}: has no value. List a column that is not an input "
                "under [space] ignore."
            )
    levels = {level: code for code, level in enumerate(sorted(set(cells)))}
    if len(levels) > MOST_NAMES:
        problems.append(
            f'column "{table.header[column]}" has over {MOST_NAMES:,} different names. If it '
            "only labels the rows, list it under [space] ignore."
        )
    condition = Categorical(table.header[column], levels=tuple(levels))
    return condition, np.array([levels[cell] for cell in cells], dtype=float)
