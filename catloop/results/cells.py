"""The meaning of one result cell, status or position."""

import math
import re
from collections.abc import Collection

from catloop.measurement import ABOVE, BELOW, EXACT, INVALID, Measurement
from catloop.results.entries import FAILED, INFEASIBLE
from catloop.results.plan import Column
from catloop.results.quantities import QuantityReader
from catloop.spec.objectives import Objective
from catloop.tables.numbers import TypedNumber, split_quantity, why_not_a_number
from catloop.tables.text import MISSING

_UNDETECTED = re.compile(r"n\.?\s?d\.?|b\.?d\.?l\.?|<\s*(lod|loq|dl)|not detected|below detection")
_INVALID = re.compile(
    r"[+-]?(inf|infinity|∞)|#[a-z/0 ]+[!?]|err:\d+|ovrflw|over(flow)?|invalid|\?{3,}"
)
_LIMIT = re.compile(r"(<=?|≤|>=?|≥)\s*(.+)")
_PLUS_MINUS = re.compile(r"\(?(.+?)\s*(?:±|\+/[-−]|\+[-−])\s*([^()]+?)(?:\)\s*(.+))?")
_WELL = re.compile(r"([A-Z]{0,2})[\s\-:]*0*(\d+)(?:\.0)?")

LARGEST_SHARE = 150  # %; beyond it, a percentage was probably typed into a percent format

FAILURES = {"failed": FAILED, "fail": FAILED, "infeasible": INFEASIBLE}
NO_VALUE = MISSING | {"missed", "#n/a"}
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


class BadCell(ValueError):
    """What is wrong with a row, and the index of the column where it shows."""

    def __init__(self, column: int, cause: ValueError | str) -> None:
        super().__init__(str(cause))
        self.column = column
        self.cause = cause


class OutsideSpace(ValueError):
    """An element or level that the space lacks, and for which the user has given no word."""

    def __init__(self, name: str, cause: str) -> None:
        super().__init__(f'{cause} If it is meant, set [results] allow = ["{name}"].')
        self.name = name


class ResultReader:
    """Reads the cells of one objective's column."""

    def __init__(
        self,
        name: str,
        objective: Objective,
        numbers: QuantityReader,
        placeholders: Collection[float] = (),
    ) -> None:
        self._placeholders = placeholders
        self._name = name
        self._objective = objective
        self._numbers = numbers

    def read(self, cell: str, conditions: str, unit_beside: str = "") -> Measurement | None:
        """Return None for a missing result. Raises ValueError for one that makes no sense.

        `conditions` is the JSON of what it was measured under.
        """
        text, qualifier, uncertainty = cell, EXACT, None
        if not isinstance(cell, TypedNumber):
            if not cell[:1].isdigit():
                word = cell.casefold()
                if word in NO_VALUE:
                    return None
                if _UNDETECTED.fullmatch(word):
                    return Measurement(self._name, None, BELOW, conditions)
                if _INVALID.fullmatch(word):
                    return Measurement(self._name, None, INVALID, conditions)
                if not any(map(str.isdigit, cell)):
                    advice = "" if cell[0] == "=" else ' For a run that went wrong, write "failed".'
                    raise ValueError(why_not_a_number(cell) + advice)
                if limit := _LIMIT.fullmatch(cell):
                    text = limit[2]
                    qualifier = BELOW if cell[0] in "<≤" else ABOVE
            if ("±" in text or "+" in text) and (parts := _PLUS_MINUS.fullmatch(text)):
                text, spread, shared_unit = parts.groups()
                unit_beside = shared_unit or self._unit_of_both(text, spread) or unit_beside
                uncertainty = self._numbers.difference(spread, unit_beside)
        value = self._numbers.value(text, unit_beside)
        low, high = self._objective.range
        if not low <= value <= high:
            raise ValueError(f"{cell} is outside the range of {self._name}, {low:g} to {high:g}.")
        if math.isinf(high if value > 0 else low):  # a declared range is the user's word
            self._refuse_unlikely(cell, value, qualifier)
        return Measurement(self._name, value, qualifier, conditions, uncertainty)

    def _refuse_unlikely(self, cell: str, value: float, qualifier: str) -> None:
        if value in self._placeholders and qualifier == EXACT:
            cause = f'{cell} looks like a code for "no value". Clear the cell, or write "failed".'
        elif isinstance(cell, TypedNumber) and cell.unit and abs(cell.value) >= LARGEST_SHARE:
            cause = (
                f"shows {cell}, since it holds {cell.value / 100:g} in a percent format. For "
                f"{cell.value / 100:g}%, clear the format."
            )
        else:
            return
        raise ValueError(
            f"{cause} If it is real, give {self._name} a range = [lowest, highest] that holds it, "
            "under [objectives]."
        )

    @staticmethod
    def _unit_of_both(value: str, spread: str) -> str:
        """In 21.5 ± 0.8 mV, and in 21.5 mV ± 0.8, one unit serves both numbers."""
        return split_quantity(value)[1] or split_quantity(spread)[1]


def read_position(cell: str) -> str:
    """Spell a01 and A1 alike."""
    well = _WELL.fullmatch(cell.upper())
    return well[1] + well[2] if well else str(cell)


def text_of(cells: list[str], column: Column | None) -> str:
    """Return a row's text in a column that the file need not have."""
    return str(cells[column.index]) if column else ""
