"""Who did what, when and why."""

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import pairwise
from typing import Any, TypedDict

from catloop.campaign.ingest.origins import is_rereading
from catloop.campaign.setup import Setup
from catloop.store.schema import Batch, Decision, Fit
from catloop.store.snapshot import Snapshot
from catloop.store.states import DecisionKind

# For these, the log counts the samples. For the others, it names them.
_OF_MANY_SAMPLES = (
    DecisionKind.APPROVE,
    DecisionKind.REJECT,
    DecisionKind.RECALL,
    DecisionKind.BAN,
    DecisionKind.CANCEL,
)


class LogEntry(TypedDict):
    """One event. `action` is a kind of decision, or "ingest", "propose" or "edit"."""

    at: datetime
    action: str
    by: str
    cycle: int | None
    what: str
    reason: str


def _entry(
    at: datetime, action: str, what: str, by: str = "", cycle: int | None = None, reason: str = ""
) -> LogEntry:
    at = at.replace(tzinfo=UTC)
    return LogEntry(at=at, action=action, by=by, cycle=cycle, what=what, reason=reason)


def log_entries(setup: Setup) -> list[LogEntry]:
    """List decisions, ingests, proposals and edits of the settings, the oldest first."""
    with setup.store.read() as transaction:
        snapshot = transaction.snapshot
        entries = [
            _entry(ingest.at, "ingest", ingest.name, ingest.by)
            for ingest in transaction.ingests()
            if not is_rereading(ingest)
        ]
        for batch in snapshot.batches.values():
            entries.append(
                _proposal(batch, transaction.fit(batch.fit_id) if batch.fit_id else None)
            )
    entries += [_decision(snapshot, decision) for decision in snapshot.decisions]
    for old, new in pairwise(snapshot.settings):
        edits = "; ".join(_edits(old.content, new.content))
        entries.append(_entry(new.at, "edit", f"settings {new.id}: {edits}"))
    return sorted(entries, key=lambda entry: entry["at"])


def _proposal(batch: Batch, fit: Fit | None) -> LogEntry:
    model = "no model"
    if fit:
        counts = (f"{each['results']} results for {name}" for name, each in fit.summary.items())
        model = f"{fit.model} fit {fit.id} on {', '.join(counts)}"
    what = f"{model}; settings {batch.settings_id}"
    return _entry(batch.proposed_at, "propose", what, "catloop", batch.cycle)


def _decision(snapshot: Snapshot, decision: Decision) -> LogEntry:
    detail = decision.detail
    parts = [detail["element"]] if "element" in detail else []
    parts += detail.get("candidates", [])
    numbers = detail.get("samples", [])
    if decision.kind in _OF_MANY_SAMPLES:
        parts.append(f"{len(numbers)} samples")
    else:
        parts += [snapshot.name(snapshot.samples[number]) for number in numbers]
    parts += detail.get("changes", [])
    what = "; ".join(parts)
    return _entry(
        decision.at, str(decision.kind), what, decision.by, decision.cycle, decision.reason
    )


def _edits(old: Any, new: Any, key: str = "") -> Iterator[str]:
    """Compare two nested tables of settings, in which None stands for a key that is absent."""
    are_tables = all(value is None or isinstance(value, dict) for value in (old, new))
    if are_tables:
        old, new = old or {}, new or {}
        for name in {**old, **new}:
            yield from _edits(old.get(name), new.get(name), f"{key}.{name}" if key else name)
    elif old != new:
        before, after = ("the default" if value is None else value for value in (old, new))
        yield f"{key} from {before} to {after}"
