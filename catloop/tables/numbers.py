"""Read numbers in either decimal convention, and refuse those that could be both."""

import math
import re
from collections.abc import Iterable
from decimal import Context, Decimal
from functools import lru_cache
from typing import NamedTuple, Self

LARGEST = 1e30

_TIDY = str.maketrans({"−": "-", "–": "-", "\u2019": "'"})
_TIDY |= dict.fromkeys((0xA0, 0x2009, 0x202F), " ")
_TIDY |= {code + 0xFEE0: chr(code) for code in range(0x21, 0x7F)}  # full-width forms
_SAME_DIGITS = str.maketrans("23456789", "11111111")
_OTHER_MARK = {".": ",", ",": "."}
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")  # 1,234 or 1.234
_FORMS = {
    mark: re.compile(
        rf"[+-]?((\d+|[1-9]\d{{0,2}}([ '{other}]\d{{3}})+)([{mark}]\d*)?"
        rf"|[{mark}]\d+)([eE][+-]?\d+)?"
    )
    for mark, other in _OTHER_MARK.items()
}
_PLAIN = re.compile(r"-?(\d{1,15}(\.(\d{1,2}|\d{4,}))?|0\.\d{3})")  # most cells, read at once
_WITH_UNIT = re.compile(r"('?[+-]?[.,]?\d[\d.,' ]*(?:[eE][+-]?\d+)?)\s*((?:[^\W\d_]|[%°℃‰]).*)")
_RAISED_DIGITS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
_RAISE = str.maketrans("0123456789+-−–", _RAISED_DIGITS + "⁺⁻⁻⁻")
_LOWER = str.maketrans(_RAISED_DIGITS + "⁺⁻", "0123456789+-")
_RAISED_AFTER_NUMBER = re.compile(rf"\d\s*[⁺⁻⁽]?[{_RAISED_DIGITS}]")
# A bare 10² is left out, since it may be 10 with a footnote.
_POWER_OF_TEN = re.compile(
    rf"(?<=\d)\s*[×x·⋅*]\s*10(?P<power>[⁺⁻]?[{_RAISED_DIGITS}]+|\^[+-]?\d+)"
    rf"|^10(?P<alone>⁻[{_RAISED_DIGITS}]+|\^[+-]?\d+)"
)
_STARTS_AS_NUMBER = re.compile(r"['<>≤≥=~\s]*[+\-−–]?[.,]?\d")
# What people write where a number should stand. No heading or unit looks like this.
_INSTEAD_OF_NUMBER = re.compile(
    r"n\.?\s?d\.?|b\.?d\.?l\.?|fail(ed)?|infeasible|invalid|missed|pending|tbd|[+-]?inf|[<>#=?].*"
    r"|not detected|below detection|ovrflw|over(flow)?"
)
_DATE_OR_TIME = re.compile(
    r"\d{1,4}([-/.])\d\d?\1\d{1,4}\b.*|\d+:\d\d(:\d\d)?( [AP]M)?|\d\d?-[A-Za-z]{3}"
)


class Ambiguity(ValueError):
    """Two readings would record different things. The message gives both, and what settles it."""


class AmbiguousNumber(Ambiguity):
    """A number such as 1,234, whose `mark` could stand before decimals or between thousands."""

    def __init__(self, text: str, mark: str) -> None:
        super().__init__(
            f'"{text}" could be {text.replace(mark, "")} or {text.replace(mark, ".")}.'
        )
        self.mark = mark

    def advice(self, settings_table: str) -> str:
        """Say how the key `decimal` of a table of settings, such as [results], settles it."""
        return (
            f'Set {settings_table} decimal = "{_OTHER_MARK[self.mark]}" for the first, '
            f'or "{self.mark}" for the second.'
        )


class Labels(NamedTuple):
    """The text that a cell's format shows on either side of its number, such as "<" and "mV"."""

    before: str = ""
    after: str = ""

    @property
    def limit_sign(self) -> str:
        """The < or > that stands before the number, if any."""
        return next((sign for sign in self.before if sign in "<>≤≥"), "")


NO_LABELS = Labels()


class TypedNumber(str):
    """A number that a spreadsheet or DataFrame holds as a number.

    Its text is only for messages and names; `value` is what is read. `unit` is "%" for a cell in
    a percent format, whose value is then the percentage shown. `labels` never change the value.
    """

    __slots__ = ("labels", "unit", "value")
    value: float
    unit: str
    labels: Labels

    @classmethod
    def of(cls, value: float, text: str, unit: str = "", labels: Labels = NO_LABELS) -> Self:
        """Make the cell that shows `text` and holds `value`."""
        cell = cls(labels.limit_sign + text if labels.before else text)
        cell.labels = labels
        cell.value = value
        cell.unit = unit
        return cell


@lru_cache(maxsize=4096)  # most columns repeat a few values
def typed_cell(value: float, *, is_percent: bool = False, labels: Labels = NO_LABELS) -> str:
    """Make the cell for a spreadsheet's number. NaN and infinity become the words for them."""
    if not math.isfinite(value):
        return str(value)
    if is_percent:
        shown = float(Decimal(value).scaleb(2, Context(prec=15)))
        return TypedNumber.of(shown, f"{shown:.15g}%", "%", labels)
    return TypedNumber.of(float(value), f"{value:.15g}", labels=labels)


def raised(text: str) -> str:
    """Write the digits and signs of a text as superscripts."""
    return text.translate(_RAISE)


class Marks(NamedTuple):
    """Which of "." and "," stand before decimals, and which between thousands."""

    decimal: frozenset[str] = frozenset(".")
    grouping: frozenset[str] = frozenset()


def proven_marks(cells: Iterable[str]) -> Marks:
    """Find what these cells prove: 0,5 has a decimal comma, and 1,250.5 a grouping one."""
    decimal: set[str] = set()
    grouping: set[str] = set()
    texts = {cell for cell in cells if not isinstance(cell, TypedNumber)}
    # Only the shape of a number tells, and a column has few shapes.
    for text in {text.translate(_SAME_DIGITS) for text in texts}:
        if not starts_as_number(text) or _DATE_OR_TIME.fullmatch(text):
            continue
        for number in re.findall(r"[.,]?\d[\d.,]*", text.translate(_TIDY)):
            fitting = [mark for mark, form in _FORMS.items() if form.fullmatch(number)]
            if len(fitting) == 1:
                decimal.update({fitting[0]} & set(number))
                grouping.update({_OTHER_MARK[fitting[0]]} & set(number))
    return Marks(frozenset(decimal), frozenset(grouping))


def settled_marks(column: Marks, table: Marks, declared: str | None, usual: str | None) -> Marks:
    """Decide how one column reads 1.234 and 1,234. A mark in neither set stays in doubt.

    `column` and `table` are what their cells prove, `declared` is the user's decimal mark, and
    `usual` the one to assume if nothing tells. A mark is never taken for a thousands separator
    merely because the other is used for decimals, since people mix the two in one file.
    """
    decimal: set[str] = set()
    grouping: set[str] = set()
    for mark, other in _OTHER_MARK.items():
        if mark == declared or mark in column.decimal - column.grouping:
            decimal.add(mark)
        elif mark in column.grouping - column.decimal:
            grouping.add(mark)
        elif mark in table.decimal:
            if other not in column.decimal and mark not in table.grouping:
                decimal.add(mark)
        elif other == declared or mark in table.grouping:
            grouping.add(mark)
        elif mark == usual and other not in table.decimal:
            decimal.add(mark)
    return Marks(frozenset(decimal), frozenset(grouping))


def starts_as_number(cell: str) -> bool:
    """Say whether a cell begins as 5, <0.1, 21 ± 2 and 5 mV do."""
    return _STARTS_AS_NUMBER.match(cell) is not None


def stands_for_number(cell: str) -> bool:
    """Say whether a cell is a number, or a word such as "failed" that takes a number's place."""
    return starts_as_number(cell) or _INSTEAD_OF_NUMBER.fullmatch(cell.casefold()) is not None


@lru_cache(maxsize=4096, typed=True)
def looks_numeric(cell: str) -> bool:
    """Say whether a cell is one number or percentage."""
    if isinstance(cell, TypedNumber) or _PLAIN.fullmatch(cell):
        return True
    text = cell.translate(_TIDY).strip("%' ")
    return any(form.fullmatch(text) for form in _FORMS.values())


def needs_marks(text: str) -> bool:
    """Say whether the text has the form of 1.234 or 1,234."""
    return not _PLAIN.fullmatch(text) and bool(_EITHER.fullmatch(_tidied(text)))


def split_quantity(cell: str) -> tuple[str, str]:
    """Split "5 mV" into the number's text and the unit. Other text has no unit."""
    if cell[-1:].isdigit() and looks_numeric(cell):
        return cell, ""
    found = _WITH_UNIT.fullmatch(_with_exponent(cell.translate(_TIDY)))
    if not found or found[2][0] in _RAISED_DIGITS or _is_bare_exponent(found[2]):
        return cell, ""
    return found[1].strip(), found[2]


def _is_bare_exponent(text: str) -> bool:
    return re.fullmatch(r"[eE][+-]?\d+", text) is not None


def to_number(cell: str, marks: Marks = Marks()) -> float:  # noqa: B008 (it is immutable)
    """Read text as one finite number, or raise ValueError saying why it is none."""
    if _PLAIN.fullmatch(cell):
        return float(cell)
    text = _tidied(cell)
    if either := _EITHER.fullmatch(text):
        decimal_mark = _decimal_mark_of(text, either[1], marks)
    else:
        decimal_mark = next((mark for mark, form in _FORMS.items() if form.fullmatch(text)), "")
    if not decimal_mark:
        raise ValueError(why_not_a_number(cell))
    number = float(re.sub(rf"[^\deE+\-{decimal_mark}]", "", text).replace(",", "."))
    if abs(number) > LARGEST:
        raise ValueError(f'"{cell}" is too large.')
    return number


def why_not_a_number(cell: str) -> str:
    """Say that a cell is no number, with the likely reason if there is one."""
    if not cell:
        return "has no value."
    if cell.startswith("="):
        return "is a formula with no saved value. Open the file in a spreadsheet, and save it."
    if _DATE_OR_TIME.fullmatch(cell):
        return f'"{cell}" is a date or time, not a number. Did a spreadsheet change it?'
    if _RAISED_AFTER_NUMBER.search(cell):
        return (
            f'"{cell}" has a superscript, which may be a footnote or a power. Remove a footnote, '
            "and write a power as in 1e3."
        )
    return f'"{cell}" is not a number.'


def _tidied(cell: str) -> str:
    return _with_exponent(cell.translate(_TIDY).removeprefix("'"))


def _with_exponent(text: str) -> str:
    """Write 1.2 × 10⁻³ as 1.2e-3."""

    def exponent(found: re.Match[str]) -> str:
        power = (found["power"] or found["alone"]).translate(_LOWER).removeprefix("^")
        return f"1e{power}" if found["alone"] else f"e{power}"

    return _POWER_OF_TEN.sub(exponent, text) if "10" in text else text


def _decimal_mark_of(text: str, mark: str, marks: Marks) -> str:
    if mark in marks.decimal:
        return mark
    if mark in marks.grouping:
        return _OTHER_MARK[mark]
    raise AmbiguousNumber(text, mark)
