"""Recognise a row of units under a header, or above it."""

import re

from catloop.tables.numbers import stands_for_number
from catloop.tables.sheet import Row
from catloop.tables.text import MISSING

LOOK_AHEAD = 20  # rows that tell whether a column holds numbers

_BRACKETED = re.compile(r"\((.*)\)|\[(.*)\]")
_DASHES = ("-", "–", "—")
# Only the commonest, since these must tell a row of units from data or a title by themselves.
_SURELY_UNIT = re.compile(
    r"(wt|mol|at|vol)?\.? ?%|[°º] ?[CF]|℃|K|h|min|s|m?bar|atm|[kmMG]?Pa|[me]?V|m?A"
    r"|[mµμun]?(mol|g|L|l|A|m2|m²)(/| \w+[-⁻][1¹2²])\S*( \S+)?"
)


def _bare(cell: str) -> str:
    bracketed = _BRACKETED.fullmatch(cell)
    return (bracketed[1] or bracketed[2] or "").strip() if bracketed else cell


def units_above(cells: list[str]) -> list[str]:
    """Return each column's unit if the line above a header holds only units, or else nothing."""
    units = list(map(_bare, cells))
    return units if all(_SURELY_UNIT.fullmatch(unit) for unit in units if unit) else []


def units_in(header: list[str], body: list[Row]) -> list[str]:
    """Return each column's unit if the body's first row is one of units, or else nothing."""
    cells = body[0][1]
    units = [""] * len(cells)
    has_dash = False
    has_other_words = False
    for column, cell in enumerate(cells):
        below = [row[column] for _, row in body[1:LOOK_AHEAD] if any(row[column : column + 1])]
        is_over_numbers = 2 * sum(map(stands_for_number, below)) > len(below)
        has_dash |= is_over_numbers and cell in _DASHES
        is_merged_heading = [cell] == header[column : column + 1]
        if is_merged_heading or cell.casefold() in MISSING | {"unit", "units"}:
            continue
        if "=" in cell or (stands_for_number(cell) and not cell.startswith("1/")):
            return []
        if is_over_numbers or _BRACKETED.fullmatch(cell) or (not below and "%" in cell):
            units[column] = _bare(cell)
        else:
            has_other_words = True
    stated = list(filter(None, units))
    may_be_data_or_title = has_other_words or (units[0] == cells[0] and not any(cells[1:]))
    if may_be_data_or_title:  # such as "Ni-Fe, leak" or "January"
        return units if stated and all(map(_SURELY_UNIT.fullmatch, stated)) else []
    return units if stated or has_dash else []
