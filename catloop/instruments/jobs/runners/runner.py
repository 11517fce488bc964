"""What a runner must do: start an attempt's folder somewhere, and say what became of it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from catloop.dft.code import Files
from catloop.dft.endings import Ending
from catloop.instruments.jobs.options import JobOptions
from catloop.store.job_book import Attempt


class Unreachable(Exception):
    """The scheduler did not answer, or refused. This says nothing of any job."""


class Sighting(NamedTuple):
    scheduler_id: str
    active: bool
    ending: Ending | None = None  # if the scheduler knows why it ended


@dataclass
class Runner(ABC):
    options: JobOptions
    home: Path  # of the attempts' folders
    uses_mpi: bool

    def program(self, default: str) -> str:
        return self.options.command or default

    def turn(self) -> AbstractContextManager[None]:
        """Held from a survey to the last submission that relies on it."""
        return nullcontext()

    @abstractmethod
    def script(self, name: str, command: str, memory_factor: int) -> Files: ...

    @abstractmethod
    def survey(self, attempts: Sequence[Attempt]) -> dict[str, Sighting]:
        """By name, those that the scheduler knows of. It is asked once."""

    @abstractmethod
    def submit(self, name: str) -> str:
        """Return the scheduler's ID."""

    @abstractmethod
    def cancel(self, attempts: Sequence[Attempt]) -> None: ...
