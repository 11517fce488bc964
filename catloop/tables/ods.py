"""Read OpenDocument spreadsheets.

The libraries for this format report neither merged cells, hidden rows nor percentages, so this
module reads the XML itself.
"""

import io
import re
import zipfile
from collections.abc import Iterator
from xml.etree.ElementTree import Element, iterparse

from catloop.tables.formats import Run, joined
from catloop.tables.numbers import NO_LABELS, Labels, typed_cell
from catloop.tables.sheet import MAX_COLUMNS, UNCALCULATED, Place, Sheet, text_cell

_OFFICE, _STYLE, _TABLE, _TEXT = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}"
    for name in ("office", "style", "table", "text")
)
_SHOWN_NUMBER = re.compile(r"[-−]?\d(?:[\d.,'\s]*\d)?(?:E[+-]?\d+)?(?:\s?%)?")


def read_ods(content: bytes) -> list[Sheet]:
    """Return every sheet, hidden ones included."""
    sheets: list[Sheet] = []
    hidden_styles: set[str | None] = set()
    fonts = _Fonts()
    builder = _SheetBuilder(fonts)
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        for element in _elements(archive):
            if element.tag == _TABLE + "table-row":
                builder.add_rows(element)
                element.clear()
            elif element.tag == _TABLE + "table-column":
                builder.add_columns(element)
            elif element.tag == _STYLE + "style":
                fonts.add(element)
                if any(part.get(_TABLE + "display") == "false" for part in element):
                    hidden_styles.add(element.get(_STYLE + "name"))
            elif element.tag == _TABLE + "table":
                builder.sheet.name = element.get(_TABLE + "name", "")
                builder.sheet.is_hidden = element.get(_TABLE + "style-name") in hidden_styles
                builder.sheet.merge(builder.merged)
                sheets.append(builder.sheet)
                builder = _SheetBuilder(fonts)
    return sheets


def _elements(archive: zipfile.ZipFile) -> Iterator[Element]:
    """Yield the named styles and then the content, each element once it is whole."""
    for name in ("styles.xml", "content.xml"):
        if name in archive.namelist():
            with archive.open(name) as xml:
                yield from (element for _, element in iterparse(xml))


class _Fonts:
    """Which styles, of cells or of stretches of text, are raised or struck through."""

    def __init__(self) -> None:
        self.raised: set[str | None] = set()
        self.is_struck: dict[str | None, bool] = {}  # only of the styles that say

    def add(self, style: Element) -> None:
        name, parent = style.get(_STYLE + "name"), style.get(_STYLE + "parent-style-name")
        if parent in self.is_struck:
            self.is_struck[name] = self.is_struck[parent]
        for font in style.findall(_STYLE + "text-properties"):
            lines = {font.get(f"{_STYLE}text-line-through-{key}") for key in ("style", "type")}
            if lines != {None}:
                self.is_struck[name] = "none" not in lines
            if re.match(r"super|[1-9]", font.get(_STYLE + "text-position", "")):
                self.raised.add(name)

    def runs(self, element: Element, font: Run) -> Iterator[Run]:
        """Yield the stretches of an element's text. `font` is that of the text around it."""
        if element.tag in (_TEXT + "s", _TEXT + "tab", _TEXT + "line-break"):
            yield font._replace(text=" ")
            return
        if style := element.get(_TEXT + "style-name"):
            font = Run("", style in self.raised, self.is_struck.get(style, font.is_struck))
        yield font._replace(text=element.text or "")
        for part in element:
            yield from self.runs(part, font)
            yield font._replace(text=part.tail or "")


class _SheetBuilder:
    """Follows the place in the sheet, since equal rows and cells are stored once with a count."""

    def __init__(self, fonts: _Fonts) -> None:
        self._fonts = fonts
        self._column_styles: list[str | None] = []
        self.sheet = Sheet()
        self.merged: list[tuple[Place, Place]] = []
        self._next_row = 1
        self._next_column = 0

    def add_columns(self, element: Element) -> None:
        end = min(self._next_column + _count(element, "number-columns-repeated"), MAX_COLUMNS)
        if _is_hidden(element):
            self.sheet.hidden_columns.update(range(self._next_column, end))
        style = element.get(_TABLE + "default-cell-style-name")
        self._column_styles += [style] * (end - self._next_column)
        self._next_column = end

    def add_rows(self, element: Element) -> None:
        cells, struck_columns = self._cells(element)
        end = self._next_row + _count(element, "number-rows-repeated")
        if cells:
            for number in range(self._next_row, end):
                self.sheet.add_row(number, list(cells))
                self.sheet.struck.update((number, column) for column in struck_columns)
                if _is_hidden(element):
                    self.sheet.hidden_rows.add(number)
        self._next_row = end

    def _cells(self, row: Element) -> tuple[list[str], list[int]]:
        """Return a row's cells, and the columns of those that are struck through."""
        cells: list[str] = []
        struck_columns: list[int] = []
        column = 0
        for element in row:
            repeats = _count(element, "number-columns-repeated")
            # A merged range may still hold old values, which nobody sees.
            is_seen = element.tag == _TABLE + "table-cell"
            cell, is_struck = _cell(element, self._fonts) if is_seen else ("", None)
            if cell:
                for each in range(column, min(column + repeats, MAX_COLUMNS)):
                    if is_struck or (is_struck is None and self._is_struck(row, element, each)):
                        struck_columns.append(each)
                cells += [""] * (min(column, MAX_COLUMNS) - len(cells))
                cells += [cell] * min(repeats, MAX_COLUMNS + 1)
                first = (self._next_row, column)
                last_row = self._next_row + _count(element, "number-rows-spanned") - 1
                last = (last_row, column + _count(element, "number-columns-spanned") - 1)
                if last != first:
                    self.merged.append((first, last))
            column += repeats
        return cells, struck_columns

    def _is_struck(self, row: Element, cell: Element, column: int) -> bool:
        """A cell with no style of its own has that of its row, or else of its column."""
        style = cell.get(_TABLE + "style-name") or row.get(_TABLE + "default-cell-style-name")
        if not style and column < len(self._column_styles):
            style = self._column_styles[column]
        return self._fonts.is_struck.get(style, False)


def _count(element: Element, attribute: str) -> int:
    return int(element.get(_TABLE + attribute, 1))


def _is_hidden(element: Element) -> bool:
    return element.get(_TABLE + "visibility", "visible") != "visible"


def _cell(element: Element, fonts: _Fonts) -> tuple[str, bool | None]:
    """Return a cell, and whether its text is struck through, or None if its style decides."""
    kind = element.get(_OFFICE + "value-type")
    paragraphs = element.findall(_TEXT + "p")  # which leaves out the text of comments
    if kind in ("float", "percentage", "currency"):
        value = float(element.attrib[_OFFICE + "value"])
        labels = _labels("".join(paragraphs[0].itertext())) if paragraphs else NO_LABELS
        return typed_cell(value, is_percent=kind == "percentage", labels=labels), None
    if kind == "date":  # its text may look like a number
        return element.attrib[_OFFICE + "date-value"], None
    if element.get(_TABLE + "formula") and not (kind or paragraphs):
        return UNCALCULATED, None
    runs = [run for each in paragraphs for run in (*fonts.runs(each, Run("")), Run("\n"))]
    text, is_struck = joined(runs, is_struck=False)
    has_own_font = any(run.is_struck is not None for run in runs)
    return text_cell(text), is_struck if has_own_font else None


def _labels(shown: str) -> Labels:
    """Find a format's labels in what the cell shows, such as "0.28 V"."""
    number = _SHOWN_NUMBER.search(shown)
    if not number or number[0] == shown:
        return NO_LABELS
    return Labels(shown[: number.start()].strip(), shown[number.end() :].strip())
