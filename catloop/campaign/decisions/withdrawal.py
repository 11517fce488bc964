"""Decisions on what was dispatched: failures, retractions and recalls."""

from collections.abc import Sequence

from catloop.campaign.decisions.approval import Who, deciding, find_batch, find_samples
from catloop.campaign.history import History
from catloop.campaign.setup import Setup
from catloop.errors import StateError
from catloop.store.snapshot import Sample
from catloop.store.states import BatchState, Status
from catloop.store.transaction import Transaction


def retract(setup: Setup, who: Who, names: Sequence[str]) -> None:
    with deciding(setup) as (transaction, history):
        for sample in find_samples(history, names):
            if sample.status != Status.MEASURED:
                raise StateError(
                    f"{history.snapshot.name(sample)} is {sample.status}, so it has no "
                    "result to retract."
                )
            _withdraw(transaction, who, "retract", sample, status=Status.RETRACTED)


def fail(setup: Setup, who: Who, names: Sequence[str], never_again: bool) -> None:
    with deciding(setup) as (transaction, history):
        for sample in find_samples(history, names):
            if sample.status in (Status.PROPOSED, Status.APPROVED, Status.REJECTED):
                raise StateError(
                    f"{history.snapshot.name(sample)} is {sample.status}, so it cannot have failed."
                )
            _withdraw(
                transaction, who, "fail", sample, status=Status.FAILED, never_again=never_again
            )


def cancel(setup: Setup, who: Who, names: Sequence[str]) -> int:
    """Record the intent. Without names it is all that run, and automatic approval pauses."""
    with deciding(setup) as (transaction, history):
        samples = find_samples(history, names) if names else history.running
        if others := [x for x in samples if x.status != Status.RUNNING]:
            raise StateError(
                f"{history.snapshot.name(others[0])} is {others[0].status}, not running."
            )
        transaction.decide("cancel", *who, samples=[x.id for x in samples], pauses=not names)
        note = f"cancelled: {who.reason}".rstrip(": ")
        transaction.change(samples, status=Status.REJECTED, note=note)
        return len(samples)


def _withdraw(
    transaction: Transaction, who: Who, kind: str, sample: Sample, **columns: object
) -> None:
    decision = transaction.decide(kind, *who, sample.cycle, samples=[sample.id])
    transaction.supersede([each.id for each in sample.history if each.active], decision)
    transaction.change([sample], note=who.reason, **columns)


def recall(setup: Setup, who: Who, cycle: int | None) -> int:
    """Record the intent. Results that are in stay, and any that still come are accepted."""
    with deciding(setup) as (transaction, history):
        batch = find_batch(
            history, cycle or _only_running(history), BatchState.DISPATCHED, BatchState.DISPATCHING
        )
        rows = history.rows(batch, Status.RUNNING)
        if not rows:
            raise StateError(f"Batch {batch.cycle} has nothing running.")
        transaction.decide("recall", *who, batch.cycle, samples=[x.id for x in rows])
        transaction.change(
            rows, status=Status.REJECTED, note=f"recalled: {who.reason}".rstrip(": ")
        )
        transaction.set_state(batch, BatchState.RECALLING)
        return batch.cycle


def _only_running(history: History) -> int | None:
    cycles = {x.cycle for x in history.pending if x.status == Status.RUNNING}
    if len(cycles) > 1:
        raise StateError("Several batches are running. Say which to recall, with --cycle.")
    return next(iter(cycles), None)
