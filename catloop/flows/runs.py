"""Start and tidy the flow runs of a served campaign."""

from datetime import UTC, datetime, timedelta
from typing import Any
from uuid import UUID

from prefect import State, get_client
from prefect.client.schemas.filters import (
    FlowRunFilter,
    FlowRunFilterDeploymentId,
    FlowRunFilterState,
    FlowRunFilterStateType,
)
from prefect.client.schemas.objects import FlowRun, StateType
from prefect.states import Cancelled, Crashed

from catloop.campaign import Campaign

STEP_FLOW, APPROVAL_FLOW, TRAINING_FLOW = "catloop-step", "catloop-approval", "catloop-training"
ACTIVE = [StateType.PENDING, StateType.RUNNING]
WAITING = [StateType.SCHEDULED, StateType.PAUSED]
SILENT = timedelta(minutes=10)  # after which a form that was being opened is taken for lost


def deployment_name(campaign: Campaign) -> str:
    """Return the campaign's name in Prefect: its folder's name and its code."""
    readable = "".join(x if x.isalnum() else "-" for x in campaign.folder.name)
    return f"{readable}-{campaign.code}"


def _deployment(campaign: Campaign, flow_name: str) -> UUID:
    with get_client(sync_client=True) as client:
        return client.read_deployment_by_name(f"{flow_name}/{deployment_name(campaign)}").id


def _start(campaign: Campaign, flow_name: str, name: str, **parameters: Any) -> None:
    with get_client(sync_client=True) as client:
        client.create_flow_run_from_deployment(
            _deployment(campaign, flow_name), parameters=parameters, name=name
        )


def _runs(campaign: Campaign, flow_name: str, states: list[StateType]) -> list[FlowRun]:
    wanted = FlowRunFilter(
        deployment_id=FlowRunFilterDeploymentId(any_=[_deployment(campaign, flow_name)]),
        state=FlowRunFilterState(type=FlowRunFilterStateType(any_=states)),
    )
    with get_client(sync_client=True) as client:
        return client.read_flow_runs(flow_run_filter=wanted)


def _end(run: FlowRun, state: State[Any]) -> None:
    with get_client(sync_client=True) as client:
        client.set_flow_run_state(run.id, state, force=True)


def start_step(campaign: Campaign) -> None:
    """Ask for a step now, ahead of the schedule."""
    _start(campaign, STEP_FLOW, f"step of {campaign.folder.name}")


def start_training(campaign: Campaign) -> None:
    """Ask the work pool to retrain, unless such a run waits already.

    A run that has begun holds the campaign's lease, and one that died must not be waited for.
    """
    if not _runs(campaign, TRAINING_FLOW, WAITING):
        _start(campaign, TRAINING_FLOW, f"training of {campaign.folder.name}")


def open_form(campaign: Campaign, cycle: int, seen: str, problem: str = "") -> None:
    """Start the approval form of a batch. `problem` says why the last answer was refused."""
    name = f"approve batch {cycle} of {campaign.folder.name}"
    _start(campaign, APPROVAL_FLOW, name, cycle=cycle, seen=seen, problem=problem)


def align_forms(campaign: Campaign) -> None:
    """Leave one form for each batch that waits for a person, and none for any other."""
    wanted = {
        (batch["cycle"], batch["seen"])
        for batch in campaign.waiting_batches()
        if batch["state"] == "proposed"
    }
    for run in _runs(campaign, APPROVAL_FLOW, WAITING + ACTIVE):
        shown = run.parameters.get("cycle"), run.parameters.get("seen")
        is_lost = (
            run.state_type in ACTIVE
            and run.state
            and datetime.now(UTC) - run.state.timestamp > SILENT
        )
        if shown in wanted and not is_lost:
            wanted.remove(shown)
        elif run.state_type == StateType.PAUSED:
            _end(run, Cancelled(message="The batch was decided or changed elsewhere."))
    for cycle, seen in sorted(wanted):
        open_form(campaign, cycle, seen)


def close_interrupted(campaign: Campaign) -> None:
    """End the runs that were killed with an earlier `serve`, which would run for ever."""
    for flow_name in (STEP_FLOW, APPROVAL_FLOW):
        for run in _runs(campaign, flow_name, ACTIVE):
            _end(run, Crashed(message="Interrupted. The next step carries on from the store."))
