"""What only some instruments can do. An instrument declares a capability by inheriting it."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol, runtime_checkable

from catloop.instruments.instrument import Instrument, Order
from catloop.store.job_book import Job, JobBook

OUTBOX = "outbox"  # the folder, in the campaign's, where people find the files of a batch


@runtime_checkable
class HasPositions(Protocol):
    """Gives each sample a place of its own, such as a well of a plate."""

    @abstractmethod
    def positions(self) -> list[str]:
        """List the places that samples can take, in the order in which they are used."""


def positions_of(instrument: Instrument) -> list[str]:
    """List the places that the instrument has for samples. Most instruments have none."""
    return instrument.positions() if isinstance(instrument, HasPositions) else []


@dataclass
class Progress:
    """What happened to the jobs in one step, in sentences for its report."""

    events: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


class QueuesJobs(Instrument):
    """Computes its samples by jobs that outlive a step, as on a cluster.

    `collect` gives the outcomes that the latest call of `advance` or `poll` has found.
    """

    @abstractmethod
    def advance(self, running: Sequence[Order], book: JobBook, *, poll: bool) -> Progress:
        """Submit the jobs that the running samples need, and stop all others.

        With `poll`, first ask the scheduler which have ended. Without it, nothing is stopped.
        """

    @abstractmethod
    def poll(self, running: Sequence[Order], book: JobBook) -> Progress:
        """Record the jobs that have ended, and neither submit nor stop any. For a cancellation."""

    @abstractmethod
    def blocker(self, running: Sequence[Order], book: JobBook) -> str | None:
        """Say what a person must do before the running samples can go on, if anything."""

    @abstractmethod
    def comparable_jobs(self, book: JobBook) -> list[Job]:
        """List the jobs whose frames were computed as today's results are, to train models on."""

    @abstractmethod
    def preview(
        self, orders: Sequence[Order], book: JobBook
    ) -> Mapping[str, Mapping[str, str | Path]]:
        """Give what would be submitted next, by folder and file name: text, or a file to copy."""
