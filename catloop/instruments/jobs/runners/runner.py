"""What a runner must do: start an attempt's folder somewhere, and say what became of it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, NamedTuple

from catloop.dft.code import Files
from catloop.dft.endings import Ending
from catloop.instruments.jobs.options import JobOptions
from catloop.store.job_book import Attempt


class SchedulerError(Exception):
    """The scheduler did not answer, or refused. This says nothing of any job."""


class SchedulerStatus(NamedTuple):
    """What the scheduler says of one attempt."""

    scheduler_id: str
    is_active: bool  # queued or running
    ending: Ending | None = None  # if the scheduler knows why it ended


@dataclass
class Runner(ABC):
    """Runs attempts on one kind of machine. It knows nothing of what they compute."""

    options: JobOptions
    home: Path  # holds the attempts' folders
    uses_mpi: bool  # whether the code takes its cores as ranks, or else as threads

    # True if a person takes the folders to a machine whose files and scheduler catloop cannot see.
    is_carried_by_hand: ClassVar[bool] = False

    def program(self, default: str) -> str:
        """Give the code's program with any launcher, or the user's own `command`."""
        return self.options.command or default

    def submission_lock(self) -> AbstractContextManager[None]:
        """Give a lock to hold from a poll to the last submission that relies on it."""
        return nullcontext()

    @abstractmethod
    def script(self, name: str, command: str, memory_factor: int) -> Files:
        """Give the files that run `command` as this attempt, with so many times `memory_gb`."""

    @abstractmethod
    def poll(self, attempts: Sequence[Attempt]) -> dict[str, SchedulerStatus]:
        """Ask the scheduler once, and return by name the attempts that it knows of."""

    @abstractmethod
    def submit(self, name: str) -> str:
        """Start the attempt whose folder is ready under this name. Return the scheduler's ID."""

    @abstractmethod
    def cancel(self, attempts: Sequence[Attempt]) -> None:
        """Stop these attempts, without waiting for their end."""
