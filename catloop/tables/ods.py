"""Read OpenDocument spreadsheets.

The libraries for this format report neither merged cells, hidden rows nor percentages, so this
module reads the XML itself.
"""

import io
import zipfile
from xml.etree.ElementTree import Element, iterparse

from catloop.tables.numbers import typed_cell
from catloop.tables.sheet import MAX_COLUMNS, UNCALCULATED, Place, Sheet, text_cell

_OFFICE, _STYLE, _TABLE, _TEXT = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}"
    for name in ("office", "style", "table", "text")
)


def read_ods(content: bytes) -> list[Sheet]:
    """Return every sheet, hidden ones included."""
    sheets: list[Sheet] = []
    hidden_styles: set[str | None] = set()
    builder = _SheetBuilder()
    with zipfile.ZipFile(io.BytesIO(content)) as archive, archive.open("content.xml") as xml:
        for _, element in iterparse(xml):
            if element.tag == _TABLE + "table-row":
                builder.add_rows(element)
                element.clear()
            elif element.tag == _TABLE + "table-column":
                builder.add_columns(element)
            elif element.tag == _STYLE + "style":
                if any(part.get(_TABLE + "display") == "false" for part in element):
                    hidden_styles.add(element.get(_STYLE + "name"))
            elif element.tag == _TABLE + "table":
                builder.sheet.name = element.get(_TABLE + "name", "")
                builder.sheet.is_hidden = element.get(_TABLE + "style-name") in hidden_styles
                builder.sheet.merge(builder.merged)
                sheets.append(builder.sheet)
                builder = _SheetBuilder()
    return sheets


class _SheetBuilder:
    """Follows the place in the sheet, since equal rows and cells are stored once with a count."""

    def __init__(self) -> None:
        self.sheet = Sheet()
        self.merged: list[tuple[Place, Place]] = []
        self._next_row = 1
        self._next_column = 0

    def add_columns(self, element: Element) -> None:
        end = min(self._next_column + _count(element, "number-columns-repeated"), MAX_COLUMNS)
        if _is_hidden(element):
            self.sheet.hidden_columns.update(range(self._next_column, end))
        self._next_column = end

    def add_rows(self, element: Element) -> None:
        cells = self._cells(element)
        end = self._next_row + _count(element, "number-rows-repeated")
        if cells:
            for number in range(self._next_row, end):
                self.sheet.add_row(number, list(cells))
                if _is_hidden(element):
                    self.sheet.hidden_rows.add(number)
        self._next_row = end

    def _cells(self, row: Element) -> list[str]:
        cells: list[str] = []
        column = 0
        for element in row:
            repeats = _count(element, "number-columns-repeated")
            # A merged range may still hold old values, which nobody sees.
            cell = _cell(element) if element.tag == _TABLE + "table-cell" else ""
            if cell:
                cells += [""] * (min(column, MAX_COLUMNS) - len(cells))
                cells += [cell] * min(repeats, MAX_COLUMNS + 1)
                first = (self._next_row, column)
                last_row = self._next_row + _count(element, "number-rows-spanned") - 1
                last = (last_row, column + _count(element, "number-columns-spanned") - 1)
                if last != first:
                    self.merged.append((first, last))
            column += repeats
        return cells


def _count(element: Element, attribute: str) -> int:
    return int(element.get(_TABLE + attribute, 1))


def _is_hidden(element: Element) -> bool:
    return element.get(_TABLE + "visibility", "visible") != "visible"


def _cell(element: Element) -> str:
    kind = element.get(_OFFICE + "value-type")
    if kind in ("float", "percentage", "currency"):
        return typed_cell(float(element.attrib[_OFFICE + "value"]), is_percent=kind == "percentage")
    if kind == "date":  # its text may look like a number
        return element.attrib[_OFFICE + "date-value"]
    paragraphs = element.findall(_TEXT + "p")  # which leaves out the text of comments
    if element.get(_TABLE + "formula") and not (kind or paragraphs):
        return UNCALCULATED
    return text_cell("\n".join(map(_text, paragraphs)))


def _text(element: Element) -> str:
    if element.tag in (_TEXT + "s", _TEXT + "tab", _TEXT + "line-break"):
        return " "
    return (element.text or "") + "".join(_text(part) + (part.tail or "") for part in element)
