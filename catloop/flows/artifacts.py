"""What the Prefect UI shows of a campaign."""

import base64

from prefect.artifacts import Artifact, create_image_artifact, create_markdown_artifact

from catloop.campaign import Campaign, views
from catloop.reports import tables


def publish(campaign: Campaign) -> None:
    """Only when something has changed, so that a frequent schedule leaves no clutter."""
    history = campaign.history()
    status, prefix = views.status(history), history.record.code.lower()
    lines = [*tables.status_lines(status), *tables.status_warnings(status), status["message"]]
    pages = {
        "best": tables.results_table("Best so far", status["best"]).markdown(),
        "overdue": tables.results_table(
            "Overdue", [views.summary(history, x) for x in views.overdue(history)]
        ).markdown(),
        "status": "\n\n".join(map(tables.escaped, lines)),
    }
    if batches := list(history.record.batches.values()):
        pages["batch"] = tables.batch_table(views.batch_view(history, batches[-1])).markdown()
    changed = {name: text for name, text in pages.items() if _published(f"{prefix}-{name}") != text}
    title = tables.escaped(campaign.folder.name)
    for name, text in changed.items():
        create_markdown_artifact(text, key=f"{prefix}-{name}", description=f"{title}: {name}")
    if "status" in changed and any(status["track_record"].values()):
        from catloop.reports.plots import predicted_against_measured  # imports Matplotlib

        picture = base64.b64encode(predicted_against_measured(history) or b"").decode()
        description = f"{title}: predicted against measured"
        create_image_artifact(
            f"data:image/png;base64,{picture}", f"{prefix}-predictions", description
        )


def _published(key: str) -> object:
    return getattr(Artifact.get(key), "data", None)
