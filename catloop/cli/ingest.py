"""The command that records a file of results."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from catloop.cli.arguments import By, Folder, Reason, opened
from catloop.cli.console import say
from catloop.errors import CatloopError, DataError


def ingest(
    folder: Folder,
    file: Annotated[
        Path, Argument(help="CSV, TSV or a workbook: a table, or a plate-shaped grid.")
    ],
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show the reading plan and every problem. Record nothing.")
    ] = False,
    changed: Annotated[
        Literal["correction", "replicate"] | None,
        Option(help="What a known row with a new value is."),
    ] = None,
    skip_bad_rows: Annotated[
        bool, Option("--skip-bad-rows", help="Record the other rows, and name those left.")
    ] = False,
    column: Annotated[
        list[str] | None, Option(metavar="NAME=HEADING", help="Where the file has another heading.")
    ] = None,
    mapping: Annotated[
        Path | None, Option(help="A TOML file with this file's own keys of the results table.")
    ] = None,
    cycle: Annotated[
        int | None, Option(help="Which batch the rows are of, or 0 if all are earlier results.")
    ] = None,
    by: By = None,
    reason: Reason = "",
) -> None:
    """Record results: all of the file, or none of it."""
    from catloop.spec import read_toml

    campaign = opened(folder)
    keys: dict[str, Any] = read_toml(mapping) if mapping else {}
    keys = keys.get("results", keys)
    if column:
        keys["columns"] = keys.get("columns", campaign.spec.results.columns) | _headings(column)
    try:
        report = campaign.ingest(
            file,
            changed=changed,
            mapping=keys,
            cycle=cycle,
            skip_bad_rows=skip_bad_rows,
            dry_run=dry_run,
            by=by,
            reason=reason,
        )
    except DataError as error:
        if dry_run:
            say(*error.plan)
        lines = ["nothing was recorded.", error.listing() if dry_run else str(error)]
        if error.plan and not skip_bad_rows and all(problem.row for problem in error.problems):
            lines[0] += " To record the rows that have no problem, pass --skip-bad-rows."
        raise CatloopError("\n".join(lines)) from None
    summary, *notes = report.lines()
    if dry_run:
        say(*report.plan)
    say(f"{file.name}: {summary}", *notes)
    if dry_run:
        say("This was a dry run: nothing was recorded.")


def _headings(pairs: list[str]) -> dict[str, str]:
    if not all("=" in pair for pair in pairs):
        raise CatloopError('--column takes NAME=HEADING, such as --column "C2y=Yield (%)".')
    split = (pair.split("=", 1) for pair in pairs)
    return {name.strip(): heading.strip() for name, heading in split}
