"""A condition that is a number, such as a temperature."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from catloop.arrays import Floats
from catloop.canonical import canonical
from catloop.spaces.candidate import Candidate
from catloop.spaces.parameters.parameter import Condition, NumberReader
from catloop.tables.table import MISSING

if TYPE_CHECKING:
    from catloop.spec.conditions import NumberList, NumberRange

FEW_VALUES = 50  # up to this many, trying any other value is as quick as walking there
SMALLEST_MOVE, LARGEST_MOVE = 0.002, 0.3  # of a perturbation, as shares of the range


@dataclass(frozen=True)
class Numeric(Condition):
    """A number in `unit`. Its code is the number itself.

    `values` are those on offer. A continuous range offers every value that a lab can set. With
    `log`, values are drawn, and models learn, on a logarithmic scale.
    """

    values: tuple[float, ...] = ()
    log: bool = False

    @classmethod
    def declared(cls, name: str, settings: "NumberList | NumberRange") -> Self:
        return cls(name, settings.unit, settings.offered(), settings.log)

    @property
    def bounds(self) -> tuple[float, float]:
        """The lowest and the highest value on offer."""
        return min(self.values), max(self.values)

    @cached_property
    def codes(self) -> Floats:
        return np.array(self.values, dtype=float)

    def parse(self, text: str, read_number: NumberReader = float) -> float | None:
        if text.casefold() in MISSING:
            return None
        return self.check(read_number(text))

    def check(self, value: Any) -> float:
        if isinstance(value, str) or not math.isfinite(value):
            raise ValueError(f'"{self.name}" must be a number.')
        if self.log and value <= 0:
            raise ValueError(f'"{self.name}" is on a log scale, so it must be above 0.')
        return canonical(value)

    @cached_property
    def _offered(self) -> frozenset[float]:
        return frozenset(self.values)

    def offers(self, candidate: Candidate) -> bool:
        return candidate.conditions.get(self.name) in self._offered

    def encode(self, candidates: Sequence[Candidate]) -> Floats:
        values = (candidate.conditions.get(self.name) for candidate in candidates)
        return np.array([value if isinstance(value, float) else np.nan for value in values])

    def decode(self, code: float) -> float:
        return code

    @property
    def feature_names(self) -> list[str]:
        return [f"log({self.name})" if self.log else self.name]

    def features(self, codes: Floats) -> Floats:
        return self._on_scale(codes)[:, None]

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        if not self.log or len(self.values) <= FEW_VALUES:
            return super().sample(count, rng)
        low, high = np.log10(self.bounds)
        return self._nearest_offered(rng.uniform(low, high, count))

    def perturb(self, codes: Floats, rng: np.random.Generator) -> Floats:
        """Move by large and small amounts alike, so that a search both travels and refines."""
        if len(self.values) <= FEW_VALUES:
            return self.sample(len(codes), rng)
        span = np.ptp(self._on_scale(np.array(self.bounds)))
        shares = np.exp(rng.uniform(math.log(SMALLEST_MOVE), math.log(LARGEST_MOVE), len(codes)))
        return self._nearest_offered(self._on_scale(codes) + rng.normal(0, shares * span))

    def _on_scale(self, values: Floats) -> Floats:
        if not self.log:
            return values
        return np.log10(np.where(values > 0, values, np.nan))

    def _nearest_offered(self, on_scale: Floats) -> Floats:
        ordered = np.sort(self.codes)
        places = np.interp(on_scale, self._on_scale(ordered), np.arange(len(ordered)))
        return ordered[np.rint(places).astype(int)]
