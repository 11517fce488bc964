"""Read the catalysts' names that stand beside sample IDs, to check the samples against them."""

import re
from contextlib import suppress

from catloop.chemistry.grammar import tidied
from catloop.results.entries import NamedComposition, SampleName
from catloop.results.names import BOOKKEEPING, FORMULA_HEADINGS, ReadingContext
from catloop.results.plan import BlockPlan, Column, ColumnRole
from catloop.results.spare import sampled_cells, spare_columns
from catloop.spaces.parameters.composition import summed
from catloop.tables.table import Table
from catloop.tables.text import folded, split_unit

_HEADS_NAMES = re.compile(rf"(sample|cat|{'|'.join(FORMULA_HEADINGS)})(name|composition|formula)?")
_BEFORE_SUPPORT = re.compile(r"@|/(?!\d)| on ")
_SERIAL_LABEL = re.compile(r"[A-Z][a-z]?\d+|[A-Z\d\W_]+")  # Cu12, or W1 and BK-2 in capitals


def assign_sample_names(block: BlockPlan, table: Table, context: ReadingContext) -> None:
    """Give their role to the spare columns beside a `sample_id` that name compositions."""
    if not (block.having(ColumnRole.SAMPLE_ID) and context.composition.components):
        return
    for column in spare_columns(block):
        is_catloops = folded(column.heading) in BOOKKEEPING
        cells = () if is_catloops else sampled_cells(column, table)
        if any(sample_name(cell, column, context) for cell in cells):
            column.role = ColumnRole.SAMPLE_NAME


def sample_name(cell: str, column: Column, context: ReadingContext) -> SampleName | None:
    """Return what a cell says its sample is made of, or None if it is a free label."""
    text = tidied(cell)
    if _SERIAL_LABEL.fullmatch(text) and "." not in text:
        return None
    # What follows a slash may be a support, or a part of the composition.
    spellings = {text, _BEFORE_SUPPORT.split(text)[0], _BEFORE_SUPPORT.sub("-", text)}
    readings = [found for each in sorted(spellings) if (found := _reading(each, context))]
    # Under another heading, one element may well be a support, a promoter or a precursor.
    fewest = 1 if _HEADS_NAMES.fullmatch(folded(split_unit(column.heading)[0])) else 2
    if not any(len(reading.elements) >= fewest for reading in readings):
        return None
    return SampleName(column.heading, str(cell), tuple(readings))


def _reading(text: str, context: ReadingContext) -> NamedComposition | None:
    composition, leave_out = context.composition, context.mapping.leave_out
    try:
        terms, basis = composition.names.read(text, leave_out)
    except ValueError:
        return None
    own = [(name, amount) for name, amount in terms if name in composition.components]
    elements = frozenset(name for name, amount in own if amount != 0)
    if not elements:
        return None
    mentioned = frozenset(name for name, amount in terms if amount != 0)
    if basis:
        with suppress(ValueError):
            on_basis = composition.parse(text, leave_out=leave_out)
            return NamedComposition(elements, mentioned, on_basis, is_ratio=False)
    amounts = [amount for _, amount in own if amount is not None]
    is_stoichiometry = "O" in text.replace("Os", "") and all(x % 1 == 0 and x < 10 for x in amounts)
    if basis or len(amounts) < len(own) or is_stoichiometry:  # as in In2O3-Ga2O3
        return NamedComposition(elements, mentioned, {}, is_ratio=True)
    return NamedComposition(elements, mentioned, summed(own), is_ratio=True)
