"""Tell people, once, through Prefect's notification blocks."""

from datetime import date
from typing import Any

from prefect import get_run_logger
from prefect.blocks.core import Block

from catloop.campaign import Campaign, Notice


def send_due(campaign: Campaign) -> None:
    """Send each block the notices that it has not had."""
    if campaign.spec.notify.blocks:
        for notice in campaign.notices():
            _send(campaign, notice)


def send_failure(campaign: Campaign, error: Exception) -> None:
    """Report a failed step. One that keeps failing is reported once a day."""
    _send(campaign, Notice("failed", f"A step failed: {error}", [str(error), str(date.today())]))


def _send(campaign: Campaign, notice: Notice) -> None:
    for name in campaign.spec.notify.blocks:
        try:
            if campaign.was_told(name, notice):
                continue
            block: Any = Block.load(name)
            subject = f"catloop {campaign.folder.name}: {notice.subject}"
            block.notify(body=notice.body, subject=subject)
            campaign.mark_told(name, notice)
        except Exception as error:  # a broken mail server must not stop the campaign
            get_run_logger().warning("Could not notify %s, and will try again: %s", name, error)
