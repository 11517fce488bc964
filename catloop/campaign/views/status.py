"""Where a campaign stands, and what it waits for."""

from collections import Counter
from datetime import timedelta
from enum import StrEnum
from typing import NamedTuple, TypedDict

from catloop.campaign import calculations
from catloop.campaign.batches.stopping import batch_is_due, gaps, stop_reason
from catloop.campaign.decisions import approval
from catloop.campaign.decisions.amendment import outdated_rows
from catloop.campaign.history import History
from catloop.campaign.views import quality
from catloop.campaign.views.samples import SampleView, sample_view
from catloop.errors import counted
from catloop.store.schema import now
from catloop.store.snapshot import Sample
from catloop.store.states import UNDISPATCHED, BatchState

BEST_SHOWN = 5


class WaitingOn(StrEnum):
    """What must happen for the campaign to go on."""

    APPROVAL = "approval"
    RESULTS = "results"
    STEP = "step"
    NOTHING = "nothing"  # it has finished


class BatchSummary(TypedDict):
    """A batch. `agreement` is the correlation of its model with the one before."""

    cycle: int
    state: str
    size: int
    agreement: float | None
    note: str


class StatusView(TypedDict):
    """What `catloop status --json` prints. docs/commands.md describes the keys."""

    campaign: str
    candidates: int
    candidates_estimated: bool
    measured: int
    pending: int
    failed: int
    awaited: dict[str, int]
    cycle: int
    exhausted: bool
    stop_reason: str | None
    waiting_on: str  # the value of a `WaitingOn`
    message: str
    banned: list[str]
    overdue: list[str]
    refused_files: dict[str, str]
    left_out: list[str]
    jobs: calculations.JobCounts
    drift: list[str]
    surprises: list[str]
    noise: dict[str, quality.Noise | None]
    track_record: dict[str, quality.TrackRecord | None]
    best: list[SampleView]
    batches: list[BatchSummary]


class _Wait(NamedTuple):
    on: WaitingOn
    message: str


def status_view(history: History) -> StatusView:
    """Describe the campaign as it stands."""
    snapshot = history.snapshot
    space = history.setup.space
    objectives = history.setup.spec.objectives
    wait = _wait_for_batch(history) or _wait_for_results(history) or _wait_when_idle(history)
    return StatusView(
        campaign=snapshot.code,
        candidates=space.size,
        candidates_estimated=not space.materials.is_counted,
        measured=len(history.measured),
        pending=len(history.pending),
        failed=len(history.failed),
        awaited=_awaited(history),
        cycle=len(snapshot.batches),
        exhausted=history.exhausted,
        stop_reason=stop_reason(history),
        waiting_on=wait.on.value,
        message=wait.message,
        banned=sorted(snapshot.banned),
        overdue=[snapshot.name(sample) for sample in overdue(history)],
        refused_files=snapshot.refusals,
        left_out=list(space.materials.left_out),
        jobs=calculations.counts(history.setup),
        drift=quality.drift(history),
        surprises=[str(each) for each in quality.recent_surprises(history)],
        noise={name: quality.noise(history, name) for name in objectives},
        track_record={name: quality.track_record(history, name) for name in objectives},
        best=[sample_view(history, sample) for sample in history.best(BEST_SHOWN)],
        batches=[
            BatchSummary(
                cycle=batch.cycle,
                state=str(batch.state),
                size=batch.size,
                agreement=batch.agreement,
                note=batch.note,
            )
            for batch in snapshot.batches.values()
        ],
    )


def overdue(history: History) -> list[Sample]:
    """List the samples that still owe a result, [batch] overdue_days after their dispatch."""
    deadline = now() - timedelta(days=history.setup.spec.batch.overdue_days)
    late_cycles = {
        batch.cycle
        for batch in history.snapshot.batches.values()
        if batch.dispatched_at and batch.dispatched_at < deadline
    }
    return [x for x in (*history.running, *history.incomplete) if x.cycle in late_cycles]


def _awaited(history: History) -> dict[str, int]:
    return dict(Counter(name for sample in history.incomplete for name in history.awaited(sample)))


def _wait_for_batch(history: History) -> _Wait | None:
    """What a batch that is not yet out needs."""
    snapshot = history.snapshot
    if short := gaps(history):
        return _Wait(WaitingOn.STEP, f"Batch {min(short)} has gaps, which the next step fills.")
    for batch in snapshot.in_state(*UNDISPATCHED):
        if outdated_rows(history, batch):
            message = f"Batch {batch.cycle} no longer fits the settings. The next step mends it."
            return _Wait(WaitingOn.STEP, message)
    for batch in snapshot.in_state(BatchState.PROPOSED):
        if not history.waiting_rows(batch):
            continue
        cause = approval.why_a_person_must_approve(history, batch)
        if not cause and approval.problems(history, batch):
            cause = "it cannot be made as it stands"
        if cause:
            return _Wait(WaitingOn.APPROVAL, f"Batch {batch.cycle} waits for approval: {cause}.")
        return _Wait(WaitingOn.STEP, f"The next step approves batch {batch.cycle}.")
    for batch in snapshot.in_state(
        BatchState.APPROVED, BatchState.DISPATCHING, BatchState.RECALLING
    ):
        if batch.state == BatchState.APPROVED and approval.problems(history, batch):
            message = (
                f"Batch {batch.cycle} was approved, but cannot be made under today's settings."
            )
            return _Wait(WaitingOn.APPROVAL, message)
        message = f"Batch {batch.cycle} is {batch.state}; the next step completes that."
        return _Wait(WaitingOn.STEP, message)
    return None


def _wait_for_results(history: History) -> _Wait | None:
    if not (history.pending or history.incomplete) or batch_is_due(history):
        return None
    if not history.pending:
        owed = " and ".join(
            f"{name} for {counted(n, 'sample')}" for name, n in _awaited(history).items()
        )
        return _Wait(
            WaitingOn.RESULTS,
            f"Still awaited: {owed}. Put the results in inbox/, or give them up with "
            "`catloop fail`. `catloop step --another` proposes without them.",
        )
    count = len(history.pending)
    waiting = "1 sample waits" if count == 1 else f"{count:,} samples wait"
    if history.running and (cause := calculations.blocker(history)):
        return _Wait(WaitingOn.RESULTS, f"{waiting}. {cause}")
    if history.setup.instrument.needs_people:
        return _Wait(
            WaitingOn.RESULTS, f"{waiting} for results. Put them in inbox/, or ingest them."
        )
    return _Wait(WaitingOn.STEP, f"{waiting} for results. The next step collects them.")


def _wait_when_idle(history: History) -> _Wait:
    if reason := stop_reason(history):
        return _Wait(WaitingOn.NOTHING, f"Finished: {reason}.")
    return _Wait(WaitingOn.STEP, "The next step proposes a batch.")
