"""Tell people, once, through Prefect's notification blocks."""

from collections.abc import Iterator
from datetime import date
from typing import Any

from prefect import get_run_logger
from prefect.blocks.core import Block

from catloop.campaign import Campaign
from catloop.campaign.decisions import approval
from catloop.campaign.history import History
from catloop.campaign.views import status as views
from catloop.canonical import digest
from catloop.errors import counted
from catloop.store.states import UNDISPATCHED, BatchState, Status


def _due(history: History) -> Iterator[tuple[str, str, object]]:
    """Each notice's subject and body, and what makes it a different one from the last."""
    status, snapshot = views.status(history), history.snapshot
    if status["waiting_on"] == "approval":
        waiting = [approval.fingerprint(history, x) for x in snapshot.in_state(*UNDISPATCHED)]
        yield "approval wanted", status["message"], waiting
    if status["waiting_on"] == "nothing":
        yield "finished", status["message"], status["cycle"]
    late = views.overdue(history)
    for batch in snapshot.in_state(BatchState.DISPATCHED):
        if count := sum(sample.cycle == batch.cycle for sample in late):
            yield (
                "overdue",
                f"Batch {batch.cycle} has {counted(count, 'overdue sample')}.",
                batch.cycle,
            )
        if (failed := history.rows(batch, Status.FAILED)) and not history.rows(
            batch, Status.RUNNING
        ):
            text = f"{counted(len(failed), 'sample')} of batch {batch.cycle} failed."
            yield "failed", text, batch.cycle
    for problems in status["refused_files"].values():
        yield "failed", f"A file in the inbox was refused.\n{problems}", problems
    for flag in status["drift"]:
        yield "drift", flag, flag
    for flag in status["surprises"]:
        yield "surprising result", flag, flag


def send_due(campaign: Campaign) -> None:
    if campaign.spec.notify.blocks:
        for subject, body, occasion in _due(campaign.history()):
            _send(campaign, subject, body, occasion)


def send_failure(campaign: Campaign, error: Exception) -> None:
    """A step that keeps failing is reported once a day."""
    _send(campaign, "failed", f"A step failed: {error}", [str(error), str(date.today())])


def _send(campaign: Campaign, subject: str, body: str, occasion: object) -> None:
    store = campaign.setup.store
    for name in campaign.spec.notify.blocks:
        key = digest([name, subject, occasion])
        try:
            with store.read() as transaction:
                if transaction.notice_was_sent(key):
                    continue
            block: Any = Block.load(name)
            block.notify(body=body, subject=f"catloop {campaign.folder.name}: {subject}")
            with store.write() as transaction:
                transaction.mark_notice_sent(key)
        except Exception as error:  # a broken mail server must not stop the campaign
            get_run_logger().warning("Could not notify %s, and will try again: %s", name, error)
