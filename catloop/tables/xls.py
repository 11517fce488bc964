"""Read the .xls workbooks of Excel 97 to 2003."""

import io
from typing import Any

import xlrd

from catloop.tables.formats import CellFormat, Run, joined
from catloop.tables.sheet import Sheet

_SUPERSCRIPT = 1  # a font's escapement


def read_xls(content: bytes) -> list[Sheet]:
    """Return every worksheet, hidden ones included."""
    book = xlrd.open_workbook(
        file_contents=content, formatting_info=True, ragged_rows=True, logfile=io.StringIO()
    )
    formats = [
        CellFormat.of(
            book.format_map[style.format_key].format_str or "",
            is_struck=bool(book.font_list[style.font_index].struck_out),
        )
        for style in book.xf_list
    ]
    return [_read_sheet(worksheet, formats) for worksheet in book.sheets()]


def _read_sheet(worksheet: Any, formats: list[CellFormat]) -> Sheet:
    sheet = Sheet(
        worksheet.name,
        is_hidden=bool(worksheet.visibility),
        hidden_rows={index + 1 for index, row in worksheet.rowinfo_map.items() if row.hidden},
        hidden_columns={index for index, column in worksheet.colinfo_map.items() if column.hidden},
    )
    for number, row in enumerate(worksheet.get_rows(), 1):
        for column, cell in enumerate(row):
            is_struck = formats[cell.xf_index].is_struck
            if changes := worksheet.rich_text_runlist_map.get((number - 1, column)):
                runs = _runs(cell.value, changes, worksheet.book)
                cell.value, is_struck = joined(runs, is_struck=is_struck)
            if is_struck:
                sheet.struck.add((number, column))
        sheet.add_row(number, [_cell(cell, formats, worksheet.book) for cell in row])
    sheet.merge(
        [
            ((top + 1, left), (below, after - 1))
            for top, below, left, after in worksheet.merged_cells
        ]
    )
    return sheet


def _runs(text: str, changes: list[tuple[int, int]], book: Any) -> list[Run]:
    """Cut a text where its font changes. Each change is a place in the text, and a font's index."""
    ends = [start for start, _ in changes[1:]] + [len(text)]
    runs = [Run(text[: changes[0][0]])]
    for (start, index), end in zip(changes, ends, strict=True):
        font = book.font_list[index]
        runs.append(Run(text[start:end], font.escapement == _SUPERSCRIPT, bool(font.struck_out)))
    return runs


def _cell(cell: Any, formats: list[CellFormat], book: Any) -> str:
    if cell.ctype == xlrd.XL_CELL_DATE:
        return str(xlrd.xldate_as_datetime(cell.value, book.datemode))
    if cell.ctype == xlrd.XL_CELL_ERROR:
        return xlrd.error_text_from_code.get(cell.value, "#VALUE!")
    if cell.ctype == xlrd.XL_CELL_BOOLEAN:
        return str(bool(cell.value))
    return formats[cell.xf_index].cell(cell.value)
