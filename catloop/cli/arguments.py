"""Arguments that several commands take."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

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
Out = Annotated[Path, Option(help="The safetensors file to write.")]
Epochs = Annotated[int | None, Option(min=1)]
BatchSize = Annotated[int | None, Option(min=1, help="Structures for each update.")]
Rate = Annotated[float | None, Option(min=0, help="The highest learning rate.")]
Seed = Annotated[int, Option(min=0)]
Device = Annotated[Literal["auto", "cpu", "cuda"], Option()]
Settings = TypeVar("Settings", bound=Any)


def with_given(defaults: Settings, **options: Any) -> Settings:
    """The dataclass, with the options that the user gave."""
    return replace(defaults, **{key: x for key, x in options.items() if x is not None})


def checkpoint_for(out: Path) -> Path:
    """Return where training is saved until `out` is written, so that the same command resumes."""
    return out.with_name(out.name + ".checkpoint")


def opened(folder: Path) -> "Campaign":
    """Open the campaign, importing its package only now, so that help stays quick."""
    from catloop.campaign import Campaign

    return Campaign.open(folder)
