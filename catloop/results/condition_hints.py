"""Find values of conditions that a file gives only in passing, as in "conversion at 700 °C".

They are never recorded, since they may be of something else. They can contradict a sample's plan.
"""

import re

from catloop.chemistry.units import conversion, converts
from catloop.results.names import ReadingContext
from catloop.results.plan import BlockPlan, ColumnRole
from catloop.tables.table import Table

Hints = dict[str, set[float]]  # by condition, in its declared unit

_QUANTITY = re.compile(r"(?<![\w.,-])(\d+(?:\.\d+)?) ?(°[CF]|K|bar|[kM]?Pa|atm|h|min|m?V)(?![\w/])")
_DEPARTURE = re.compile(r"\b(instead|actually|by mistake|accidentally)\b", re.IGNORECASE)
_INSTEAD_OF = re.compile(r"\b(instead of|not)\b.*", re.IGNORECASE)


def hints_of_table(block: BlockPlan, table: Table, context: ReadingContext) -> Hints:
    """Return what the titles and the objectives' headings say of conditions with no column."""
    names = [
        x for x in context.space.schema.conditions if not block.column(ColumnRole.CONDITION, x)
    ]
    headings = [column.heading for column in block.having(ColumnRole.OBJECTIVE)]
    return _hints_in("\n".join([*headings, *table.remarks]), names, context) if names else {}


def hints_of_note(note: str, context: ReadingContext) -> Hints:
    """Return what a note such as "run at 700 °C instead" says was really done."""
    if not _DEPARTURE.search(note):
        return {}
    return _hints_in(_INSTEAD_OF.sub("", note), list(context.space.schema.conditions), context)


def _hints_in(text: str, names: list[str], context: ReadingContext) -> Hints:
    """A value far from a condition's own, such as that of drying, is taken for something else."""
    hints: Hints = {}
    for number, unit in _QUANTITY.findall(text):
        for name in names:
            condition = context.space.schema.conditions[name]
            if condition.bounds and condition.unit and converts(unit, condition.unit):
                value = conversion(unit, condition.unit)(float(number))
                low, high = condition.bounds
                if low - (high - low) <= value <= high + (high - low):
                    hints.setdefault(name, set()).add(value)
    return hints
