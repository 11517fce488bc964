"""The workbook to print, fill in and send back."""

import io
from collections.abc import Collection, Sequence

from openpyxl import Workbook
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.styles import Alignment, Border, Font, PatternFill, Side
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.datavalidation import DataValidation
from openpyxl.worksheet.worksheet import Worksheet

from catloop.instruments.instrument import Lab, Shipment
from catloop.instruments.plate.recipes import Recipe
from catloop.instruments.plate.sheets import (
    Rows,
    columns_to_fill,
    recipe_rows,
    sample_rows,
    units_of_columns,
)

HANDWRITING_HEIGHT = 26  # points
NOTE_WIDTH = 24  # characters, as are the next two
LEAST_WIDTH_TO_FILL = 10
LEAST_WIDTH = 4
MOST_PORTRAIT_COLUMNS = 10

_LINE = Side(style="thin", color="B0B0B0")
_BORDER = Border(left=_LINE, right=_LINE, top=_LINE, bottom=_LINE)
_CENTRED = Alignment(horizontal="center", vertical="center")
_TO_FILL = PatternFill("solid", fgColor="FFF8DC")


def workbook(shipment: Shipment, lab: Lab, recipes: Sequence[Recipe]) -> bytes:
    """Return an .xlsx file with a sheet of samples, and one of recipes if there are any."""
    book = Workbook()
    book.remove(book.worksheets[0])
    used = {name for order in shipment.orders for name in order.candidate.composition}
    components = [name for name in lab.space.schema.components if name in used]
    rows = sample_rows(shipment.orders, lab, components)
    samples = _sheet(book, "Samples", shipment.name, rows, columns_to_fill(lab))
    _show_units(samples, units_of_columns(lab))
    statuses = DataValidation(type="list", formula1='"ok,failed,infeasible"', allow_blank=True)
    letter = get_column_letter(rows[0].index("status") + 1)
    statuses.add(f"{letter}2:{letter}{len(rows)}")
    samples.add_data_validation(statuses)
    for row in range(2, len(rows) + 1):
        samples.row_dimensions[row].height = HANDWRITING_HEIGHT
    if recipes:
        _sheet(book, "Recipes", shipment.name, recipe_rows(recipes), ["done"])
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


def _show_units(sheet: Worksheet, units: dict[str, str]) -> None:
    """Show "yield (%)" by a heading's format, so that programs still find its value, "yield"."""
    for column, heading in enumerate(sheet[1], 1):
        if unit := units.get(str(heading.value)):
            unit = _printable(unit).replace('"', "'")
            heading.number_format = f'@" ({unit})"'
            dimensions = sheet.column_dimensions[get_column_letter(column)]
            dimensions.width = max(dimensions.width, len(f"{heading.value} ({unit})") + 2)


def _printable(text: str) -> str:
    return str(ILLEGAL_CHARACTERS_RE.sub("", text))


def _sheet(
    book: Workbook, title: str, batch: str, rows: Rows, to_fill: Collection[str]
) -> Worksheet:
    """Add a ruled sheet that prints one page wide, with the columns `to_fill` shaded."""
    sheet: Worksheet = book.create_sheet(title)
    for row in rows:
        sheet.append([_printable(cell) if isinstance(cell, str) else cell for cell in row])
    for column, (heading, *cells) in enumerate(sheet.iter_cols(), 1):
        is_to_fill = heading.value in to_fill
        heading.font = Font(bold=True)
        for cell in (heading, *cells):
            cell.border = _BORDER
            cell.alignment = _CENTRED
            if isinstance(cell.value, str):
                cell.data_type = "s"  # never a formula
            elif is_to_fill:
                cell.fill = _TO_FILL
            else:
                cell.number_format = "General;-General;"  # zeros print as empty cells
        widest = max(len(str(cell.value or "")) for cell in (heading, *cells))
        least = LEAST_WIDTH_TO_FILL if is_to_fill else LEAST_WIDTH
        width = NOTE_WIDTH if heading.value == "note" else max(widest + 1.5, least)
        sheet.column_dimensions[get_column_letter(column)].width = width
    sheet.freeze_panes = "C2"
    sheet.print_title_rows = "1:1"
    sheet.oddHeader.left.text = f"{batch}: {title}"  # type: ignore[union-attr]
    is_wide = len(rows[0]) > MOST_PORTRAIT_COLUMNS
    sheet.page_setup.orientation = "landscape" if is_wide else "portrait"
    sheet.page_setup.fitToHeight = 0
    sheet.sheet_properties.pageSetUpPr.fitToPage = True  # type: ignore[union-attr]
    return sheet
