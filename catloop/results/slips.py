"""Find a best result that is only best because of a slip: a lost prefix, or a stray minus sign."""

from catloop.errors import Problem
from catloop.measurement import EXACT
from catloop.results.entries import Entry
from catloop.spec.objectives import Objective

PREFIX = 1000  # between V and mV, or mmol and µmol
ALIKE_WITHIN = 10  # times, of all the other values; wider data can hold anything
SAME_SIZE_WITHIN = 3  # times, of all the other values, for a sign to be in doubt
FEWEST_OF_ONE_SIGN = 4


def slips_in(entries: list[Entry], name: str, objective: Objective) -> list[Problem]:
    """Return a problem for the table's best value, if undoing a slip puts it among the others.

    A declared `range` is the user's word that its values are possible.
    """
    if objective.goal not in ("max", "min") or any(abs(x) < float("inf") for x in objective.range):
        return []
    values = [
        (each.value, entry)
        for entry in entries
        for _, each in entry.measurements
        if each.property == name and each.qualifier == EXACT and each.value
    ]
    if len(values) < 3:
        return []
    best, entry = (max if objective.goal == "max" else min)(values, key=lambda pair: pair[0])
    others = [value for value, other in values if other is not entry]
    if not others or not (slip := _slip(best, min(others), max(others), len(others))):
        return []
    cause = (
        f"{name} = {best:g} would be the best, but {slip}. Mend it. If it is real, declare a range "
        f"for {name} that holds it."
    )
    return [Problem(cause, entry.row, sheet=entry.sheet)]


def _slip(best: float, low: float, high: float, count: int) -> str:
    """`low` and `high` bound the `count` other values."""
    if low * high <= 0:
        return ""
    least, most = sorted((abs(low), abs(high)))
    if best * low < 0:
        is_telling = count >= FEWEST_OF_ONE_SIGN and most <= SAME_SIZE_WITHIN * least
        fits = least / 2 <= abs(best) <= 2 * most
        return "alone has that sign" if is_telling and fits else ""
    rescaled = (abs(best) * PREFIX, abs(best) / PREFIX)
    if most <= ALIKE_WITHIN * least and any(least / 2 <= x <= 2 * most for x in rescaled):
        return "differs a thousandfold from the others, as if it were in another unit"
    return ""
