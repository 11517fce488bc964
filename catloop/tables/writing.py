"""Write tables so that a spreadsheet shows text as text, and a crash leaves no half file."""

import csv
import io
import os
from collections.abc import Iterable, Sequence
from pathlib import Path


def _cell(value: object) -> str:
    if isinstance(value, str):
        return "'" + value if value.startswith(("=", "+", "-", "@", "\t", "\r")) else value
    if value is None or value != value:
        return ""
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def to_csv(rows: Iterable[Sequence[object]]) -> str:
    """Return rows as CSV, with a quote before text that a spreadsheet would run as a formula."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([_cell(value) for value in row] for row in rows)
    return text.getvalue()


def csv_bytes(rows: Iterable[Sequence[object]]) -> bytes:
    """Return rows as a CSV file.

    Excel needs a byte-order mark to read UTF-8, but other programs trip on one in ASCII.
    """
    text = to_csv(rows)
    return text.encode("ascii" if text.isascii() else "utf-8-sig")


def write_once(path: Path, content: bytes) -> None:
    """Write a file unless it exists, since then it may have been filled in."""
    if not path.exists():
        write_whole(path, content)


def write_whole(path: Path, content: bytes) -> None:
    """Write a file so that a crash leaves either the old one or all of the new one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.part")
    with partial.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)
