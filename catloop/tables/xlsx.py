"""Read Excel's .xlsx workbooks."""

import io
import warnings
from typing import Any

import openpyxl
from openpyxl.styles.numbers import BUILTIN_FORMATS, BUILTIN_FORMATS_MAX_SIZE
from openpyxl.worksheet._reader import FORMULA_TAG, VALUE_TAG, WorkSheetParser

from catloop.tables.sheet import MAX_COLUMNS, UNCALCULATED, CellFormat, Sheet

_PLAIN = CellFormat()
_NOT_FINITE = ("nan", "inf", "-inf", "infinity", "-infinity")


class _Parser(WorkSheetParser):
    """The parser behind openpyxl's streaming mode, which hides merged cells and hidden rows."""

    zeros_are_placeholders = False

    def parse_cell(self, element: Any) -> Any:
        saved = element.findtext(VALUE_TAG)
        is_number = element.get("t", "n") == "n"
        if is_number and saved and saved.lower() in _NOT_FINITE:
            element.set("t", "str")  # which openpyxl would fail to read as a whole number
        cell = super().parse_cell(element)
        lacks_value = not saved or (saved == "0" and self.zeros_are_placeholders)
        if is_number and lacks_value and element.find(FORMULA_TAG) is not None:
            cell["value"] = UNCALCULATED
        return cell


def read_xlsx(content: bytes) -> list[Sheet]:
    """Return every worksheet, hidden ones included."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # openpyxl remarks on features that it would not save
        book: Any = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        return [_read_sheet(book, worksheet) for worksheet in book.worksheets]


def _formats_by_style(book: Any) -> dict[int, CellFormat]:
    texts = BUILTIN_FORMATS | dict(enumerate(book._number_formats, BUILTIN_FORMATS_MAX_SIZE))
    return {
        number: CellFormat.of(texts.get(style.numFmtId, ""))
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
            sheet.add_row(number, _cells(parsed, formats))

    for number, settings in parser.row_dimensions.items():
        if _is_hidden(settings):
            sheet.hidden_rows.add(int(number))
    for settings in filter(_is_hidden, parser.column_dimensions.values()):
        last = min(int(settings["max"]), MAX_COLUMNS)
        sheet.hidden_columns.update(range(int(settings["min"]) - 1, last))
    merged = parser.merged_cells.mergeCell if parser.merged_cells else []
    sheet.merge([((x.min_row, x.min_col - 1), (x.max_row, x.max_col - 1)) for x in merged])
    return sheet


def _is_hidden(settings: dict[str, str]) -> bool:
    return settings.get("hidden") in ("1", "true")


def _cells(parsed: list[dict[str, Any]], formats: dict[int, CellFormat]) -> list[str]:
    cells: list[str] = []
    for cell in parsed:
        value = cell["value"]
        if value is None:
            continue
        cells += [""] * (cell["column"] - 1 - len(cells))
        cells.append(formats.get(cell["style_id"], _PLAIN).cell(value))
    return cells
