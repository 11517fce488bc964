"""An input that is a whole atomic structure, one of a list."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from catloop.atomistic.structure import Structure
from catloop.errors import suggestion
from catloop.spaces.candidate import Candidate
from catloop.spaces.parameters.parameter import NumberReader, Parameter
from catloop.tables.table import folded

MOST_SUGGESTED_AMONG = 2_000


@dataclass(frozen=True, eq=False)
class StructureChoice(Parameter[Candidate]):
    """One of the `listed` structures. A value is a whole candidate, which carries its labels.

    `aliases` gives, for the name of each copy that was left out, the name of its original.
    """

    listed: Sequence[Candidate]
    aliases: Mapping[str, str]
    banned: frozenset[str] = frozenset()

    @cached_property
    def offered(self) -> list[Candidate]:
        """Those that hold no banned element."""
        return [each for each in self.listed if self.banned.isdisjoint(each.composition)]

    @cached_property
    def _by_name(self) -> dict[str, Candidate]:
        """Exact names, and folded ones wherever those tell the structures apart."""
        own = {str(candidate): candidate for candidate in self.listed}
        exact = {name: own[original] for name, original in self.aliases.items()} | own
        loose: dict[str, set[Candidate]] = {}
        for name, candidate in exact.items():
            loose.setdefault(folded(name), set()).add(candidate)
        return {name: found.pop() for name, found in loose.items() if len(found) == 1} | exact

    @cached_property
    def _by_id(self) -> dict[str, Candidate]:
        return {candidate.id: candidate for candidate in self.listed}

    def parse(self, text: str, read_number: NumberReader = float) -> Candidate:
        return self.named(text)

    def named(self, *spellings: str) -> Candidate:
        """Find a structure by the first of these spellings that names one, or raise ValueError."""
        for name in (*spellings, *map(folded, spellings)):
            if name in self._by_name:
                return self._by_name[name]
        hint = suggestion(spellings[0], map(str, self.listed[:MOST_SUGGESTED_AMONG]))
        raise ValueError(f'the space has no structure "{spellings[0]}".{hint}')

    def check(self, value: Any) -> Candidate:
        """Return the candidate for a `Structure`, with its labels if it is a listed one."""
        if not isinstance(value, Structure):
            raise ValueError("the candidates of this space are structures.")
        unlabelled = Candidate.of_structure(value)
        return self._by_id.get(unlabelled.id, unlabelled)

    def offers(self, candidate: Candidate) -> bool:
        return candidate.id in self._by_id and self.banned.isdisjoint(candidate.composition)

    @staticmethod
    def encode(candidates: Sequence[Candidate]) -> NDArray[np.object_]:
        """Return the candidates themselves, since each model makes its own features of atoms."""
        return np.fromiter(candidates, object, len(candidates))

    def sample(self, count: int, rng: np.random.Generator) -> list[Candidate]:
        """Draw `count` structures, and repeat none until all have been drawn."""
        size = len(self.offered)
        return [self.offered[number % size] for number in rng.permutation(max(size, count))[:count]]
