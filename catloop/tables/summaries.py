"""Tell the averages and totals in a table from its data."""

import math
import re
import statistics
from collections import Counter
from collections.abc import Collection

from catloop.tables.arithmetic import (
    LARGEST_GROUP,
    MOST_CHECKED,
    Summaries,
    adds_up,
    matches,
)
from catloop.tables.numbers import looks_numeric, stands_for_number
from catloop.tables.sheet import Row
from catloop.tables.text import folded
from catloop.tables.unknown_labels import UnknownLabels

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


def find_summaries(
    rows: list[Row], free_text: Collection[int] = (), names: Collection[str] = ()
) -> Summaries:
    """Find the summary rows, by their labels and by checking their arithmetic.

    Words in the columns of `free_text`, and the folded `names` of levels, are never labels.
    """
    labels = _labels(rows, free_text, names)
    counts = Counter(rows[index][1][column] for index, column in labels.items())
    unknown = UnknownLabels(rows, labels, free_text, names)
    found = unknown.find()
    data = unknown.data
    proven_labels = set()
    for checked, (index, column) in enumerate(sorted(labels.items())):
        number, cells = rows[index]
        label = cells[column]
        if adds_up(rows, data, index, label) if checked < MOST_CHECKED else label in proven_labels:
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
    return matches(cells, above, math.fsum) or (
        lacks_first_cell and matches(cells, above, statistics.fmean)
    )
