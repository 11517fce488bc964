"""Record a new batch, or fill the gaps in one that awaits approval."""

import numpy as np

from catloop.campaign.history import History
from catloop.campaign.planning import Planner
from catloop.campaign.training import Models, agreement
from catloop.errors import counted
from catloop.instruments.capabilities import positions_of
from catloop.store.schema import Batch
from catloop.store.states import BatchState, Role, Status
from catloop.store.transaction import NewSample, Transaction


def gaps(history: History) -> dict[int, int]:
    """For each batch that awaits approval, how many rows it is short of."""
    short = {
        batch.cycle: int(
            min(
                batch.size
                - len(history.rows(batch, Status.PROPOSED, Status.MEASURED, Status.FAILED)),
                history.budget_left,
            )
        )
        for batch in history.snapshot.in_state(BatchState.PROPOSED)
    }
    return {cycle: count for cycle, count in short.items() if count > 0}


def batch_is_due(history: History, another: bool) -> bool:
    """With `propose_at`, the next batch need not wait for the last few samples of this one."""
    snapshot = history.snapshot
    has_news = all(
        x.last_measurement_id < snapshot.last_measurement_id for x in snapshot.batches.values()
    )
    is_nearly_done = has_news and history.pending == history.running
    waiting = history.setup.spec.batch.propose_at if is_nearly_done else 0
    is_done = len(history.pending) <= waiting and not gaps(history)
    return (another or is_done) and not history.stop_reason


def is_needed(history: History, another: bool = False) -> bool:
    return bool(gaps(history)) or batch_is_due(history, another)


def propose(history: History, models: Models | None) -> list[str]:
    setup, cycle = history.setup, len(history.snapshot.batches) + 1
    planner = Planner(history, models, cycle)
    rows = planner.annotate(planner.batch(int(min(setup.spec.batch.size, history.budget_left))))
    if not rows:
        return []
    notes = [*(models.outlook if models else []), *filter(None, [planner.note])]
    correlation = agreement(history, models.fit_id) if models else None
    with setup.store.write() as transaction:
        now = History(setup, transaction.snapshot)
        batch = transaction.add_batch(
            cycle=cycle,
            size=len(rows),
            settings_id=setup.record_settings(transaction),
            fit_id=models.fit_id if models else None,
            last_measurement_id=history.snapshot.last_measurement_id,
            agreement=correlation,
            note=" ".join(notes),
        )
        rows = _still_wanted(rows, now)
        add_rows(transaction, now, batch, rows, models)
    return [f"Proposed batch {cycle}: {counted(len(rows), 'sample')}.", *notes]


def refill(history: History, models: Models | None, cycle: int) -> list[str]:
    setup, planner = history.setup, Planner(history, models, cycle)
    if earlier := history.snapshot.by_cycle[cycle]:
        planner.share_conditions_of(history.made(earlier[0]))
    wanted = gaps(history)[cycle]
    found = planner.annotate(planner.new(wanted))
    with setup.store.write() as transaction:
        now = History(setup, transaction.snapshot)
        if cycle not in gaps(now):  # it was approved or rejected meanwhile
            return []
        batch, rows = now.snapshot.batches[cycle], _still_wanted(found, now)[: gaps(now)[cycle]]
        add_rows(transaction, now, batch, rows, models)
        batch.size -= wanted - len(found)
        if not batch.size:
            transaction.set_state(batch, BatchState.REJECTED)
    shortage = ["No other untried candidate is left."] if len(found) < wanted else []
    return [f"Refilled batch {cycle} with {counted(len(rows), 'sample')}.", *shortage]


def _still_wanted(rows: list[NewSample], now: History) -> list[NewSample]:
    """Results and bans may have come in while the models trained."""
    banned = now.snapshot.banned
    return [
        row
        for row in rows
        if not banned & row.candidate.composition.keys()
        and not (row.role == Role.NEW and row.candidate.id in now.taken)
    ]


def add_rows(
    transaction: Transaction,
    now: History,
    batch: Batch,
    rows: list[NewSample],
    models: Models | None,
) -> None:
    """Positions are shuffled, so that an effect of place is not taken for one of chemistry."""
    held = {x.position for x in now.snapshot.by_cycle[batch.cycle] if x.status != Status.REJECTED}
    free = [position for position in positions_of(now.setup.instrument) if position not in held]
    order = np.random.default_rng([now.setup.spec.seed, batch.cycle]).permutation(len(rows))
    for index, position in zip(order, free, strict=False):
        rows[index].position = position
    transaction.add_samples(
        rows,
        cycle=batch.cycle,
        settings_id=now.setup.record_settings(transaction),
        fit_id=models.fit_id if models else None,
    )
