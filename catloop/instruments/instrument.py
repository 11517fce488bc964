"""What an instrument must do."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from catloop.candidates import Candidate
from catloop.spaces import Space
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


class Shipment(NamedTuple):
    name: str  # unique across campaigns, and safe as a file name
    orders: Sequence[Order]

    @classmethod
    def of(cls, code: str, cycle: int, orders: Sequence[Order]) -> "Shipment":
        return cls(f"{code}-batch-{cycle:03d}", orders)


@dataclass(frozen=True)
class Outcome:
    """A value for some objectives, or why the candidate cannot be measured."""

    values: dict[str, float] = field(default_factory=dict)
    failure: str = ""
    may_retry: bool = False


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

    @abstractmethod
    def collect(self, order: Order, jobs: Jobs) -> Outcome | None:
        """The outcome of a dispatched sample, or None while it is still to come."""

    def recall(self, shipment: Shipment) -> None:  # noqa: B027
        """Stop what can be stopped of a dispatched batch."""
