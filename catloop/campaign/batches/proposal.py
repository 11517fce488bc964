"""Record a new batch, or fill the gaps in one that awaits approval."""

import numpy as np

from catloop.agents.agent import Agent
from catloop.campaign.batches.planning import Planner
from catloop.campaign.batches.stopping import gaps
from catloop.campaign.history import History
from catloop.campaign.training import Fitted, agreement
from catloop.errors import as_percentages, counted
from catloop.instruments.capabilities import positions_of
from catloop.store.schema import Batch
from catloop.store.states import BatchState, Role, Status
from catloop.store.transaction import NewSample, Transaction


def propose(history: History, fitted: Fitted) -> list[str]:
    """Plan and record the next batch. Return what happened; nothing if no candidate was found."""
    setup = history.setup
    cycle = len(history.snapshot.batches) + 1
    planner = Planner(history, fitted.agent, cycle)
    rows = planner.new_batch(int(min(setup.spec.batch.size, history.experiments_left)))
    if not rows:
        return []
    notes = [*_notes_on_models(fitted.agent), *filter(None, [planner.note])]
    correlation = agreement(history, fitted.id) if fitted.id else None
    with setup.store.write() as transaction:
        now = History(setup, transaction.snapshot)
        batch = transaction.add_batch(
            cycle=cycle,
            size=len(rows),
            settings_id=setup.record_settings(transaction),
            fit_id=fitted.id,
            last_measurement_id=history.snapshot.last_measurement_id,
            agreement=correlation,
            note=" ".join(notes),
        )
        rows = _still_wanted(rows, now)
        add_rows(transaction, now, batch, rows, fitted.id)
    return [f"Proposed batch {cycle}: {counted(len(rows), 'sample')}.", *notes]


def refill(history: History, fitted: Fitted, cycle: int) -> list[str]:
    """Fill the gaps of a batch with new picks, and return what happened."""
    setup = history.setup
    wanted = gaps(history)[cycle]
    kept = [history.made(row) for row in history.waiting_rows(history.snapshot.batches[cycle])]
    found = Planner(history, fitted.agent, cycle).refill(kept, wanted)
    with setup.store.write() as transaction:
        now = History(setup, transaction.snapshot)
        if cycle not in gaps(now):  # it was approved or rejected meanwhile
            return []
        batch = now.snapshot.batches[cycle]
        rows = _still_wanted(found, now)[: gaps(now)[cycle]]
        add_rows(transaction, now, batch, rows, fitted.id)
        batch.size -= wanted - len(found)
        if not batch.size:
            transaction.set_state(batch, BatchState.REJECTED)
    events = [f"Refilled batch {cycle} with {counted(len(rows), 'sample')}."]
    if len(found) < wanted:
        events.append("No other untried candidate is left.")
    return events


def add_rows(
    transaction: Transaction, now: History, batch: Batch, rows: list[NewSample], fit_id: int | None
) -> None:
    """Record rows in shuffled positions, so that an effect of place is not taken for chemistry."""
    members = now.snapshot.by_cycle[batch.cycle]
    occupied = {sample.position for sample in members if sample.status != Status.REJECTED}
    free = [position for position in positions_of(now.setup.instrument) if position not in occupied]
    order = np.random.default_rng([now.setup.spec.seed, batch.cycle]).permutation(len(rows))
    for index, position in zip(order, free, strict=False):
        rows[index].position = position
    settings_id = now.setup.record_settings(transaction)
    transaction.add_samples(rows, cycle=batch.cycle, settings_id=settings_id, fit_id=fit_id)


def _still_wanted(rows: list[NewSample], now: History) -> list[NewSample]:
    """Results and bans may have come in while the models trained."""
    banned = now.banned
    return [
        row
        for row in rows
        if banned.isdisjoint(row.candidate.composition)
        and not (row.role == Role.NEW and row.candidate.id in now.taken)
    ]


def _notes_on_models(agent: Agent) -> list[str]:
    """Say what each model relies on, and whether it has learned anything."""
    notes = []
    for name, surrogate in agent.surrogates.items():
        remarks = []
        if weights := surrogate.model.member_weights():
            remarks.append(f"relies on {as_percentages(weights)}")
        if not surrogate.beats_the_median:
            remarks.append("does not yet beat predicting the median")
        if remarks:
            notes.append(f"The model of {name} {' and '.join(remarks)}.")
    return notes
