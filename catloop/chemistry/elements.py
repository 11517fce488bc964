"""Tables of the properties of elements, or of other components."""

import csv
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from catloop.arrays import Floats
from catloop.errors import DataError, SpecError, missing_extra, suggestion
from catloop.tables.numbers import looks_numeric
from catloop.tables.table import read_table


@dataclass(frozen=True)
class PropertyTable:
    """Numeric properties of named components, with no value missing."""

    source: str  # what to call the table in an error
    components: tuple[str, ...]
    properties: tuple[str, ...]
    values: Floats  # (components, properties), each property in its own unit

    def __post_init__(self) -> None:
        if not self.values.size:
            raise DataError(self.source, "needs a column of names and at least one of numbers.")
        counts = Counter(self.components)
        problems = [f'"{name}" is listed twice.' for name in counts if counts[name] > 1]
        problems += [
            f'"{self.components[row]}" has no value for "{self.properties[column]}".'
            for row, column in np.argwhere(~np.isfinite(self.values))
        ]
        if problems:
            raise DataError(self.source, problems)

    def rows(self, components: Sequence[str]) -> Floats:
        """Return these components' properties, shape (components, properties), or a DataError."""
        row_of = {name: i for i, name in enumerate(self.components)}
        if unknown := [name for name in components if name not in row_of]:
            raise DataError(
                self.source, [f'has no "{name}".{suggestion(name, row_of)}' for name in unknown]
            )
        return self.values[[row_of[name] for name in components]]


def load_properties(table: Any = "builtin") -> PropertyTable:
    """Load "builtin", "xenonpy", a DataFrame, or a file with a column of names."""
    if not isinstance(table, str | PathLike):
        return _from_frame(table, "the property table")
    if table == "builtin":
        return builtin_elements()
    if table == "xenonpy":
        return _from_xenonpy()
    return _from_file(Path(table))


@cache
def builtin_elements(name: str = "elements") -> PropertyTable:
    """Load a shipped table of H to Pu: "elements" for AFE, or "periodic" or "pymatgen"."""
    text = files("catloop.chemistry").joinpath(f"{name}.csv").read_text(encoding="utf-8")
    header, *rows = csv.reader(text.splitlines())
    return PropertyTable(
        "the built-in element table (H to Pu)",
        tuple(row[0] for row in rows),
        tuple(header[1:]),
        np.array([row[1:] for row in rows], dtype=float),
    )


def _from_frame(frame: Any, source: str) -> PropertyTable:
    names = tuple(map(str, frame.index))
    properties = tuple(map(str, frame.columns))
    return PropertyTable(source, names, properties, frame.to_numpy(dtype=float))


def _from_xenonpy() -> PropertyTable:
    with missing_extra("xenonpy"):
        from xenonpy.datatools import preset
    try:
        frame = preset.elements_completed
    except RuntimeError:  # how XenonPy says that it has not downloaded the table yet
        try:
            preset.sync("elements_completed")
        except OSError as error:
            raise SpecError(f"XenonPy could not download its element table: {error}") from None
        frame = preset.elements_completed
    return _from_frame(frame, "XenonPy's element table")


def _from_file(path: Path) -> PropertyTable:
    """The first column of text names the components, and each column of numbers is a property."""
    table = read_table(path)
    filled = [
        [cells[column] for _, cells in table.rows if cells[column]]
        for column in range(len(table.header))
    ]
    columns = [column for column, cells in enumerate(filled) if _is_mostly_numbers(cells)]
    of_text = (column for column, cells in enumerate(filled) if cells and column not in columns)
    name_column = next(of_text, None)
    if name_column is None:
        raise DataError(path.name, "has no column of names.")
    values = np.empty((len(table.rows), len(columns)))
    problems = []
    for i, (row, cells) in enumerate(table.rows):
        for j, column in enumerate(columns):
            try:
                values[i, j] = table.number(cells[column], column)
            except ValueError as error:
                problems.append(f"{table.at(row, column)}: {error}")
    if problems:
        raise DataError(path.name, problems)
    components = tuple(cells[name_column] for _, cells in table.rows)
    properties = tuple(table.header[column] for column in columns)
    return PropertyTable(path.name, components, properties, values)


def _is_mostly_numbers(cells: list[str]) -> bool:
    """A few bad cells must not hide a property. They are reported when the column is read."""
    return sum(map(looks_numeric, cells)) > len(cells) / 2
