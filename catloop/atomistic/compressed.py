"""Open a file whether or not it is compressed."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

_OPENERS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".z": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".lzma": lzma.open,
}
# What reading a damaged archive raises, besides an OSError. One that is cut off raises an EOFError.
ARCHIVE_ERRORS = (zlib.error, lzma.LZMAError)


def open_uncompressed(path: Path) -> IO[bytes]:
    """Open a file to read its bytes, which are decompressed if its suffix calls for that."""
    return _OPENERS.get(path.suffix.lower(), open)(path, "rb")


def uncompressed_name(path: Path) -> Path:
    """Give the file's name without its folder, and without a suffix such as .gz."""
    return Path(path.stem if path.suffix.lower() in _OPENERS else path.name)
