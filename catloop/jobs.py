"""Calculations that outlive a step, as the store keeps them and instruments see them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any, Protocol


class Ending(StrEnum):
    DONE = "done"
    TIME_OUT = "ran out of time"
    MEMORY = "ran out of memory"
    UNCONVERGED = "did not converge"
    STEP_LIMIT = "reached its step limit"
    CRASHED = "crashed"
    LOST = "was interrupted"
    # The rest are not the calculation's fault, and use up none of its retries.
    NEVER_STARTED = "never started"
    SET_UP = "could not start"
    CANCELLED = "was cancelled outside catloop"
    WITHDRAWN = "was cancelled"


@dataclass(slots=True)
class Attempt:
    """One with no outcome is open. One with no scheduler ID may or may not have been submitted."""

    id: int
    job_id: str
    name: str  # of its folder, and in the scheduler
    scheduler_id: str | None = None
    outcome: str | None = None
    detail: str = ""
    core_hours: float = 0.0  # reserved while it is open
    missing_since: datetime | None = None
    frames_hash: str | None = None
    output_hash: str | None = None


@dataclass(slots=True)
class Job:
    id: str
    label: str
    settings_hash: str | None
    result: dict[str, Any] | None = None
    attempts: list[Attempt] = field(default_factory=list)
    samples: set[str] = field(default_factory=set)  # the IDs of those that need it

    @property
    def open_attempt(self) -> Attempt | None:
        return self.attempts[-1] if self.attempts and not self.attempts[-1].outcome else None


class JobBook(Protocol):
    """Each call that writes is one transaction."""

    code: str

    def load(self) -> dict[str, Job]: ...

    def description(self, job_id: str) -> dict[str, Any]: ...

    def file(self, name: str) -> bytes: ...

    def add(
        self, new: Sequence[tuple[Job, dict[str, Any]]], needs: Iterable[tuple[str, str]]
    ) -> None:
        """New jobs with their descriptions, and new pairs of a sample's ID and a job's."""

    def begin(self, job: Job, name: str, core_hours: float) -> Attempt: ...

    def update(
        self,
        attempt: Attempt,
        result: dict[str, Any] | None = None,
        files: Mapping[str, bytes] | None = None,
    ) -> None:
        """Store the attempt as it now is, with the job's result. `files` go by column name."""
