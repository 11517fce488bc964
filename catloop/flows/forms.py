"""Approval in the Prefect UI: a suspended flow run whose form shows one batch."""

from typing import Any, Literal

from prefect import State, flow, get_run_logger, suspend_flow_run
from prefect.input import RunInput
from prefect.states import Cancelled, Completed, Failed
from pydantic import Field, create_model

from catloop.campaign import BatchView, Campaign
from catloop.errors import CatloopError, StateError
from catloop.flows import runs
from catloop.reports.tables import batch_table, escaped


def _form(view: BatchView, elements: tuple[str, ...], problem: str) -> type[RunInput]:
    def choices(values: Any) -> Any:
        return Literal[tuple(values)]

    def several(values: Any, title: str) -> tuple[Any, Any]:
        return list[choices(values)], Field([], title=title)  # type: ignore[misc]

    fields: dict[str, Any] = {
        "decision": (choices(["approve", "change", "reject"]), Field(title="Decision")),
        "name": (str, Field(title="Your name", min_length=1)),
        "reason": (str, Field("", title="Reason")),
        "strike": several([row["sample_id"] for row in view["rows"]], "Rows to strike"),
        **({"ban": several(elements, "Elements to ban")} if elements else {}),
        "add": (
            str,
            Field(
                "", title="Rows to add", description="Such as Li-Mg-Zr; temperature = 700 | Na-W"
            ),
        ),
    }
    for position, (_, field) in enumerate(fields.values()):
        field.json_schema_extra = {"position": position}
    alerts = [f"**{escaped(line)}**" for line in filter(None, [problem, *view["problems"]])]
    help_text = "If you strike, ban or add anything, the changed batch comes back in a new form."
    description = "\n\n".join(
        [*alerts, batch_table(view).markdown(), escaped(view["note"]), help_text]
    )
    return create_model("Decision", __base__=RunInput, **fields).with_initial_data(description)


@flow(name="catloop-approval", persist_result=False)
def approval_flow(folder: str, cycle: int, seen: str, problem: str = "") -> State[Any]:
    """Ask about a batch exactly as it is now. Prefect reruns this from the top once answered."""
    campaign = Campaign.open(folder)
    try:
        view = campaign.batch(cycle)
    except StateError as error:
        return Cancelled(message=f"Nothing was decided. {error}")
    if view["seen"] != seen or view["state"] != "proposed":
        runs.start_step(campaign)
        return Cancelled(
            message=f"Nothing was decided: batch {cycle} has changed since it was shown."
        )
    get_run_logger().info(
        "To see the batch and decide, choose Resume in the menu at the top right."
    )
    answer: Any = suspend_flow_run(_form(view, campaign.elements, problem), key="decision")
    try:
        outcome = _decide(campaign, answer, cycle, seen)
    except CatloopError as error:
        runs.open_form(campaign, cycle, seen, problem=f"The last answer was refused: {error}")
        return Failed(message=str(error))
    runs.start_step(campaign)
    return Completed(message=f"{answer.name} {outcome} batch {cycle}.")


def _decide(campaign: Campaign, answer: Any, cycle: int, seen: str) -> str:
    common = {"by": answer.name, "reason": answer.reason, "cycle": cycle, "seen": seen}
    added = [text for text in answer.add.split("|") if text.strip()]
    if answer.decision == "reject":
        if banned := getattr(answer, "ban", []):
            raise StateError(f"To ban {banned[0]}, choose change; a rejection bans nothing.")
        campaign.reject(**common)
        return "rejected"
    if answer.strike or getattr(answer, "ban", []) or added:
        campaign.amend(strike=answer.strike, ban=getattr(answer, "ban", []), add=added, **common)
        return "changed"
    if answer.decision == "change":
        raise StateError("No change was given.")
    campaign.approve(**common)
    return "approved"
