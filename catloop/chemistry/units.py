"""Convert between units as chemists write them, with Pint."""

import re
import unicodedata
from functools import cache, lru_cache
from typing import Any, NamedTuple

# Shares of different things are different quantities, though each is written with a % sign.
_DEFINITIONS = (
    "weight_percent = [weight_share]",
    "mole_percent = [mole_share]",
    "volume_percent = [volume_share]",
    "sccm = mL / min",
    "fraction = []",
    # A gauge reads 0 at one standard atmosphere.
    "barg = bar; offset: 1.01325",
    "psig = psi; offset: 14.695948775513",
    "kPag = kPa; offset: 101.325",
    "MPag = MPa; offset: 0.101325",
)
# What a rate's first unit is of, as in gMeOH/g/h. A later one, as in mol/molNi/h, is a basis.
_PRODUCT = re.compile(
    r"^([kmμn]?(?:g|mol|L))(?:[ _-]?\(?((?![kMG]?Pa)[A-Z][a-z]?[A-Z\d][A-Za-z\d]*\+?)\)?"
    r"|_([A-Za-z]{2,}(?:nol|[ae]ne|ate|ide|gen|nia)|prod(?:uct)?))(?=\s*/|[ _·⋅]+[A-Za-zμ(])"
)
# What is weighed, as in A/mgPt or m2 g-1 Pt. A rate of product per gram of metal is not among
# these, since a plain gram there is one of catalyst.
_WEIGHED = re.compile(
    r"^(?P<unit>(?:[kmμn]?[AWFJ]h?|c?m\^?2)\s*[/ _·⋅.]\s*[kmμ]?g(?:\s?\^?-1)?)[ _-]?\(?"
    r"(?P<label>(?!Pa|Hz|[AW]h)(?:[A-Z][a-z]\d*)+(?:O[\dx]?)?|S|PGM|C?AM|NMC|metal|oxide|active"
    r"|cat(?:alyst)?)\)?(?=$|\s?\^?-1$)"
)
_SPELLINGS = {
    r"^(bar|psi|[kM]Pa)[ _]?\(?(g|gauge)\)?$": r"\1g",
    r"^(bar|psi|[kM]Pa)[ _]?\(?(a|abs)\.?\)?$": r"\1",
    r"\b(wt|mass)\.?\s*-?%|%\s*\(?(w/w|wt)\)?": "weight_percent",
    r"\b(mol|at)\.?\s*-?%": "mole_percent",
    r"\bvol\.?\s*-?%|%\s*\(?v/v\)?": "volume_percent",
    r"%": " percent",
    r"(°|\bo|\bdeg\.?)\s*C\b|^C$": "degC",  # alone, C is never a coulomb in a lab's table
    r"(?<=g)[ _-]?\(?cat(alyst)?\b\)?": "",  # gcat is a gram
    r"(?<=[A-Za-zμ)])\s*\^?\(?(-\d)\)?": r"^\1",  # g-1
    r"(?<=[A-Za-z])(\d)\b": r"^\1",  # cm2
    r"[·⋅•*]|(?<=[A-Za-z\d])\.(?=[A-Za-zμ])": " ",
    r"^([^/()]+)/([^/()-]+)$": r"\1/(\2)",  # mmol/g h is per gram and per hour
}
# Pint counts angles, cycles and the like as plain numbers too, but they are no shares.
_SHARES = ("percent", "permille", "ppm", "fraction")
_PERCENTAGES = ("weight_percent", "mole_percent", "volume_percent")
_LOOKS_LIKE_UNIT = re.compile(
    r"%|°|℃|[^\W\d]\s*/\s*\S|[^\W\d]\s?\^?[-−⁻][1-3¹²³]|\bvs\b|^a\.?u\.?$|^arb"
)
_REMARK = re.compile(  # such as "at 300 °C" or "RSD %"
    r"^(at |@ ?)?\d+(\.\d+)? ?([°%]|[^\W\d]+$)|\b(r?sd|std|cv|err(or)?|pred\w*|calc\w*)\b",
    re.IGNORECASE,
)
_FORMULA_OR_COUNT = re.compile(r"[A-Z][A-Za-z]?\d\w*|\d+")
LONGEST_UNIT = 60  # characters


class UnitError(ValueError):
    """A unit is not known, or does not measure the same thing as the one wanted."""


class Conversion(NamedTuple):
    """From one unit to another. A difference, such as an error bar, takes the `factor` alone."""

    factor: float = 1.0
    offset: float = 0.0

    def __call__(self, value: float) -> float:
        if self == (1.0, 0.0):
            return value
        return float(f"{value * self.factor + self.offset:.12g}")  # 973.15 K is 700 °C exactly


def _tidy(unit: str) -> str:
    text = unicodedata.normalize("NFKC", unit.replace("º", "°")).replace("−", "-")
    return " ".join(text.split())


@cache
def _registry() -> Any:
    import pint  # takes half a second, so it waits until two units differ

    registry: Any = pint.UnitRegistry()
    for definition in _DEFINITIONS:
        registry.define(definition)
    return registry


@lru_cache(maxsize=1024)
def _parsed(unit: str) -> Any:
    text = _WEIGHED.sub(r"\g<unit>", _PRODUCT.sub(r"\1", _tidy(unit)))
    for spelling, meaning in _SPELLINGS.items():
        text = re.sub(spelling, meaning, text)
    # Pint evaluates powers, so a tower of them, or a long one, would never return.
    is_plain = len(unit) <= LONGEST_UNIT and not re.search(r"\d\d|\d\W*(\^|\*\*)", text)
    try:
        if is_plain and text.strip():
            return _registry().parse_units(text)
    except Exception:  # Pint raises whatever its tokenizer and parser do
        pass
    raise UnitError(f'"{unit}" is not a unit that catloop knows.')


def _product(unit: str) -> str:
    found = _PRODUCT.match(_tidy(unit))
    return (found[2] or found[3]) if found else ""


def _weighed(unit: str) -> str:
    found = _WEIGHED.match(_tidy(unit))
    return found["label"].replace("catalyst", "cat") if found else ""


def with_slashes(unit: str) -> str:
    """Write a unit from a heading such as rate_mmol_gcat_h in the usual way: mmol/gcat/h."""
    if "_" not in unit or "/" in unit or " " in unit:
        return unit
    text = _PRODUCT.sub(r"\1\2", _tidy(unit)).replace("_cat", "cat").replace("_per_", "_")
    text = _WEIGHED.sub(r"\g<unit>\g<label>", text)
    text = re.sub(r"^per_", "1/", text).replace("deg_", "deg")
    return text.replace("_", " " if re.search(r"-\d", text) else "/")


def is_unit(text: str) -> bool:
    """Say whether the text can be read as a unit."""
    try:
        _parsed(text)
    except UnitError:
        return False
    return True


def looks_like_unit(text: str) -> bool:
    """Say whether the text is a unit, even an unknown one such as molCO/molNi, and no remark."""
    if _REMARK.search(text):
        return False
    if _LOOKS_LIKE_UNIT.search(text):
        return True
    return not _FORMULA_OR_COUNT.fullmatch(text) and is_unit(text)


def converts(unit: str, wanted: str) -> bool:
    """Say whether `conversion` would succeed."""
    try:
        conversion(unit, wanted)
    except UnitError:
        return False
    return True


def converts_unchanged(unit: str, other: str) -> bool:
    """Say whether two spellings are the same unit."""
    return converts(unit, other) and conversion(unit, other) == Conversion()


def differs(unit: str, other: str) -> bool:
    """Say whether the two are different units of one quantity, as V and mV are."""
    return converts(unit, other) and conversion(unit, other) != Conversion()


@lru_cache(maxsize=1024)
def conversion(unit: str, wanted: str) -> Conversion:
    """Return what turns a value in `unit` into one in `wanted`, or raise UnitError.

    Units that are spelled alike need no conversion, even if they are not known. Letter case counts,
    since mPa is not MPa. A plain % passes for wt% or mol%, which do not pass for each other.
    """
    if _tidy(unit).replace(" ", "") == _tidy(wanted).replace(" ", ""):
        return Conversion()
    unit_alone, _, reference = unit.partition(" vs")
    wanted_alone, _, wanted_reference = wanted.partition(" vs")
    if reference and reference.strip(". ") == wanted_reference.strip(". "):  # as in mV vs RHE
        return conversion(unit_alone, wanted_alone)
    source, target = _parsed(unit), _parsed(wanted)
    names = {str(source), str(target)}
    if "percent" in names and names.intersection(_PERCENTAGES):
        return Conversion()
    is_odd_share = names.intersection(_SHARES) and any(
        str(parsed) not in _SHARES and "/" not in text
        for text, parsed in ((unit, source), (wanted, target))
    )
    are_of_two_products = len({_product(unit), _product(wanted)} - {""}) > 1
    are_per_two_things = len({_weighed(unit), _weighed(wanted)} - {""}) > 1
    are_labelled_apart = are_of_two_products or are_per_two_things
    if source.dimensionality != target.dimensionality or is_odd_share or are_labelled_apart:
        raise UnitError(f"{unit} cannot be converted to {wanted}.")
    try:
        zero = _registry().Quantity(0.0, source).to(target).magnitude
        one = _registry().Quantity(1.0, source).to(target).magnitude
    except TypeError:  # how Pint refuses to turn a temperature into a difference of two
        raise UnitError(f"{unit} cannot be converted to {wanted}.") from None
    return Conversion(float(f"{one - zero:.12g}"), float(f"{zero:.12g}"))


def is_same_unit(first: str, second: str) -> bool:
    """Say whether two spellings are of one unit, so that values need no conversion."""
    try:
        return conversion(first, second) == Conversion()
    except UnitError:
        return False
