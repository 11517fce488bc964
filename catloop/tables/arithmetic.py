"""Check whether a row of a table holds a statistic of the rows above it."""

import math
import re
import statistics
from bisect import bisect
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from catloop.tables.numbers import Marks, TypedNumber, to_number
from catloop.tables.sheet import Row

LARGEST_GROUP = 12  # replicates that a row in the middle of a table may sum up
MOST_CHECKED = 200  # rows of one table whose arithmetic is checked

Statistic = Callable[[Sequence[float]], float]

_ANY_MARK = Marks(frozenset(".,"))


def mean(values: Sequence[float]) -> float:
    """Return the arithmetic mean."""
    return statistics.fmean(values)


def _deviation(values: Sequence[float], lost_degrees: int = 1) -> float:
    centre = mean(values)
    return math.sqrt(sum((value - centre) ** 2 for value in values) / (len(values) - lost_degrees))


_STATISTICS: dict[str, list[Statistic]] = {
    r"total|sum|gesamt|合": [math.fsum],
    r"av|mean|ø|mittel|moy|prom|平": [mean],
    r"median": [statistics.median],
    r"min": [min],
    r"max": [max],
    r"dev|s\.?d|std|σ": [_deviation, lambda values: _deviation(values, lost_degrees=0)],
    r"err|^se": [lambda values: _deviation(values) / math.sqrt(len(values))],
}


def _relative_deviation(values: Sequence[float]) -> float:
    centre = mean(values)
    return _deviation(values) / abs(centre) if centre else 0.0


SPREADS: list[Statistic] = [
    _deviation,
    lambda values: _deviation(values, lost_degrees=0),
    lambda values: _deviation(values) / math.sqrt(len(values)),
    lambda values: _deviation(values) ** 2,
    _relative_deviation,
    lambda values: 100 * _relative_deviation(values),
]
ANY_STATISTIC: list[Statistic] = [*SPREADS, mean, statistics.median, math.fsum, min, max, len]


class Summaries(NamedTuple):
    """Rows by their numbers, each with its label. The `doubtful` may be data or summaries."""

    certain: dict[int, str]
    doubtful: dict[int, str]


def groups_above(rows: list[Row], data: list[int], index: int) -> list[list[list[str]]]:
    """List the runs of data that a row may sum up: the last few, or all if it closes the table."""
    count = bisect(data, index)
    sizes = [*range(2, min(count, LARGEST_GROUP) + 1)]
    if count > LARGEST_GROUP and len(rows) - index <= 2 * LARGEST_GROUP:
        sizes.append(count)
    return [[rows[other][1] for other in data[count - size : count]] for size in sizes]


def adds_up(rows: list[Row], data: list[int], index: int, label: str) -> bool:
    """Say whether the row holds its statistic of all rows above, or of the last few."""
    groups = groups_above(rows, data, index)
    return any(
        matches(rows[index][1], group, statistic)
        for words, functions in _STATISTICS.items()
        if re.search(words, label.casefold())
        for statistic in functions
        for group in groups
    )


def matches(cells: list[str], group: list[list[str]], statistic: Statistic) -> bool:
    """Each number must be the statistic of its column, or a copy of a constant one."""
    is_proven = False
    for column, cell in enumerate(cells):
        shown = _value(cell)
        if shown is None:
            continue
        values = [value for row in group if (value := _value(row[column])) is not None]
        if set(values) == {shown}:
            continue
        if len(values) < 2:
            return False
        decimals = re.search(r"[.,](\d+)", cell)
        rounding = 0.51 * 10.0 ** -len(decimals[1]) if decimals else 0
        if not math.isclose(shown, statistic(values), rel_tol=0.005, abs_tol=rounding):
            return False
        is_proven = True
    return is_proven


def _value(cell: str) -> float | None:
    if isinstance(cell, TypedNumber):
        return cell.value
    with suppress(ValueError):
        return to_number(cell.rstrip("% "), _ANY_MARK)
    return None
