"""What a person should hear of, once."""

from collections.abc import Iterator
from typing import NamedTuple

from catloop.campaign.decisions.common import seen_code
from catloop.campaign.history import History
from catloop.campaign.views.status import WaitingOn, overdue, status_view
from catloop.canonical import digest
from catloop.errors import counted
from catloop.store.states import UNDISPATCHED, BatchState, Status


class Notice(NamedTuple):
    """A message. `occasion` is any JSON that makes it another one than the last of its subject."""

    subject: str
    body: str
    occasion: object

    def key_for(self, recipient: str) -> str:
        """Return the key under which the store notes that it was sent."""
        return digest([recipient, self.subject, self.occasion])


def notices(history: History) -> Iterator[Notice]:
    """Yield all that applies now, whether it was sent before or not."""
    status = status_view(history)
    snapshot = history.snapshot
    if status["waiting_on"] == WaitingOn.APPROVAL:
        codes = [seen_code(history, batch) for batch in snapshot.in_state(*UNDISPATCHED)]
        yield Notice("approval wanted", status["message"], codes)
    if status["waiting_on"] == WaitingOn.NOTHING:
        yield Notice("finished", status["message"], status["cycle"])
    late = overdue(history)
    for batch in snapshot.in_state(BatchState.DISPATCHED):
        if count := sum(sample.cycle == batch.cycle for sample in late):
            body = f"Batch {batch.cycle} has {counted(count, 'overdue sample')}."
            yield Notice("overdue", body, batch.cycle)
        failed = history.rows(batch, Status.FAILED)
        if failed and not history.rows(batch, Status.RUNNING):
            body = f"{counted(len(failed), 'sample')} of batch {batch.cycle} failed."
            yield Notice("failed", body, batch.cycle)
    for problems in status["refused_files"].values():
        yield Notice("failed", f"A file in the inbox was refused.\n{problems}", problems)
    for flag in status["drift"]:
        yield Notice("drift", flag, flag)
    for flag in status["surprises"]:
        yield Notice("surprising result", flag, flag)
