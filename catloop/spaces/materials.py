"""The materials of a space: its candidates, before they are crossed with [space.conditions]."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial

import numpy as np

from catloop.arrays import Floats, Ints
from catloop.points import Points, Schema
from catloop.spaces.candidate import Candidate
from catloop.spaces.counting import blocks_needed, numbers_in_blocks
from catloop.spaces.parameters.composition import GeneratedComposition
from catloop.spaces.parameters.structure import StructureChoice

Patch = Callable[[], Points]  # builds a group of materials, in whichever thread needs it


class Materials(ABC):
    """Materials that are numbered from 0 up to `size`. Their values are exactly canonical."""

    schema: Schema
    largest_total: float  # of one material's amounts
    is_counted = True  # False if `size` is an estimate
    left_out: Sequence[str] = ()  # what its files hold that could not be used, and why
    labels: Sequence[str] = ()  # a table's columns that are shown and never modelled
    structure: StructureChoice | None = None  # where the materials are structures

    @property
    @abstractmethod
    def size(self) -> int:
        """How many materials there are."""

    @abstractmethod
    def take(self, numbers: Ints) -> Points:
        """Return the materials with these numbers."""

    @abstractmethod
    def __contains__(self, candidate: Candidate) -> bool: ...

    def labels_of(self, candidate: Candidate) -> list[str]:
        """Return the candidate's text under each of `labels`, blank if it is not in the table."""
        return []

    @property
    def scanned(self) -> int:
        """How many materials a pass through `patches` looks at. Constraints may then drop some."""
        return self.size

    @property
    def patch_count(self) -> int:
        """How many groups `patches` yields."""
        return blocks_needed(self.size)

    def patches(self) -> Iterator[Patch]:
        """Yield every material, in order, in groups."""
        return (partial(self.take, numbers) for numbers in numbers_in_blocks(0, self.size))

    def sample(self, count: int, rng: np.random.Generator) -> Points:
        """Draw uniformly, with replacement."""
        return self.take(rng.integers(self.size, size=count))

    def perturb(self, amounts: Floats, rng: np.random.Generator) -> Floats:
        """Move each row of amounts to a neighbouring material. Listed ones have no neighbours."""
        return amounts


class GeneratedMaterials(Materials):
    """Every composition that a rule gives, as in a `combinations` or `mixtures` space."""

    def __init__(self, composition: GeneratedComposition) -> None:
        self._composition = composition
        self.schema = Schema(composition)
        self.largest_total = composition.largest_total

    def _points(self, amounts: Floats) -> Points:
        return Points(self.schema, amounts, np.empty((len(amounts), 0)))

    @property
    def size(self) -> int:
        return self._composition.count

    def take(self, numbers: Ints) -> Points:
        return self._points(self._composition.take(numbers))

    def __contains__(self, candidate: Candidate) -> bool:
        return self._composition.offers(candidate) and not candidate.conditions

    @property
    def patch_count(self) -> int:
        return self._composition.patch_count

    def patches(self) -> Iterator[Patch]:
        return (partial(self.take, numbers) for numbers in self._composition.patches())

    def sample(self, count: int, rng: np.random.Generator) -> Points:
        return self._points(self._composition.sample(count, rng))

    def perturb(self, amounts: Floats, rng: np.random.Generator) -> Floats:
        return self._composition.perturb(amounts, rng)


class ListedMaterials(Materials):
    """The distinct rows of `points`, as in a `table` space or a backtest."""

    def __init__(self, points: Points) -> None:
        self._points = points
        self.schema = points.schema
        self.largest_total = float(points.amounts.sum(axis=1).max(initial=0))

    @property
    def size(self) -> int:
        return len(self._points)

    def take(self, numbers: Ints) -> Points:
        return self._points[numbers]

    @cached_property
    def _members(self) -> set[Candidate]:
        return set(self._points.candidates())

    def __contains__(self, candidate: Candidate) -> bool:
        return candidate in self._members
