"""Find the files that settings name, such as a pool or a table of precursors, and notice edits."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from catloop.atomistic.files import structure_files

# The texts under these keys are never paths. A `command` is a program, and no part of a campaign.
_NOT_PATHS = ("command", "kind", "elements", "metals", "values", "constraints")

Stamps = dict[Path, tuple[int, ...] | None]  # what changes when a file does; None if it is absent


def named_files(folder: Path, *settings: Any) -> dict[str, Path]:
    """Return, by the text that names it, each existing file that these settings name."""
    # Unlike Path.is_file, os.path.isfile is simply false for text that cannot be a path.
    return {x: folder / x for x in _texts(settings) if os.path.isfile(folder / x)}  # noqa: PTH113


def stamps_of(paths: Iterable[Path]) -> Stamps:
    """Stamp these files. Comparing stamps is far quicker than comparing contents."""
    stamps: Stamps = {}
    for path in paths:
        try:
            status = path.stat()
            stamps[path] = (status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)
        except OSError:
            stamps[path] = None
    return stamps


def files_of_space(folder: Path, space: Any) -> list[Path]:
    """List the files that a space is built from, which may be a folder of structures."""
    files = list(named_files(folder, space).values())
    name = getattr(space, "file", None)
    if name and (folder / name).is_dir():
        files += structure_files(folder / name)
    return files


def _texts(value: Any) -> Iterator[str]:
    """Yield every text in nested settings that could be a path."""
    if isinstance(value, str):
        yield value
        yield value.partition("#")[0]  # as in weights = "uma.pt#omol"
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _texts(item)
    elif isinstance(value, dict) or hasattr(value, "__dict__"):
        named = value if isinstance(value, dict) else vars(value)
        yield from _texts([item for key, item in named.items() if key not in _NOT_PATHS])
