"""Compositions written as names or formulas."""

import re
from collections.abc import Collection

from catloop.chemistry.elements import builtin_elements
from catloop.errors import suggestion
from catloop.tables.table import MISSING

BLANK = (MISSING | {"blank", "empty", "0"}) - {"na"}  # which is sodium
MOST_NESTING = 4

Term = tuple[str, float | None]  # a component, and its amount if one is written

_SUBSCRIPTS = str.maketrans("₀₁₂₃₄₅₆₇₈₉,", "0123456789.")
_BETWEEN_PARTS = re.compile(r"[\s\-‐‑‒–—−+_/;]+|,(?!\d)")
_TERM = re.compile(r"([A-Z][a-z]?)(\d+\.?\d*|\.\d+)?")
_BRACKET = re.compile(r"\(([^()]*)\)(\d+\.?\d*)?")


def _without_brackets(formula: str) -> str:
    """Ca(CoO2)2 becomes CaCo2O4."""

    def multiplied(group: re.Match[str]) -> str:
        times = float(group[2] or 1)
        return _TERM.sub(lambda term: f"{term[1]}{float(term[2] or 1) * times:.8f}", group[1])

    for _ in range(MOST_NESTING):
        formula = _BRACKET.sub(multiplied, formula)
    return formula


class Components:
    """The space's components, and the elements outside it that earlier results may hold."""

    def __init__(self, own: Collection[str]) -> None:
        self.known = {*own, *builtin_elements().components}
        self._by_case = {name.casefold(): name for name in (*builtin_elements().components, *own)}

    def named(self, text: str) -> str:
        name = text if text in self.known else self._by_case.get(text.casefold())
        if name is None:
            raise ValueError(f'"{text}" is not an element.{suggestion(text, self.known)}')
        return name

    def terms(self, text: str, leave_out: Collection[str]) -> list[Term]:
        """Split Li-Mg-Zr, PdRh or Cu0.17Ce0.83 into components, each with its amount if given."""
        terms: list[Term] = []
        if text.casefold() in BLANK:
            return terms
        if "/" in text and text.rpartition("/")[2].strip() not in leave_out:
            raise ValueError(f'"{text}" names a support. List it under [results] leave_out.')
        for part in _BETWEEN_PARTS.split(text):
            if part in leave_out or part.casefold() in BLANK:
                continue
            found = _TERM.findall(formula := _without_brackets(part.translate(_SUBSCRIPTS)))
            is_formula = "".join(map("".join, found)) == formula and all(
                x in self.known for x, _ in found
            )
            if part in self.known or not is_formula:
                terms.append((self.named(part), None))
            elif part.isupper() and part.casefold() in self._by_case:
                raise ValueError(
                    f'"{part}" could be one element or two. Write it in its usual case.'
                )
            else:
                terms += [(name, float(amount) if amount else None) for name, amount in found]
        return [(name, amount) for name, amount in terms if name not in leave_out]
