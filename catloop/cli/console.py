"""Print to the terminal. Tables and data go to standard output, the rest to standard error."""

import json
import re
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from catloop import progress
from catloop.reports import tables
from catloop.tables.writing import to_csv

if TYPE_CHECKING:
    from pandas import DataFrame

    from catloop.campaign import BatchView, Campaign, StepReport

LOG_EVERY_SECONDS = 10  # where there is no terminal to draw a bar on
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def _plain(text: str) -> str:
    return _CONTROL.sub("", text)


def say(*lines: str) -> None:
    """Print lines to standard output, without control characters."""
    for line in lines:
        print(_plain(line), flush=True)


def warn(text: str, label: str = "Warning") -> None:
    """Print one labelled message to standard error."""
    print(f"{label}: {_plain(text)}", file=sys.stderr, flush=True)


def show_json(data: Any) -> None:
    """Print a view as JSON, with times as text."""
    print(json.dumps(data, indent=2, default=str))


def print_csv(frame: "DataFrame") -> None:
    """Print a table as CSV in which text stays text."""
    sys.stdout.write(to_csv([list(frame.columns), *frame.itertuples(index=False)]))


def show_table(table: tables.TextTable) -> None:
    """Draw a table, as wide as the terminal."""
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    columns = [
        Column(Text(_plain(x)), overflow="fold", no_wrap=i == 0) for i, x in enumerate(table.header)
    ]
    drawn = Table(
        *columns,
        title=Text(_plain(table.title), "bold"),
        title_justify="left",
        box=box.SIMPLE_HEAD,
        pad_edge=False,
    )
    for row in table.rows:
        drawn.add_row(*(Text(_plain(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else 200).print(drawn)


def show_batch(view: "BatchView") -> None:
    """Draw a batch, and name the samples that cannot be made."""
    show_table(tables.batch_table(view))
    for problem in view["problems"]:
        warn(problem, label="Cannot be made")


def show_step(report: "StepReport") -> None:
    """Print what a step did, the files that it wrote and its warnings."""
    say(*report.events, *(f"  {path}" for path in report.files))
    for warning in report.warnings:
        warn(warning)


def show_what_is_next(campaign: "Campaign", with_batch: bool = True) -> None:
    """Print the warnings and what the campaign waits for, with the batch if that is approval."""
    status = campaign.status()
    if status["waiting_on"] == "approval" and with_batch:
        show_batch(campaign.batch())
    show_warnings(tables.status_warnings(status, with_refusals=False))
    say(status["message"])


def show_warnings(warnings: Iterable[str]) -> None:
    """Print each warning to standard error."""
    for warning in warnings:
        warn(warning)


@contextmanager
def showing_progress() -> Iterator[None]:
    """Show long work as a bar on a terminal, and as an occasional line in a log."""
    if not sys.stderr.isatty():
        last = time.monotonic()

        def log(label: str, done: int, total: int) -> None:
            nonlocal last
            if time.monotonic() - last > LOG_EVERY_SECONDS:
                last = time.monotonic()
                print(f"{label}: {done} of {total}", file=sys.stderr, flush=True)

        with progress.reported_to(log):
            yield
        return
    from rich.console import Console
    from rich.progress import Progress

    # Printing passes through the bar's console, which is right only if both go to the terminal.
    with Progress(
        console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()
    ) as bars:
        bar = bars.add_task("", visible=False)

        def draw(label: str, done: int, total: int) -> None:
            if not done:
                bars.reset(bar)
            bars.update(bar, description=label, completed=done, total=total, visible=done < total)

        with progress.reported_to(draw):
            yield
