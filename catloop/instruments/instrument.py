"""What an instrument must do."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from catloop.jobs import Job, JobBook
from catloop.spaces.candidate import Candidate
from catloop.spaces.space import Space
from catloop.spec import Spec

OUTBOX = "outbox"


class Lab(NamedTuple):
    folder: Path
    spec: Spec
    space: Space


class Order(NamedTuple):
    sample_id: str
    candidate: Candidate
    position: str = ""
    role: str = "new"
    starts: str | None = None  # names the stored geometries that a model has relaxed


class Shipment(NamedTuple):
    name: str  # unique across campaigns, and safe as a file name
    orders: Sequence[Order]

    @classmethod
    def of(cls, code: str, cycle: int, orders: Sequence[Order]) -> "Shipment":
        return cls(f"{code}-batch-{cycle:03d}", orders)


@dataclass(frozen=True)
class Outcome:
    """Values of objectives and of further properties, or why the candidate cannot be measured."""

    values: dict[str, float] = field(default_factory=dict)
    failure: str = ""
    may_retry: bool = False
    note: str = ""


@dataclass
class Progress:
    events: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


class Jobs(Protocol):
    def run_once(
        self, description: dict[str, Any], compute: Callable[[], dict[str, Any]]
    ) -> dict[str, Any]:
        """Return the stored result of this job, computing and storing it if there is none."""


class Instrument(ABC):
    """A step can be killed and repeated, so each method must be safe to call again.

    The constructor runs for every command: it should check the options and import nothing heavy.
    """

    needs_people = False  # True if results come as files, so that an unattended run must stop

    @dataclass(frozen=True)
    class Options:
        """The other keys of [instrument] in campaign.toml."""

    def __init__(self, options: Any, lab: Lab) -> None:
        self.options, self.lab = options, lab

    @classmethod
    def for_space(cls, space: Space) -> "type[Instrument]":
        """One name may stand for different classes on different kinds of space."""
        return cls

    @property
    def settings_hash(self) -> str | None:
        """Results that carry different hashes are never mixed."""
        return None

    def positions(self) -> list[str]:
        """The places that samples can take, in the order they are used. Empty if there are none."""
        return []

    def problems(self, orders: Sequence[Order]) -> list[str]:
        """Why this batch cannot be made. Any problem blocks its approval."""
        return []

    def dispatch(self, shipment: Shipment) -> list[Path]:
        """Start an approved batch, and return the files written for it."""
        return []

    def work(self, orders: Sequence[Order], book: JobBook, ask: bool = True) -> Progress:
        """Look after the jobs of all running samples. It is called before `collect`.

        After a dispatch it is called again without `ask`, to submit without polling.
        """
        return Progress()

    def standstill(self, orders: Sequence[Order], book: JobBook) -> str | None:
        """What a person must do before the running samples can go on."""
        return None

    def is_comparable(self, job: Job) -> bool:
        """Whether this job's frames were computed as today's results are."""
        return False

    def preview(
        self, orders: Sequence[Order], book: JobBook
    ) -> Mapping[str, Mapping[str, str | Path]]:
        """By folder and name, the files that would be submitted next for these samples."""
        return {}

    @abstractmethod
    def collect(self, order: Order, jobs: Jobs) -> Outcome | None:
        """The outcome of a dispatched sample, or None while it is still to come."""

    def recall(self, shipment: Shipment) -> None:  # noqa: B027
        """Stop what can be stopped of a dispatched batch."""
