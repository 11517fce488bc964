"""Tell a column that somebody set from one that was measured, counted or freely written.

Settings are names, or numbers that are round or that recur. A heading says how round they must be.
"""

import re
from collections import Counter
from contextlib import suppress
from decimal import Decimal
from enum import Enum, auto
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
FEWEST_TEST_CYCLES = 10

_BOOKKEEPING = re.compile(
    r"rep(s|l|licates?|licas?|eats?|etitions?)?|trials?|entry|ids?|no|nr"
    r"|index|label|(bar)?code|batch|lot|inj(ection)?|versuch|wdh|essai|ensayo"
    r"|dated?|day|week|month|year|timestamp|datum|fecha|日期"
    r"|operator|analyst|chemist|user|author|student|person|technician|initials|by|who|lab"
    r"|bearbeiter(in)?|op[ée]rateur|operador|channel|instrument|rig|setup"
    r"|cycler|potentiostat|tester|analy[sz]er|station|glovebox|equipment|machine|holder"
    r"|pos(ition)?|well|plate|vial|rack|row|col|file(name)?|path|notebook|eln|page|ref(erence)?|doi"
    r"|notes?|remarks?|comment\w*|observ\w*|description|reason|role|info|colou?r|appearance"
    r"|bemerkung(en)?|kommentar|notiz(en)?|remarques?|notas?|备注|qc|valid|quality|check(ed)?"
)
_LABELS_ALONE = re.compile(r"(run|exp(t|eriment)?|test|sample|probe|reactor)s?(name|number|#)?")
_MEASURED = re.compile(
    r"bet|ssa|ecsa|area|size|diameter|pore|dispersion|conv(ersion)?|sel(ectivity)?|yield|balance"
    r"|activity|to[fn]|sty|efficiency|ee|purity|recovery|slope|peak|signal|counts|measured"
    r"|sd|std|stdev|rsd|err(or)?|uncertainty|pred(icted)?|rt|retention"
    r"|capacity|resistance|impedance|rct|rs|oc[vp]|onset|overpotential|tafel"
)
_ANALYSES = re.compile(r"p?xrd|xps|xrf|tem|icp|ed[sx]|raman|ftir|nmr|morphology|impurit(y|ies)")
_LIGHT_OFF = re.compile(r"T[ _]?\d\d(0|\b|_)")  # T10 or T90
_CYCLE = re.compile(r"cycle(no\.?|nr\.?|number|#)?")
_FINE_SETTINGS = re.compile(r"cutoff|cut|ucv|lcv|voltage|potential|bias|ph")  # set in small steps
_STATES = frozenset(
    {"fresh", "aged", "spent", "used", "pristine", "cycled", "regenerated", "poisoned", "sulfated"}
    | {"calcined", "uncalcined", "reduced", "annealed", "activated", "before", "after"}
    | {"initial", "final", "bol", "eol", "ast", "adt", "coated", "uncoated", "washed", "unwashed"}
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


class Evidence(Enum):
    """How much a column looks set. Weak evidence counts only where the results disagree too."""

    NONE = auto()
    WEAK = auto()
    STRONG = auto()


def names_choice(heading: str) -> bool:
    """Say whether names under this heading are choices, such as supports or ligands."""
    is_named = headings.names_setting(heading) or _has_word(heading, _CHOICES)
    return is_named and not _has_word(heading, _MEASURED) and not _is_bookkeeping(heading)


def evidence_of_settings(column: Column, table: Table) -> Evidence:
    """Say how likely it is that rows which differ in this column are different experiments."""
    heading = column.heading
    counts_cycles = bool(_CYCLE.fullmatch(folded(heading)))
    if headings.counts_rows(heading) and not counts_cycles:
        return Evidence.NONE
    counts = Counter(table.cells(column.index))
    judged = list(islice((x for x in counts if x.casefold() not in MISSING), CELLS_JUDGED))
    if len(counts) < 2 or not judged:
        return Evidence.NONE
    is_ratio = "ratio" in heading.casefold() and all(map(_RATIO.fullmatch, judged))
    if 2 * sum(bool(_DATE_OR_TIME.fullmatch(x)) for x in judged) > len(judged) and not is_ratio:
        return Evidence.NONE
    if names_choice(heading):
        return Evidence.STRONG
    are_numbers = 2 * sum(map(starts_as_number, judged)) > len(judged)
    recurs = all(counts[cell] > 1 for cell in judged)
    numbers = _numbers(judged, column, table)
    values = sorted(set(numbers))
    if counts_cycles:
        return _of_cycles(values)
    if are_numbers and _LIGHT_OFF.match(heading):
        return Evidence.NONE
    if are_numbers and (headings.names_condition(heading) or _has_word(heading, _FINE_SETTINGS)):
        return _of_condition(heading, values, recurs=recurs)
    if _has_word(heading, _ANALYSES) or (are_numbers and _has_word(heading, _MEASURED)):
        return Evidence.NONE
    unit = table.unit_under(column.index) or split_unit(heading)[1]
    if _is_bookkeeping(heading) and not (are_numbers and unit):
        return Evidence.NONE
    if 2 * len(numbers) <= len(judged):
        return _of_texts(judged, are_unique=all(counts[cell] == 1 for cell in judged))
    if _has_word(heading, _COUNTED_SETTINGS) and (not unit or _are_round(values)):
        return Evidence.STRONG
    if len(judged) > MOST_SETTINGS or headings.names_gas(heading):
        return Evidence.NONE
    if _count_up(values) and not (unit or headings.names_amount(heading)):
        return Evidence.NONE
    return _of_numbers(values, recurs=recurs)


def labels_samples(heading: str) -> bool:
    """Say whether the heading is one such as "Sample" or "Run ID"."""
    text = folded(heading)
    return headings.counts_rows(heading) or bool(
        _LABELS_ALONE.fullmatch(text) or text in ("name", "label", "cell", "electrode")
    )


def states_in(label: str) -> frozenset[str]:
    """Return the words of a label that tell a sample's state, such as "aged" in "A aged"."""
    return _STATES.intersection(word.casefold() for word in headings.words_of(label))


def _of_cycles(values: list[Decimal]) -> Evidence:
    """Cycles 1 and 100 are those of a test. Cycles 1, 2 and 3 may be those of a campaign."""
    if not values or values[-1] < FEWEST_TEST_CYCLES:
        return Evidence.NONE
    return Evidence.STRONG if values[-1] > 3 * len(values) else Evidence.WEAK


def _of_condition(heading: str, values: list[Decimal], *, recurs: bool) -> Evidence:
    """Under such a heading, a temperature or a loading may still be one that was measured."""
    if recurs or len(values) < 2:
        return Evidence.STRONG
    in_celsius = [Decimal(int(value) - 273) for value in values]
    if any(
        all(int(x) == x and (int(x) % 10 == 0 or int(x) % 25 == 0) for x in each)
        for each in (values, in_celsius)
    ):
        return Evidence.STRONG
    is_fine = _has_word(heading, _FINE_SETTINGS) and not _has_word(heading, _MEASURED)
    if is_fine and all(20 * value == int(20 * value) for value in values):
        return Evidence.STRONG
    is_short = all(_digits(value) <= 2 or float(value) % 5 == 0 for value in values)
    if is_short and not _lie_close(values):
        return Evidence.STRONG
    return Evidence.NONE if _has_word(heading, _MEASURED) else Evidence.WEAK


def _of_numbers(values: list[Decimal], *, recurs: bool) -> Evidence:
    """Judge rising values under a heading that says nothing."""
    if not _scatter(values) and (recurs or _are_round(values)):
        return Evidence.WEAK if _lie_close(values) and not recurs else Evidence.STRONG
    is_short = len(values) == 2 and all(_digits(value) <= 2 for value in values)
    return Evidence.WEAK if is_short else Evidence.NONE


def _of_texts(cells: list[str], *, are_unique: bool) -> Evidence:
    if not _are_names(cells, are_unique=are_unique):
        return Evidence.NONE
    stems = {cell.rstrip("0123456789") for cell in cells}
    are_numbered = all(re.search(r"(?<!\d)\d\d?$", cell) for cell in cells)
    is_serial = are_numbered and len(cells) > len(stems) == 1  # as GC1 and GC2 are
    return Evidence.WEAK if is_serial and not all(map(_is_compound, cells)) else Evidence.STRONG


def _digits(value: Decimal) -> int:
    return len(value.as_tuple().digits)


def _lie_close(values: list[Decimal]) -> bool:
    """Say whether most rising values have a neighbour as near as a repeated reading would be."""
    near = {
        value
        for low, high in pairwise(values)
        if high - low <= Decimal(str(SCATTER)) * max(abs(low), abs(high))
        for value in (low, high)
    }
    return 2 * len(near) > len(values)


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
