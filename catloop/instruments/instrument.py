"""What every instrument must do. What only some can do is in capabilities.py."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from catloop.arrays import Bools
from catloop.points import Points
from catloop.spaces.candidate import Candidate
from catloop.spaces.space import Space
from catloop.spec import Spec


class Lab(NamedTuple):
    """What an instrument may know of its campaign: its folder, its settings and its space."""

    folder: Path
    spec: Spec
    space: Space


class Order(NamedTuple):
    """One sample that the instrument is to make and measure."""

    sample_id: str
    candidate: Candidate
    position: str = ""  # such as a well, where the instrument has positions
    role: str = "new"  # why it is in the batch
    starts: str | None = None  # the hash of a stored file of geometries that a model has relaxed


class Shipment(NamedTuple):
    """An approved batch, as the instrument receives it."""

    name: str  # unique across campaigns, and safe as a file name
    orders: Sequence[Order]

    @classmethod
    def of(cls, code: str, cycle: int, orders: Sequence[Order]) -> "Shipment":
        """Name the orders of one cycle after the campaign's code."""
        return cls(f"{code}-batch-{cycle:03d}", orders)


@dataclass(frozen=True)
class Outcome:
    """What became of one sample: either `values` or a `failure`.

    `values` go by the names of objectives, each in the unit that its objective declares. Any other
    name is kept as a further property. After a failure the candidate is never proposed again,
    unless `may_retry` says that the fault was not the candidate's.
    """

    values: dict[str, float] = field(default_factory=dict)
    failure: str = ""
    may_retry: bool = False
    note: str = ""  # shown beside the values


class Jobs(Protocol):
    """Lets `collect` store a calculation, so that no other sample or later step repeats it."""

    def run_once(
        self, description: dict[str, Any], compute: Callable[[], dict[str, Any]]
    ) -> dict[str, Any]:
        """Return the stored result of this job, computing and storing it if there is none.

        Equal descriptions are one job. Both the description and the result must suit JSON.
        """


class Instrument(ABC):
    """Makes and measures samples. Only `collect` is required.

    A step can be killed and repeated, so each method must be safe to call again. The constructor
    runs for every command: it should check the options and import nothing heavy.
    """

    needs_people = False  # True if results come as files, so that an unattended run must stop
    result_unit = ""  # of the objectives' values, if the settings do not decide it

    @dataclass(frozen=True)
    class Options:
        """The other keys of [instrument] in campaign.toml."""

    def __init__(self, options: Any, lab: Lab) -> None:
        self.options = options
        self.lab = lab

    @classmethod
    def for_space(cls, space: Space) -> "type[Instrument]":
        """Choose the class to use, where one name serves several kinds of space."""
        return cls

    @property
    def settings_hash(self) -> str | None:
        """A hash of the options that affect results. Results of two hashes are never mixed."""
        return None

    def can_make(self, points: Points) -> Bools:
        """Say which candidates would raise no problem, shape (rows,). The search skips the rest."""
        return np.ones(len(points), dtype=bool)

    def problems(self, orders: Sequence[Order]) -> list[str]:
        """Say why this batch cannot be made. Any problem blocks its approval."""
        return []

    def dispatch(self, shipment: Shipment) -> list[Path]:
        """Start an approved batch, and return the files written for it."""
        return []

    @abstractmethod
    def collect(self, order: Order, jobs: Jobs) -> Outcome | None:
        """Return the outcome of a dispatched sample, or None while it is still to come."""

    def recall(self, shipment: Shipment) -> None:
        """Stop what can be stopped of a dispatched batch."""
