"""Find and read a column of ratios, such as 3:1, beside names without amounts, such as PtNi."""

import re
from contextlib import suppress

from catloop.chemistry.bases import MOLE_FRACTION
from catloop.chemistry.formula import Term
from catloop.chemistry.supports import without_stated_support
from catloop.results.headings import words_of
from catloop.results.names import ReadingContext
from catloop.results.plan import BlockPlan, Column, ColumnRole
from catloop.results.spare import holds_amounts, sampled_cells, spare_columns
from catloop.tables.table import Table

_RATIO = re.compile(r"\d+(\.\d+)?( ?[:/] ?\d+(\.\d+)?)+")
_CLOCK_OR_DATE = re.compile(r"\d\d?(:[0-5]\d){1,2}|\d+/\d+/\d+")
_PARTS = re.compile(r"[A-Za-z][A-Za-z\d]*(?: ?[:/] ?[A-Za-z][A-Za-z\d]*)+")  # of "Pt:M ratio"
_ANY_METAL = re.compile(r"(M|Me|TM|X|A|[Mm]etal)\d?|B")
_BY_WEIGHT = frozenset({"wt", "w", "weight", "mass"})
_SHARES = frozenset({"ratio", "ratios", "composition", "stoichiometry", "fraction", "x"})
_PLAIN_WORDS = _SHARES | _BY_WEIGHT | {"at", "atom", "atomic", "mol", "mole", "molar"}
_PLAIN_WORDS |= {"nominal", "metal", "element", "elemental", "alloy", "catalyst", "of"}
_OTHER_MIXTURES = frozenset({"feed", "gas", "solvent", "ink", "slurry", "dilution", "split"})


def holds_ratios(column: Column, table: Table) -> bool:
    """Say whether a column mostly holds ratios such as 3:1."""
    cells = sampled_cells(column, table)
    return 2 * sum(bool(_RATIO.fullmatch(cell)) for cell in cells) >= len(cells) > 0


def is_by_weight(heading: str) -> bool:
    """Say whether the heading is one such as "Weight ratio"."""
    return re.search("(?i:weight|mass|wt)|w/w|g/g", heading) is not None


def assign_ratio(block: BlockPlan, table: Table, context: ReadingContext) -> None:
    """Take the column that gives the names' ratios. Raises DataError if one only may do so."""
    names = block.having(ColumnRole.FORMULA, ColumnRole.SLOT)
    if not names or block.having(ColumnRole.SLOT_AMOUNT):
        return
    suspects = [x for x in spare_columns(block) if _may_give_shares(x, table, context)]
    if not suspects or not _lack_amounts(names, table, context):
        return
    column = suspects[0]
    if context.composition.basis != MOLE_FRACTION:
        if all(re.fullmatch(r"(\d+)(:\1)+", x) for x in sampled_cells(column, table)):
            return  # equal shares are what the names mean anyway
        advice = "A ratio gives no loadings, so give each element a column of its amounts"
    elif len(suspects) == 1 and holds_ratios(column, table) and _is_plain(column.heading, context):
        column.role = ColumnRole.RATIO
        return
    else:
        advice = 'If so, write them as in 3:1, in one column headed "atomic ratio" or "wt ratio"'
    raise table.refusal(
        f'column "{column.heading}" may give the shares of the elements in "{names[0].heading}", '
        f"which would otherwise be equal. {advice}. If it does not matter, set [results] ignore = "
        f'["{column.heading}"].'
    )


def shares(terms: list[Term], ratio: str, heading: str) -> dict[str, float]:
    """Share 100 among a name's elements, in the heading's order if it has one, else the name's."""
    if not _RATIO.fullmatch(ratio):
        raise ValueError(f'"{ratio}" is no ratio such as 3:1, and the name gives no amounts.')
    numbers = [float(number) for number in re.split("[:/]", ratio)]
    named = [name for name, _ in terms]
    parts = _parts(heading) or ["M"] * len(numbers)
    others = [name for name in named if name not in parts]
    amounts: dict[str, float] = {}
    for part, number in zip(parts, numbers, strict=False):
        if part in named:
            amounts[part] = number
        elif number and others and _ANY_METAL.fullmatch(part):
            amounts[others.pop(0)] = number
        elif number:
            amounts[part] = number
    if len(parts) != len(numbers) or sorted(amounts) != sorted(named) or not any(numbers):
        raise ValueError(
            f'"{ratio}" does not give one share to each of {", ".join(named)}. Write the amounts '
            "into the name, as in Pt3Ni."
        )
    return {name: 100 * number / sum(numbers) for name, number in amounts.items() if number}


def _parts(heading: str) -> list[str]:
    """Return Pt and M for "Pt:M ratio", and nothing for "Ratio (mol/mol)"."""
    for text in _PARTS.findall(heading):
        parts = re.split(" ?[:/] ?", text)
        if len(set(parts)) > 1:
            return parts
    return []


def _other_words(heading: str) -> set[str]:
    return {word.casefold() for word in words_of(_PARTS.sub(" ", heading))}


def _is_plain(heading: str, context: ReadingContext) -> bool:
    components = context.composition.components
    are_elements = all(x in components or _ANY_METAL.fullmatch(x) for x in _parts(heading))
    return are_elements and _other_words(heading) <= _PLAIN_WORDS


def _may_give_shares(column: Column, table: Table, context: ReadingContext) -> bool:
    heading, components = column.heading, context.composition.components
    parts, words = _parts(heading), _other_words(heading)
    is_plain = _is_plain(heading, context)
    if (parts and not is_plain) or words & _OTHER_MIXTURES:
        return False  # such as H2:CO, or Pt:C
    if holds_ratios(column, table):
        is_named = is_plain or bool(words & _SHARES)
        return is_named or not all(map(_CLOCK_OR_DATE.fullmatch, sampled_cells(column, table)))
    is_about_metals = words - {name.casefold() for name in components} <= _PLAIN_WORDS
    is_named = bool(parts or words & _SHARES)
    return is_named and is_about_metals and holds_amounts(column, table)


def _lack_amounts(names: list[Column], table: Table, context: ReadingContext) -> bool:
    """Say whether any row names several elements, and no amount of them."""
    if names[0].role == ColumnRole.SLOT:
        return len(names) > 1
    for _, cells in table.rows:
        with suppress(ValueError):
            text = without_stated_support(cells[names[0].index], cells)
            terms = context.composition.names.read(text, context.mapping.leave_out).terms
            if len(terms) > 1 and all(amount is None for _, amount in terms):
                return True
    return False
