"""The record as people and programs read it."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from catloop.campaign import calculations, proposal
from catloop.campaign.decisions import approval
from catloop.campaign.history import History
from catloop.campaign.views import quality
from catloop.errors import counted
from catloop.measurement import EXACT
from catloop.results.reader import SUFFIXES
from catloop.store.schema import Batch, now
from catloop.store.snapshot import Sample
from catloop.store.states import UNDISPATCHED, BatchState, Status

BEST_SHOWN = 5


def sample_rows(history: History) -> Iterator[list[Any]]:
    """The header, then one row a sample, in the order proposed."""
    snapshot, objectives = history.snapshot, history.setup.spec.objectives
    made = [history.made(sample) for sample in snapshot.samples.values()]
    schema = history.setup.space.schema.widened(made)
    conditions = dict.fromkeys([*schema.conditions, *(x for each in made for x in each.conditions)])
    derived = [name + suffix for name in objectives for suffix in SUFFIXES]
    further = sorted(
        {x.property for each in history.measured for x in each.measurements} - objectives.keys()
    )
    names = ["structure"] * schema.has_structures
    yield [
        *("sample_id", "cycle", "status", "reason", *names),
        *(*schema.components, *conditions, *objectives, *derived, *further),
        *("role", "position", "nearest", "note"),
    ]
    for sample, candidate in zip(snapshot.samples.values(), made, strict=True):
        results = {name: _result(history, sample, name) for name in objectives}
        row = [snapshot.name(sample), sample.cycle or 0, sample.status, sample.reason]
        row += [str(candidate) for _ in names]
        row += [candidate.composition.get(name, 0.0) for name in schema.components]
        row += [candidate.conditions.get(name) for name in conditions]
        row += [value for value, _ in results.values()]
        for name, (_, qualifier) in results.items():
            row += [*sample.predictions.get(name, [float("nan")] * 4), qualifier]
        row += [
            next((x.value for x in sample.measurements if x.property == name), None)
            for name in further
        ]
        nearest = snapshot.name(snapshot.samples[sample.nearest_id]) if sample.nearest_id else ""
        yield [*row, sample.role, sample.position, nearest, sample.note]


def _result(history: History, sample: Sample, name: str) -> tuple[float, str]:
    """A result such as <0.1 is shown as that text, and never as the number that it trains as."""
    measurements = [
        measurement for measurement in sample.measurements if measurement.property == name
    ]
    if measurements and all(measurement.qualifier != EXACT for measurement in measurements):
        return float("nan"), str(measurements[-1])
    return history.value(sample, name), ""


def summary(history: History, sample: Sample) -> dict[str, Any]:
    results = {name: _result(history, sample, name) for name in history.setup.spec.objectives}
    return {
        "sample_id": history.snapshot.name(sample),
        "cycle": sample.cycle or 0,
        "candidate": str(history.made(sample)),
        "results": {
            name: value if value == value else text or None
            for name, (value, text) in results.items()
        },
    }


def batch_view(history: History, batch: Batch) -> dict[str, Any]:
    """What a person sees before deciding. `seen` names exactly these rows."""
    snapshot, waits = history.snapshot, batch.state in UNDISPATCHED
    sent = [x for x in snapshot.by_cycle[batch.cycle] if x.status != Status.REJECTED]
    rows = approval.waiting_rows(history, batch) if waits else sent
    return {
        "cycle": batch.cycle,
        "state": str(batch.state),
        "seen": approval.fingerprint(history, batch),
        "note": batch.note,
        "problems": approval.problems(history, batch) if waits else [],
        "rows": [
            {
                "sample_id": snapshot.name(row),
                "position": row.position,
                "candidate": str(history.made(row)),
                "role": row.role,
                "reason": row.reason,
                "predictions": {
                    x: dict(zip(("pred", "std", "low", "high"), v, strict=True))
                    for x, v in row.predictions.items()
                },
                "nearest": summary(history, snapshot.samples[row.nearest_id])
                if row.nearest_id
                else None,
            }
            for row in rows
        ],
    }


def overdue(history: History) -> list[Sample]:
    deadline = now() - timedelta(days=history.setup.spec.batch.overdue_days)
    late = [
        x
        for x in history.snapshot.batches.values()
        if x.dispatched_at and x.dispatched_at < deadline
    ]
    return [sample for batch in late for sample in history.rows(batch, Status.RUNNING)]


def _waiting(history: History) -> tuple[str, str]:
    snapshot = history.snapshot
    if proposal.gaps(history):
        return "step", f"Batch {min(proposal.gaps(history))} has gaps, which the next step fills."
    for batch in snapshot.in_state(BatchState.PROPOSED):
        if approval.waiting_rows(history, batch):
            cause = approval.why_a_person_must_approve(history, batch)
            if cause or approval.problems(history, batch):
                return (
                    "approval",
                    f"Batch {batch.cycle} waits for approval: "
                    f"{cause or 'it cannot be made as it stands'}.",
                )
            return "step", f"The next step approves batch {batch.cycle}."
    for batch in snapshot.in_state(
        BatchState.APPROVED, BatchState.DISPATCHING, BatchState.RECALLING
    ):
        if batch.state == BatchState.APPROVED and approval.problems(history, batch):
            return (
                "approval",
                f"Batch {batch.cycle} was approved, but cannot be made under today's settings.",
            )
        return "step", f"Batch {batch.cycle} is {batch.state}; the next step completes that."
    setup = history.setup
    if history.pending and proposal.batch_is_due(history, another=False):
        return "step", "The next step proposes a batch."
    waiting = counted(len(history.pending), "sample") + " wait" + "s" * (len(history.pending) == 1)
    if history.running and (cause := calculations.blocker(history)):
        return "results", f"{waiting}. {cause}"
    if history.pending:
        whom = "results" if setup.instrument.needs_people else "step"
        how = (
            "Put them in inbox/, or ingest them."
            if whom == "results"
            else "The next step collects them."
        )
        return whom, f"{waiting} for results. {how}"
    if history.stop_reason:
        return "nothing", f"Finished: {history.stop_reason}."
    return "step", "The next step proposes a batch."


def status(history: History) -> dict[str, Any]:
    snapshot, objectives = history.snapshot, history.setup.spec.objectives
    waiting_on, message = _waiting(history)
    return {
        "campaign": snapshot.code,
        "candidates": history.setup.space.size,
        "candidates_estimated": not history.setup.space.materials.is_counted,
        "measured": len(history.measured),
        "pending": len(history.pending),
        "failed": len(history.failed),
        "cycle": len(snapshot.batches),
        "exhausted": history.exhausted,
        "stop_reason": history.stop_reason,
        "waiting_on": waiting_on,
        "message": message,
        "banned": sorted(snapshot.banned),
        "overdue": [snapshot.name(sample) for sample in overdue(history)],
        "refused_files": snapshot.refusals,
        "left_out": list(history.setup.space.materials.left_out),
        "jobs": calculations.counts(history.setup),
        "drift": quality.drift(history),
        "surprises": quality.surprises(history),
        "noise": {name: quality.noise(history, name) for name in objectives},
        "track_record": {name: quality.track_record(history, name) for name in objectives},
        "best": [summary(history, sample) for sample in history.best(BEST_SHOWN)],
        "batches": [
            {
                "cycle": x.cycle,
                "state": str(x.state),
                "size": x.size,
                "agreement": x.agreement,
                "note": x.note,
            }
            for x in snapshot.batches.values()
        ],
    }
