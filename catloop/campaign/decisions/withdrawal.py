"""Decisions on what was dispatched: retract, fail, cancel and recall."""

from collections.abc import Sequence

from catloop.campaign.decisions.common import Who, deciding, find_batch, find_samples
from catloop.campaign.history import History
from catloop.campaign.setup import Setup
from catloop.errors import StateError
from catloop.measurement import INVALID, Measurement
from catloop.store.states import BatchState, DecisionKind, Status
from catloop.store.transaction import NewMeasurement


def retract(setup: Setup, who: Who, names: Sequence[str]) -> None:
    """Withdraw these samples' results from training. They stay in the store."""
    with deciding(setup) as (transaction, history):
        for sample in find_samples(history, names):
            if sample.status != Status.MEASURED:
                name = history.snapshot.name(sample)
                raise StateError(f"{name} is {sample.status}, so it has no result to retract.")
            decision = transaction.decide(
                DecisionKind.RETRACT, *who, sample.cycle, samples=[sample.id]
            )
            transaction.supersede([each.id for each in sample.history if each.active], decision)
            transaction.change([sample], status=Status.RETRACTED, note=who.reason or sample.note)


def fail(setup: Setup, who: Who, names: Sequence[str], never_again: bool) -> None:
    """Give up what these samples still owe. A result that is in is never lost by this."""
    with deciding(setup) as (transaction, history):
        for sample in find_samples(history, names):
            name = history.snapshot.name(sample)
            if sample.status in (Status.PROPOSED, Status.APPROVED, Status.REJECTED):
                raise StateError(f"{name} is {sample.status}, so it cannot have failed.")
            awaited = history.awaited(sample)
            if sample.status == Status.MEASURED and not awaited:
                raise StateError(f"{name} has its results. To withdraw them, retract it first.")
            transaction.decide(DecisionKind.FAIL, *who, sample.cycle, samples=[sample.id])
            if sample.status == Status.MEASURED:
                given_up = (Measurement(objective, None, INVALID) for objective in awaited)
                transaction.add_measurements(NewMeasurement(sample.id, x) for x in given_up)
                transaction.change([sample], never_again=never_again)
            else:
                transaction.change(
                    [sample], status=Status.FAILED, note=who.reason, never_again=never_again
                )


def cancel(setup: Setup, who: Who, names: Sequence[str]) -> int:
    """Record that these samples' jobs are to stop, and return how many samples that is.

    Without names it is all that run, and automatic approval then pauses.
    """
    with deciding(setup) as (transaction, history):
        samples = find_samples(history, names) if names else history.running
        for sample in samples:
            if sample.status != Status.RUNNING:
                name = history.snapshot.name(sample)
                raise StateError(f"{name} is {sample.status}, not running.")
        numbers = [sample.id for sample in samples]
        transaction.decide(DecisionKind.CANCEL, *who, samples=numbers, pauses=not names)
        transaction.change(samples, status=Status.REJECTED, note=_note("cancelled", who))
        return len(samples)


def recall(setup: Setup, who: Who, cycle: int | None) -> None:
    """Record that a batch is to be taken back. Results that are in, or still come, are kept."""
    with deciding(setup) as (transaction, history):
        wanted = cycle or _only_running_cycle(history)
        batch = find_batch(history, wanted, BatchState.DISPATCHED, BatchState.DISPATCHING)
        rows = history.rows(batch, Status.RUNNING)
        if not rows:
            raise StateError(f"Batch {batch.cycle} has nothing running.")
        transaction.decide(DecisionKind.RECALL, *who, batch.cycle, samples=[x.id for x in rows])
        transaction.change(rows, status=Status.REJECTED, note=_note("recalled", who))
        transaction.set_state(batch, BatchState.RECALLING)


def _note(what: str, who: Who) -> str:
    return f"{what}: {who.reason}" if who.reason else what


def _only_running_cycle(history: History) -> int | None:
    cycles = {sample.cycle for sample in history.running}
    if len(cycles) > 1:
        raise StateError("Several batches are running. Say which to recall, with --cycle.")
    return next(iter(cycles), None)
