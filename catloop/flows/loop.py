"""The cycle and the campaign as Prefect flows, with a task for each stage."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar

from prefect import flow, get_run_logger, task
from prefect.cache_policies import NO_CACHE

from catloop.campaign import Campaign, Stage, StatusView, StepReport, WaitingOn
from catloop.errors import missing_extra
from catloop.flows import artifacts, notices
from catloop.parallel import on_cluster

POLL_SECONDS = 5

# Not a flow parameter, since Prefect stores those.
on_step: ContextVar[Callable[[StepReport], None]] = ContextVar("on_step", default=lambda _: None)


def as_task(name: str, stage: Callable[[], None]) -> None:
    """Run a stage as a Prefect task, so that the UI shows it."""

    @task(name=name, task_run_name=name, cache_policy=NO_CACHE, persist_result=False)
    def run() -> None:
        stage()

    run()


@contextmanager
def on_dask(campaign: Campaign) -> Iterator[None]:
    """The pieces are plain Dask tasks: they are many, and workers need not reach Prefect."""
    if (
        not (address := campaign.spec.compute.dask)
        or campaign.status()["waiting_on"] != WaitingOn.STEP
    ):
        yield
        return
    with missing_extra("dask"):
        from prefect_dask.task_runners import DaskTaskRunner
    with DaskTaskRunner(address=address) as runner, on_cluster(runner.client):
        yield


@flow(name="catloop-cycle", persist_result=False)
def cycle_flow(folder: str, proposes: bool = True) -> StepReport:
    """One step: collect, retrain, propose and dispatch. Then publish and notify."""
    campaign = Campaign.open(folder)
    try:
        stages = list(Stage) if proposes else [Stage.COLLECT, Stage.DISPATCH]
        with on_dask(campaign) if proposes else nullcontext():
            report = campaign.step(stages=stages, runner=as_task)
    except Exception as error:
        notices.send_failure(campaign, error)
        raise
    for line in report.events + report.warnings:
        get_run_logger().info(line)
    on_step.get()(report)
    if not report.busy:
        as_task("publish", lambda: artifacts.publish(campaign))
        as_task("notify", lambda: notices.send_due(campaign))
    return report


@flow(name="catloop-campaign", persist_result=False)
def campaign_flow(folder: str, wait: bool = True, proposes: bool = True) -> StatusView:
    """Step until the campaign stops or must wait for a person. Return its status.

    Without `wait` it also returns when it must wait for running jobs. Without `proposes` it leaves
    retraining and proposing to a work pool.
    """
    campaign = Campaign.open(folder)
    while True:
        report = cycle_flow(folder, proposes)
        status = campaign.status()
        worth_waiting = wait and (report.busy or status["pending"])
        if status["waiting_on"] != WaitingOn.STEP or not (report.advanced or worth_waiting):
            return status
        if not report.advanced:
            time.sleep(POLL_SECONDS)
