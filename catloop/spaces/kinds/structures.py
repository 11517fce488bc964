"""Structures as candidates: read from files, or built from them."""

from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from catloop.arrays import Ints
from catloop.atomistic.files import structure_files
from catloop.atomistic.packing import pack, unpack
from catloop.atomistic.structure import NUMBERS
from catloop.canonical import digest
from catloop.chemistry.bases import MOLE_FRACTION
from catloop.points import Points, Schema
from catloop.spaces.candidate import Candidate
from catloop.spaces.kinds.generating import Listing, list_structures
from catloop.spaces.materials import Materials
from catloop.spaces.parameters.categorical import Categorical
from catloop.spaces.parameters.composition import Composition
from catloop.spaces.parameters.parameter import Condition
from catloop.spaces.parameters.structure import StructureChoice
from catloop.spec import Spec
from catloop.spec.structures import FromStructures
from catloop.tables.writing import write_whole

CACHE = ".cache/space.npz"


def _cache_key(spec: FromStructures, path: Path) -> str:
    """A hash that changes with catloop, with the space's settings, and with any of its files."""
    files = []
    if path.is_dir():
        files = structure_files(path)
    elif path.exists():
        files = [path]
    stamps = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    return digest([version("catloop"), spec.model_dump(), stamps])


def _listing(spec: FromStructures, folder: Path) -> Listing:
    """Reading and comparing thousands of structures is too slow to repeat for each command."""
    path = folder / spec.file
    key = _cache_key(spec, path)
    with suppress(OSError, ValueError, KeyError, BadZipFile, EOFError):  # absent or damaged
        cached = unpack((folder / CACHE).read_bytes())
        cached_key, labels, problems, aliases = cached.about
        if cached_key == key:
            return Listing(cached.structures, labels, problems, aliases)
    listing = list_structures(spec, path)
    with suppress(OSError):  # a folder that cannot be written to is only slower
        about = [key, listing.labels, listing.problems, listing.aliases]
        write_whole(folder / CACHE, pack(listing.structures, about))
    return listing


class StructureMaterials(Materials):
    """A structure's composition is its atoms' fractions, and its labels are its conditions."""

    largest_total = 1.0
    structure: StructureChoice

    def __init__(self, listing: Listing, source: str, banned: frozenset[str]) -> None:
        candidates = list(map(Candidate.of_structure, listing.structures, listing.labels))
        self.structure = StructureChoice(candidates, listing.aliases, banned)
        self.left_out = [f"{source}: {problem}" for problem in listing.problems]
        elements = {name for candidate in candidates for name in candidate.composition}
        by_number = tuple(sorted(elements, key=NUMBERS.__getitem__))
        labels: dict[str, Condition] = {}
        for name in listing.labels[0]:
            levels = dict.fromkeys(each[name] for each in listing.labels)
            labels[name] = Categorical(name, levels=tuple(levels))
        composition = Composition(by_number, MOLE_FRACTION, banned)
        self.schema = Schema(composition, labels, has_structures=True)

    @property
    def size(self) -> int:
        return len(self.structure.offered)

    def take(self, numbers: Ints) -> Points:
        return Points.of([self.structure.offered[number] for number in numbers], self.schema)

    def sample(self, count: int, rng: np.random.Generator) -> Points:
        return Points.of(self.structure.sample(count, rng), self.schema)

    def __contains__(self, candidate: Candidate) -> bool:
        return self.structure.offers(candidate)


def structure_materials(spec: Spec, folder: Path, banned: frozenset[str]) -> StructureMaterials:
    """Read or build the structures of a `structures`, `substitutions` or `adsorption` space."""
    given = spec.space
    assert isinstance(given, FromStructures)
    return StructureMaterials(_listing(given, folder), given.file, banned)
