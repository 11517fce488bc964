"""Deploy campaigns' schedules and approval forms, and run what becomes due."""

import asyncio
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from prefect import flow, get_client
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.exceptions import ObjectAlreadyExists
from prefect.runner import Runner
from prefect.schedules import Cron
from prefect.types.entrypoint import EntrypointType
from prefect.workers.process import ProcessWorker
from tzlocal import get_localzone_name

from catloop.campaign import Campaign, Stage
from catloop.errors import SpecError
from catloop.flows import runs
from catloop.flows.forms import approval_flow
from catloop.flows.loop import as_task, campaign_flow, on_dask

POLL_SECONDS = 2


@flow(name=runs.STEP_FLOW, persist_result=False)
def step_flow(folder: str) -> None:
    """Advance a served campaign as far as it goes, then ask for the approvals that it needs."""
    campaign = Campaign.open(folder)
    has_pool = bool(campaign.spec.compute.work_pool)
    campaign_flow(folder, wait=False, proposes=not has_pool)
    if has_pool and campaign.needs_picks():
        runs.start_training(campaign)
    runs.align_forms(campaign)


@flow(name=runs.TRAINING_FLOW, persist_result=False)
def training_flow(folder: str) -> None:
    """Retrain and propose, on a work pool's machine. The server's own next step dispatches."""
    campaign = Campaign.open(folder)
    with on_dask(campaign):
        report = campaign.step(stages=[Stage.RETRAIN, Stage.PROPOSE], runner=as_task)
    if report.proposed:
        runs.start_step(campaign)


def _deployment(campaign: Campaign, each: Any, **options: Any) -> Any:
    return each.to_deployment(
        name=runs.deployment_name(campaign),
        parameters={"folder": str(campaign.folder)},
        entrypoint_type=EntrypointType.MODULE_PATH,
        **options,
    )


def _deploy_training(campaign: Campaign, pool: str) -> None:
    with get_client(sync_client=True) as client, suppress(ObjectAlreadyExists):
        template = ProcessWorker.get_default_base_job_template()
        client.create_work_pool(
            WorkPoolCreate(name=pool, type="process", base_job_template=template)
        )
    _deployment(campaign, training_flow, work_pool_name=pool).apply()


def _schedule(campaign: Campaign) -> Any:
    given = campaign.spec.schedule
    try:
        return Cron(given.cron, timezone=given.timezone or get_localzone_name() or "UTC")
    except ValueError as error:
        raise SpecError(f"{campaign.folder}: schedule: {error}") from None


def serve(campaigns: Sequence[Campaign], on_ready: Callable[[], None]) -> None:
    """Deploy each campaign's flows, call `on_ready`, and run what is due until interrupted."""
    # The deployments have no concurrency limit: its slot would outlive a killed run, while the
    # campaign's own lease does not. Schedules stay on at shutdown, so a restart needs no unpausing.
    limit = min(len(campaigns), 2 * (os.cpu_count() or 1)) + 3
    runner = Runner("catloop", query_seconds=POLL_SECONDS, pause_on_shutdown=False, limit=limit)
    for campaign in campaigns:
        runner.add_deployment(_deployment(campaign, step_flow, schedule=_schedule(campaign)))
        runner.add_deployment(_deployment(campaign, approval_flow))
        if pool := campaign.spec.compute.work_pool:
            _deploy_training(campaign, pool)
        runs.close_interrupted(campaign)
        runs.start_step(campaign)
    on_ready()
    asyncio.run(runner.start())
