"""A condition that is one of several names, such as a support or a method."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from catloop.arrays import Floats
from catloop.canonical import Level
from catloop.spaces.candidate import Candidate
from catloop.spaces.parameters.parameter import Condition, NumberReader
from catloop.tables.table import folded

if TYPE_CHECKING:
    from catloop.spec.conditions import NameList


@dataclass(frozen=True)
class Categorical(Condition):
    """One of `levels`, which have no order. A level's code is its place among them."""

    levels: tuple[str, ...] = ()

    @classmethod
    def declared(cls, name: str, settings: "NameList") -> Self:
        return cls(name, levels=settings.values)

    @cached_property
    def codes(self) -> Floats:
        return np.arange(len(self.levels), dtype=float)

    @cached_property
    def _code_of(self) -> dict[Level | None, int]:
        return {level: code for code, level in enumerate(self.levels)}

    @cached_property
    def _by_folded_name(self) -> dict[str, str]:
        return {folded(level): level for level in self.levels}

    def parse(self, text: str, read_number: NumberReader = float) -> str | None:
        if not text:
            return None
        if text in self._code_of:
            return text
        return self._by_folded_name.get(folded(text), text)

    def check(self, value: Any) -> str:
        if not isinstance(value, str):
            raise ValueError(f'"{self.name}" must be a name.')
        return value

    def offers(self, candidate: Candidate) -> bool:
        return candidate.conditions.get(self.name) in self._code_of

    def encode(self, candidates: Sequence[Candidate]) -> Floats:
        codes = [self._code_of.get(self._level_of(candidate), np.nan) for candidate in candidates]
        return np.array(codes, dtype=float)

    def decode(self, code: float) -> str:
        return self.levels[int(code)]

    @property
    def feature_names(self) -> list[str]:
        return [f"[{self.name}={level}]" for level in self.levels]

    def features(self, codes: Floats) -> Floats:
        """Return a column of 0 or 1 for each level. An unknown value is 0 in all of them."""
        return (codes[:, None] == self.codes).astype(float)

    def widened(self, candidates: Sequence[Candidate]) -> Self:
        added = self.unknown_to_models(candidates)
        return replace(self, levels=(*self.levels, *map(str, added))) if added else self

    def unknown_to_models(self, candidates: Sequence[Candidate]) -> list[Level]:
        used = {self._level_of(candidate) for candidate in candidates}
        return [*sorted(level for level in used if level and level not in self._code_of)]

    def _level_of(self, candidate: Candidate) -> str | None:
        value = candidate.conditions.get(self.name)
        return None if value is None else str(value)
