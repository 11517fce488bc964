"""Deploy campaigns' schedules and approval forms, and run what becomes due."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any

from prefect import flow
from prefect.runner import Runner
from prefect.schedules import Cron
from prefect.types.entrypoint import EntrypointType
from tzlocal import get_localzone_name

from catloop.campaign import Campaign
from catloop.errors import SpecError
from catloop.flows import runs
from catloop.flows.forms import approval_flow
from catloop.flows.loop import campaign_flow

POLL_SECONDS = 2


@flow(name=runs.STEP_FLOW, persist_result=False)
def step_flow(folder: str) -> None:
    """Advance a served campaign as far as it goes, then ask for the approvals that it needs."""
    campaign_flow(folder, wait=False)
    runs.align_forms(Campaign.open(folder))


def _schedule(campaign: Campaign) -> Any:
    given = campaign.spec.schedule
    try:
        return Cron(given.cron, timezone=given.timezone or get_localzone_name() or "UTC")
    except ValueError as error:
        raise SpecError(f"{campaign.folder}: schedule: {error}") from None


def serve(campaigns: Sequence[Campaign], on_ready: Callable[[], None]) -> None:
    # The deployments have no concurrency limit: its slot would outlive a killed run, while the
    # campaign's own lease does not. Schedules stay on at shutdown, so a restart needs no unpausing.
    runner = Runner(
        "catloop", query_seconds=POLL_SECONDS, pause_on_shutdown=False, limit=len(campaigns) + 3
    )
    for campaign in campaigns:
        for each, schedule in ((step_flow, _schedule(campaign)), (approval_flow, None)):
            deployment: Any = each.to_deployment(
                name=runs.deployment_name(campaign),
                schedule=schedule,
                parameters={"folder": str(campaign.folder)},
                entrypoint_type=EntrypointType.MODULE_PATH,
            )
            runner.add_deployment(deployment)
        runs.close_interrupted(campaign)
        runs.start_step(campaign)
    on_ready()
    asyncio.run(runner.start())
