"""Notice a column such as "ZnO (wt%)", without which a catalyst would lose one of its elements."""

import re
from collections.abc import Callable
from contextlib import suppress

from catloop.chemistry.bases import amount_unit
from catloop.chemistry.grammar import parse_formula, tidied
from catloop.results import headings
from catloop.results.amount_units import name_and_unit
from catloop.results.names import ReadingContext
from catloop.results.plan import BlockPlan, Column
from catloop.results.spare import holds_amounts, is_nonzero, spare_columns
from catloop.tables.table import Table

_MASS = re.compile(r"[mµμ]?(g|mol)")
_POLYMORPH = re.compile(r"^([α-ω]|[a-z]|alpha|beta|gamma)-")


def refuse_compound_columns(
    block: BlockPlan,
    table: Table,
    context: ReadingContext,
    elements_of_row: Callable[[list[str]], set[str]],
) -> None:
    """Raise DataError if a row has some of a compound, and is read without its element."""
    for column in spare_columns(block):
        compound, elements = _compound_heading(column, table, context)
        if not elements or not holds_amounts(column, table):
            continue
        for row, cells in table.rows:
            if is_nonzero(cells[column.index]) and (lost := elements - elements_of_row(cells)):
                name = min(lost)
                raise table.refusal(
                    f'column "{column.heading}" gives {compound}, but row {row} would be recorded '
                    f"with no {name}. Convert it to the amount of {name} itself, and head it "
                    f'"{name}" with its unit. Only if it is no part of the catalyst, set [results] '
                    f'ignore = ["{column.heading}"].'
                )


def _compound_heading(
    column: Column, table: Table, context: ReadingContext
) -> tuple[str, set[str]]:
    """Return the compound whose amount a column may give, and the space's elements in it."""
    components = context.composition.components
    name, unit = name_and_unit(column, table, components)
    if not (amount_unit(unit, None) or _MASS.fullmatch(unit)):
        return "", set()
    words = [tidied(name)]
    if headings.names_amount(column.heading):  # "ZnO loading", "w(ZnO)"
        words += re.split(r"[\s_]+", tidied(name))
    for word in (_POLYMORPH.sub("", word) for word in words):
        is_acronym = word.isalpha() and word.isupper() and not unit  # as WHSV is
        if is_acronym or headings.names_gas(word) or word in context.mapping.leave_out:
            continue
        with suppress(ValueError):
            symbols = {symbol for symbol, _ in parse_formula(word.partition("·")[0])}
            if len(symbols) > 1:
                return word, symbols.intersection(components) - {"H", "C", "N", "O"}
    return "", set()
