"""The workbook to print, fill in and send back."""

import io
from collections.abc import Collection, Sequence

from openpyxl import Workbook
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.styles import Alignment, Border, Font, PatternFill, Side
from openpyxl.worksheet.datavalidation import DataValidation
from openpyxl.worksheet.worksheet import Worksheet

from catloop.instruments.instrument import Lab, Shipment
from catloop.instruments.plate.recipes import Recipe
from catloop.instruments.plate.sheets import Rows, recipe_rows, sample_rows

_LINE = Side(style="thin", color="B0B0B0")
_BORDER = Border(left=_LINE, right=_LINE, top=_LINE, bottom=_LINE)
_CENTRED = Alignment(horizontal="center", vertical="center")
_TO_FILL = PatternFill("solid", fgColor="FFF8DC")


def workbook(shipment: Shipment, lab: Lab, recipes: Sequence[Recipe]) -> bytes:
    book = Workbook()
    book.remove(book.worksheets[0])
    used = {name for order in shipment.orders for name in order.candidate.composition}
    rows = sample_rows(shipment.orders, lab, [x for x in lab.space.schema.components if x in used])
    samples = _sheet(book, "Samples", shipment.name, rows, [*lab.spec.objectives, "status", "note"])
    statuses = DataValidation(type="list", formula1='"ok,failed,infeasible"', allow_blank=True)
    letter = samples.cell(1, rows[0].index("status") + 1).column_letter  # type: ignore[union-attr]
    statuses.add(f"{letter}2:{letter}{len(rows)}")
    samples.add_data_validation(statuses)
    for row in range(2, len(rows) + 1):
        samples.row_dimensions[row].height = 26  # room for handwriting
    if recipes:
        _sheet(book, "Recipes", shipment.name, recipe_rows(recipes), ["done"])
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


def _sheet(
    book: Workbook, title: str, batch: str, rows: Rows, to_fill: Collection[str]
) -> Worksheet:
    sheet: Worksheet = book.create_sheet(title)
    for row in rows:
        sheet.append([ILLEGAL_CHARACTERS_RE.sub("", x) if isinstance(x, str) else x for x in row])
    for heading, *cells in sheet.iter_cols():
        filled_in = heading.value in to_fill
        heading.font = Font(bold=True)
        for cell in (heading, *cells):
            cell.border, cell.alignment = _BORDER, _CENTRED
            if isinstance(cell.value, str):
                cell.data_type = "s"  # never a formula
            elif filled_in:
                cell.fill = _TO_FILL
            else:
                cell.number_format = "General;-General;"  # zeros print as empty cells
        widest = max(len(str(cell.value or "")) for cell in (heading, *cells))
        width = 24 if heading.value == "note" else max(widest + 1.5, 10 if filled_in else 4)
        sheet.column_dimensions[heading.column_letter].width = width  # type: ignore[union-attr]
    sheet.freeze_panes = "C2"
    sheet.print_title_rows = "1:1"
    sheet.oddHeader.left.text = f"{batch}: {title}"  # type: ignore[union-attr]
    sheet.page_setup.orientation = "landscape" if len(rows[0]) > 10 else "portrait"
    sheet.page_setup.fitToHeight = 0
    sheet.sheet_properties.pageSetUpPr.fitToPage = True  # type: ignore[union-attr]
    return sheet
