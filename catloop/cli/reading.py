"""Commands that show a campaign and change none of its results."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from catloop.cli import console
from catloop.cli.arguments import AsJson, Cycle, Folder, opened
from catloop.reports import tables
from catloop.tables.writing import to_csv


def status(folder: Folder, as_json: AsJson = False) -> None:
    """Show what is waiting, and on whom."""
    found = opened(folder).status()
    if as_json:
        console.show_json(found)
        return
    console.say(*tables.status_lines(found))
    if found["best"]:
        console.show_table(tables.results_table("Best so far", found["best"]))
    console.show_warnings(tables.status_warnings(found))
    console.say(found["message"])


def show(folder: Folder, cycle: Cycle = None, as_json: AsJson = False) -> None:
    """Show the batch that waits for a decision."""
    (console.show_json if as_json else console.show_batch)(opened(folder).batch(cycle))


def export(folder: Folder) -> None:
    """Print every sample as CSV."""
    from catloop.campaign.views import sample_rows

    sys.stdout.write(to_csv(sample_rows(opened(folder).history())))


def predict(folder: Folder, file: Annotated[Path, Argument(help="One candidate a row.")]) -> None:
    """Print predictions, with 90% intervals, as CSV."""
    campaign = opened(folder)
    with console.showing_progress():
        frame = campaign.predict(file)
    sys.stdout.write(to_csv([list(frame.columns), *frame.itertuples(index=False)]))


def validate(
    folder: Folder, folds: Annotated[int, Option(min=2)] = 5, as_json: AsJson = False
) -> None:
    """Show the model's error on results that took no part in fitting or feature selection."""
    campaign = opened(folder)
    with console.showing_progress():
        found = campaign.validate(folds)
    if as_json:
        console.show_json(found)
        return
    header = [
        "Objective",
        "Results",
        "Held-out MAE",
        "MAE of the median",
        "RMSE",
        "90% intervals held",
    ]
    rows = [
        [
            name,
            f"{x['results']:,}",
            *(f"{x[key]:.3g}" for key in ("mae", "median_mae", "rmse")),
            f"{x['coverage']:.0%}",
        ]
        for name, x in found.items()
    ]
    console.show_table(
        tables.TextTable(
            f"{folds}-fold validation, all fitting repeated in each fold", header, rows
        )
    )
    for name, scores in found.items():
        if scores["mae"] >= scores["median_mae"]:
            console.say(f"{name}: the model does no better than predicting the median.")
        console.say(*tables.quality_lines(name, scores["noise"], scores["track_record"]))
        console.say(f"{name}: {scores['description']}")


def log(folder: Folder, as_json: AsJson = False) -> None:
    """Show who did what, when and why."""
    entries = opened(folder).log()
    if as_json:
        console.show_json(entries)
        return
    rows = [
        [f"{x.pop('at').astimezone():%Y-%m-%d %H:%M}", *(str(cell or "") for cell in x.values())]
        for x in entries
    ]
    console.show_table(
        tables.TextTable("Log", ["When", "Action", "By", "Cycle", "What", "Reason"], rows)
    )


COMMANDS = [status, show, export, predict, validate, log]
