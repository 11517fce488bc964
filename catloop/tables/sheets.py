"""Open a file as sheets, whether it is a workbook or text with any usual separator."""

import csv
import io
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from catloop.errors import DataError
from catloop.tables.sheet import MAX_BYTES, Sheet, visible

SEPARATORS = ",;\t|"
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods")
SAMPLED_LINES = 300  # which decide the separator

_ZIP_START = b"PK\x03\x04"
_XLS_START = b"\xd0\xcf\x11\xe0"
_END = "\uffffend"


def read_bytes(path: Path) -> bytes:
    """Return a file's content, or raise DataError."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise DataError(path.name, f"is larger than the limit of {MAX_BYTES // 10**6} MB.")
        return path.read_bytes()
    except OSError as error:
        raise DataError(str(path), f"cannot be read: {error.strerror}.") from None


def is_workbook(content: bytes) -> bool:
    """Say whether the content begins as an .xlsx, .ods or .xls file does."""
    return content.startswith((_ZIP_START, _XLS_START))


def sheets_of(
    content: bytes, source: str, fit: Callable[[Sheet], Any], most_lines: int | None = None
) -> list[Sheet]:
    """Return the sheets that hold anything.

    Text is one sheet, split where its `fit` is highest, and read no further than `most_lines`.
    """
    if is_workbook(content):
        sheets = _worksheets(content, source)
    else:
        sheets = [_text_sheet(visible(decoded(content)), source, fit, most_lines)]
    return [sheet for sheet in sheets if sheet.rows]


def decoded(content: bytes) -> str:
    """Turn bytes into text, in whichever encoding they have."""
    from bs4 import UnicodeDammit

    if not content:
        return ""
    return UnicodeDammit(content, user_encodings=["utf-8"]).unicode_markup or ""


def looks_cut_off(content: bytes) -> bool:
    """Say whether this is a workbook with no index at its end, or text with an open last line."""
    if content.startswith(_ZIP_START):
        return not zipfile.is_zipfile(io.BytesIO(content))
    if content.startswith(_XLS_START):
        return len(content) % 512 != 0  # such files are made of whole sectors
    return not content.rstrip(b"\x00").endswith((b"\n", b"\r"))


def _text_sheet(
    text: str, source: str, fit: Callable[[Sheet], Any], most_lines: int | None
) -> Sheet:
    present = [separator for separator in SEPARATORS if separator in text or separator == ","]
    samples = [Sheet(separator=separator) for separator in present]
    for sample in samples:
        with suppress(ValueError):  # a wrong separator can make a good file unreadable
            _split(text, sample, SAMPLED_LINES)
    sheet = Sheet(separator=max(samples, key=fit).separator)
    sheet.ends_mid_line = not text.endswith(("\n", "\r"))
    try:
        _split(text, sheet, most_lines)
    except ValueError as error:
        raise DataError(source, f"{error}.") from None
    return sheet


def _split(text: str, sheet: Sheet, most_lines: int | None = None) -> None:
    # An open quotation mark silently swallows all later rows, and this last line with them.
    stream = io.StringIO(f"{text}\n{_END}", newline="")
    reader = csv.reader(stream, delimiter=sheet.separator, skipinitialspace=True)
    try:
        for number, cells in enumerate(reader, 1):
            if cells == [_END] or number == most_lines:
                return
            if cells and cells[-1].endswith(_END):
                raise ValueError(f"row {number}: a quotation mark is never closed")
            sheet.add_row(number, [cell.strip() for cell in cells])
    except csv.Error as error:
        raise ValueError(f"row {reader.line_num}: {error}") from None


def _worksheets(content: bytes, source: str) -> list[Sheet]:
    try:
        return _reader_of(content)(content)
    except Exception as error:  # the libraries raise whatever their parsers do
        raise DataError(
            source, f"is not a readable workbook ({error}). Is it damaged, or has it a password?"
        ) from None


def _reader_of(content: bytes) -> Callable[[bytes], list[Sheet]]:
    """Each reader is imported only when it is needed, so that commands start quickly."""
    if content.startswith(_XLS_START):
        from catloop.tables.xls import read_xls

        return read_xls
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(member.file_size for member in archive.infolist()) > 2 * MAX_BYTES:
            raise ValueError(f"it unpacks to over {2 * MAX_BYTES // 10**6} MB")
        is_open_document = "content.xml" in archive.namelist()
    if is_open_document:
        from catloop.tables.ods import read_ods

        return read_ods
    from catloop.tables.xlsx import read_xlsx

    return read_xlsx
