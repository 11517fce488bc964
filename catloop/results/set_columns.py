"""Tell a column that somebody set from one that was measured, counted or freely written.

A heading decides where it is plain. Otherwise the cells do: settings are names, or numbers that are
round or that recur.
"""

import re
from collections import Counter
from contextlib import suppress
from decimal import Decimal
from itertools import islice, pairwise

from catloop.chemistry.grammar import parse_formula
from catloop.results import headings
from catloop.results.plan import Column
from catloop.tables.numbers import starts_as_number
from catloop.tables.table import Table
from catloop.tables.text import MISSING, folded, split_unit

MOST_SETTINGS = 30  # different numbers in one column
FEWEST_IN_SCATTER = 5  # different numbers, from which it shows that they leave no gaps
SCATTER = 0.1  # numbers that are all within this share of each other may be one value, measured
LONGEST_NAME = 3  # words; anything longer is a remark
CELLS_JUDGED = 200

_BOOKKEEPING = re.compile(
    r"rep(s|l|licates?|licas?|eats?|etitions?)?|trials?|entry|ids?|no|nr"
    r"|index|label|(bar)?code|batch|lot|inj(ection)?|versuch|wdh|essai|ensayo"
    r"|dated?|day|week|month|year|timestamp|datum|fecha|日期"
    r"|operator|analyst|chemist|user|author|student|person|technician|initials|by|who|lab"
    r"|bearbeiter(in)?|op[ée]rateur|operador|channel|instrument|rig|setup"
    r"|pos(ition)?|well|plate|vial|rack|row|col|file(name)?|path|notebook|eln|page|ref(erence)?|doi"
    r"|notes?|remarks?|comment\w*|observ\w*|description|reason|role|info|colou?r|appearance"
    r"|bemerkung(en)?|kommentar|notiz(en)?|remarques?|notas?|备注|qc|valid|quality|check(ed)?"
)
_LABELS_ALONE = re.compile(r"(run|exp(t|eriment)?|test|sample|probe|reactor)s?(name|number|#)?")
_MEASURED = re.compile(
    r"bet|ssa|ecsa|area|size|diameter|pore|dispersion|conv(ersion)?|sel(ectivity)?|yield|balance"
    r"|activity|to[fn]|sty|efficiency|ee|purity|recovery|slope|peak|signal|counts|measured"
    r"|sd|std|stdev|rsd|err(or)?|uncertainty|pred(icted)?|rt|retention"
)
_CHOICES = re.compile(
    r"substrate|ligand|additive|base|acid|oxidant|reagent|precursor|dopant|carrier|zeolite|product"
)
_COUNTED_SETTINGS = re.compile(r"eq(uivs?|uivalents?)?|cycles|recycles?|reuses?|layers|scans")
_DATE_OR_TIME = re.compile(
    r"\d{1,4}([-./])\d{1,2}\1\d{1,4}([ T].*)?|([01]?\d|2[0-3]):[0-5]\d(:\d\d)?( ?[ap]m)?"
    r"|(\d{1,2}[-. ]+)?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-., \d]*",
    re.IGNORECASE,
)
_RATIO = re.compile(r"\d+(:\d+)+")
_PLACE = re.compile(r"[A-Pa-p]?\d{0,3}|[Rr#]\d+|[IVX]{1,4}")  # a well, or a replicate's letter
_SERIAL_END = re.compile(r"(\d+[a-z]?|[-_ ][A-Za-z])(\.\w{1,4})?\)?$")  # of KM-12b or run_3.csv


def names_choice(heading: str) -> bool:
    """Say whether names under this heading are choices, such as supports or ligands."""
    is_named = headings.names_setting(heading) or _has_word(heading, _CHOICES)
    return is_named and not _has_word(heading, _MEASURED) and not _is_bookkeeping(heading)


def holds_settings(column: Column, table: Table) -> bool:
    """Say whether rows that differ in this column may be different experiments."""
    heading = column.heading
    is_condition = headings.names_condition(heading)
    if headings.counts_rows(heading):
        return False
    counts = Counter(table.cells(column.index))
    judged = list(islice((x for x in counts if x.casefold() not in MISSING), CELLS_JUDGED))
    if len(counts) < 2 or not judged:
        return False
    is_ratio = "ratio" in heading.casefold() and all(map(_RATIO.fullmatch, judged))
    if 2 * sum(bool(_DATE_OR_TIME.fullmatch(x)) for x in judged) > len(judged) and not is_ratio:
        return False
    are_numbers = 2 * sum(map(starts_as_number, judged)) > len(judged)
    if names_choice(heading) or (is_condition and are_numbers):
        return True
    if are_numbers and _has_word(heading, _MEASURED):
        return False
    unit = table.unit_under(column.index) or split_unit(heading)[1]
    if _is_bookkeeping(heading) and not (are_numbers and unit):
        return False
    recurs = all(counts[cell] > 1 for cell in judged)
    numbers = _numbers(judged, column, table)
    if 2 * len(numbers) <= len(judged):
        return _are_names(judged, are_unique=all(counts[cell] == 1 for cell in judged))
    if _has_word(heading, _COUNTED_SETTINGS):
        return True
    if len(judged) > MOST_SETTINGS or headings.names_gas(heading):
        return False
    values = sorted(set(numbers))
    is_quantity = bool(unit) or headings.names_amount(heading)
    if _count_up(values) and not is_quantity:
        return False
    return not _scatter(values) and (recurs or _are_round(values))


def _is_bookkeeping(heading: str) -> bool:
    """Headings such as "Sample name" and "Date of test" are, but "Sample state" is not."""
    return _has_word(heading, _BOOKKEEPING) or bool(_LABELS_ALONE.fullmatch(folded(heading)))


def _has_word(heading: str, pattern: re.Pattern[str]) -> bool:
    name = split_unit(heading)[0]
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name))
    return any(pattern.fullmatch(word.casefold()) for word in words)


def _numbers(cells: list[str], column: Column, table: Table) -> list[Decimal]:
    numbers = []
    for cell in filter(starts_as_number, cells):
        with suppress(ValueError):
            value, unit = table.quantity(cell, column.index)
            if not unit or " " in cell or not unit.isalpha():  # 1a is a name
                numbers.append(Decimal(f"{value:.12g}").normalize())
    return numbers


def _count_up(values: list[Decimal]) -> bool:
    """Say whether rising values are whole numbers in a row, as those of runs or replicates are."""
    steps_by_one = all(high - low == 1 for low, high in pairwise(values))
    return len(values) > 1 and steps_by_one and values[0] == int(values[0])


def _scatter(values: list[Decimal]) -> bool:
    """Say whether rising values lie as readings do: close together, or with hardly a gap."""
    if len(values) < 2:
        return False
    span = values[-1] - values[0]
    last_digit = Decimal(10) ** min(0, *(int(value.as_tuple().exponent) for value in values))
    if last_digit == 1 and all(value % 5 == 0 for value in values):
        return False
    is_close = span < Decimal(SCATTER) * max(map(abs, values))
    return is_close or (len(values) >= FEWEST_IN_SCATTER and span / last_digit < 1.5 * len(values))


def _are_round(values: list[Decimal]) -> bool:
    """Say whether all are numbers such as 3, 0.1, 250 or 5000, or several are whole tens."""
    digits = [value.as_tuple().digits for value in values]
    if all(len(each) == 1 or each[1:] in ((5,), (2, 5), (7, 5)) for each in digits):
        return True
    return len(values) > 2 and all(value % 10 == 0 for value in values)


def _are_names(cells: list[str], *, are_unique: bool) -> bool:
    """Say whether texts name things, rather than remark on rows or label them one by one."""
    if 2 * sum(len(cell.split()) > LONGEST_NAME for cell in cells) >= len(cells):
        return False
    if all(map(_is_compound, cells)):
        return True
    if all(map(_PLACE.fullmatch, cells)):
        return False
    return not (are_unique and len(cells) > 1 and all(map(_SERIAL_END.search, cells)))


def _is_compound(cell: str) -> bool:
    with suppress(ValueError):
        terms = parse_formula(cell)
        return len(terms) > 1 and all((amount or 1) < 10 for _, amount in terms)
    return False
