"""Tell the averages and totals in a table from its data."""

import math
import re
import statistics
from bisect import bisect
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import NamedTuple

from catloop.tables.numbers import Marks, TypedNumber, looks_numeric, stands_for_number, to_number
from catloop.tables.sheet import Row
from catloop.tables.text import folded

LARGEST_GROUP = 12  # replicates that a row in the middle of a table may sum up
MOST_CHECKED = 200  # rows of one table whose arithmetic is checked

_CLEAR_WORDS = (
    r"(grand |sub-? ?)?totals?|sum|averages?|avg|mean|median|st(an)?d(ard)?\.? ?(dev(iation)?|"
    r"err(or)?)|st\.? ?dev|variance|mittelwert|summe|gesamt|moyenne|promedio|平均值?|合[计計]"
)
_SHORT_WORDS = (  # which have other meanings too: SD is also spray-dried
    r"s\.?d|std|sem?|%? ?(rsd|cv) ?%?|σ|ø|±|min(imum)?|max(imum)?|count|n|range|best|worst"
)
_LABEL = re.compile(
    rf"(?P<clear>{_CLEAR_WORDS})[.:]?(\s*(of\b|all\b|values?\b|[(±+]).*)?"
    rf"|(?P<short>{_SHORT_WORDS})[.:]?(\s*\(.*\))?"
    rf"|(?P<within>(\S+\s+){{0,2}}\(?({_CLEAR_WORDS})\)?[.:]?(\s+\S+)?)",  # "Ni-Fe mean"
    re.IGNORECASE,
)
_ANY_MARK = Marks(frozenset(".,"))


def _deviation(values: Sequence[float], lost_degrees: int = 1) -> float:
    mean = statistics.fmean(values)
    return math.sqrt(sum((value - mean) ** 2 for value in values) / (len(values) - lost_degrees))


_STATISTICS: dict[str, list[Callable[[Sequence[float]], float]]] = {
    r"total|sum|gesamt|合": [math.fsum],
    r"av|mean|ø|mittel|moy|prom|平": [statistics.fmean],
    r"median": [statistics.median],
    r"min": [min],
    r"max": [max],
    r"dev|s\.?d|std|σ": [_deviation, lambda values: _deviation(values, lost_degrees=0)],
    r"err|^se": [lambda values: _deviation(values) / math.sqrt(len(values))],
}


class Summaries(NamedTuple):
    """Rows by their numbers, each with its label. The `doubtful` may be data or summaries."""

    certain: dict[int, str]
    doubtful: dict[int, str]


def find_summaries(
    rows: list[Row], free_text: Collection[int] = (), names: Collection[str] = ()
) -> Summaries:
    """Find the summary rows, by their labels and by checking their arithmetic.

    Words in the columns of `free_text`, and the folded `names` of levels, are never labels.
    """
    labels = _labels(rows, free_text, names)
    counts = Counter(rows[index][1][column] for index, column in labels.items())
    data = [index for index in range(len(rows)) if index not in labels]
    found = Summaries({}, {})
    proven_labels = set()
    for checked, (index, column) in enumerate(sorted(labels.items())):
        number, cells = rows[index]
        label = cells[column]
        if _adds_up(rows, data, index, label) if checked < MOST_CHECKED else label in proven_labels:
            found.certain[number] = label
            proven_labels.add(label)
            continue
        if not any(map(stands_for_number, cells[column:])):  # a word after the numbers describes
            continue
        kind = _kind_of(label)
        has_own_name = any(
            cell and not stands_for_number(cell)
            for other, cell in enumerate(cells)
            if other != column and other not in free_text
        )
        is_closing = bool(data) and index > data[-1] and counts[label] == 1 and not has_own_name
        usual_cells = [rows[other][1][column] for other in data[:LARGEST_GROUP]]
        is_among_numbers = bool(data) and all(not x or looks_numeric(x) for x in usual_cells)
        follows_summary = index > 0 and rows[index - 1][0] in found.certain
        if kind != "within" and (
            (is_closing and (kind == "clear" or follows_summary))
            or (is_among_numbers and not has_own_name)
        ):
            found.certain[number] = label
        elif kind != "short" or is_closing or follows_summary:
            found.doubtful[number] = label
    if _ends_with_bare_total(rows, data):
        found.certain[rows[-1][0]] = "total"
    return found


def _kind_of(label: str) -> str:
    """Return the group of `_LABEL` that a label matches."""
    found = _LABEL.fullmatch(label)
    return next(kind for kind in ("clear", "short", "within") if found and found[kind])


def _labels(rows: list[Row], free_text: Collection[int], names: Collection[str]) -> dict[int, int]:
    """For the index of each row that has a summary's label, the label's column."""
    labels: dict[int, int] = {}
    for column, cells in enumerate(zip(*(cells for _, cells in rows), strict=True)):
        if column in free_text:
            continue
        words = {
            cell
            for cell in set(cells)
            if not cell[-1:].isdigit() and _LABEL.fullmatch(cell) and folded(cell) not in names
        }
        if words:
            labels = {index: column for index, cell in enumerate(cells) if cell in words} | labels
    return labels


def _ends_with_bare_total(rows: list[Row], data: list[int]) -> bool:
    """A total needs no known label if it lacks what all other rows have, or stands apart."""
    if len(data) < 3 or data[-1] != len(rows) - 1:
        return False
    number, cells = rows[-1]
    first_cells = [rows[index][1][0] for index in data[:-1]]
    if cells[0]:  # a label in any language shows among run numbers
        lacks_first_cell = not looks_numeric(cells[0]) and all(map(looks_numeric, first_cells))
    else:
        lacks_first_cell = all(first_cells)
    stands_apart = number - rows[-2][0] > 1 and rows[-2][0] - rows[0][0] == len(rows) - 2
    if not (lacks_first_cell or stands_apart) or any(x and not looks_numeric(x) for x in cells[1:]):
        return False
    above = [rows[index][1] for index in data[:-1]]
    return _matches(cells, above, math.fsum) or (
        lacks_first_cell and _matches(cells, above, statistics.fmean)
    )


def _adds_up(rows: list[Row], data: list[int], index: int, label: str) -> bool:
    """Say whether the row holds its statistic of all rows above, or of the last few."""
    count = bisect(data, index)
    sizes = [*range(2, min(count, LARGEST_GROUP) + 1)]
    if LARGEST_GROUP < count == len(data):
        sizes.append(count)
    groups = [[rows[other][1] for other in data[count - size : count]] for size in sizes]
    return any(
        _matches(rows[index][1], group, statistic)
        for words, functions in _STATISTICS.items()
        if re.search(words, label.casefold())
        for statistic in functions
        for group in groups
    )


def _matches(
    cells: list[str], group: list[list[str]], statistic: Callable[[Sequence[float]], float]
) -> bool:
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
