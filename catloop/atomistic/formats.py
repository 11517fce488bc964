"""Parse the structures in one file of each format. files.py names and checks them."""

import io
import json
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from catloop.atomistic.compressed import ARCHIVE_ERRORS, open_uncompressed, uncompressed_name
from catloop.atomistic.structure import NUMBERS, Structure
from catloop.errors import DataError
from catloop.tables.sheets import decoded

MAX_BYTES = 1_000_000_000  # of one file, uncompressed
FULLY_OCCUPIED = 0.99
FORMATS = {  # by suffix; all but jsonl are ASE's names
    ".cif": "cif",
    ".xyz": "extxyz",
    ".extxyz": "extxyz",
    ".vasp": "vasp",
    ".poscar": "vasp",
    ".db": "db",
    ".traj": "traj",
    ".jsonl": "jsonl",
}
VASP_NAMES = ("POSCAR", "CONTCAR")
Labels = dict[str, Any]  # all else that a file says of a structure, such as its name and energy


class Entry(NamedTuple):
    """One structure of a file. It is built apart, so that a bad one does not hide the rest."""

    place: str  # such as "line 3"
    build: Callable[[], tuple[Structure, Labels]]  # raises a ValueError or TypeError if it is bad


def format_of(path: Path) -> str | None:
    """Tell a structure file's format from its name, or give None if it is not one."""
    name = uncompressed_name(path)
    if name.suffix.lower() in FORMATS:
        return FORMATS[name.suffix.lower()]
    return "vasp" if name.name.upper().startswith(VASP_NAMES) else None


def entries_in(file: Path) -> Iterator[Entry]:
    """Go through a structure file. One that cannot be parsed may raise any error."""
    file_format = format_of(file)
    if file_format == "jsonl":
        return _json_entries(file)
    if file_format == "db":
        return _database_entries(file)
    return _ase_entries(file, file_format)


def _text(file: Path) -> str:
    try:
        with open_uncompressed(file) as stream:
            content = stream.read(MAX_BYTES + 1)
    except (EOFError, *ARCHIVE_ERRORS) as error:
        raise ValueError(f"the archive is cut off or damaged ({error})") from None
    if len(content) > MAX_BYTES:
        raise DataError(file.name, f"is larger than the limit of {MAX_BYTES // 10**6:,} MB.")
    return decoded(content)


def _json_entries(file: Path) -> Iterator[Entry]:
    for number, line in enumerate(io.StringIO(_text(file), newline=None), start=1):
        if line.strip():
            yield Entry(f"line {number}", partial(_from_json, line))


def _database_entries(file: Path) -> Iterator[Entry]:
    from ase.db import connect

    for row in connect(file, type="db").select():
        atoms = row.toatoms()
        atoms.info |= row.data | row.key_value_pairs
        yield Entry(f"row {row.id}", partial(_from_ase, atoms))


def _ase_entries(file: Path, file_format: str | None) -> Iterator[Entry]:
    from ase.io import iread

    source: Path | io.StringIO = file
    if file_format != "traj":  # which is binary
        text = _text(file)
        if file_format == "extxyz":
            text = _without_gaps(text)
        source = io.StringIO(text.rstrip() + "\n", newline=None)
    images = iread(source, format=file_format, do_not_split_by_at_sign=True)
    for number, atoms in enumerate(images, start=1):
        yield Entry(f"structure {number}", partial(_from_ase, atoms))


def _without_gaps(xyz: str) -> str:
    """ASE takes an empty line between frames for the end, and would silently leave the rest out."""
    lines = io.StringIO(xyz, newline=None)
    kept = []
    for line in lines:
        if line.strip():
            kept.append(line)
        if line.strip().isdecimal():  # a count of atoms: their rows follow a title, maybe empty
            kept += islice(lines, int(line) + 1)
    return "".join(kept)


def _from_json(line: str) -> tuple[Structure, Labels]:
    try:
        row = json.loads(line)
        symbols = row.pop("symbols")
        cell = row.pop("cell")
        fractions = row.pop("frac_coords")
    except KeyError as error:
        raise ValueError(f"has no {error}.") from None
    except (ValueError, TypeError, AttributeError, RecursionError):
        raise ValueError("is not one whole JSON object.") from None
    if np.shape(fractions) != (len(symbols), 3) or np.shape(cell) != (3, 3):
        raise ValueError("needs a 3 by 3 cell, and three frac_coords for each symbol.")
    numbers = [NUMBERS.get(str(symbol).strip().capitalize(), 0) for symbol in symbols]
    positions = np.array(fractions, dtype=float) @ np.array(cell, dtype=float)
    return Structure.of(numbers, positions, cell, periodic=True), row


def _from_ase(atoms: Any) -> tuple[Structure, Labels]:
    from catloop.atomistic.conversion import from_atoms

    for site in atoms.info.get("occupancy", {}).values():
        if any(
            isinstance(share, float | int) and share < FULLY_OCCUPIED for share in site.values()
        ):
            raise ValueError("has partly occupied sites. Choose one ordered arrangement.")
    arrays = {key: atoms.arrays[key] for key in ("forces", "mulliken") if key in atoms.arrays}
    computed = atoms.calc.results if atoms.calc else {}
    return from_atoms(atoms), atoms.info | arrays | computed
