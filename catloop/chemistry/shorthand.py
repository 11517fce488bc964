"""The shorthand of catalysts' names, which looks like a formula and means something else."""

import re

from catloop.chemistry.grammar import NUMBER, NotAFormula, Term, parse_formula

SMALLEST_CODE = 10  # from here on, a number after bare symbols is seldom a count of atoms

_IN_LIGANDS = frozenset({"H", "C", "N", "O", "F", "Cl"})
_BARE_GROUP = re.compile(rf"[(\[](?P<symbols>(?:[A-Z][a-z]?){{2,}})[)\]](?P<amount>{NUMBER})?")
_WITH_RATIO = re.compile(
    r"(?P<symbols>[A-Z][a-z]?(?:[-:/ ]?[A-Z][a-z]?)+)[ =_-]*\(?"
    rf"(?P<ratio>{NUMBER}(?: ?[:/] ?{NUMBER})+)\)?(?P<support> ?(?:[/@]| on )\D.*)?"
)


def with_ratio_as_amounts(name: str) -> str:
    """Respell "CuZn 70:30" or "Cu:Zn = 7:3" as Cu70Zn30. Any other name stays as it is."""
    found = _WITH_RATIO.fullmatch(name)
    if not found:
        return name
    symbols = re.findall(r"[A-Z][a-z]?", found["symbols"])
    shares = [float(share) for share in re.split("[:/]", found["ratio"])]
    is_fraction = re.fullmatch(r"[A-Za-z]+\d+/\d+", name)  # NiFe1/3
    if len(symbols) != len(shares) or "O" in symbols or is_fraction or not any(shares):
        return name
    terms = [
        f"{x}{100 * share / sum(shares):.12f}" for x, share in zip(symbols, shares, strict=True)
    ]
    return "".join(terms) + (found["support"] or "")


def refuse_shorthand(formula: str, terms: list[Term]) -> None:
    """Raise ValueError for CuZnZr631 or (CuZn)0.8Zr0.2. `terms` are the formula's, as parsed."""
    symbols = {symbol for symbol, _ in terms}
    if terms[0][1] is None and not symbols & _IN_LIGANDS:
        for symbol, amount in terms:
            if amount is not None and amount >= SMALLEST_CODE:
                raise ValueError(
                    f'{amount:g} in "{formula}" could be the amount of {symbol}, a percentage, or '
                    "a code for the ratio. Give every element its amount, as in Cu6Zn3Zr1."
                )
    for group in _BARE_GROUP.finditer(formula):
        try:
            inside = {symbol for symbol, _ in parse_formula(group["symbols"])}
        except NotAFormula:
            continue
        sets_ratio = bool(symbols - inside - {"O"}) or "." in (group["amount"] or "")
        if sets_ratio and not inside & _IN_LIGANDS:
            raise ValueError(
                f'the elements of {group[0]} in "{formula}" could share its amount, or each have '
                "it. Give every element its own, as in Cu0.4Zn0.4Zr0.2."
            )
