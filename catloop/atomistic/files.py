"""Read structures from CIF, POSCAR, extxyz, ASE's own files, JSON lines, or a folder of them."""

import warnings
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from catloop.atomistic.compressed import uncompressed_name
from catloop.atomistic.formats import FORMATS, VASP_NAMES, Entry, Labels, entries_in, format_of
from catloop.atomistic.neighbours import pairs_within
from catloop.atomistic.structure import SYMBOLS, Structure
from catloop.errors import DataError
from catloop.progress import track

MAX_ATOMS = 20_000
MAX_STRUCTURES = 500_000
MAX_COORDINATE = 10_000  # Å
CLOSEST = 0.5  # Å between two atoms
LEAST_VOLUME = 2  # Å³ for each atom
NAME_KEYS = ("id", "name", "qmof_id")  # the labels that may name a structure


@dataclass
class Collection:
    """The structures that could be read, in file order, and what is wrong with the others."""

    source: str  # the name of the file or folder
    structures: list[Structure] = field(default_factory=list)
    labels: list[Labels] = field(default_factory=list)  # of each structure
    problems: list[str] = field(default_factory=list)

    def whole(self) -> "Collection":
        """Return this collection, or raise a DataError if it is empty or anything was left out."""
        if self.problems or not self.structures:
            raise DataError(self.source, self.problems or "holds no structure.")
        return self


def structure_files(folder: Path) -> list[Path]:
    """List the structure files at any depth of a folder, but for hidden ones."""
    found = (path for path in folder.rglob("*") if format_of(path) and path.is_file())
    return sorted(path for path in found if not path.name.startswith("."))


def read_structures(path: Path | str) -> Collection:
    """Read a file or a folder. A structure is named by its id or name, or else after its file."""
    path = Path(path)
    if not path.exists():
        raise DataError(str(path), "does not exist.")
    is_folder = path.is_dir()
    if not (is_folder or format_of(path)):
        raise DataError(path.name, f"is not a folder, a POSCAR or one of {', '.join(FORMATS)}.")
    collection = Collection(path.name)
    files = structure_files(path) if is_folder else [path]
    for file in track(files, len(files), "Reading structures"):
        relative = file.relative_to(path) if is_folder else Path(file.name)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # ASE remarks on most CIFs' space groups
            problems = _add_file(collection, file, _name_after(relative))
        prefix = f"{relative.as_posix()}: " if is_folder else ""
        collection.problems += [prefix + problem for problem in problems]
    return collection


def _name_after(file: Path) -> str:
    """Name a structure by its file's relative path with no suffix, or by a POSCAR's folder."""
    stem = uncompressed_name(file).stem
    if stem.upper() in VASP_NAMES and file.parent.name:
        return file.parent.as_posix()
    return file.with_name(stem).as_posix()


def _add_file(collection: Collection, file: Path, default_name: str) -> list[str]:
    """Add the file's good structures to the collection, and return its problems."""
    good: list[tuple[int, Structure, Labels]] = []  # each with its number in the file
    problems = []
    count = 0
    try:
        for entry in entries_in(file):
            count += 1
            if len(collection.structures) + count > MAX_STRUCTURES:
                raise DataError(collection.source, f"has over {MAX_STRUCTURES:,} structures.")
            try:
                good.append((count, *_checked(entry)))
            except ValueError as error:
                problems.append(str(error))
        if not count:
            problems.append("holds no structure.")
    except DataError:
        raise
    except Exception as error:  # ASE's readers raise whatever their parsing does
        cause = str(error) or "it is incomplete or not in that format"
        beyond = f" beyond structure {count}" if count else ""
        problems.append(f"cannot be read{beyond}: {cause}.")

    for number, structure, labels in good:
        numbered = default_name if count == 1 else f"{default_name}-{number}"
        collection.structures.append(structure.changed(name=structure.name or numbered))
        collection.labels.append(labels)
    return problems


def _checked(entry: Entry) -> tuple[Structure, Labels]:
    """Build a structure under its own name, if any. A ValueError says where it is, and why bad."""
    name = ""
    try:
        structure, labels = entry.build()
        name = next((str(labels[key]) for key in NAME_KEYS if key in labels), "")
        name = " ".join(name.split())
        check(structure)
    except (ValueError, TypeError) as error:
        place = f"{entry.place} ({name})" if name else entry.place
        raise ValueError(f"{place}: {error}") from None
    return structure.changed(name=name), labels


def check(structure: Structure) -> None:
    """Raise a ValueError that says why no calculation or model can use this structure."""
    if not 0 < len(structure) <= MAX_ATOMS:
        raise ValueError(f"has {len(structure):,} atoms, not 1 to {MAX_ATOMS:,}.")
    unknown = np.flatnonzero((structure.numbers < 1) | (structure.numbers >= len(SYMBOLS)))
    if len(unknown):
        raise ValueError(f"atom {unknown[0] + 1} is not an element from H to Pu.")
    coordinates = np.vstack([structure.positions, structure.cell])
    if not (np.abs(coordinates) < MAX_COORDINATE).all():  # NaN fails this too
        raise ValueError(f"has a coordinate that is missing or beyond {MAX_COORDINATE:,} Å.")
    repeating = structure.cell[structure.periodic]
    if len(repeating) and np.linalg.svd(repeating, compute_uv=False).min() < CLOSEST:
        raise ValueError("has a flat or missing cell.")
    volume = abs(np.linalg.det(structure.cell))
    if structure.periodic.all() and volume < LEAST_VOLUME * len(structure):
        raise ValueError(f"has under {LEAST_VOLUME} Å³ for each atom. Are its lengths in Å?")
    too_close = pairs_within(structure, CLOSEST)
    if len(too_close.centres):
        first, second = sorted((too_close.centres[0] + 1, too_close.others[0] + 1))
        distance = too_close.distances[0]
        raise ValueError(f"atoms {first} and {second} are only {distance:.2f} Å apart.")
