"""Structures as candidates: read from files, or built from them."""

from collections.abc import Collection
from contextlib import suppress
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from catloop.arrays import Ints
from catloop.atomistic.files import structure_files
from catloop.atomistic.packing import pack, unpack
from catloop.atomistic.structure import NUMBERS, Structure
from catloop.canonical import digest
from catloop.errors import suggestion
from catloop.points import Points, Schema
from catloop.spaces.candidate import Candidate
from catloop.spaces.kinds.generating import Listing, list_structures
from catloop.spaces.space import Family
from catloop.spec.structures import FromStructures
from catloop.tables.table import folded
from catloop.tables.writing import write_whole

CACHE = ".cache/space.npz"


def _listing(spec: FromStructures, folder: Path) -> Listing:
    """Reading and comparing thousands of structures is too slow to repeat for each command."""
    path = folder / spec.file
    files = structure_files(path) if path.is_dir() else [path] * path.exists()
    stamps = [(x.name, x.stat().st_size, x.stat().st_mtime_ns) for x in files]
    key = digest([version("catloop"), spec.model_dump(), stamps])
    with suppress(OSError, ValueError, KeyError, BadZipFile, EOFError):
        structures, (cached_key, *rest), _ = unpack((folder / CACHE).read_bytes())
        if cached_key == key:
            return Listing(structures, *rest)
    found = list_structures(spec, path)
    with suppress(OSError):
        about = [key, found.labels, found.problems, found.aliases]
        write_whole(folder / CACHE, pack(found.structures, about))
    return found


class StructureFamily(Family):
    """A structure's composition is its atoms' fractions, and its labels are its conditions."""

    typical_total = 1.0

    def __init__(self, spec: FromStructures, folder: Path, banned: Collection[str]) -> None:
        listing = _listing(spec, folder)
        self._aliases, self.problems = (
            listing.aliases,
            [f"{spec.file}: {x}" for x in listing.problems],
        )
        self._all = list(map(Candidate.of_structure, listing.structures, listing.labels))
        self._allowed = [x for x in self._all if x.composition.keys().isdisjoint(banned)]
        self.size = len(self._allowed)
        self.schema = Schema(
            tuple(
                sorted({x for each in self._all for x in each.composition}, key=NUMBERS.__getitem__)
            ),
            {
                name: tuple(dict.fromkeys(labels[name] for labels in listing.labels))
                for name in listing.labels[0]
            },
            has_structures=True,
        )

    def take(self, numbers: Ints) -> Points:
        return Points.of([self._allowed[number] for number in numbers], self.schema)

    def sample(self, count: int, rng: np.random.Generator) -> Points:
        return self.take(rng.permutation(max(self.size, count))[:count] % self.size)

    @cached_property
    def _ids(self) -> set[str]:
        return {candidate.id for candidate in self._allowed}

    def __contains__(self, candidate: Candidate) -> bool:
        return candidate.id in self._ids

    @cached_property
    def _by_name(self) -> dict[str, Candidate]:
        exact = {str(x): x for x in self._all}
        exact = {name: exact[original] for name, original in self._aliases.items()} | exact
        loose: dict[str, set[Candidate]] = {}
        for name, candidate in exact.items():
            loose.setdefault(folded(name), set()).add(candidate)
        return {name: x.pop() for name, x in loose.items() if len(x) == 1} | exact

    def named(self, *spellings: str) -> Candidate:
        for name in (*spellings, *map(folded, spellings)):
            if name in self._by_name:
                return self._by_name[name]
        hint = suggestion(spellings[0], map(str, self._all[:2000]))
        raise ValueError(f'the space has no structure "{spellings[0]}".{hint}')

    @cached_property
    def _by_id(self) -> dict[str, Candidate]:
        return {x.id: x for x in self._all}

    def candidate_for(self, structure: Structure) -> Candidate:
        """The space's own, with its labels, if it has this structure."""
        own = Candidate.of_structure(structure)
        return self._by_id.get(own.id, own)
