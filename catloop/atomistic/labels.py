"""Each structure's value of a property, from its own file or from a table beside it."""

import math
import re
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from catloop.arrays import Floats
from catloop.atomistic.files import NAME_KEYS, Collection
from catloop.atomistic.formats import Labels, format_of
from catloop.errors import DataError, suggestion
from catloop.tables.table import MISSING, folded, read_table, unguarded

NAME_COLUMNS = ("structure", *NAME_KEYS, "file", "filename")


def _plain(name: str) -> str:
    """So that band_gap_eV, "Band gap (eV)" and bandgap are one property. A gap in meV is not."""
    return re.sub(r"(?<!m)[(\[]?ev[)\]]?$", "", folded(name))


def same_property(name: str, other: str) -> bool:
    """Whether two names differ only in letter case, separators and a trailing eV."""
    return _plain(name) == _plain(other)


def label(labels: Labels, name: str) -> float:
    """Give one structure's value, or NaN if it has none. Raises a ValueError if it is no number."""
    key = name if name in labels else next((own for own in labels if same_property(own, name)), "")
    given: Any = labels.get(key)
    if given is None or str(given).casefold() in MISSING:
        return math.nan
    try:
        if isinstance(given, bool) or not math.isfinite(value := float(given)):
            raise ValueError
    except (ValueError, TypeError):
        raise ValueError(f'{key} is "{str(given)[:40]}", which is not a number.') from None
    return value


def without_suffix(name: str) -> str:
    """Turn a file's name, such as MOF-5.cif, into its structure's. Leave other names alone."""
    return Path(name).stem if format_of(Path(name)) and "/" not in name else name


def values_of(collection: Collection, name: str, table: Path | None = None) -> Floats:
    """Give every structure's value of a property, shape (structures,), or raise a DataError.

    The values are those in `table`, which names the structures, or else those in their own files.
    """
    labels = _from_table(collection, name, table) if table else collection.labels
    values = np.full(len(labels), np.nan)
    problems = []
    for row, (structure, own) in enumerate(zip(collection.structures, labels, strict=True)):
        try:
            values[row] = label(own, name)
            if np.isnan(values[row]):
                raise ValueError(f'has no "{name}".{suggestion(name, map(str, own))}')
        except ValueError as error:
            problems.append(f"{structure.name}: {error}")
    if len(problems) == len(labels) and not table:
        problems = [f"{problems[0]} Name another with --property, or give --labels."]
    if problems:
        raise DataError(table.name if table else collection.source, problems)
    return values


def _from_table(collection: Collection, name: str, path: Path) -> list[Labels]:
    """Give each structure the value in its row of the table, or no label if it has none."""
    table = read_table(path, [name, *NAME_COLUMNS])
    name_column = next(iter(table.match(NAME_COLUMNS).values()), 0)  # or else the first
    alike = [index for index, heading in enumerate(table.header) if same_property(heading, name)]
    value_column = alike[0] if len(alike) == 1 else table.require([name])[name]

    structure_names = [without_suffix(unguarded(cells[name_column])) for _, cells in table.rows]
    problems = [
        f'"{structure_name}" is listed {count} times.'
        for structure_name, count in Counter(structure_names).items()
        if structure_name and count > 1
    ]
    labels_of: dict[str, Labels] = {}
    for structure_name, (row, cells) in zip(structure_names, table.rows, strict=True):
        cell = cells[value_column]
        if cell.casefold() in MISSING:
            continue
        try:
            labels_of[structure_name] = {name: table.number(cell, value_column)}
        except ValueError as error:
            problems.append(f"{table.at(row, value_column)}: {error}")
    if problems:
        raise DataError(path.name, problems)
    return [labels_of.get(structure.name, {}) for structure in collection.structures]
