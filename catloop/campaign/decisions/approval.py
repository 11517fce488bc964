"""Decisions on a batch. Each records who, when and why."""

import getpass
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from catloop.campaign.history import History
from catloop.campaign.planning import Planner
from catloop.campaign.proposal import add_rows, gaps
from catloop.campaign.setup import Setup
from catloop.campaign.training import Training
from catloop.canonical import digest
from catloop.errors import StateError, suggestion
from catloop.spaces.candidate import Candidate
from catloop.store.schema import Batch
from catloop.store.snapshot import Sample
from catloop.store.states import PENDING, UNDISPATCHED, BatchState, Role, Status
from catloop.store.transaction import NewSample, Transaction

AUTOMATIC = "catloop (automatic)"


class Who(NamedTuple):
    by: str
    reason: str = ""

    @classmethod
    def of(cls, by: str | None, reason: str = "") -> "Who":
        if by and by.strip():
            return cls(by.strip(), reason)
        try:
            return cls(getpass.getuser(), reason)
        except (KeyError, OSError):
            raise StateError("Say who is deciding, with --by.") from None


def waiting_rows(history: History, batch: Batch) -> list[Sample]:
    return history.rows(batch, Status.PROPOSED, Status.APPROVED)


def fingerprint(history: History, batch: Batch) -> str:
    """Changes whenever a row is struck, added or refilled. A row itself never changes."""
    return digest([history.snapshot.name(x) for x in waiting_rows(history, batch)])[:8]


def problems(history: History, batch: Batch) -> list[str]:
    return history.setup.instrument.problems(history.orders(waiting_rows(history, batch)))


def find_batch(history: History, cycle: int | None, *states: BatchState) -> Batch:
    """The batch of that cycle, or else the oldest, that is in one of these states."""
    for state in states:
        # One whose results all came in unapproved must not stand in front of the others.
        for batch in sorted(
            history.snapshot.in_state(state), key=lambda x: not history.rows(x, *PENDING)
        ):
            if cycle in (None, batch.cycle):
                return batch
    if named := history.snapshot.batches.get(cycle or 0):
        raise StateError(f"Batch {cycle} is {named.state}, not {' or '.join(states)}.")
    raise StateError(f"There is no {' or '.join(states)} batch{f' {cycle}' if cycle else ''}.")


def find_samples(history: History, names: Sequence[str]) -> list[Sample]:
    """By whole ID, or by the number at its end."""
    snapshot, found = history.snapshot, {}
    for name in map(str, names):
        sample = snapshot.numbered(name) or snapshot.find(name)
        if sample is None:
            raise StateError(f'There is no sample "{name}" in this campaign.')
        found[sample.id] = sample
    return list(found.values())


@contextmanager
def deciding(setup: Setup) -> Iterator[tuple[Transaction, History]]:
    with setup.store.write() as transaction:
        setup.record_settings(transaction)
        yield transaction, History(setup, transaction.snapshot)


def _check_seen(history: History, batch: Batch, seen: str | None) -> None:
    if seen is not None and seen != fingerprint(history, batch):
        raise StateError(
            f"Batch {batch.cycle} has changed since it was shown. Nothing was decided; "
            "look at it again."
        )


def approve(setup: Setup, who: Who, cycle: int | None, seen: str | None) -> int:
    with deciding(setup) as (transaction, history):
        batch = find_batch(history, cycle, BatchState.PROPOSED)
        _check_seen(history, batch, seen)
        if not waiting_rows(history, batch):
            raise StateError(f"Batch {batch.cycle} has no rows left to approve. A step refills it.")
        if found := problems(history, batch):
            raise StateError(
                "\n".join([f"Batch {batch.cycle} cannot be made as it stands:", *found])
            )
        _approve(transaction, history, batch, who)
        return batch.cycle


def _approve(transaction: Transaction, history: History, batch: Batch, who: Who) -> None:
    rows = waiting_rows(history, batch)
    transaction.decide(
        "approve", *who, batch.cycle, samples=[x.id for x in rows], seen=fingerprint(history, batch)
    )
    transaction.change(rows, status=Status.APPROVED)
    transaction.set_state(batch, BatchState.APPROVED)


def why_a_person_must_approve(history: History, batch: Batch) -> str | None:
    settings = history.setup.spec.batch
    if settings.approval == "manual":
        return "approval is manual"
    for decision in reversed(history.snapshot.decisions):
        if decision.kind == "approve":
            break
        if decision.kind == "cancel" and decision.detail["pauses"]:
            return "all jobs were cancelled"
    automatic = [x for x in history.snapshot.decisions if x.kind == "approve" and x.by == AUTOMATIC]
    total = sum(len(x.detail["samples"]) for x in automatic) + len(waiting_rows(history, batch))
    if settings.auto_limit and total > settings.auto_limit:
        return f"it would pass the limit of {settings.auto_limit} automatically approved samples"
    return None


def approve_automatically(setup: Setup) -> int | None:
    """Approve the oldest batch that the settings allow, and return its cycle."""
    with deciding(setup) as (transaction, history):
        for batch in history.snapshot.in_state(BatchState.PROPOSED):
            allowed = waiting_rows(history, batch) and not why_a_person_must_approve(history, batch)
            if allowed and not problems(history, batch):
                _approve(transaction, history, batch, Who(AUTOMATIC))
                return batch.cycle
    return None


def reject(setup: Setup, who: Who, cycle: int | None, seen: str | None) -> int:
    with deciding(setup) as (transaction, history):
        batch = find_batch(history, cycle, *UNDISPATCHED)
        _check_seen(history, batch, seen)
        rows = waiting_rows(history, batch)
        transaction.decide("reject", *who, batch.cycle, samples=[x.id for x in rows])
        transaction.change(rows, status=Status.REJECTED, note=who.reason)
        transaction.set_state(batch, BatchState.REJECTED)
        return batch.cycle


def amend(
    setup: Setup,
    who: Who,
    *,
    strike: Sequence[str] = (),
    ban: Sequence[str] = (),
    add: Sequence[Candidate] = (),
    cycle: int | None = None,
    seen: str | None = None,
) -> None:
    """Make all of these changes or none. An amended batch needs approval again."""
    rows, models = [NewSample(x, Role.ADDED, f"added by {who.by}") for x in add], None
    if rows:
        before = History.load(setup)
        training = Training(before)
        models = training.models() if training.is_possible else None
        Planner(before, models, 0).annotate(rows)
    with deciding(setup) as (transaction, history):
        struck = find_samples(history, strike)
        if rows or seen is not None:
            batch = find_batch(
                history, cycle or (struck[0].cycle if struck else None), *UNDISPATCHED
            )
            _check_seen(history, batch, seen)
        _strike(transaction, history, who, struck)
        for element in ban:
            _ban(transaction, history, who, element)
        if rows:
            _make_room(transaction, history, who, batch, rows, {*ban, *history.snapshot.banned})
            add_rows(transaction, history, batch, rows, models)


def _take_out(
    transaction: Transaction,
    history: History,
    rows: list[Sample],
    note: str,
    never_again: bool = False,
) -> None:
    transaction.change(rows, status=Status.REJECTED, note=note, never_again=never_again)
    for cycle in {row.cycle for row in rows if row.cycle}:
        _reopen(transaction, history, history.snapshot.batches[cycle])


def _reopen(transaction: Transaction, history: History, batch: Batch) -> None:
    transaction.change(history.rows(batch, Status.APPROVED), status=Status.PROPOSED)
    transaction.set_state(batch, BatchState.PROPOSED)


def _strike(transaction: Transaction, history: History, who: Who, rows: list[Sample]) -> None:
    for row in rows:
        if row.status not in (Status.PROPOSED, Status.APPROVED):
            raise StateError(
                f"{history.snapshot.name(row)} is {row.status}, so it cannot be struck."
            )
        transaction.decide("strike", *who, row.cycle, samples=[row.id])
    _take_out(transaction, history, rows, who.reason, never_again=True)


def _ban(transaction: Transaction, history: History, who: Who, element: str) -> None:
    known = history.setup.space.schema.components
    if element not in known:
        raise StateError(f'"{element}" is not an element of the space.{suggestion(element, known)}')
    waiting = [
        x
        for batch in history.snapshot.in_state(*UNDISPATCHED)
        for x in waiting_rows(history, batch)
    ]
    rows = [row for row in waiting if element in history.made(row).composition]
    transaction.decide("ban", *who, element=element, samples=[x.id for x in rows])
    _take_out(transaction, history, rows, f"{element} was banned")


def _make_room(
    transaction: Transaction,
    history: History,
    who: Who,
    batch: Batch,
    rows: list[NewSample],
    banned: set[str],
) -> None:
    """The batch keeps its size: added rows fill its gaps, then displace the agent's last picks."""
    first = history.made(history.snapshot.by_cycle[batch.cycle][0]).conditions
    for row in rows:
        if held := banned & row.candidate.composition.keys():
            raise StateError(f"{row.candidate} holds {min(held)}, which is banned.")
        for name in history.setup.spec.batch.shared:
            if name in first and row.candidate.conditions[name] != first[name]:
                raise StateError(
                    f"The whole batch shares {name} = {first[name]}, but {row.candidate} differs."
                )
    _reopen(transaction, history, batch)
    excess = len(rows) - gaps(history).get(batch.cycle, 0)
    picks = [x for x in waiting_rows(history, batch) if x.role == Role.NEW]
    if excess > len(picks):
        raise StateError(
            f"Batch {batch.cycle} has room for {len(rows) - excess + len(picks)} added "
            "rows at most."
        )
    displaced = picks[len(picks) - max(excess, 0) :]
    transaction.decide(
        "add",
        *who,
        batch.cycle,
        candidates=[str(x.candidate) for x in rows],
        displaced=[x.id for x in displaced],
    )
    _take_out(transaction, history, displaced, "made room for an added row")


def lift_ban(setup: Setup, who: Who, element: str) -> None:
    with deciding(setup) as (transaction, history):
        if element not in history.snapshot.banned:
            raise StateError(f'"{element}" is not banned.')
        transaction.decide("unban", *who, element=element)
