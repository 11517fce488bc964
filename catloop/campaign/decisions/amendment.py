"""Change the rows of a waiting batch: strike, ban, add and replace. It then needs approval anew."""

from collections.abc import Sequence

from catloop.campaign.batches.planning import add_forecasts
from catloop.campaign.batches.proposal import add_rows
from catloop.campaign.batches.stopping import gaps
from catloop.campaign.decisions.common import (
    AUTOMATIC,
    Who,
    deciding,
    find_batch,
    find_samples,
    require_as_seen,
)
from catloop.campaign.history import History
from catloop.campaign.setup import Setup
from catloop.campaign.training import fit_agent
from catloop.errors import StateError, counted, suggestion
from catloop.spaces.candidate import Candidate
from catloop.store.schema import Batch
from catloop.store.snapshot import Sample
from catloop.store.states import UNDISPATCHED, BatchState, DecisionKind, Role, Status
from catloop.store.transaction import NewSample, Transaction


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
    """Make all of these changes, or none. The gaps that they leave are for a step to refill."""
    rows = [NewSample(candidate, Role.ADDED, f"added by {who.by}") for candidate in add]
    fit_id = None
    if rows:  # fitting may be slow, so it happens before the transaction
        before = History.load(setup)
        agent, fit_id = fit_agent(before)
        add_forecasts(before, agent, rows)
    with deciding(setup) as (transaction, history):
        struck = find_samples(history, strike)
        if rows or seen is not None:
            wanted = cycle or (struck[0].cycle if struck else None)
            batch = find_batch(history, wanted, *UNDISPATCHED)
            require_as_seen(history, batch, seen)
        _strike(transaction, history, who, struck, cycle)
        for element in ban:
            _ban(transaction, history, who, element)
        if rows:
            _require_addable(history, batch, rows, {*ban, *history.banned})
            _make_room(transaction, history, who, batch, rows)
            add_rows(transaction, history, batch, rows, fit_id)


def lift_bans(setup: Setup, who: Who, elements: Sequence[str]) -> None:
    """Allow all of these elements again, or none."""
    with deciding(setup) as (transaction, history):
        for element in dict.fromkeys(elements):
            if element not in history.snapshot.banned:
                raise StateError(f'"{element}" is not banned, so no ban was lifted.')
            transaction.decide(DecisionKind.UNBAN, *who, element=element)


def outdated_rows(history: History, batch: Batch) -> list[tuple[Sample, str]]:
    """Return the waiting rows that today's settings or results rule out, each with the cause."""
    found = []
    conditions = history.setup.space.schema.conditions
    measured = {sample.planned_id for sample in history.measured}
    for row in history.waiting_rows(batch):
        candidate = history.made(row)
        if banned := history.banned.intersection(candidate.composition):
            found.append((row, f"{min(banned)} is banned"))
        elif candidate.id in history.infeasible and row.role != Role.ADDED:
            found.append((row, "it was found infeasible"))
        elif row.role in (Role.CONFIRMATION, Role.RETEST) and row.planned_id not in measured:
            found.append((row, "the result that it was to repeat has been withdrawn"))
        elif row.role in (Role.ADDED, Role.REFERENCE):  # a person may go outside the space
            if lacking := conditions.keys() - candidate.conditions.keys():
                found.append((row, f"it has no value for {min(lacking)}"))
        elif candidate not in history.allowed:
            found.append((row, "it is no longer in the space"))
    return found


def replace_outdated_rows(setup: Setup) -> list[str]:
    """Take out the waiting rows that an edit or a correction has outdated. Return warnings."""
    warnings = []
    with deciding(setup) as (transaction, history):
        for batch in history.snapshot.in_state(*UNDISPATCHED):
            outdated = outdated_rows(history, batch) or _picks_from_wrong_results(history, batch)
            if not outdated:
                continue
            rows = [row for row, _ in outdated]
            cause = outdated[0][1]
            numbers = [row.id for row in rows]
            transaction.decide(DecisionKind.REPLACE, AUTOMATIC, cause, batch.cycle, samples=numbers)
            for row, own_cause in outdated:
                transaction.change([row], status=Status.REJECTED, note=own_cause)
            _reopen(transaction, history, batch)
            warnings.append(
                f"Took {counted(len(rows), 'row')} out of batch {batch.cycle}, which needs "
                f"approval anew. {history.snapshot.name(rows[0])}: {cause}."
            )
    return warnings


def _picks_from_wrong_results(history: History, batch: Batch) -> list[tuple[Sample, str]]:
    """No person will look at an automatic batch, so it must not rest on a withdrawn result."""
    if history.setup.spec.batch.approval != "auto" or batch.state != BatchState.PROPOSED:
        return []
    for decision in reversed(history.snapshot.decisions):
        was_replaced = decision.kind == DecisionKind.REPLACE and decision.cycle == batch.cycle
        if was_replaced or decision.at < batch.proposed_at:
            break
        if decision.kind in (DecisionKind.CORRECT, DecisionKind.RETRACT):
            cause = "it was picked before a result was corrected or retracted"
            rows = history.waiting_rows(batch)
            return [(row, cause) for row in rows if row.role not in (Role.ADDED, Role.REFERENCE)]
    return []


def _strike(
    transaction: Transaction, history: History, who: Who, rows: list[Sample], cycle: int | None
) -> None:
    for row in rows:
        name = history.snapshot.name(row)
        if row.status not in (Status.PROPOSED, Status.APPROVED):
            raise StateError(f"{name} is {row.status}, so it cannot be struck.")
        if cycle not in (None, row.cycle):
            raise StateError(f"{name} is in batch {row.cycle}, not {cycle}.")
        transaction.decide(DecisionKind.STRIKE, *who, row.cycle, samples=[row.id])
    _take_out(transaction, history, rows, who.reason, never_again=True)


def _ban(transaction: Transaction, history: History, who: Who, element: str) -> None:
    known = history.setup.space.schema.components
    if element not in known:
        raise StateError(f'"{element}" is not an element of the space.{suggestion(element, known)}')
    rows = [
        row
        for batch in history.snapshot.in_state(*UNDISPATCHED)
        for row in history.waiting_rows(batch)
        if element in history.made(row).composition
    ]
    transaction.decide(DecisionKind.BAN, *who, element=element, samples=[row.id for row in rows])
    _take_out(transaction, history, rows, f"{element} was banned")


def _require_addable(
    history: History, batch: Batch, rows: list[NewSample], banned: set[str]
) -> None:
    kept = [history.made(row) for row in history.waiting_rows(batch)]
    first = (kept[0] if kept else rows[0].candidate).conditions
    for row in rows:
        shown = history.show(row.candidate)
        if held := banned.intersection(row.candidate.composition):
            raise StateError(f"{shown} holds {min(held)}, which is banned.")
        for name in history.setup.spec.batch.shared:
            if name in first and row.candidate.conditions[name] != first[name]:
                raise StateError(
                    f"The whole batch shares {name} = {first[name]}, but {shown} differs."
                )


def _make_room(
    transaction: Transaction, history: History, who: Who, batch: Batch, rows: list[NewSample]
) -> None:
    """The batch keeps its size: added rows fill its gaps, then displace the agent's last picks."""
    _reopen(transaction, history, batch)
    free = gaps(history).get(batch.cycle, 0)
    picks = [row for row in history.waiting_rows(batch) if row.role == Role.NEW]
    if len(rows) > free + len(picks):
        raise StateError(
            f"Batch {batch.cycle} has room for {free + len(picks)} added rows at most."
        )
    displaced = picks[len(picks) - max(len(rows) - free, 0) :]
    transaction.decide(
        DecisionKind.ADD,
        *who,
        batch.cycle,
        candidates=[history.show(row.candidate) for row in rows],
        displaced=[row.id for row in displaced],
    )
    _take_out(transaction, history, displaced, "made room for an added row")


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
    """Take a batch's approval back, if it has one."""
    transaction.change(history.rows(batch, Status.APPROVED), status=Status.PROPOSED)
    transaction.set_state(batch, BatchState.PROPOSED)
