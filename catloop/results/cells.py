"""The meaning of one result cell, status or position."""

import re
from collections.abc import Callable

from catloop.measurement import ABOVE, BELOW, EXACT, INVALID, Measurement
from catloop.results.entries import FAILED, INFEASIBLE
from catloop.spec.objectives import Objective
from catloop.tables.table import MISSING

_UNDETECTED = re.compile(r"n\.?\s?d\.?|b\.?d\.?l\.?|<\s*(lod|loq|dl)|not detected|below detection")
_INVALID = re.compile(r"[+-]?(inf|infinity|∞)|#[a-z/0 ]+[!?]|ovrflw|over(flow)?|invalid|\?{3,}")
_LIMIT = re.compile(r"(<=?|≤|>=?|≥)\s*(.+)")
_WELL = re.compile(r"([A-Z]{0,2})\s*0*(\d+)")

FAILURES = {"failed": FAILED, "fail": FAILED, "infeasible": INFEASIBLE}
WITHDRAWN = frozenset({"rejected", "retracted"})
UNREMARKABLE = MISSING | {
    "ok",
    "done",
    "complete",
    "completed",
    "measured",
    "running",
    "approved",
    "proposed",
}


def read_result(
    cell: str, name: str, objective: Objective, conditions: str, to_number: Callable[[str], float]
) -> Measurement | None:
    """None for a missing result. Raises ValueError, saying why, for one that makes no sense."""
    text, qualifier = cell, EXACT
    if not cell[:1].isdigit():
        word = cell.casefold()
        if word in MISSING or word in ("missed", "#n/a"):
            return None
        if _UNDETECTED.fullmatch(word):
            return Measurement(name, None, BELOW, conditions)
        if _INVALID.fullmatch(word):
            return Measurement(name, None, INVALID, conditions)
        if limit := _LIMIT.fullmatch(cell):
            text, qualifier = limit[2], BELOW if cell[0] in "<≤" else ABOVE
    if objective.unit:
        text = text.removesuffix(objective.unit).rstrip()
    if text.endswith("%"):
        raise ValueError(f'"{cell}" is a percentage, but the unit of {name} is not set to "%".')
    if not any(map(str.isdigit, text)):
        raise ValueError(f'"{cell}" is not a number. For a run that went wrong, write "failed".')
    value, (low, high) = to_number(text), objective.range
    if not low <= value <= high:
        raise ValueError(f"{cell} is outside the range of {name}, {low:g} to {high:g}.")
    return Measurement(name, value, qualifier, conditions)


def read_position(cell: str) -> str:
    """Spell a01 and A1 alike."""
    well = _WELL.fullmatch(cell.upper())
    return well[1] + well[2] if well else cell
