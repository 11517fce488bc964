"""When the next batch is due, and when there will be no more: the rules of [stop]."""

import numpy as np

from catloop.campaign.history import History
from catloop.store.states import PENDING, BatchState, Status


def stop_reason(history: History) -> str | None:
    """Say why no further batch will be proposed, or return None if one will."""
    spec = history.setup.spec
    stop = spec.stop
    if stop.cycles and len(history.counted_batches) >= stop.cycles:
        return f"all {stop.cycles} cycles have been proposed"
    if history.experiments_left <= 0:
        return f"the budget of {stop.experiments} experiments is used"
    if stop.target is not None:
        needed = history.setup.goals[spec.lead].merit_of_level(stop.target)
        if (history.merits(spec.lead) >= needed).any():
            return f"{spec.lead} has reached its target"
    if stop.patience and _brought_no_gain(history, stop.patience):
        return f"the last {stop.patience} cycles brought no gain"
    return "the space is exhausted" if history.exhausted else None


def _brought_no_gain(history: History, cycles: int) -> bool:
    finished = [
        batch.cycle
        for batch in history.counted_batches
        if history.rows(batch, Status.MEASURED) and not history.rows(batch, *PENDING)
    ]
    if len(finished) < cycles or history.incomplete:
        return False
    merits = history.merits(history.setup.spec.lead)
    is_recent = np.isin([sample.cycle or 0 for sample in history.measured], finished[-cycles:])
    best_before = merits[~is_recent].max(initial=-np.inf)
    best_since = merits[is_recent].max(initial=-np.inf)
    return bool(best_before > -np.inf and best_since <= best_before)


def gaps(history: History) -> dict[int, int]:
    """For each batch that awaits approval and is short of rows, by cycle, say how many it lacks."""
    found = {}
    for batch in history.snapshot.in_state(BatchState.PROPOSED):
        filled = len(history.rows(batch, Status.PROPOSED, Status.MEASURED, Status.FAILED))
        lacking = int(min(batch.size - filled, history.experiments_left))
        if lacking > 0:
            found[batch.cycle] = lacking
    return found


def batch_is_due(history: History, another: bool = False) -> bool:
    """Say whether to propose a new batch now. `another` does not wait for open ones.

    With `propose_at`, the next batch need not wait for the last few samples of this one.
    """
    snapshot = history.snapshot
    has_new_results = all(
        batch.last_measurement_id < snapshot.last_measurement_id
        for batch in snapshot.batches.values()
    )
    all_are_dispatched = history.pending == history.running
    may_remain = (
        history.setup.spec.batch.propose_at if has_new_results and all_are_dispatched else 0
    )
    is_done = len(history.pending) + len(history.incomplete) <= may_remain and not gaps(history)
    return (another or is_done) and not stop_reason(history)


def needs_picks(history: History, another: bool = False) -> bool:
    """Say whether a step would ask the agent for candidates, to refill a batch or for a new one."""
    return bool(gaps(history)) or batch_is_due(history, another)
