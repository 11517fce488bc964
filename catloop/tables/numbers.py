"""Read numbers in either decimal convention, and refuse those that could be both."""

import re
from collections.abc import Iterable
from functools import lru_cache

_TIDY = str.maketrans({"−": "-", "–": "-", "\u00a0": " ", "\u202f": " ", "\u2019": "'"})
_TIDY |= {code + 0xFEE0: chr(code) for code in range(0x21, 0x7F)}  # full-width forms
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # 1,234 or 1.234
_FORMS = {
    mark: re.compile(
        rf"[+-]?((\d+|[1-9]\d{{0,2}}([ '{other}]\d{{3}})+)([{mark}]\d*)?"
        rf"|[{mark}]\d+)([eE][+-]?\d+)?"
    )
    for mark, other in (".,", ",.")
}
LARGEST = 1e30


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that the cells prove: "." or ",", "both", or None if none of them tells."""
    marks = set()
    for cell in cells:
        text = cell.translate(_TIDY).strip("<>≤≥=%' ")
        fitting = [mark for mark, form in _FORMS.items() if form.fullmatch(text)]
        if len(fitting) == 1:
            marks.add(fitting[0])
    return "both" if len(marks) > 1 else next(iter(marks), None)


def looks_numeric(cell: str) -> bool:
    text = cell.translate(_TIDY).strip("%' ")
    return any(form.fullmatch(text) for form in _FORMS.values())


@lru_cache(maxsize=65536)
def to_number(cell: str, mark: str | None) -> float:
    """Raise ValueError, saying why, unless the cell is one finite number."""
    text = cell.translate(_TIDY).removeprefix("'")
    if _EITHER.fullmatch(text):
        if mark not in (".", ",") and "," in text:
            raise ValueError(
                f'"{cell}" could be {text.replace(",", "")} or {text.replace(",", ".")}. '
                "Write it one of these ways."
            )
        used = "," if mark == "," else "."
    else:
        used = next((each for each, form in _FORMS.items() if form.fullmatch(text)), "")
    if not used:
        raise ValueError(f'"{cell}" is not a number.')
    number = float(re.sub(rf"[^\deE+\-{used}]", "", text).replace(",", "."))
    if abs(number) > LARGEST:
        raise ValueError(f'"{cell}" is too large.')
    return number
