"""A campaign's jobs and their frames, for the step, for people and for models."""

from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from catloop.atomistic.packing import unpack_frames
from catloop.atomistic.structure import Frame
from catloop.campaign.history import History
from catloop.campaign.setup import Setup
from catloop.instruments.instrument import Order, Outcome, Progress
from catloop.jobs import Attempt, Ending
from catloop.store.jobs import SampleJobs
from catloop.store.snapshot import Sample
from catloop.store.states import Status


def advance(history: History, poll: bool) -> Progress:
    """Look after the jobs of all running samples. Without `poll`, only submit."""
    setup = history.setup
    return setup.instrument.work(history.orders(history.running), setup.jobs, poll)


def outcome_of(setup: Setup, sample: Sample, order: Order) -> Outcome | None:
    """Ask the instrument for a running sample's outcome. None means that it is still to come."""
    return setup.instrument.collect(order, SampleJobs(setup.store, sample.id))


def blocker(history: History) -> str | None:
    """Say what a person must do before the running samples' jobs can go on, if anything."""
    setup = history.setup
    return setup.instrument.standstill(history.orders(history.running), setup.jobs)


def _state(attempt: Attempt) -> str:
    return attempt.outcome or ("submitted" if attempt.scheduler_id else "being submitted")


def listing(setup: Setup) -> list[dict[str, Any]]:
    rows = [
        (attempt, job)
        for job in setup.jobs.load().values()
        for attempt in [*job.attempts, None][: len(job.attempts) or 1]
    ]
    return [
        {
            "job": job.label,
            "state": _state(attempt) if attempt else "not submitted",
            "folder": attempt and attempt.name,
            "scheduler_id": attempt and attempt.scheduler_id,
            "core_hours": attempt.core_hours if attempt and attempt.outcome else None,
            "detail": attempt.detail if attempt else "",
            "samples": sorted(job.samples),
            "result": job.result if attempt and attempt.outcome == Ending.DONE else None,
        }
        for attempt, job in sorted(rows, key=lambda row: row[0].id if row[0] else float("inf"))
    ]


def counts(setup: Setup) -> dict[str, Any]:
    """Empty for a campaign that has no jobs."""
    attempts = [x for job in setup.jobs.load().values() for x in job.attempts]
    spent = {"core_hours": sum(x.core_hours for x in attempts if x.outcome)}
    return {"attempts": dict(Counter(map(_state, attempts)))} | spent if attempts else {}


def preview(history: History) -> dict[str, dict[str, str]]:
    found = history.setup.instrument.preview(history.orders(history.pending), history.setup.jobs)
    return {
        folder: {
            x: f"(a copy of {text})" if isinstance(text, Path) else text
            for x, text in files.items()
        }
        for folder, files in found.items()
    }


def all_frames(setup: Setup) -> list[Frame]:
    names = [x.frames_hash for job in setup.jobs.load().values() for x in job.attempts]
    return [frame for name in filter(None, names) for frame in unpack_frames(setup.jobs.file(name))]


def frame_files(history: History) -> dict[str, list[str]]:
    """The stored frames of each measured candidate, and under "" those of all other jobs.

    Frames of other settings, of a check at another cutoff, or of a retracted sample are left out.
    """
    files: dict[str, list[str]] = defaultdict(list)
    for job in history.setup.jobs.load().values():
        samples = [x for x in map(history.snapshot.find, job.samples) if x]
        owners = {x.actual_id for x in samples if x.status == Status.MEASURED}
        is_retracted = all(x.status == Status.RETRACTED for x in samples)
        if history.setup.instrument.is_comparable(job) and not is_retracted:
            for owner in owners or [""]:
                files[owner] += [x.frames_hash for x in job.attempts if x.frames_hash]
    return dict(files)
