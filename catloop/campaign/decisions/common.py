"""What all decisions need: who decides, on what, and a transaction to do it in."""

import getpass
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from catloop.campaign.history import History
from catloop.campaign.setup import Setup
from catloop.canonical import digest
from catloop.errors import StateError
from catloop.store.schema import Batch
from catloop.store.snapshot import Sample
from catloop.store.states import PENDING, BatchState
from catloop.store.transaction import Transaction

AUTOMATIC = "catloop (automatic)"  # who decides where no person does


def login_name() -> str | None:
    """Return the name of the account that runs catloop, if it has one."""
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return None


class Who(NamedTuple):
    """Who decides, and why."""

    by: str
    reason: str = ""

    @classmethod
    def of(cls, by: str | None, reason: str = "") -> "Who":
        """Take the login name where no other is given."""
        name = (by or "").strip() or login_name()
        if not name:
            raise StateError("Say who is deciding, with --by.")
        return cls(name, reason)


@contextmanager
def deciding(setup: Setup) -> Iterator[tuple[Transaction, History]]:
    """Open a transaction, with the history as it stands in it. An error undoes everything."""
    with setup.store.write() as transaction:
        setup.record_settings(transaction)
        yield transaction, History(setup, transaction.snapshot)


def seen_code(history: History, batch: Batch) -> str:
    """Return a code that changes whenever a row is struck, added or refilled."""
    return digest([history.snapshot.name(row) for row in history.waiting_rows(batch)])[:8]


def require_as_seen(history: History, batch: Batch, seen: str | None) -> None:
    """Raise a StateError if the batch is no longer the one that had the code `seen`."""
    if seen is not None and seen != seen_code(history, batch):
        raise StateError(
            f"Batch {batch.cycle} has changed since it was shown. Nothing was decided; "
            "look at it again."
        )


def find_batch(history: History, cycle: int | None, *states: BatchState) -> Batch:
    """Return the batch of that cycle, or else the oldest, that is in one of these states."""
    for state in states:
        batches = history.snapshot.in_state(state)
        # One that has no row left to decide on must not stand in front of the others.
        for batch in sorted(batches, key=lambda batch: not history.rows(batch, *PENDING)):
            if cycle in (None, batch.cycle):
                return batch
    wanted = " or ".join(states)
    if cycle in history.snapshot.batches:
        raise StateError(f"Batch {cycle} is {history.snapshot.batches[cycle].state}, not {wanted}.")
    raise StateError(
        f"There is no {wanted} batch {cycle}." if cycle else f"There is no {wanted} batch."
    )


def find_samples(history: History, names: Sequence[str]) -> list[Sample]:
    """Find samples by their whole IDs, or by the numbers at their ends."""
    snapshot = history.snapshot
    found = {}
    for name in map(str, names):
        sample = snapshot.numbered(name) or snapshot.find(name)
        if sample is None:
            raise StateError(f'There is no sample "{name}". `catloop export` lists them all.')
        found[sample.id] = sample
    return list(found.values())
