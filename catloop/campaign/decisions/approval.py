"""Approve or reject a whole batch, by a person or automatically."""

from catloop.campaign.decisions.amendment import outdated_rows
from catloop.campaign.decisions.common import (
    AUTOMATIC,
    Who,
    deciding,
    find_batch,
    login_name,
    require_as_seen,
    seen_code,
)
from catloop.campaign.history import History
from catloop.campaign.setup import Setup
from catloop.campaign.views import quality
from catloop.errors import StateError, shortened
from catloop.store.schema import Batch
from catloop.store.states import UNDISPATCHED, BatchState, DecisionKind, Status
from catloop.store.transaction import Transaction

_AMENDMENTS = (DecisionKind.STRIKE, DecisionKind.ADD, DecisionKind.BAN, DecisionKind.REPLACE)


def problems(history: History, batch: Batch) -> list[str]:
    """Say why the batch cannot be made as it stands. Any problem blocks approval and dispatch."""
    outdated = [
        f"{history.snapshot.name(row)}: {cause}. The next step replaces it."
        for row, cause in outdated_rows(history, batch)
    ]
    return outdated or history.setup.instrument.problems(
        history.orders(history.waiting_rows(batch))
    )


def approve(setup: Setup, who: Who, cycle: int | None, seen: str | None) -> int:
    """Record a person's approval, and return the batch's cycle."""
    with deciding(setup) as (transaction, history):
        batch = find_batch(history, cycle, BatchState.PROPOSED)
        require_as_seen(history, batch, seen)
        if seen is None:
            _require_unchanged_by_others(history, batch, who)
        if not history.waiting_rows(batch):
            raise StateError(f"Batch {batch.cycle} has no rows left to approve. A step refills it.")
        if found := problems(history, batch):
            heading = f"Batch {batch.cycle} cannot be made as it stands:"
            raise StateError("\n".join([heading, *found]))
        _record_approval(transaction, history, batch, who)
        return batch.cycle


def approve_automatically(setup: Setup) -> int | None:
    """Approve the oldest batch that needs no person, and return its cycle."""
    with deciding(setup) as (transaction, history):
        for batch in history.snapshot.in_state(BatchState.PROPOSED):
            if not history.waiting_rows(batch) or why_a_person_must_approve(history, batch):
                continue
            if not problems(history, batch):
                _record_approval(transaction, history, batch, Who(AUTOMATIC))
                return batch.cycle
    return None


def why_a_person_must_approve(history: History, batch: Batch) -> str | None:
    """Give the cause that keeps a batch from being approved automatically, if there is one."""
    settings = history.setup.spec.batch
    if settings.approval == "manual":
        return "approval is manual"
    decisions = history.snapshot.decisions
    for decision in reversed(decisions):
        if decision.kind == DecisionKind.APPROVE:
            break
        if decision.kind == DecisionKind.CANCEL and decision.detail["pauses"]:
            return "all jobs were cancelled"
    approvals = [decision for decision in decisions if decision.kind == DecisionKind.APPROVE]
    approved = sum(len(each.detail["samples"]) for each in approvals if each.by == AUTOMATIC)
    if settings.auto_limit and approved + len(history.waiting_rows(batch)) > settings.auto_limit:
        return f"it would pass the limit of {settings.auto_limit} automatically approved samples"
    if refused := history.snapshot.refusals:  # it may correct what the batch was picked from
        return f"{min(refused)} could not be recorded. Mend or remove it, or approve the batch"
    if doubtful := quality.unreviewed_surprises(history):
        names = shortened(list(dict.fromkeys(each.sample_id for each in doubtful)), 3)
        return f"a result of {names} is far from its prediction. Correct that, or approve the batch"
    return None


def reject(setup: Setup, who: Who, cycle: int | None, seen: str | None) -> int:
    """Turn a whole batch down, and return its cycle."""
    with deciding(setup) as (transaction, history):
        batch = find_batch(history, cycle, *UNDISPATCHED)
        require_as_seen(history, batch, seen)
        rows = history.waiting_rows(batch)
        transaction.decide(DecisionKind.REJECT, *who, batch.cycle, samples=[x.id for x in rows])
        transaction.change(rows, status=Status.REJECTED, note=who.reason)
        transaction.set_state(batch, BatchState.REJECTED)
        return batch.cycle


def _require_unchanged_by_others(history: History, batch: Batch, who: Who) -> None:
    """Whoever gives no code is taken to know the batch as proposed, and their own changes."""
    members = {sample.id for sample in history.snapshot.by_cycle[batch.cycle]}
    for decision in history.snapshot.decisions:
        if decision.kind not in _AMENDMENTS or decision.by in (who.by, login_name()):
            continue
        if decision.cycle == batch.cycle or members.intersection(
            decision.detail.get("samples", [])
        ):
            raise StateError(
                f"Batch {batch.cycle} was changed by {decision.by}. Nothing was decided. Look "
                "at it with `catloop show`, and pass the code in its title as --seen."
            )


def _record_approval(transaction: Transaction, history: History, batch: Batch, who: Who) -> None:
    rows = history.waiting_rows(batch)
    transaction.decide(
        DecisionKind.APPROVE,
        *who,
        batch.cycle,
        samples=[row.id for row in rows],
        seen=seen_code(history, batch),
        last_measurement_id=history.snapshot.last_measurement_id,
    )
    transaction.change(rows, status=Status.APPROVED)
    transaction.set_state(batch, BatchState.APPROVED)
