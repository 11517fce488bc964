"""What a model must do, and what more it may offer."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Protocol, runtime_checkable

from numpy.typing import NDArray

from catloop.arrays import Floats
from catloop.points import Points, Schema

Arrays = dict[str, NDArray[Any]]


class Posterior(NamedTuple):
    mean: Floats
    spread: Floats


class Model(ABC):
    """Learns one objective. Its spread need only rank its doubts: the campaign calibrates it."""

    reads: ClassVar[str] = "tables"
    knows_chemistry: ClassVar[bool] = False  # whether it can predict components it never saw

    @dataclass(frozen=True)
    class Options:
        """The keys of [agent.<name>] in campaign.toml."""

    def __init__(self, options: Any, seed: int = 0, folder: Path = Path()) -> None:
        self.options, self.seed, self.folder = options, seed, folder

    def check(self, schema: Schema) -> None:  # noqa: B027
        """Raise a CatloopError if the model cannot learn from these inputs."""

    @abstractmethod
    def fit(self, points: Points, y: Floats) -> None: ...

    @abstractmethod
    def predict(self, points: Points) -> Posterior: ...

    def describe(self) -> str:
        """What the fitted model relies on, for a person to read."""
        return ""


@runtime_checkable
class Embeds(Protocol):
    def embed(self, points: Points) -> Floats:
        """Coordinates in which candidates that the model finds alike are close."""


@runtime_checkable
class HoldsOut(Protocol):
    def held_out(self) -> Posterior | None:
        """Each training row, predicted by parts that saw neither it nor its replicates.

        This saves a cross-validation. None asks for one after all.
        """


@runtime_checkable
class Saves(Protocol):
    """A model without this is fitted again when needed, from the same data and seed."""

    def save(self) -> Arrays: ...

    def load(self, arrays: Arrays) -> None: ...
