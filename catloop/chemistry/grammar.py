"""The one parser of chemical formulas: symbols, amounts and brackets.

`formula.py` builds on it to read the names of catalysts, and `compounds.py` to read reagents.
"""

import math
import re
from functools import cache

from catloop.chemistry.elements import builtin_elements

Term = tuple[str, float | None]  # a component, and its amount if one is written

UNSTATED = math.nan  # the amount of O in CoOx or in LaMnO3-δ
NUMBER = r"(?:\d+(?:\.\d+)?|\.\d+)"
LARGEST_DENOMINATOR = 24  # Ni10/90Al2O3 holds no fraction

_SPELLINGS = str.maketrans(
    dict(zip("₀₁₂₃₄₅₆₇₈₉ₓᵧ₊₋₍₎\u2044", "0123456789xy+-()/", strict=True))
    | dict.fromkeys("‐‑‒–—−", "-")
    | dict.fromkeys("•⋅∙・･*×", "·")
    | dict.fromkeys("Δ∆∂ẟ𝛿", "δ")
    | dict.fromkeys("\u200b\u00ad\ufeff", "")
    | {chr(code): chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)}  # full-width letters
)
_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d)")
_CLOSING = {"(": ")", "[": "]", "{": "}"}
_OXIDE_TYPED_WITH_ZERO = re.compile(r"0\d+|[23]0[345]")  # Ti02, Al203


class NotAFormula(ValueError):
    """The text does not follow the grammar at all, so it may be some other kind of name."""


def tidied(text: str) -> str:
    """Give subscripts, dashes, dots, spaces and decimal commas one spelling each."""
    return _DECIMAL_COMMA.sub(".", " ".join(text.translate(_SPELLINGS).split()))


@cache
def _token() -> re.Pattern[str]:
    symbols = "|".join(sorted(builtin_elements().components, key=len, reverse=True))
    return re.compile(
        rf"(?P<opening>[(\[{{])|(?:(?P<symbol>{symbols})|(?P<closing>[)\]}}]))"
        rf"(?P<amount>\d+/\d+|{NUMBER})?(?P<unstated>[xyzδ])?",
        re.ASCII,
    )


def parse_formula(formula: str) -> list[Term]:
    """Split a tidied formula, such as K3[Fe(CN)6] or LiNi1/3Mn2/3Ox, into its elements.

    Terms come in the order written, and are not added up. Brackets are multiplied out. An amount
    that is or ends in x, y, z or δ is `UNSTATED`.
    """
    terms: list[Term] = []
    open_brackets: list[tuple[str, int]] = []  # the sign that closes each, and its first term
    place = 0
    while place < len(formula):
        token = _token().match(formula, place)
        if token is None:
            raise NotAFormula(f'"{formula}" cannot be read from "{formula[place:]}" on.')
        place = token.end()
        if token["opening"]:
            open_brackets.append((_CLOSING[token["opening"]], len(terms)))
            continue
        amount = UNSTATED if token["unstated"] else _amount(token["amount"], formula)
        if token["symbol"]:
            terms.append((token["symbol"], amount))
            continue
        closing, first = open_brackets.pop() if open_brackets else ("", 0)
        if closing != token["closing"] or first == len(terms):
            raise NotAFormula(f'the brackets of "{formula}" do not pair up.')
        terms[first:] = [(name, or_one(inner) * or_one(amount)) for name, inner in terms[first:]]
    if open_brackets:
        raise NotAFormula(f'the brackets of "{formula}" do not pair up.')
    if not terms:
        raise NotAFormula("the formula is empty.")
    return terms


def or_one(amount: float | None) -> float:
    """An amount that is not written is 1."""
    return 1.0 if amount is None else amount


def _amount(text: str | None, formula: str) -> float | None:
    if text is None:
        return None
    if "/" in text:
        numerator, denominator = map(float, text.split("/"))
        if not 0 < denominator <= LARGEST_DENOMINATOR:
            raise ValueError(f'{text} in "{formula}" may not be a fraction. Write it as a decimal.')
        return numerator / denominator
    if _OXIDE_TYPED_WITH_ZERO.fullmatch(text):
        raise ValueError(
            f'"{formula}" may have a zero in place of the letter O. If {text} is an amount, '
            "write it with a decimal point."
        )
    return float(text)
