"""The command line. Commands import what they need when they run, so that help is quick."""

import gc
import sys

import typer

from catloop.cli import (
    crystals,
    decisions,
    dft,
    evaluation,
    inspection,
    loop,
    originals,
    potentials,
)
from catloop.errors import CatloopError

app = typer.Typer(
    help="Closed-loop discovery campaigns for catalysts and materials.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for panel, module in (
    ("Run", loop),
    ("Decide", decisions),
    ("Look", inspection),
    ("Look", originals),
    ("Judge", evaluation),
    ("DFT", dft),
):
    for command in module.COMMANDS:
        app.command(rich_help_panel=panel)(command)
app.add_typer(crystals.app, name="crystals", rich_help_panel="Models")
app.add_typer(potentials.app, name="potentials", rich_help_panel="Models")


def main() -> None:
    """Run the command, and print a user's mistake as one line with no traceback."""
    # Imports and ingests make many lasting objects, and searching them for cycles took a third of
    # each command's time.
    gc.set_threshold(200_000)
    # Windows would write a redirected table in its old code page, which lacks most characters.
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    try:
        app(prog_name="catloop")
    except (CatloopError, OSError) as error:
        from catloop.cli.console import warn

        warn(str(error), label="Error")
        sys.exit(1)
    finally:
        gc.freeze()  # and so did the last search, at exit
