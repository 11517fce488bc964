"""What a model must do, and what more it may offer."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Protocol, runtime_checkable

from numpy.typing import NDArray

from catloop.arrays import Bools, Floats
from catloop.atomistic.structure import Frame, Structure
from catloop.points import Points, Schema

Arrays = dict[str, NDArray[Any]]

SourceReader = Callable[[], tuple[Points, Floats]]  # gives the table that is transferred from


class Posterior(NamedTuple):
    mean: Floats
    spread: Floats


class Model(ABC):
    """Learns one objective. Its spread need only rank its doubts: the campaign calibrates it."""

    reads: ClassVar[str] = "tables"  # or "structures", or "frames"
    knows_chemistry: ClassVar[bool] = False  # whether it can predict components it never saw

    @dataclass(frozen=True)
    class Options:
        """The keys of [agent.<name>] in campaign.toml."""

    def __init__(
        self, options: Any, seed: int = 0, folder: Path = Path(), source: SourceReader | None = None
    ) -> None:
        self.options, self.seed, self.folder, self.source = options, seed, folder, source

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


@runtime_checkable
class Recalls(Protocol):
    """Saves only what was costly to find, and is then fitted again."""

    def save(self) -> Arrays: ...

    def recall(self, arrays: Arrays) -> None:
        """Called before `fit` is given the same data again."""


def saved(model: Model) -> Arrays:
    return model.save() if isinstance(model, Saves | Recalls) else {}


def restored(model: Model, arrays: Arrays, points: Points, y: Floats) -> Model:
    """Make a new model into the one that was fitted to this data and saved these arrays."""
    if isinstance(model, Saves):
        model.load(arrays)
        return model
    if isinstance(model, Recalls):
        model.recall(arrays)
    model.fit(points, y)
    return model


@runtime_checkable
class HasDomain(Protocol):
    def excess_distance(self, points: Points) -> Floats:
        """How far outside the model's applicability domain each row lies; 0 inside it."""


class Covariance(NamedTuple):
    variances: Floats
    column: Callable[[int], Floats]  # of every row with this one


@runtime_checkable
class Covaries(Protocol):
    def covariance(self, points: Points) -> Covariance:
        """Of the true values, in any unit: it tells what one result would say about another."""


class Bounds(NamedTuple):
    """Limits on a posterior: `low.mean` to `high.mean`, and likewise for the spread."""

    low: Posterior
    high: Posterior


class Enclosure(Protocol):
    @property
    def bounds(self) -> Bounds:
        """Settings by materials."""

    def narrow(self, wanted: Bools) -> bool:
        """Tighten the bounds of these candidates, at a cost. False if no further step is left."""


@runtime_checkable
class Encloses(Protocol):
    can_enclose: bool

    def enclose(self, materials: Points, settings: Points) -> Enclosure:
        """Bound the predictions for these similar materials under each of these settings."""


@runtime_checkable
class Blends(Protocol):
    """Its members' predictions are frozen too, and shown to it again beside the results."""

    def member_means(self, points: Points) -> dict[str, Floats]: ...

    def remember(self, frozen: Mapping[str, Floats]) -> None:
        """Called before `fit`, with a value or NaN for each of its rows."""

    def reliance(self) -> str: ...


@runtime_checkable
class Weighs(Protocol):
    def importances(self) -> dict[str, float]:
        """Each input's share, the largest first."""


@runtime_checkable
class Flags(Protocol):
    def flags(self, points: Points) -> list[str]:
        """For each row, why its prediction is less to be trusted; empty if nothing is amiss."""


@runtime_checkable
class Studies(Protocol):
    def study(self, frames: Mapping[str, Sequence[Frame]]) -> None:
        """Called before `fit`, with the frames of each candidate's jobs by its ID.

        A fit may use only those of its own rows, and those under "", which belong to no result.
        """


class Start(NamedTuple):
    """Where a relaxation may begin."""

    positions: Floats
    stiffness: Floats | None = None  # the Hessian of the atoms that are not the support


@runtime_checkable
class Relaxes(Protocol):
    def relaxed(self, structure: Structure) -> dict[str, Start]:
        """For its jobs, by the IDs of their structures as those were built.

        This may be called before any fit.
        """
