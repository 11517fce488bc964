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
    batch = opened(folder).batch(cycle)
    if as_json:
        console.show_json(batch)
    else:
        console.show_batch(batch)


def export(folder: Folder) -> None:
    """Print every sample as CSV."""
    sys.stdout.write(to_csv(opened(folder).export_rows()))


def predict(folder: Folder, file: Annotated[Path, Argument(help="One candidate a row.")]) -> None:
    """Print predictions, with 90% intervals, as CSV."""
    campaign = opened(folder)
    with console.showing_progress():
        frame = campaign.predict(file)
    console.print_csv(frame)


def rank(
    folder: Folder,
    top: Annotated[int, Option(min=1, max=100_000)] = 20,
    pareto: Annotated[
        bool, Option("--pareto", help="The Pareto front of the objectives' PIs.")
    ] = False,
) -> None:
    """Print the untried candidates most likely to improve on the best, as CSV."""
    campaign = opened(folder)
    with console.showing_progress():
        frame = campaign.rank(top, pareto)
    console.show_warnings(filter(None, [frame.attrs["note"]]))
    console.print_csv(frame)


def log(folder: Folder, as_json: AsJson = False) -> None:
    """Show who did what, when and why."""
    entries = opened(folder).log()
    if as_json:
        console.show_json(entries)
        return
    console.show_table(tables.log_table(entries))


COMMANDS = [status, show, export, predict, rank, log]
