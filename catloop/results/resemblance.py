"""Headings that resemble an objective or condition: take them, ask about them, or suggest them."""

import re
import unicodedata
from difflib import SequenceMatcher

from catloop.chemistry.units import converts, is_unit, looks_like_unit
from catloop.errors import suggestion
from catloop.results.heading_units import without_conditions
from catloop.results.headings import (
    counts_rows,
    is_bare_uncertainty,
    is_uncertainty_of,
    says_not_measured,
)
from catloop.results.names import ReadingContext
from catloop.results.plan import BlockPlan, Column, ColumnRole
from catloop.results.spare import holds_amounts, spare_columns
from catloop.tables.table import Table
from catloop.tables.text import folded, split_unit

SHORTEST_ABBREVIATION = 3  # letters, as in "sel"
LEAST_LIKENESS = 0.85  # of a mistyped word to the right one

# A chemical formula, or a name such as T50, is one word.
_WORD = re.compile(r"[A-Z]?[a-z]{3,}|(?:[A-Z][a-z]?(?![a-z])\d*)+|[^\W\d_]+\d*|\d+")
# Only words that are known to leave a quantity what it is: "aged" or "CO" would make it another.
_HARMLESS = re.compile(
    r"temp(erature)?|time|duration|pressure|reaction|catalytic|measured|mean|average|value"
    r"|specific|gravimetric|discharge|orr|oer|her|hor|co2rr"
)


def take_longer_headings(block: BlockPlan, table: Table, context: ReadingContext) -> None:
    """Take "ORR mass activity (A/mg)" for mass_activity, if nothing else could be that."""
    objectives, conditions = context.spec.objectives, context.space.schema.conditions
    units = {name: each.unit for name, each in conditions.items()}
    units |= {name: each.unit for name, each in objectives.items()}
    roles = {x: ColumnRole.OBJECTIVE if x in objectives else ColumnRole.CONDITION for x in units}
    rivals = {
        name: _resembling(name, unit, block, table)
        for name, unit in units.items()
        if not block.column(roles[name], name)
    }
    claimed = [column.index for columns in rivals.values() for column in columns]
    for name, columns in rivals.items():
        if len(columns) != 1 or claimed.count(columns[0].index) > 1:
            continue
        column = columns[0]
        if name in context.mapping.columns or not _has_unit(column, units[name], table):
            continue
        heading = column.heading
        if "after" not in heading.casefold():
            heading = without_conditions(heading, units[name])
        before, found, after = _joined(split_unit(heading)[0]).partition(_joined(name))
        # The retention of a capacity is still the retention.
        words = [word for word in before.split() if word not in map(folded, objectives)]
        if found and all(map(_HARMLESS.fullmatch, [*words, *after.split()])):
            column.role = roles[name]
            column.name = name
            column.has_longer_heading = True
            _take_uncertainty(column, block)


def _take_uncertainty(quantity: Column, block: BlockPlan) -> None:
    stem = split_unit(quantity.heading)[0]
    found = [x for x in spare_columns(block) if is_uncertainty_of(x.heading, stem)]
    if len(found) == 1 and not block.column(ColumnRole.UNCERTAINTY, quantity.name):
        found[0].role = ColumnRole.UNCERTAINTY
        found[0].name = quantity.name


def refuse_overlooked_objectives(block: BlockPlan, table: Table, context: ReadingContext) -> None:
    """Raise DataError if an objective has no column, while an unused one resembles it."""
    for name, objective in context.spec.objectives.items():
        if block.column(ColumnRole.OBJECTIVE, name):
            continue
        columns = _resembling(name, objective.unit, block, table)
        if headings := [f'"{x.heading}"' for x in columns if holds_amounts(x, table)]:
            meant = headings[0] if len(headings) == 1 else '"<the heading that is meant>"'
            raise table.refusal(
                f"{name} has no column, but {' or '.join(headings)} could be it. Set [results] "
                f'columns = {{ "{name}" = {meant} }} if so, or ignore = [{", ".join(headings)}] '
                "if not."
            )


def lacks_quantity(name: str, unit: str, block: BlockPlan, table: Table) -> str:
    """Say that an objective or condition has no column, and which one it may be."""
    possible = _possible(unit, block, table)
    with_unit = [column for column in possible if _has_unit(column, unit, table)]
    likely = _resembling(name, unit, block, table) or with_unit
    lacks = f'there is no column "{name}".'
    if not likely:
        return lacks + suggestion(name, [column.heading for column in possible])
    headings = [f'"{column.heading}"' for column in likely]
    meant = headings[0] if len(headings) == 1 else '"<the heading that is meant>"'
    return (
        f"{lacks} If {' or '.join(headings)} is that, set [results] "
        f'columns = {{ "{name}" = {meant} }}.'
    )


def _possible(declared: str, block: BlockPlan, table: Table) -> list[Column]:
    """Return the unused columns that neither their unit nor their words rule out."""
    found = []
    for column in spare_columns(block):
        heading, unit = column.heading, _unit_of(column, table)
        is_spread = any(
            is_bare_uncertainty(word) or word in ("err", "error", "rsd", "deviation")
            for word in _joined(heading).split()[1:]
        )
        is_spread |= "±" in heading or heading.casefold().startswith(("sd ", "std", "error in"))
        if is_spread or says_not_measured(heading) or counts_rows(heading):
            continue
        is_comparable = declared and unit and looks_like_unit(unit) and is_unit(unit)
        if not is_comparable or converts(unit, declared):
            found.append(column)
    return found


def _resembling(name: str, declared: str, block: BlockPlan, table: Table) -> list[Column]:
    stem = split_unit(name)[0]
    alike = {x.index for x in spare_columns(block) if _resembles(x.heading, stem)}
    if not alike:  # which spares the comparing of units
        return []
    return [column for column in _possible(declared, block, table) if column.index in alike]


def _resembles(heading: str, name: str) -> bool:
    """Say whether the heading has all of the name's words, or its initials or last word alone."""
    stem = split_unit(heading)[0]
    words, wanted = _joined(stem).split(), _joined(name).split()
    if not words or not wanted:
        return False
    if len(name) <= 2:  # where the letter case tells Y from y, and FE from Fe
        return name in _WORD.findall(stem)
    if len(wanted) > 1 and stem == "".join(word[0] for word in wanted).upper():
        return True
    if words == wanted[-1:] and len(words[0]) > SHORTEST_ABBREVIATION:
        return True
    pairs = ["".join(words[index : index + 2]) for index in range(len(words))]  # as in "T 50"
    return "".join(wanted) in pairs or all(
        any(_is_same_word(word, each) for word in words) for each in wanted
    )


def _is_same_word(first: str, second: str) -> bool:
    shorter, longer = sorted((first, second), key=len)
    if len(shorter) < SHORTEST_ABBREVIATION or not shorter.isalpha():
        return first == second
    is_mistyped = SequenceMatcher(None, first, second).ratio() >= LEAST_LIKENESS
    return longer.startswith(shorter) or (is_mistyped and first[0] == second[0])


def _joined(text: str) -> str:
    """Return the words in lower case, with a space on both sides of each."""
    words = _WORD.findall(unicodedata.normalize("NFKC", text))  # T₅₀ is T50
    return f" {' '.join(words).casefold()} "


def _unit_of(column: Column, table: Table) -> str:
    return table.unit_under(column.index) or split_unit(column.heading)[1]


def _has_unit(column: Column, declared: str, table: Table) -> bool:
    unit = _unit_of(column, table)
    return bool(unit and declared) and converts(unit, declared)
