"""Read structures from CIF, POSCAR, extxyz, ASE's own files, JSON lines, or a folder of them."""

import io
import json
import lzma
import warnings
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from catloop.atomistic.compressed import open_uncompressed
from catloop.atomistic.neighbours import pairs_within
from catloop.atomistic.structure import NUMBERS, SYMBOLS, Structure
from catloop.errors import DataError
from catloop.progress import track
from catloop.tables.sheets import decoded

MAX_BYTES = 1_000_000_000  # of one file, unpacked
MAX_ATOMS = 20_000
MAX_STRUCTURES = 500_000
CLOSEST = 0.5  # Å
FORMATS = {
    ".cif": "cif",
    ".xyz": "extxyz",
    ".extxyz": "extxyz",
    ".vasp": "vasp",
    ".poscar": "vasp",
    ".db": "db",
    ".traj": "traj",
    ".jsonl": "jsonl",
}
NAME_KEYS = ("id", "name", "qmof_id")
Labels = dict[str, Any]
Item = tuple[str, Callable[[], tuple[Structure, Labels]]]  # where it stands, and how to build it


@dataclass
class Collection:
    """The structures that could be read, in file order, and what is wrong with the others."""

    source: str
    structures: list[Structure] = field(default_factory=list)
    labels: list[Labels] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    def whole(self) -> "Collection":
        if self.problems or not self.structures:
            raise DataError(self.source, self.problems or "holds no structure.")
        return self


def _unpacked_name(path: Path) -> Path:
    return Path(path.stem if path.suffix.lower() in (".gz", ".bz2", ".xz") else path.name)


def format_of(path: Path) -> str | None:
    name = _unpacked_name(path)
    is_poscar = name.name.upper().startswith(("POSCAR", "CONTCAR"))
    return FORMATS.get(name.suffix.lower(), "vasp" if is_poscar else None)


def structure_files(folder: Path) -> list[Path]:
    found = (x for x in folder.rglob("*") if format_of(x) and x.is_file())
    return sorted(x for x in found if not x.name.startswith("."))


def read_structures(path: Path | str) -> Collection:
    """A structure is named by its id or name in the file, or else after the file."""
    path = Path(path)
    if not path.exists():
        raise DataError(str(path), "does not exist.")
    if not (path.is_dir() or format_of(path)):
        raise DataError(path.name, f"is not a folder, a POSCAR or one of {', '.join(FORMATS)}.")
    collection = Collection(path.name)
    files = structure_files(path) if path.is_dir() else [path]
    for file in track(files, len(files), "Reading structures"):
        place = file.relative_to(path) if path.is_dir() else Path(file.name)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # ASE remarks on most CIFs' space groups
            _add_file(collection, file, place, f"{place.as_posix()}: " if path.is_dir() else "")
    return collection


def _add_file(collection: Collection, file: Path, place: Path, prefix: str) -> None:
    stem = _unpacked_name(file).stem
    is_generic = stem.upper() in ("POSCAR", "CONTCAR") and place.parent.name
    stem = (place.parent if is_generic else place.with_name(stem)).as_posix()
    found: list[tuple[Structure, Labels, int]] = []
    count = 0
    try:
        for count, (where, build) in enumerate(_items(file), 1):
            if len(collection.structures) + count > MAX_STRUCTURES:
                raise DataError(collection.source, f"has over {MAX_STRUCTURES:,} structures.")
            name = ""
            try:
                structure, labels = build()
                name = next((str(labels[key]) for key in NAME_KEYS if key in labels), "")
                name = " ".join(name.split())
                check(structure)
                found.append((structure.changed(name=name), labels, count))
            except (ValueError, TypeError) as error:
                collection.problems.append(f"{prefix}{where}{name and f' ({name})'}: {error}")
    except DataError:
        raise
    except Exception as error:  # ASE's readers raise whatever their parsing does
        cause = str(error) or "it is incomplete or not in that format"
        beyond = f" beyond structure {count}" if count else ""
        collection.problems.append(f"{prefix}cannot be read{beyond}: {cause}.")
    else:
        if not count:
            collection.problems.append(f"{prefix}holds no structure.")
    for structure, labels, number in found:
        name = structure.name or (stem if count == 1 else f"{stem}-{number}")
        collection.structures.append(structure.changed(name=name))
        collection.labels.append(labels)


def _text(file: Path) -> str:
    try:
        with open_uncompressed(file) as stream:
            content = stream.read(MAX_BYTES + 1)
    except (EOFError, zlib.error, lzma.LZMAError) as error:
        raise ValueError(f"the archive is cut off or damaged ({error})") from None
    if len(content) > MAX_BYTES:
        raise DataError(file.name, f"is larger than the limit of {MAX_BYTES // 10**6:,} MB.")
    return decoded(content)


def _items(file: Path) -> Iterator[Item]:
    kind = format_of(file)
    if kind == "jsonl":
        for number, line in enumerate(io.StringIO(_text(file), newline=None), 1):
            if line.strip():
                yield f"line {number}", partial(_from_json, line)
        return
    from ase.db import connect
    from ase.io import iread

    if kind == "db":
        for row in connect(file, type="db").select():
            atoms = row.toatoms()
            atoms.info |= row.data | row.key_value_pairs
            yield f"row {row.id}", partial(_from_ase, atoms)
        return
    text = "" if kind == "traj" else _text(file)
    text = _without_gaps(text) if kind == "extxyz" else text
    source = file if kind == "traj" else io.StringIO(text.rstrip() + "\n", newline=None)
    for number, atoms in enumerate(iread(source, format=kind, do_not_split_by_at_sign=True), 1):
        yield f"structure {number}", partial(_from_ase, atoms)


def _without_gaps(xyz: str) -> str:
    """ASE takes an empty line between frames for the end, and would silently leave the rest out."""
    lines, kept = iter(io.StringIO(xyz, newline=None)), []
    for line in filter(str.strip, lines):
        kept += [line, *islice(lines, int(line) + 1)] if line.strip().isdecimal() else [line]
    return "".join(kept)


def _from_json(line: str) -> tuple[Structure, Labels]:
    try:
        row = json.loads(line)
        symbols, cell, fractions = (row.pop(key) for key in ("symbols", "cell", "frac_coords"))
    except KeyError as error:
        raise ValueError(f"has no {error}.") from None
    except (ValueError, TypeError, AttributeError, RecursionError):
        raise ValueError("is not one whole JSON object.") from None
    if np.shape(fractions) != (len(symbols), 3) or np.shape(cell) != (3, 3):
        raise ValueError("needs a 3 by 3 cell, and three frac_coords for each symbol.")
    numbers = [NUMBERS.get(str(symbol).strip().capitalize(), 0) for symbol in symbols]
    positions = np.array(fractions, dtype=float) @ np.array(cell, dtype=float)
    return Structure.of(numbers, positions, cell, True), row


def _from_ase(atoms: Any) -> tuple[Structure, Labels]:
    from catloop.atomistic.conversion import from_atoms

    shares = [x for site in atoms.info.get("occupancy", {}).values() for x in site.values()]
    if any(isinstance(x, float | int) and x < 0.99 for x in shares):
        raise ValueError("has partly occupied sites. Choose one ordered arrangement.")
    arrays = {key: atoms.arrays[key] for key in ("forces", "mulliken") if key in atoms.arrays}
    return from_atoms(atoms), atoms.info | arrays | (atoms.calc.results if atoms.calc else {})


def check(structure: Structure) -> None:
    """Raise a ValueError that says why no calculation or model can use this structure."""
    if not 0 < len(structure) <= MAX_ATOMS:
        raise ValueError(f"has {len(structure):,} atoms, not 1 to {MAX_ATOMS:,}.")
    if len(odd := np.flatnonzero((structure.numbers < 1) | (structure.numbers >= len(SYMBOLS)))):
        raise ValueError(f"atom {odd[0] + 1} is not an element from H to Pu.")
    if not (np.abs(np.vstack([structure.positions, structure.cell])) < 1e4).all():
        raise ValueError("has a coordinate that is missing or beyond 10,000 Å.")
    repeating = structure.cell[structure.periodic]
    if len(repeating) and np.linalg.svd(repeating, compute_uv=False).min() < CLOSEST:
        raise ValueError("has a flat or missing cell.")
    if structure.periodic.all() and abs(np.linalg.det(structure.cell)) < 2 * len(structure):
        raise ValueError("has under 2 Å³ for each atom. Are its lengths in Å?")
    if len((near := pairs_within(structure, CLOSEST)).centres):
        first, second = sorted((near.centres[0] + 1, near.others[0] + 1))
        raise ValueError(f"atoms {first} and {second} are only {near.distances[0]:.2f} Å apart.")
