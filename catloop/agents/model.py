"""What a model must do, and what more it may offer."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Protocol

from numpy.typing import NDArray

from catloop.arrays import Bools, Floats
from catloop.atomistic.structure import Frame, Structure
from catloop.points import Points, Schema

Arrays = dict[str, NDArray[Any]]  # what a model saves, by name

SourceReader = Callable[[], tuple[Points, Floats]]  # gives the table that is transferred from


class Posterior(NamedTuple):
    """A mean and a standard deviation for each row, in the objective's unit."""

    mean: Floats
    spread: Floats


class Covariance(NamedTuple):
    """The covariance of some rows' true values, in any unit. Columns are computed on demand."""

    variances: Floats  # shape (rows,)
    column: Callable[[int], Floats]  # the covariance of every row with this one


class Bounds(NamedTuple):
    """Limits on a posterior: its mean lies from `low.mean` to `high.mean`, and so its spread."""

    low: Posterior
    high: Posterior


class Enclosure(Protocol):
    """Bounds on the predictions for a group of materials, which can be tightened at a cost."""

    @property
    def bounds(self) -> Bounds:
        """The present bounds, as arrays that broadcast to the shape (settings, materials)."""

    def narrow(self, wanted: Bools) -> bool:
        """Tighten the bounds of the wanted candidates. Return False if no further step is left."""


class Start(NamedTuple):
    """Where a relaxation may begin."""

    positions: Floats  # shape (atoms, 3), in Å
    stiffness: Floats | None = None  # the Hessian of the atoms that are not the support, in eV/Å²


class Capability(Enum):
    """What callers must know before they call. A model declares one by defining these methods."""

    EMBEDS = ("embed",)
    LOADS = ("save", "load")


class Model(ABC):
    """Learns one objective. Its spread need only rank its doubts, since the agent calibrates it.

    Only `fit` and `predict` are required. Each other method has a default that offers nothing.
    """

    reads: ClassVar[str] = "tables"  # or "structures", or "frames"
    knows_chemistry: ClassVar[bool] = False  # whether it can predict components that it never saw

    @dataclass(frozen=True)
    class Options:
        """The keys of [agent.<name>] in campaign.toml."""

    def __init__(
        self, options: Any, seed: int = 0, folder: Path = Path(), source: SourceReader | None = None
    ) -> None:
        self.options = options
        self.seed = seed
        self.folder = folder
        self.source = source

    @classmethod
    def can(cls, capability: Capability) -> bool:
        """Say whether this kind of model has the capability."""
        return all(getattr(cls, name) is not getattr(Model, name) for name in capability.value)

    def check(self, schema: Schema) -> None:
        """Raise a CatloopError if the model cannot learn from these inputs."""

    @abstractmethod
    def fit(self, points: Points, y: Floats) -> None:
        """Learn from the results `y`, shape (rows,), in the objective's unit."""

    @abstractmethod
    def predict(self, points: Points) -> Posterior:
        """Predict each row. A prediction must depend only on its own row."""

    # For calibration and selection.

    def held_out(self) -> Posterior | None:
        """Return each training row, predicted by parts that saw neither it nor its replicates.

        This saves a cross-validation. None asks for one.
        """
        return None

    def embed(self, points: Points) -> Floats:
        """Return coordinates, shape (rows, any), in which similar candidates are close."""
        raise NotImplementedError

    def covariance(self, points: Points) -> Covariance | None:
        """Return what a result for one of these rows would say about the others."""
        return None

    def excess_distance(self, points: Points) -> Floats | None:
        """Return how far outside the model's applicability domain each row lies; 0 inside it."""
        return None

    @property
    def can_enclose(self) -> bool:
        """Whether `enclose` works with these options."""
        return False

    def enclose(self, materials: Points, settings: Points) -> Enclosure:
        """Bound the predictions for these similar materials under each of these settings."""
        raise NotImplementedError

    # For keeping a fit. A model that saves nothing is fitted again, from the same data and seed.

    def save(self) -> Arrays:
        """Return plain arrays for `load` or for `recall`."""
        return {}

    def load(self, arrays: Arrays) -> None:
        """Become the model that saved these arrays, with no fit."""
        raise NotImplementedError

    def recall(self, arrays: Arrays) -> None:
        """Take back what was costly to find. `fit` is then called with the same data as before."""

    # For people.

    def describe(self) -> str:
        """Say what the fitted model relies on."""
        return ""

    def importances(self) -> dict[str, float] | None:
        """Return each input's share, the largest first."""
        return None

    def flags(self, points: Points) -> list[str] | None:
        """For each row, say why its prediction is less to be trusted; empty if nothing is amiss."""
        return None

    # For a model that blends others. Its members' predictions are frozen with each proposal.

    def member_means(self, points: Points) -> dict[str, Floats]:
        """Return each member's own prediction of these rows, by the member's name."""
        return {}

    def remember(self, member_predictions: Mapping[str, Floats]) -> None:
        """Receive, before `fit`, what each member once predicted for its rows; NaN if nothing."""

    def member_weights(self) -> dict[str, float]:
        """Return the share of each member that the blend uses, the largest first."""
        return {}

    # For a model that reads frames.

    def study(self, frames: Mapping[str, Sequence[Frame]]) -> None:
        """Receive, before `fit`, the frames of each candidate's jobs by the candidate's ID.

        A fit may use only those of its own rows, and those under "", which belong to no result.
        """

    def relaxed(self, structure: Structure) -> dict[str, Start]:
        """Return starting geometries for a candidate's jobs, by the IDs of their structures.

        This may be called before any fit.
        """
        return {}


ModelFactory = Callable[[], Model]  # gives a new, unfitted model each time


def restore(model: Model, arrays: Arrays, points: Points, y: Floats) -> Model:
    """Make a new model into the one that was fitted to this data and saved these arrays."""
    if model.can(Capability.LOADS):
        model.load(arrays)
    else:
        model.recall(arrays)
        model.fit(points, y)
    return model
