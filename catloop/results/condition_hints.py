"""Find values of conditions that a file gives only in passing, as in "conversion at 700 °C".

They are never recorded, since they may be of something else. They can contradict a sample's plan.
"""

import re

from catloop.chemistry.units import conversion, converts
from catloop.results.names import ReadingContext
from catloop.results.plan import BlockPlan, Column, ColumnRole
from catloop.tables.table import Table
from catloop.tables.text import split_unit

Hints = dict[str, set[float]]  # by condition, in its declared unit

_QUANTITY = re.compile(
    r"(?<![\w.,-])(\d+(?:\.\d+)?) ?(°[CF]|C|K|bar|[kM]?Pa|atm|h|min|m?V)(?![\w/])"
)
_DEPARTURE = re.compile(r"\b(instead|actually|by mistake|accidentally)\b", re.IGNORECASE)
_OF_THE_TEST = re.compile(r"\b((run|ran|tested|measured|reaction|was) at|T ?=) ", re.IGNORECASE)
_PREPARATION = re.compile(r"calc|reduc|dry|dried|anneal|sinter|synth|pyrol|treat", re.IGNORECASE)
_AS_DONE = {"", "actual", "real", "measured", "set", "reaction"}
_INSTEAD_OF = re.compile(r"\b(instead of|not)\b.*", re.IGNORECASE)


def hints_of_table(block: BlockPlan, table: Table, context: ReadingContext) -> Hints:
    """Return what the titles and the objectives' headings say of conditions with no column."""
    names = [
        x for x in context.space.schema.conditions if not block.column(ColumnRole.CONDITION, x)
    ]
    headings = [column.heading for column in block.having(ColumnRole.OBJECTIVE)]
    return _hints_in("\n".join([*headings, *table.remarks]), names, context) if names else {}


def hints_of_note(note: str, context: ReadingContext) -> Hints:
    """Return what a note such as "run at 700 °C" says was really done."""
    names = list(context.space.schema.conditions)
    if not _DEPARTURE.search(note):
        if not _OF_THE_TEST.search(note) or _PREPARATION.search(note):
            return {}
        names = [name for name in names if not _PREPARATION.search(name)]
    return _hints_in(_INSTEAD_OF.sub("", note), names, context)


def hinting_columns(block: BlockPlan, context: ReadingContext) -> dict[str, Column]:
    """Find the unused columns, such as "T (°C)", that seem to be of conditions with no column."""
    found = {}
    for name, condition in context.space.schema.conditions.items():
        if condition.bounds and not block.column(ColumnRole.CONDITION, name):
            for column in block.having(ColumnRole.UNUSED):
                stem = split_unit(column.heading)[0].casefold()
                words = [word for word in re.split(r"[\W_]+", stem) if word not in _AS_DONE]
                if len(words) == 1 and name.casefold().startswith(words[0]):
                    found[name] = column
    return found


def hints_of_cells(columns: dict[str, Column], cells: list[str], context: ReadingContext) -> Hints:
    """Return what one row has in the `hinting_columns`."""
    hints: Hints = {}
    for name, column in columns.items():
        unit = split_unit(column.heading)[1] or context.space.schema.conditions[name].unit
        hints |= _hints_in(f"{cells[column.index].replace(',', '.')} {unit}", [name], context)
    return hints


def _hints_in(text: str, names: list[str], context: ReadingContext) -> Hints:
    """A value far from a condition's own, such as that of drying, is taken for something else."""
    hints: Hints = {}
    for number, written in _QUANTITY.findall(text):
        unit = "°C" if written == "C" else written
        for name in names:
            condition = context.space.schema.conditions[name]
            if condition.bounds and condition.unit and converts(unit, condition.unit):
                value = conversion(unit, condition.unit)(float(number))
                low, high = condition.bounds
                if low - (high - low) <= value <= high + (high - low):
                    hints.setdefault(name, set()).add(value)
    return hints
