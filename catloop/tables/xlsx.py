"""Read Excel's .xlsx workbooks."""

import io
import warnings
from typing import Any
from xml.etree.ElementTree import Element, iterparse

from openpyxl.packaging.relationship import get_dependents
from openpyxl.reader.excel import ExcelReader
from openpyxl.styles.numbers import BUILTIN_FORMATS, BUILTIN_FORMATS_MAX_SIZE
from openpyxl.utils.cell import coordinate_to_tuple
from openpyxl.worksheet._reader import FORMULA_TAG, VALUE_TAG, WorkSheetParser
from openpyxl.xml.constants import COMMENTS_NS, SHARED_STRINGS, SHEET_MAIN_NS

from catloop.tables.formats import CellFormat, Run, joined
from catloop.tables.sheet import MAX_COLUMNS, UNCALCULATED, Place, Sheet

_MAIN = f"{{{SHEET_MAIN_NS}}}"
_PLAIN = CellFormat()
_NOT_FINITE = ("nan", "inf", "-inf", "infinity", "-infinity")


class _Reader(ExcelReader):
    """Openpyxl's reader, but keeping the raised and the struck parts of texts."""

    def read_strings(self) -> None:
        texts: list[Any] = []
        package: Any = self.package
        if part := package.find(SHARED_STRINGS):
            with self.archive.open(part.PartName[1:]) as xml:
                for _, element in iterparse(xml):
                    if element.tag == _MAIN + "si":
                        texts.append(_text(element))
                        element.clear()
        self.shared_strings = texts


def _text(element: Element) -> str | list[Run]:
    plain = _characters(element)
    runs = [_run(run) for run in element.findall(_MAIN + "r")]
    return [Run(plain), *runs] if runs else plain


def _characters(element: Element) -> str:
    return element.findtext(_MAIN + "t", "").replace("x005F_", "")  # an escaped underscore


def _run(element: Element) -> Run:
    font = element.find(_MAIN + "rPr")
    if font is None:
        return Run(_characters(element))
    settings = {setting.tag.removeprefix(_MAIN): setting.get("val", "1") for setting in font}
    is_raised = settings.get("vertAlign") == "superscript"
    return Run(_characters(element), is_raised, settings.get("strike") in ("1", "true"))


class _Parser(WorkSheetParser):
    """The parser behind openpyxl's streaming mode, which hides merged cells and hidden rows."""

    zeros_are_placeholders = False

    def parse_cell(self, element: Any) -> Any:
        saved = element.findtext(VALUE_TAG)
        is_number = element.get("t", "n") == "n"
        if is_number and saved and saved.lower() in _NOT_FINITE:
            element.set("t", "str")  # which openpyxl would fail to read as a whole number
        inline = None if is_number else element.find(_MAIN + "is")
        if inline is not None:
            element.remove(inline)  # openpyxl would read it slowly, and without its fonts
        cell = super().parse_cell(element)
        if inline is not None:
            cell["value"] = _text(inline)
        lacks_value = not saved or (saved == "0" and self.zeros_are_placeholders)
        if is_number and lacks_value and element.find(FORMULA_TAG) is not None:
            cell["value"] = UNCALCULATED
        return cell


def read_xlsx(content: bytes) -> list[Sheet]:
    """Return every worksheet, hidden ones included."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # openpyxl remarks on features that it would not save
        reader = _Reader(io.BytesIO(content), read_only=True, data_only=True)
        reader.read()
        book: Any = reader.wb
        return [_read_sheet(book, worksheet) for worksheet in book.worksheets]


def _formats_by_style(book: Any) -> dict[int, CellFormat]:
    texts = BUILTIN_FORMATS | dict(enumerate(book._number_formats, BUILTIN_FORMATS_MAX_SIZE))
    struck_fonts = {number for number, font in enumerate(book._fonts) if font.strike}
    return {
        number: CellFormat.of(texts.get(style.numFmtId, ""), is_struck=style.fontId in struck_fonts)
        for number, style in enumerate(book._cell_styles)
    }


def _read_sheet(book: Any, worksheet: Any) -> Sheet:
    sheet = Sheet(worksheet.title, is_hidden=worksheet.sheet_state != "visible")
    formats = _formats_by_style(book)
    with worksheet._get_source() as xml:
        parser: Any = _Parser(
            xml,
            worksheet._shared_strings,
            data_only=True,
            epoch=book.epoch,
            date_formats=book._date_formats,
        )
        # Programs that cannot calculate save 0 for each formula, and ask Excel to calculate it.
        parser.zeros_are_placeholders = any(
            b'fullCalcOnLoad="1"' in book._archive.read(name)
            for name in book._archive.namelist()
            if name.endswith("workbook.xml")
        )
        for number, parsed in parser.parse():
            _add_row(sheet, number, parsed, formats)

    for number, settings in parser.row_dimensions.items():
        if _is_hidden(settings):
            sheet.hidden_rows.add(int(number))
    for settings in filter(_is_hidden, parser.column_dimensions.values()):
        last = min(int(settings["max"]), MAX_COLUMNS)
        sheet.hidden_columns.update(range(int(settings["min"]) - 1, last))
    merged = parser.merged_cells.mergeCell if parser.merged_cells else []
    sheet.merge([((x.min_row, x.min_col - 1), (x.max_row, x.max_col - 1)) for x in merged])
    sheet.comments = _comments(book._archive, worksheet._worksheet_path)
    return sheet


def _comments(archive: Any, sheet_path: str) -> dict[Place, str]:
    folder, _, name = sheet_path.rpartition("/")
    relations_path = f"{folder}/_rels/{name}.rels"
    if relations_path not in archive.namelist():
        return {}
    comments = {}
    relations: Any = get_dependents(archive, relations_path)
    for relation in relations.find(COMMENTS_NS):
        with archive.open(relation.target) as xml:
            for _, element in iterparse(xml):
                if element.tag == _MAIN + "comment":
                    row, column = coordinate_to_tuple(element.attrib["ref"].split(":")[0])
                    text = "".join(part.text or "" for part in element.iter(_MAIN + "t"))
                    comments[row, column - 1] = " ".join(text.split())
    return comments


def _is_hidden(settings: dict[str, str]) -> bool:
    return settings.get("hidden") in ("1", "true")


def _add_row(
    sheet: Sheet, number: int, parsed: list[dict[str, Any]], formats: dict[int, CellFormat]
) -> None:
    cells: list[str] = []
    for cell in parsed:
        value = cell["value"]
        if value is None:
            continue
        cells += [""] * (cell["column"] - 1 - len(cells))
        cell_format = formats.get(cell["style_id"], _PLAIN)
        is_struck = cell_format.is_struck
        if isinstance(value, list):
            value, is_struck = joined(value, is_struck=is_struck)
        if is_struck:
            sheet.struck.add((number, len(cells)))
        cells.append(cell_format.cell(value))
    sheet.add_row(number, cells)
