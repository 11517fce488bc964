"""What a row says that a sample really was, where that differs from the plan."""

import math
from collections.abc import Mapping

from catloop.canonical import Level, spelled
from catloop.results.entries import Entry, NamedComposition
from catloop.spaces.candidate import Candidate

WEIGHING_SLACK = 0.02  # of a sample's total, allowed however small the planned amount
HINT_WITHIN = 0.002  # so that 973 K is 700 °C
ROUNDING = 1e-4  # a spreadsheet may show, and save, fewer digits than the plan has


def stated_inputs(entry: Entry, planned: Candidate, made: Candidate) -> Candidate:
    """Return the sample as the row has it. What the row leaves blank stays as it was `made`."""
    if planned.structure:  # a structure is made exactly
        return planned
    if not (entry.sample_id or entry.by_position):
        return entry.candidate()
    amounts = dict(made.composition)
    for name, amount in entry.amounts.items():
        known = (made.composition.get(name, 0.0), planned.composition.get(name, 0.0))
        amounts[name] = next((x for x in known if _is_same(amount, x)), amount)
    conditions = dict(made.conditions)
    for name, value in entry.conditions.items():
        recorded = (x.conditions[name] for x in (made, planned) if name in x.conditions)
        conditions[name] = next((x for x in recorded if _is_same(value, x)), value)
    return Candidate.of(amounts, conditions)


def with_conditions_of(candidate: Candidate, fuller: Candidate) -> Candidate:
    """Fill in the conditions that a candidate lacks, since it is older than they are."""
    if candidate.structure or fuller.conditions.keys() <= candidate.conditions.keys():
        return candidate
    return Candidate.of(candidate.composition, fuller.conditions | candidate.conditions)


def against_hints(entry: Entry, made: Candidate) -> str:
    """Say so if the file mentions values of a condition, and none of them is the sample's."""
    for name, values in (entry.hints or {}).items():
        own = made.conditions.get(name)
        if not isinstance(own, float) or not values.isdisjoint(made.conditions.values()):
            continue  # it may be the value of another condition with the same unit
        if not any(math.isclose(own, value, rel_tol=HINT_WITHIN) for value in values):
            return (
                f"the file mentions {min(values):g}, but the sample has {name} = {own:g}. Give the "
                f'real value in a column "{name}". If the mention is of something else, '
                "reword it, or list its column under [results] ignore."
            )
    return ""


def far_from_plan(
    stated: Candidate, planned: Candidate, tolerance: float
) -> tuple[str, str] | None:
    """Return an input that is off by more than `tolerance`, a share of its plan, and the cause."""
    slack = WEIGHING_SLACK * sum(planned.composition.values())
    names = {**planned.composition, **stated.composition}
    amounts = {name: stated.composition.get(name, 0.0) for name in names}
    plans = {name: planned.composition.get(name, 0.0) for name in names}
    return _first_far(amounts, plans, tolerance, slack) or _first_far(
        stated.conditions, planned.conditions, tolerance, 0.0
    )


def fits_name(reading: NamedComposition, candidate: Candidate, tolerance: float) -> bool:
    """Say whether a name gives the candidate's elements, and any amounts within `tolerance`."""
    amounts = candidate.composition
    if not reading.elements <= amounts.keys() or not amounts.keys() <= reading.mentioned:
        return False
    if not reading.amounts:
        return True
    scale = 1.0
    if reading.is_ratio:
        scale = sum(amounts[name] for name in reading.elements) / sum(reading.amounts.values())
    named = {name: reading.amounts[name] * scale for name in reading.elements}
    return not _first_far(named, amounts, tolerance, WEIGHING_SLACK * sum(amounts.values()))


def _first_far(
    values: Mapping[str, Level], plans: Mapping[str, Level], tolerance: float, slack: float
) -> tuple[str, str] | None:
    for name, value in values.items():
        plan = plans.get(name, value)
        if isinstance(value, str) or isinstance(plan, str) or not plan:
            is_near = value == plan
        else:
            is_near = abs(value - plan) <= max(tolerance * abs(plan), slack) * (1 + 1e-9)
        if not is_near:
            return name, f"{spelled(value)} is far from the {spelled(plan)} planned"
    return None


def _is_same(given: Level, recorded: Level) -> bool:
    if isinstance(given, str) or isinstance(recorded, str):
        return given == recorded
    return abs(given - recorded) <= ROUNDING * abs(recorded)
