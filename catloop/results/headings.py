"""What the words of a heading suggest about a column that no setting names."""

import re

from catloop.tables.text import folded, split_unit, splits

_GAS = re.compile(
    r"CO|CO2|CH4|H2|O2|N2|N2O|NO[2x]?|NH3|H2O|H2S|SO2|HF|C\dH\d+|C2\+?", re.IGNORECASE
)
_COUNTER = re.compile(
    r"(run|entry|exp(eriment)?\.?|sample|row|index|date|batch|cycle|iteration|rep(licate)?)?"
    r"(no\.?|nr\.?|number|id|#)?|unnamed:\d+"
)
_CONDITION_WORDS = re.compile(
    r"temp.*|t|tr|trxn|time|tos|duration|hours?|press.*|p|flow(rate)?|[glw]hsv|sv|velocity"
    r"|potential|voltage|bias|current|ph|ratio|feed|calcin.*|reduc.*|conc|concentration"
    r"|loading|humidity|rpm|wavelength"
)
_CONDITION_UNITS = re.compile(
    r"[°º] ?[CF]|℃|deg ?C|K|h|hr?s?|min|s|m?bar|atm|[kM]?Pa|psi|sccm|mL/min"
)
_SETTING_WORDS = re.compile(r"support|feed|gas|atmosphere|solvent|electrolyte|method|promoter")
_NOT_MEASURED_WORDS = re.compile(
    r"predict\w*|planned|expected|targets?|simulated|excluded|discarded|wrong|old|literature"
)
_LOADING_WORDS = re.compile(r"load(ing)?s?|amounts?|contents?")
_AMOUNT_WORDS = re.compile(r"wt|mol|mmol|at|frac(tion)?|ratio|[xwm]")
_UNIT_WORDS = r"(?<![a-z])(units?|uom|einheit(en)?|unit[éà]s?|unidad(es?)?|eenheid)(?![a-z])|单位"
_UNCERTAINTY = (
    r"s\.?d\.?|std|st(an)?d(ard)?\.?dev(iation)?\.?|st\.?dev|sem?|st(an)?d(ard)?\.?err(or)?"
    r"|sigma|σ|uncertainty|unc|±|\+/"
)


def words_of(heading: str) -> list[str]:
    """Return a heading's runs of letters: "ReactionTemp_2" gives Reaction and Temp."""
    return re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", heading)


def _has_word(heading: str, pattern: re.Pattern[str]) -> bool:
    return any(pattern.fullmatch(word.casefold()) for word in words_of(heading))


def names_gas(heading: str) -> bool:
    """Say whether the heading is a product of gas analysis, such as "CO2 (%)"."""
    return _GAS.fullmatch(split_unit(heading)[0]) is not None


def counts_rows(heading: str) -> bool:
    """Say whether the heading is one such as "Run no." or "ID"."""
    return bool(heading) and _COUNTER.fullmatch(folded(heading)) is not None


def names_condition(heading: str) -> bool:
    """Say whether numbers under this heading would be a condition, such as a temperature."""
    name, unit = split_unit(heading)
    is_gas_ratio = "/" in name and all(map(_GAS.fullmatch, name.split("/")))
    units = [unit, *(rest for _, rest in splits(heading))]
    has_unit = any(map(_CONDITION_UNITS.fullmatch, units))
    return has_unit or is_gas_ratio or _has_word(name, _CONDITION_WORDS)


def names_setting(heading: str) -> bool:
    """Say whether names under this heading would be a condition, such as a support."""
    return _has_word(heading, _SETTING_WORDS)


def names_loading(heading: str) -> bool:
    """Say whether the heading is one such as "Loading (wt%)"."""
    return _has_word(heading, _LOADING_WORDS)


def names_amount(heading: str) -> bool:
    """Say whether the heading is a loading, or has a word such as wt, mol or ratio."""
    return names_loading(heading) or _has_word(heading, _AMOUNT_WORDS)


def names_unit(text: str) -> bool:
    """Say whether the text has a word for "unit"."""
    return re.search(_UNIT_WORDS, text, re.IGNORECASE) is not None


def says_not_measured(title: str) -> bool:
    """Say whether a table's title is one such as "Predicted" or "Old values"."""
    return _has_word(title, _NOT_MEASURED_WORDS)


def confuses_time_and_temperature(heading: str, name: str) -> bool:
    """Say whether this is "t (h)" for the name T, or "T (K)" for t, though case mostly is free."""
    stem, unit = split_unit(heading)
    if (stem, name) == ("t", "T"):
        return unit in ("h", "min", "s")
    return (stem, name) == ("T", "t") and bool(re.fullmatch(r"K|[°º] ?[CF]|℃", unit))


def says_measured(words: str) -> bool:
    """Say whether the words after a name leave it the measured value, as in "y (mean)"."""
    return words.casefold().rstrip(".") in ("mean", "avg", "average", "measured", "meas", "obs")


def is_bare_uncertainty(heading: str) -> bool:
    """Say whether the heading is only "SD", "±" or the like."""
    return re.fullmatch(_UNCERTAINTY, folded(split_unit(heading)[0])) is not None


def is_uncertainty_of(heading: str, name: str) -> bool:
    """Say whether the heading is one such as "y (sd)", "y_err" or "SD of y", for the name y."""
    word = rf"[(\[,]?({_UNCERTAINTY}|err(or)?)[)\]]?"
    quantity = re.escape(folded(name))
    pattern = rf"{quantity}(\([^()]*\))?{word}|{word}(of)?\(?{quantity}\)?"
    return any(re.fullmatch(pattern, folded(text)) for text in (heading, split_unit(heading)[0]))
