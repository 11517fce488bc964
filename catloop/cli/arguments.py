"""Arguments that several commands take."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

if TYPE_CHECKING:
    from catloop.campaign import Campaign

Folder = Annotated[Path, Argument(metavar="DIR", help="The campaign's folder.")]
By = Annotated[str | None, Option(help="Who decides. By default, your login name.")]
Reason = Annotated[str, Option(help="Why. It is kept in the log.")]
Cycle = Annotated[int | None, Option(help="Which batch, if it could be several.")]
Seen = Annotated[
    str | None, Option(help="The batch's code when you saw it. A changed batch is refused.")
]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]


def opened(folder: Path) -> "Campaign":
    from catloop.campaign import Campaign

    return Campaign.open(folder)
