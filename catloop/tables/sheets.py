"""Turn a CSV, TSV or Excel file into grids of text cells."""

import csv
import io
import zipfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from catloop.errors import DataError

MAX_BYTES = 200_000_000
MAX_ROWS = 1_000_000
MAX_COLUMNS = 2_000
MAX_CELLS = 50_000_000
SEPARATORS = ",;\t|"
_END = "\uffffend"

Row = tuple[int, list[str]]  # its number as a spreadsheet shows it, and its stripped cells


@dataclass(frozen=True)
class Sheet:
    """One way to see a file: a worksheet, or its text split at one separator."""

    rows: Callable[[], Iterator[Row]]
    name: str = ""
    separator: str = ""


def read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise DataError(path.name, f"is larger than the limit of {MAX_BYTES // 10**6} MB.")
        return path.read_bytes()
    except OSError as error:
        raise DataError(str(path), f"cannot be read: {error.strerror}.") from None


def is_workbook(content: bytes) -> bool:
    return content.startswith(b"PK\x03\x04")


def sheets_of(content: bytes, source: str) -> list[Sheet]:
    if is_workbook(content):
        return _worksheets(content, source)
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise DataError(source, "is an old or encrypted Excel file. Save it as .xlsx or CSV.")
    text = decoded(content)
    return [_split(text, separator, source) for separator in SEPARATORS]


def decoded(content: bytes) -> str:
    from bs4 import UnicodeDammit

    return UnicodeDammit(content, user_encodings=["utf-8"]).unicode_markup or ""


def _split(text: str, separator: str, source: str) -> Sheet:
    def lines() -> Iterator[list[str]]:
        # An open quotation mark silently swallows all later rows, and this last line with them.
        stream = io.StringIO(f"{text}\n{_END}", newline="")
        reader = csv.reader(stream, delimiter=separator, skipinitialspace=True)
        try:
            for number, cells in enumerate(reader, 1):
                if cells == [_END]:
                    return
                if cells and cells[-1].endswith(_END):
                    raise DataError(source, f"row {number}: a quotation mark is never closed.")
                yield cells
        except csv.Error as error:
            raise DataError(source, f"row {reader.line_num}: {error}.") from None

    return Sheet(lambda: _filled(lines(), source), separator=separator)


def _worksheets(content: bytes, source: str) -> list[Sheet]:
    import openpyxl

    damaged = "is not a readable .xlsx workbook ({})."
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(member.file_size for member in archive.infolist()) > 2 * MAX_BYTES:
                raise ValueError(f"it unpacks to over {2 * MAX_BYTES // 10**6} MB")
        book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    except Exception as error:  # openpyxl raises whatever its parsers do
        raise DataError(source, damaged.format(error)) from None

    def sheet(worksheet: Any) -> Sheet:
        def rows() -> Iterator[Row]:
            worksheet.reset_dimensions()  # some programs write a size that cuts rows off
            try:
                yield from _filled(([_shown(c) for c in row] for row in worksheet.rows), source)
            except (SyntaxError, zipfile.BadZipFile) as error:
                raise DataError(source, damaged.format(error)) from None

        return Sheet(rows, name=worksheet.title)

    return [sheet(each) for each in book.worksheets if each.sheet_state == "visible"]


def _shown(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value)
    # A cell that shows 18.6% holds 0.186, while a quoted or escaped % is only a label.
    shown_as = cell.number_format or ""
    if "%" in shown_as and '%"' not in shown_as and "\\%" not in shown_as:
        return f"{value * 100:.15g}%"
    return f"{value:.15g}"


def _filled(rows: Iterable[list[str]], source: str) -> Iterator[Row]:
    count = 0
    for number, cells in enumerate(rows, 1):
        cells = [cell.strip() for cell in cells]
        count += len(cells)
        if not any(cells):
            continue
        if number > MAX_ROWS or count > MAX_CELLS or any(cells[MAX_COLUMNS:]):
            limits = f"{MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns or {MAX_CELLS:,} cells"
            raise DataError(source, f"row {number}: the table is past the limit of {limits}.")
        yield number, cells


def looks_cut_off(content: bytes) -> bool:
    """A workbook with no index at its end, or text whose last line is not ended."""
    if is_workbook(content):
        return not zipfile.is_zipfile(io.BytesIO(content))
    return not content.rstrip(b"\x00").endswith((b"\n", b"\r"))
