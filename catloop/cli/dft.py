"""Commands for calculations and their jobs."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from catloop.cli import console
from catloop.cli.arguments import AsJson, By, Folder, Reason, opened
from catloop.errors import CatloopError
from catloop.reports.tables import TextTable, number
from catloop.tables.writing import write_whole


def read(
    file: Annotated[Path, Argument(help="A CP2K log, a vasprun.xml or an OUTCAR.")],
    as_json: AsJson = False,
) -> None:
    """Say whether one output can be trusted, and give its energy and gap if so."""
    from catloop.dft.runs import read_output

    verdict = read_output(file).verdict()
    if as_json:
        console.show_json(verdict)
    elif verdict["usable"]:
        values = f"energy {verdict['energy_eV']:.6f} eV"
        if verdict["band_gap_eV"] is not None:
            values += f", band gap {verdict['band_gap_eV']:.4f} eV"
        console.say(f"Usable: {verdict['code']}, {values}.")
    else:
        console.say(f"Not usable: {verdict['reason']}.")


def jobs(
    folder: Folder,
    frames: Annotated[
        Path | None, Option(help="Write all converged frames to this extxyz file instead.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show each job and its attempts, as of the last step."""
    campaign = opened(folder)
    if frames:
        from catloop.atomistic.frames import to_extxyz

        if frames.exists():
            raise CatloopError(f"{frames} exists already, and is left as it is.")
        found = campaign.frames()
        write_whole(frames, to_extxyz(found).encode())
        console.say(f"Wrote {len(found):,} frames to {frames}.")
    elif as_json:
        console.show_json(campaign.jobs())
    else:
        rows = []
        for row in campaign.jobs():
            names = [row["folder"], row["job"], row["state"], row["scheduler_id"]]
            rows.append([*map(number, names), number(row["core_hours"]), row["detail"]])
        header = ["Folder", "Job", "State", "ID", "Core-hours", "Detail"]
        console.show_table(TextTable("Jobs", header, rows))


def cancel(
    folder: Folder,
    samples: Annotated[list[str] | None, Argument(help="By default, all that run.")] = None,
    by: By = None,
    reason: Reason = "",
) -> None:
    """Stop samples' jobs. After cancelling all, the next batch waits for a person's approval."""
    report = opened(folder).cancel(*samples or [], by=by, reason=reason)
    console.show_step(report)
    if report.busy:
        console.say("The next step stops their jobs.")


def adsorption(
    folder: Folder,
    lowest: Annotated[bool, Option("--lowest", help="Only each lowest site.")] = False,
) -> None:
    """Print every adsorption energy, computed or predicted with a 90% interval, as CSV."""
    campaign = opened(folder)
    with console.showing_progress():
        frame = campaign.adsorption()
    console.print_csv(frame[frame["lowest"]] if lowest else frame)


COMMANDS = [read, jobs, cancel, adsorption]
