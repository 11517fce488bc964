"""The bases on which amounts are given, and the conversions between them."""

import re
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import NamedTuple

from catloop.chemistry.elements import builtin_elements
from catloop.chemistry.units import conversion, converts

MOLE_FRACTION = "mole fraction"
PER_GRAM = "mmol/g"  # of support
WEIGHT_PERCENT = "wt%"  # of the whole catalyst, support included
MOLE_PERCENT = "mol%"
PPM_BY_MASS = "ppmw"


class AmountUnit(NamedTuple):
    """An amount times `factor` is on `basis`. None is the unstated basis of some tables."""

    basis: str | None
    factor: float = 1.0


_SPELLINGS = {
    r"(wt|weight|mass|w|gew)\.?[ _-]?(%|pct|percent)|% ?\(?(wt\.?|w/w)\)?": AmountUnit(
        WEIGHT_PERCENT
    ),
    r"(mole?|at|atom|atomic)\.?[ _-]?(%|pct|percent)|% ?(mol|at)\b": AmountUnit(MOLE_PERCENT),
    r"(mole?|molar|atom|atomic)\.?[ _]?frac(tions?)?|mol/mol": AmountUnit(MOLE_FRACTION),
    r"(wt|weight|mass)\.?[ _]?frac(tions?)?": AmountUnit(WEIGHT_PERCENT, 100),
    r"mmol( ?/ ?|[ _]per[ _]|_)g": AmountUnit(PER_GRAM),
}


@lru_cache(maxsize=1024)
def amount_unit(text: str, assumed: str | None) -> AmountUnit | None:
    """Say what a unit of amounts means, or return None if the text is not one.

    `assumed` is the basis of bare numbers, which also tells what a plain % is a share of.
    """
    if not text:
        return AmountUnit(assumed)
    if text == "%":
        if assumed == PER_GRAM:
            return None
        return AmountUnit(assumed, 0.01 if assumed == MOLE_FRACTION else 1)
    is_by_mass = re.fullmatch(r"ppmw|ppm[ _]?wt|wt\.?[ _]?ppm|mg/kg|[µμu]g/g", text)
    if is_by_mass or (text == "ppm" and assumed == WEIGHT_PERCENT):
        return AmountUnit(WEIGHT_PERCENT, 1e-4)
    for spelling, unit in _SPELLINGS.items():
        if re.fullmatch(spelling, text, re.IGNORECASE):
            return unit
    if "mol" in text and converts(text, PER_GRAM):
        return AmountUnit(PER_GRAM, conversion(text, PER_GRAM).factor)
    return None


def bases_mentioned(text: str) -> set[str]:
    """Find the bases in a title such as "Loadings in wt%". That of "3 wt% Pt" does not count."""
    if re.search(
        r"\b(by (weight|mass)|(?<!% )(?<!%)w/w|(weight|mass) ratios?)\b", text, re.IGNORECASE
    ):
        return {WEIGHT_PERCENT}
    return {
        unit.basis
        for spelling, unit in _SPELLINGS.items()
        if unit.basis
        and re.search(rf"(?<![a-z\d])(?<!\d )({spelling})(?![a-z/]| ?h\b)", text, re.IGNORECASE)
    }


def converted(amounts: Mapping[str, float], basis: str, wanted: str | None) -> dict[str, float]:
    """Express amounts on the space's basis. Raises ValueError where they do not say enough."""
    if basis == wanted or not any(amounts.values()):
        return dict(amounts)
    if wanted is None:
        raise ValueError(f"amounts in {basis} cannot be converted until [space] basis is set.")
    if wanted not in (MOLE_FRACTION, PER_GRAM):
        raise ValueError(f"amounts in {basis} cannot be converted to the space's {wanted}.")
    moles = _moles(amounts) if basis == WEIGHT_PERCENT else amounts
    if wanted == MOLE_FRACTION:
        total = sum(moles.values())
        return {name: mole / total for name, mole in moles.items()}
    if basis != WEIGHT_PERCENT:
        raise ValueError(f"amounts in {basis} do not say how many mmol a gram of support holds.")
    support = 100 - sum(amounts.values())
    if support <= 0:
        raise ValueError("the amounts sum to 100 wt% or more, which leaves no support.")
    return {name: 1000 * mole / support for name, mole in moles.items()}


@cache
def _atomic_weights() -> dict[str, float]:
    table = builtin_elements()
    weights = table.values[:, table.properties.index("atomic_weight")].tolist()
    return dict(zip(table.components, weights, strict=True))


def _moles(masses: Mapping[str, float]) -> dict[str, float]:
    weights = _atomic_weights()
    for name, mass in masses.items():
        if mass and name not in weights:
            raise ValueError(f'"{name}" is not an element, so its wt% cannot be converted.')
    return {name: mass / weights[name] if mass else 0.0 for name, mass in masses.items()}
