"""Numbers that betray another unit, or a code for a missing value."""

import re
from collections.abc import Collection
from contextlib import suppress

from catloop.chemistry.units import conversion, differs
from catloop.results.plan import BlockPlan, Column
from catloop.results.quantities import QuantityReader, bare_numbers
from catloop.spaces.parameters.parameter import Condition
from catloop.spec.objectives import Objective
from catloop.tables.table import Table

Bounds = tuple[float, float]

FAR = 3.0  # times beyond a bound; less is an ordinary earlier result
FAR_FOR_TEMPERATURE = 1.35  # whose scales differ by less than other units do
LEAST_TELLING_PERCENTAGE = 10  # beside a lower limit, values below 1% are ordinary
SLACK = 0.02  # of a bound, so that 473 K fits a range from 200 °C

_USUAL_UNITS = (
    *("K", "°C", "°F", "bar", "MPa", "kPa", "Pa", "psi", "mbar", "h", "min", "s", "V", "mV"),
    *("mL/min", "L/min", "L/h", "%", "fraction", "ppm", "M", "mM", "g", "mg", "mL", "µL"),
    *("mA/cm2", "A/cm2", "mL/g/h", "L/g/h"),
)
_OTHER_SCALES = ("K", "°F")  # a space's bare temperatures are most often in °C
_NINES = re.compile(r"[-−]?9{3,}([.,](9+|25)?0*)?")  # -999, 9999, 999.9 or -999.25


def placeholders_in(column: Column, table: Table) -> set[float]:
    """Return a column's values such as -999 that lie far from all its others, as they are read."""
    cells = table.cells(column.index)
    nines = {cell for cell in cells if "999" in cell and _NINES.fullmatch(cell)}
    if not nines:
        return set()
    reader = QuantityReader(table, column)
    values = {}
    for cell in set(cells):
        with suppress(ValueError):  # which is that row's problem
            values[cell] = reader.value(cell)
    others = [value for cell, value in values.items() if cell not in nines]
    return {
        values[cell]
        for cell in nines & values.keys()
        if (_stands_apart(values[cell], others) if others else not re.fullmatch(r"999\b.*", cell))
    }


def _stands_apart(value: float, others: Collection[float]) -> bool:
    low, high = min(others), max(others)
    if value < 0 <= low:
        return True
    times = 2 if len(others) >= 3 else 10  # one or two others say little of the spread
    gap = max(low - value, value - high)
    return abs(value) > times * max(abs(low), abs(high)) and gap > 3 * (high - low)


def rules_out(unit: str, declared: str, values: Collection[float], bounds: Bounds) -> bool:
    """Say whether a condition's values all fit its bounds as they are, and none would in `unit`."""
    convert = conversion(unit, declared)
    return all(_fits(x, bounds) and not _fits(convert(x), bounds) for x in values)


def refuse_unlikely_conditions(
    column: Column, bounds: Bounds, block: BlockPlan, table: Table
) -> None:
    """Raise DataError for a value far outside the bounds, such as 523 among 200 to 320 °C."""
    values = bare_numbers(column, block, table)
    declared = column.recorded_unit
    place = f'column "{column.heading}"'
    declares = f"{column.name} has values of {bounds[0]:g} to {bounds[1]:g} {declared}".rstrip()
    for value in sorted(values):
        is_code = _NINES.fullmatch(f"{value:g}") and not column.unit
        if is_code and _stands_apart(value, [*bounds, sum(bounds) / 2]):
            raise table.refusal(
                f'{place} has {value:g}, which looks like a code for "no value", since {declares}. '
                "Mend that row. If the value is real, widen the condition to hold it."
            )
    if column.unit or not declared or all(_fits(value, bounds) for value in values):
        return
    for unit in (unit for unit in _USUAL_UNITS if differs(unit, declared)):
        convert = conversion(unit, declared)
        if unit == "°F" and not all(_fits(convert(value), bounds) for value in values):
            continue  # most hot values fit as °F, which few labs use
        far = _far_outside(values, bounds, FAR_FOR_TEMPERATURE if convert.offset else FAR)
        if value := next((value for value in far if _fits(convert(value), bounds)), 0):
            raise table.refusal(
                f"{place} has {value:g}, though {declares}. It would fit as {unit}. Say which unit "
                f'the whole column is in: [results] units = {{ "{column.name}" = "{unit}" }}, or '
                f'"{declared}". If its rows differ, write the unit in their cells.'
            )


def refuse_likely_fractions(
    column: Column, objective: Objective, block: BlockPlan, table: Table
) -> None:
    """Raise DataError for bare values from 0 to 1, where a percentage such as 80 is wanted."""
    if column.unit or column.recorded_unit != "%":
        return
    aims = (objective.at_least, objective.at_most, objective.goal)
    aim = max((each for each in aims if isinstance(each, int | float)), default=0)
    if aim < LEAST_TELLING_PERCENTAGE:
        return
    cells = table.cells(column.index)
    if "%" in "".join(cells):  # then each bare number is its own row's problem
        return
    with suppress(ValueError):
        if cells and table.quantity(cells[0], column.index)[0] > 1:  # spares reading them all
            return
    values = bare_numbers(column, block, table)
    if any(values) and all(0 <= value <= 1 for value in values):
        raise table.refusal(
            f'column "{column.heading}" has only values from 0 to 1, though {column.name} is in % '
            f"and is held against {aim:g}. Say which they are: [results] units = "
            f'{{ "{column.name}" = "fraction" }}, or "%".'
        )


def _fits(value: float, bounds: Bounds) -> bool:
    low, high = bounds
    return low - SLACK * abs(low) <= value <= high + SLACK * abs(high)


def _far_outside(values: Collection[float], bounds: Bounds, factor: float) -> list[float]:
    """A series that starts within the bounds, and leaves them step by step, is not far."""
    low, high = sorted(map(abs, bounds))
    if bounds[0] <= 0 <= bounds[1]:
        low = 0
    sizes = sorted(map(abs, values))
    if any(_fits(value, bounds) for value in values):
        for size in sizes:
            if high < size <= high * factor:
                high = size
        for size in reversed(sizes):
            if low / factor <= size < low:
                low = size
    return sorted(x for x in values if x and not low / factor <= abs(x) <= high * factor)


def refuse_other_scale(column: Column, condition: Condition, table: Table) -> None:
    """A condition with no declared unit takes the file's, but only if the values fit the space."""
    offered = set(condition.codes.tolist())
    values = set()
    for cell in set(table.cells(column.index)):
        with suppress(ValueError):  # which is that row's problem
            values.add(table.quantity(cell, column.index)[0])
    low, high = min(offered), max(offered)
    if column.unit in _OTHER_SCALES:
        fits = values <= offered
    else:
        fits = any(low <= value <= high for value in values)
    if values and not fits:
        raise table.refusal(
            f'column "{column.heading}" is in {column.unit}, but {column.name} declares no unit, '
            f"and its values of {low:g} to {high:g} may be in another. Declare its unit under "
            f"[space.conditions]; or, if that is {column.unit}, set [results] units = "
            f'{{ "{column.name}" = "{column.unit}" }}.'
        )
