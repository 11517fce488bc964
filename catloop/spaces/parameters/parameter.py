"""What every declared input can do, so that other code asks it, and need not know its kind."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from catloop.arrays import Floats
from catloop.canonical import Level, spelled
from catloop.spaces.candidate import Candidate

Value = TypeVar("Value")

# Turns text into a number, or raises ValueError. A table supplies one that knows its decimal mark.
NumberReader = Callable[[str], float]


class Parameter(ABC, Generic[Value]):
    """One input of a candidate: a condition, its composition, or its structure.

    A parameter takes more values than the space offers, since earlier results may lie outside the
    space. `parse` and `check` accept any value that makes sense; `offers` tells those of the space.
    """

    @abstractmethod
    def parse(self, text: str, read_number: NumberReader = float) -> Value | None:
        """Read a value as a person wrote it. Return None if the text gives none.

        Raises ValueError, saying why, for text that cannot be a value.
        """

    @abstractmethod
    def check(self, value: Any) -> Value:
        """Return a typed value in its canonical form, or raise ValueError saying what is wrong."""

    @abstractmethod
    def offers(self, candidate: Candidate) -> bool:
        """Say whether the candidate's value is one that the space may propose."""

    @abstractmethod
    def encode(self, candidates: Sequence[Candidate]) -> NDArray[Any]:
        """Return the candidates' values as an array for `Points`, with one row a candidate."""


@dataclass(frozen=True)
class Condition(Parameter[Level]):
    """An input with one value for each candidate, such as a temperature or a support.

    In arrays, a value is held as one number, its *code*. NaN is the code of an unknown value.
    """

    name: str
    unit: str = ""

    @classmethod
    @abstractmethod
    def declared(cls, name: str, settings: Any) -> Self:
        """Build the condition from its entry under [space.conditions]."""

    @property
    @abstractmethod
    def codes(self) -> Floats:
        """The code of each value that the space offers, shape (values,)."""

    @property
    def bounds(self) -> tuple[float, float] | None:
        """The lowest and the highest value on offer, or None if the values are not numbers."""
        return None

    @abstractmethod
    def decode(self, code: float) -> Level:
        """Return the value that a code stands for."""

    @property
    @abstractmethod
    def feature_names(self) -> list[str]:
        """The name of each column of `features`."""

    @abstractmethod
    def features(self, codes: Floats) -> Floats:
        """Return what a model learns from, shape (rows, features). Unknown values may give NaN."""

    @property
    def named_values(self) -> tuple[str, ...]:
        """The values on offer that are names, as opposed to numbers."""
        return ()

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        """Draw the codes of `count` offered values, uniformly and with replacement."""
        return self.codes[rng.integers(len(self.codes), size=count)]

    def perturb(self, codes: Floats, rng: np.random.Generator) -> Floats:
        """Return a neighbouring value for each code. Without an order, any value is a neighbour."""
        return self.sample(len(codes), rng)

    def widened(self, candidates: Sequence[Candidate]) -> Self:
        """Return a condition that can also encode these candidates, with the old codes kept."""
        return self

    def unknown_to_models(self, candidates: Sequence[Candidate]) -> list[Level]:
        """List the candidates' values that a model fitted on this condition cannot predict."""
        return []

    def show(self, value: Level) -> str:
        """Write a value for people, with its unit."""
        return f"{spelled(value)} {self.unit}".rstrip()
