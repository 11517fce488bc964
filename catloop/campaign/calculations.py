"""The campaign's only contact with jobs and their frames: for the step, for people, for models."""

import math
from collections import Counter, defaultdict
from pathlib import Path
from typing import TypedDict, cast

from catloop.atomistic.packing import unpack_frames
from catloop.atomistic.structure import Frame
from catloop.campaign.history import History
from catloop.campaign.setup import Setup
from catloop.dft.endings import Ending
from catloop.instruments.capabilities import Progress, QueuesJobs
from catloop.instruments.in_step import InStepJobs
from catloop.instruments.instrument import Order, Outcome
from catloop.instruments.jobs.results import JobResult
from catloop.store.job_book import Attempt, Job, JobBook
from catloop.store.states import Status


class JobRow(TypedDict):
    """One attempt at a job, or a job that has had none yet."""

    job: str  # its label
    state: str  # an `Ending`, "submitted", "being submitted" or "not submitted"
    folder: str | None  # under jobs/
    scheduler_id: str | None
    core_hours: float | None  # known once the attempt has ended
    detail: str
    samples: list[str]  # the IDs of those that need the job
    result: JobResult | None  # only beside the attempt that gave it


class JobCounts(TypedDict, total=False):
    """Totals over all attempts. It is empty for a campaign that has made none."""

    attempts: dict[str, int]  # by state, as in `JobRow`
    core_hours: float  # of the attempts that have ended


def _queue_of(setup: Setup) -> QueuesJobs | None:
    return setup.instrument if isinstance(setup.instrument, QueuesJobs) else None


def has_queue(setup: Setup) -> bool:
    """Say whether the instrument works by jobs that outlive a step."""
    return _queue_of(setup) is not None


def _jobs(setup: Setup) -> list[Job]:
    return list(JobBook(setup.store).queued_jobs().values())


def advance(history: History, poll: bool) -> Progress:
    """Look after the jobs of all running samples. Without `poll`, only submit."""
    if not (queue := _queue_of(history.setup)):
        return Progress()
    return queue.advance(history.orders(history.running), JobBook(history.setup.store), poll=poll)


def poll_only(history: History) -> Progress:
    """Record the jobs that have ended, for `outcome_of` to see. Submit and stop nothing."""
    if not (queue := _queue_of(history.setup)):
        return Progress()
    return queue.poll(history.orders(history.running), JobBook(history.setup.store))


def outcome_of(setup: Setup, order: Order) -> Outcome | None:
    """Ask the instrument for a running sample's outcome. None means that it is still to come.

    Queued jobs count as of the last `advance` or `poll_only` with this same `setup`.
    """
    return setup.instrument.collect(order, InStepJobs(JobBook(setup.store), order.sample_id))


def blocker(history: History) -> str | None:
    """Say what a person must do before the running samples' jobs can go on, if anything."""
    if not (queue := _queue_of(history.setup)):
        return None
    return queue.blocker(history.orders(history.running), JobBook(history.setup.store))


def listing(setup: Setup) -> list[JobRow]:
    """List all attempts in the order in which they began, and then the jobs that have none."""
    numbered: list[tuple[float, JobRow]] = []
    for job in _jobs(setup):
        numbered += [(attempt.id, _row(job, attempt)) for attempt in job.attempts]
        if not job.attempts:
            numbered.append((math.inf, _row(job, None)))
    return [row for _, row in sorted(numbered, key=lambda pair: pair[0])]


def _row(job: Job, attempt: Attempt | None) -> JobRow:
    is_done = attempt is not None and attempt.outcome == Ending.DONE
    return JobRow(
        job=job.label,
        state=_state(attempt),
        folder=attempt.name if attempt else None,
        scheduler_id=attempt.scheduler_id if attempt else None,
        core_hours=attempt.core_hours if attempt and attempt.outcome else None,
        detail=attempt.detail if attempt else "",
        samples=sorted(job.samples),
        result=cast(JobResult, job.result) if is_done else None,
    )


def _state(attempt: Attempt | None) -> str:
    if attempt is None:
        return "not submitted"
    if attempt.outcome:
        return attempt.outcome.value
    return "submitted" if attempt.scheduler_id else "being submitted"


def counts(setup: Setup) -> JobCounts:
    """Count the attempts in each state, and the core-hours that they have used."""
    attempts = [attempt for job in _jobs(setup) for attempt in job.attempts]
    if not attempts:
        return JobCounts()
    return JobCounts(
        attempts=dict(Counter(map(_state, attempts))),
        core_hours=sum(attempt.core_hours for attempt in attempts if attempt.outcome),
    )


def preview(history: History) -> dict[str, dict[str, str]]:
    """Give the text of each file that the open batches would submit next, by folder and name."""
    if not (queue := _queue_of(history.setup)):
        return {}
    folders = queue.preview(history.orders(history.pending), JobBook(history.setup.store))
    return {
        folder: {name: _shown(content) for name, content in files.items()}
        for folder, files in folders.items()
    }


def _shown(content: str | Path) -> str:
    return f"(a copy of {content})" if isinstance(content, Path) else content


def _frame_files_of(job: Job) -> list[str]:
    return [attempt.frames_hash for attempt in job.attempts if attempt.frames_hash]


def read_frame_file(setup: Setup, file_hash: str) -> list[Frame]:
    """Load the frames of one of the files that `frame_files` names."""
    return unpack_frames(JobBook(setup.store).file(file_hash))


def all_frames(setup: Setup) -> list[Frame]:
    """Load the converged frames of every attempt, whatever its settings and its ending."""
    hashes = [file_hash for job in _jobs(setup) for file_hash in _frame_files_of(job)]
    return [frame for file_hash in hashes for frame in read_frame_file(setup, file_hash)]


def frame_files(history: History) -> dict[str, list[str]]:
    """Name the stored frames of each measured candidate, and under "" those of all other jobs.

    Frames of other settings, of a check at another cutoff, or of a retracted sample are left out.
    """
    if not (queue := _queue_of(history.setup)):
        return {}
    files: dict[str, list[str]] = defaultdict(list)
    for job in queue.comparable_jobs(JobBook(history.setup.store)):
        samples = [sample for sample in map(history.snapshot.find, job.samples) if sample]
        if all(sample.status == Status.RETRACTED for sample in samples):
            continue
        measured = {sample.actual_id for sample in samples if sample.status == Status.MEASURED}
        for candidate_id in measured or [""]:
            files[candidate_id] += _frame_files_of(job)
    return dict(files)
