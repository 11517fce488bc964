"""Names that give a loading beside each component, such as 5 wt% Ni-2 wt% Fe."""

import re

from catloop.chemistry.grammar import NUMBER

PERCENT = "%"  # the basis of 5%Ni, which does not say of what

_SPELLINGS = {
    "wt%": r"(?:wt|weight|mass|w)\.? ?-?%|% ?\(?(?:wt\.?|w/w)\)?",
    "mol%": r"(?:mole?|at|atom)\.? ?-?%|% ?(?:mol|at\.?)(?![a-z])",
    "mmol/g": r"mmol/g|mmol g-1",
    "mole fraction": r"mole fraction",
    PERCENT: r"%",
}
# Any case will do, except where that would take tungsten or molybdenum for a unit.
_UNIT = (
    "|".join(f"(?:{spelling})" for spelling in _SPELLINGS.values()) + r"|(?:W[Tt]|MOL|Mol)\.? ?%"
)
_NAME = r"[A-Za-z]+"
_BETWEEN = r"[ \-+_,;]*"
_AMOUNT_FIRST = re.compile(
    rf"(?P<amount>{NUMBER}) ?(?P<unit>{_UNIT})?[ -]?(?P<name>{_NAME}){_BETWEEN}"
)
_NAME_FIRST = re.compile(
    rf"(?P<name>{_NAME}) ?\(?(?P<amount>{NUMBER}) ?(?P<unit>{_UNIT})\)?{_BETWEEN}"
)
_UNIT_OF_ALL = re.compile(rf" ?[(\[]({_UNIT})[)\]]$")
_ANY_UNIT = re.compile(_UNIT)


def _basis_named(unit: str | None) -> str | None:
    if unit is None:
        return None
    return next(basis for basis, spelt in _SPELLINGS.items() if re.fullmatch(spelt, unit.lower()))


def without_slashes_in_units(text: str) -> str:
    """Respell w/w and mmol/g, whose slashes would be taken to start a support."""
    return text.replace("w/w", "wt").replace("mmol/g", "mmol g-1")


def split_final_unit(text: str) -> tuple[str, str | None]:
    """Split "Ni5 Fe2 (wt%)" into "Ni5 Fe2" and the basis. The basis is None if there is none."""
    unit = _UNIT_OF_ALL.search(text)
    if unit is None:
        return text, None
    return text[: unit.start()], _basis_named(unit[1])


def is_loading(text: str) -> bool:
    """Say whether a name starts with an amount or holds a unit, as no formula does."""
    return text[:1].isdigit() or text.startswith(".") or bool(_ANY_UNIT.search(text))


def parse_loadings(text: str) -> tuple[list[tuple[str, float]], str | None]:
    """Return each name with its loading, and the basis that they share, if they state one."""
    pattern = _NAME_FIRST if text[:1].isalpha() else _AMOUNT_FIRST
    found = list(pattern.finditer(text))
    if "".join(each[0] for each in found) != text:
        raise ValueError(
            f'"{text}" does not give one loading for each element. Write it as in '
            '"5 wt% Ni-2 wt% Fe", with loadings of the elements and not of their oxides.'
        )
    bases = {_basis_named(each["unit"]) for each in found}
    if len(bases) > 1:
        raise ValueError(f'"{text}" does not give all its loadings in the same unit.')
    return [(each["name"], float(each["amount"])) for each in found], bases.pop()
