"""Open files that may be compressed, as structure files and DFT outputs often are."""

import bz2
import gzip
import lzma
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

_OPENERS: dict[str, Callable[..., Any]] = {
    ".bz2": bz2.open,
    ".gz": gzip.open,
    ".lzma": lzma.open,
    ".xz": lzma.open,
    ".z": gzip.open,
}


def opened(path: Path) -> IO[bytes]:
    """Open a file to read its bytes, which are decompressed if its suffix calls for that."""
    return _OPENERS.get(path.suffix.lower(), open)(path, "rb")
