"""Commands that set a campaign up and move it forward."""

import os
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from catloop import templates
from catloop.cli.arguments import Folder, opened
from catloop.cli.console import say, show_step, show_table, show_what_is_next, showing_progress
from catloop.cli.ingest import ingest
from catloop.errors import StateError, counted
from catloop.reports.tables import results_table, status_lines

DEMO_TEMPLATE = "alloys"


def demo(folder: Folder = Path("catloop-demo")) -> None:
    """Run a complete example campaign, with nothing to configure."""
    if not (settings := folder / "campaign.toml").exists():
        templates.write(DEMO_TEMPLATE, folder)
    elif settings.read_bytes() != templates.files_of(DEMO_TEMPLATE)[0].read_bytes():
        raise StateError(f"{folder} holds another campaign. Give the demo a folder of its own.")
    say(
        "Seeking an alloy surface that binds oxygen 0.2 eV more weakly than platinum does.",
        "Each candidate is relaxed with ASE's EMT, a rough potential: the loop is real, but the",
        f"winners say little about real catalysts. The campaign is in {folder}.\n",
    )
    run(folder)


def init(
    folder: Folder,
    template: Annotated[
        str, Option(help=f"One of: {', '.join(templates.names())}.")
    ] = "combinations",
) -> None:
    """Write a commented campaign.toml."""
    say(*(f"Wrote {path}" for path in templates.write(template, folder)))
    say(f"Edit it to suit, ingest any earlier results, then run: catloop step {folder}")


def step(
    folder: Folder,
    another: Annotated[
        bool, Option("--another", help="Propose even while a batch is open.")
    ] = False,
    dry_run: Annotated[
        bool,
        Option("--dry-run", help="Show the inputs and scripts of the next jobs, and do nothing."),
    ] = False,
) -> None:
    """Collect results, retrain, propose, and dispatch what is approved."""
    campaign = opened(folder)
    if dry_run:
        found = campaign.dry_run()
        say(*(f"==> {x}/{name} <==\n{text}" for x in found for name, text in found[x].items()))
        say(
            f"{counted(len(found), 'job')} would be submitted for the open batches. "
            "Nothing was done."
        )
        return
    with showing_progress():
        report = campaign.step(another)
    show_step(report)
    if not report.busy:
        show_what_is_next(campaign, with_batch=report.proposed)


def run(folder: Folder) -> None:
    """Run the loop as a Prefect flow, until it stops or must wait for a person."""
    from catloop.flows.environment import use_temporary_server

    campaign = opened(folder)
    say("Starting Prefect.")
    use_temporary_server()
    from catloop.flows.loop import campaign_flow, on_step

    on_step.set(show_step)
    with showing_progress():
        status = campaign_flow(str(campaign.folder))
    say("", *status_lines(status))
    if status["best"]:
        show_table(results_table("Best so far", status["best"]))
    show_what_is_next(campaign)


def serve(
    folders: Annotated[list[Path], Argument(metavar="DIR...", help="The campaigns' folders.")],
    host: Annotated[
        str, Option(help="Where to listen. 0.0.0.0 opens the UI to your network.")
    ] = "127.0.0.1",
    port: int = 4200,
    api_url: Annotated[
        str | None,
        Option(envvar="PREFECT_API_URL", help="Use this Prefect server, and start none."),
    ] = None,
) -> None:
    """Start the Prefect server and UI, the schedules and the approval forms."""
    from catloop.flows.environment import password_file, use_lasting_server
    from catloop.flows.server import running_server, stop_politely

    campaigns = [opened(folder) for folder in folders]
    stop_politely()
    with ExitStack() as stack:
        if api_url:
            os.environ["PREFECT_API_URL"], sign_in = api_url, []
        else:
            say("Starting the Prefect server.")
            use_lasting_server(host, port)
            stack.enter_context(running_server(host, port))
            shown = (
                f"{password_file().read_text()}, " if sys.stdout.isatty() else ""
            )  # never into a log
            sign_in = [f"Password: {shown}kept in {password_file()}"]
        from catloop.flows import serving

        address = os.environ["PREFECT_API_URL"].rstrip("/").removesuffix("/api")
        serving.serve(campaigns, lambda: say(f"Serving at {address}", *sign_in, "Ctrl+C stops."))


def backup(folder: Folder, target: Annotated[Path, Argument(help="A new folder.")]) -> None:
    """Make a consistent copy, which opens as a campaign. It is safe while the campaign runs."""
    opened(folder).backup(target)
    say(f"Copied the campaign to {target}.")


COMMANDS = [demo, init, ingest, step, run, serve, backup]
