"""A condition that is one of several names, such as a support or a method."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from catloop.arrays import Floats
from catloop.canonical import Level, canonical
from catloop.spaces.candidate import Candidate
from catloop.spaces.parameters.parameter import Condition, NumberReader
from catloop.tables.numbers import looks_numeric, to_number

if TYPE_CHECKING:
    from catloop.spec.conditions import NameList

_DASHES = str.maketrans(dict.fromkeys("‐‑‒–—−", "-"))
_BETWEEN_WORDS = re.compile(
    r"(?<=[^\W_])[ _-]+(?=[^\W\d_])|(?<=[^\W\d_])[ _-](?=\d)|(?<!\d) | (?!\d)"
)
_ORGANIC_SYMBOLS = re.compile(r"(cl|br|[bcfhinops\d\W])+", re.IGNORECASE)


def loosely(level: str) -> str:
    """Return what is left of a name without letter case and the gaps between its words.

    A sign stays, since 20C is not -20C, and so does the dash of 1-2.
    """
    text = " ".join(unicodedata.normalize("NFKC", level).translate(_DASHES).split())
    return _BETWEEN_WORDS.sub("", text.removesuffix(".")).casefold()


def case_may_matter(level: str) -> bool:
    """Say whether other capitals could name another substance, as with CO and Co, or in SMILES."""
    return len(level) <= 2 or _ORGANIC_SYMBOLS.fullmatch(level) is not None


@dataclass(frozen=True)
class Categorical(Condition):
    """One of `levels`, which have no order. A level's code is its place among them."""

    levels: tuple[str, ...] = ()

    @classmethod
    def declared(cls, name: str, settings: "NameList") -> Self:
        return cls(name, levels=settings.values)

    @property
    def named_values(self) -> tuple[str, ...]:
        return self.levels

    @cached_property
    def codes(self) -> Floats:
        return np.arange(len(self.levels), dtype=float)

    @cached_property
    def _code_of(self) -> dict[Level | None, int]:
        return {level: code for code, level in enumerate(self.levels)}

    @cached_property
    def _levels_by_spelling(self) -> dict[Level, list[str]]:
        """The levels under their loose spellings, and under their values if they are numbers."""
        found: dict[Level, list[str]] = {}
        for level in self.levels:
            found.setdefault(loosely(level), []).append(level)
            with suppress(ValueError):
                found.setdefault(canonical(to_number(level)), []).append(level)
        return found

    def parse(self, text: str, read_number: NumberReader = float) -> str | None:
        """Return the level that the text spells, or else the text: `offers` tells which it is."""
        if not text:
            return None
        if text in self._code_of:
            return str(text)
        alike = self._levels_by_spelling.get(loosely(text), [])
        if not alike and looks_numeric(text):
            with suppress(ValueError):  # then it is only a name that no level has
                alike = self._levels_by_spelling.get(canonical(read_number(text)), [])
        if len(alike) > 1:
            raise ValueError(f'"{text}" could be "{alike[0]}" or "{alike[1]}". Spell it as one.')
        return alike[0] if alike else str(text)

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
