"""The command that gives stored files back."""

from pathlib import Path
from typing import Annotated

from typer import Option

from catloop.cli import console
from catloop.cli.arguments import Folder, opened
from catloop.errors import counted


def originals(
    folder: Folder,
    to: Annotated[
        Path | None, Option(metavar="FOLDER", help="Where to. By default, DIR/originals.")
    ] = None,
) -> None:
    """Write out every ingested file as it came, and every stored output of a job."""
    paths = opened(folder).originals(to)
    console.say(*map(str, paths), f"Gave back {counted(len(paths), 'file')}.")


COMMANDS = [originals]
