"""What the Prefect UI shows of a campaign."""

from collections.abc import Mapping
from typing import Any

from prefect.artifacts import Artifact, create_image_artifact, create_markdown_artifact

from catloop.campaign import Campaign, WaitingOn
from catloop.reports import tables
from catloop.tables.writing import write_whole


def publish(campaign: Campaign) -> None:
    """Publish only what has changed, so that a frequent schedule leaves no clutter."""
    status = campaign.status()
    prefix = campaign.code.lower()
    lines = [*tables.status_lines(status), *tables.status_warnings(status), status["message"]]
    overdue = campaign.overdue() if status["overdue"] else []
    pages = {
        "best": tables.results_table("Best so far", status["best"]).markdown(),
        "overdue": tables.results_table("Overdue", overdue).markdown(),
        "status": "\n\n".join(map(tables.escaped, lines)),
    }
    if latest := campaign.latest_batch():
        pages["batch"] = tables.batch_table(latest).markdown()
    changed = {name: text for name, text in pages.items() if _published(f"{prefix}-{name}") != text}
    title = tables.escaped(campaign.folder.name)
    for name, text in changed.items():
        create_markdown_artifact(text, key=f"{prefix}-{name}", description=f"{title}: {name}")

    # The report takes seconds, so it is renewed only when the loop pauses with new results in.
    description = f"{title}: report on {status['measured']} results"
    is_paused = status["waiting_on"] != WaitingOn.STEP
    if is_paused and status["measured"] and _description_of(f"{prefix}-report") != description:
        _publish_report(campaign, prefix, description)
    elif "status" in changed and any(status["track_record"].values()):
        from catloop.reports.page import predictions_figure  # imports Matplotlib

        _publish_figures(predictions_figure(campaign), prefix, title)


def _publish_report(campaign: Campaign, prefix: str, description: str) -> None:
    from catloop.reports.page import build_report

    report = build_report(campaign)
    write_whole(campaign.folder / "report.html", report.html().encode())
    for section in report.sections:
        _publish_figures(section.figures, prefix, tables.escaped(report.title))
    create_markdown_artifact(report.markdown(), f"{prefix}-report", description)


def _publish_figures(figures: Mapping[str, Any], prefix: str, title: str) -> None:
    from catloop.reports.plots import data_address

    for name, figure in figures.items():
        if figure:
            create_image_artifact(data_address(figure), f"{prefix}-{name}", f"{title}: {name}")


def _published(key: str) -> object:
    return getattr(Artifact.get(key), "data", None)


def _description_of(key: str) -> object:
    return getattr(Artifact.get(key), "description", None)
