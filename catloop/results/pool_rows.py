"""Identify a candidate of a `table` space from only some of its inputs, or from its label."""

import math
import re

from catloop.results.column_units import lacks_condition
from catloop.results.entries import Entry
from catloop.results.names import ReadingContext
from catloop.results.plan import BlockPlan, Column, ColumnRole
from catloop.spaces.candidate import Candidate
from catloop.spaces.constraints import ConstrainedMaterials
from catloop.spaces.kinds.table import TableMaterials
from catloop.tables.numbers import Ambiguity, looks_numeric
from catloop.tables.table import Table
from catloop.tables.text import folded, unguarded

_NO_NAMES = re.compile(r"remarks?|notes?|comments?|description|date|operator")
_ROW_COUNTERS = re.compile(
    r"((run|exp(eriment)?|entry|row|index|idx|sample)\.?)?(no|nr|number|#)?\.?|unnamed:\d+"
)
_COMPOSITION = (ColumnRole.ELEMENT, ColumnRole.FORMULA, ColumnRole.SLOT)


def label_columns(block: BlockPlan, table: Table, context: ReadingContext) -> list[Column]:
    """Return the columns that are headed as the pool's labels are, and may name its rows."""
    labels = {folded(label) for label in context.space.materials.labels}
    labels -= {folded(heading) for heading in context.mapping.ignore}
    return [
        column
        for column in block.having(ColumnRole.IGNORED)
        if folded(column.heading) in labels
        and not _NO_NAMES.fullmatch(folded(column.heading))
        and not _counts_own_rows(column, table)
    ]


def _counts_own_rows(column: Column, table: Table) -> bool:
    """Run 2 of a results file need not be run 2 of the pool."""
    is_counter = _ROW_COUNTERS.fullmatch(folded(column.heading))
    return bool(is_counter) and all(map(looks_numeric, filter(None, table.cells(column.index))))


def plan_lookup(block: BlockPlan, table: Table, context: ReadingContext) -> None:
    """Have the rows looked up in the pool, if they lack some of its inputs but give something."""
    pool = _pool_of(context)
    if pool is None:
        return
    if block.having(ColumnRole.SAMPLE_ID, ColumnRole.POSITION):
        return
    given = [x for x in pool.schema.conditions if block.column(ColumnRole.CONDITION, x)]
    labels = label_columns(block, table, context)
    has_composition = bool(block.having(*_COMPOSITION))
    is_whole = len(given) == len(pool.schema.conditions) and (
        has_composition or not pool.schema.components
    )
    if is_whole or not (given or labels or has_composition):
        return
    block.is_looked_up = True
    for column in labels:
        column.role = ColumnRole.POOL_LABEL


def _pool_of(context: ReadingContext) -> TableMaterials | None:
    """Return the whole table, since a result may be of a row that constraints leave out."""
    materials = context.space.materials
    if isinstance(materials, ConstrainedMaterials):
        materials = materials.unconstrained
    return materials if isinstance(materials, TableMaterials) else None


def _label_of(column: Column, pool: TableMaterials) -> str:
    return next(label for label in pool.labels if folded(label) == folded(column.heading))


class PoolLookup:
    """Completes the inputs of one block's rows from the one row of the pool that each matches."""

    def __init__(self, block: BlockPlan, context: ReadingContext) -> None:
        pool = _pool_of(context)
        assert pool is not None
        assert block.table is not None
        self._labels = block.having(ColumnRole.POOL_LABEL)
        self._has_composition = bool(block.having(*_COMPOSITION))
        conditions = pool.schema.conditions
        self._given = [name for name in conditions if block.column(ColumnRole.CONDITION, name)]
        absent = [condition for name, condition in conditions.items() if name not in self._given]
        self._advice = "Give a column for each element."
        if absent:
            self._advice = "To tell which is meant, give every input: " + lacks_condition(
                absent[0], block, block.table
            )
        labels = [pool.label_cells(_label_of(column, pool)) for column in self._labels]
        self._by_key: dict[tuple[object, ...], list[Candidate]] = {}
        for row, candidate in enumerate(pool.candidates()):
            key = (*(cells[row] for cells in labels), *map(candidate.conditions.get, self._given))
            self._by_key.setdefault(key, []).append(candidate)

    def complete(self, entry: Entry, cells: list[str]) -> None:
        """Fill in the entry's other inputs. Raises Ambiguity unless exactly one row matches."""
        stated = Candidate.of(entry.amounts, entry.conditions)
        labels = (unguarded(cells[column.index]) for column in self._labels)
        matches = self._by_key.get((*labels, *map(stated.conditions.get, self._given)), [])
        if self._has_composition:
            matches = [match for match in matches if _same_amounts(match, stated)]
        if len(matches) != 1:
            raise Ambiguity(
                f"gives only some inputs, and matches {len(matches) or 'no'} rows of the table of "
                f"candidates. {self._advice}"
            )
        entry.amounts = dict(matches[0].composition)
        entry.conditions = dict(matches[0].conditions) | entry.conditions


def _same_amounts(one: Candidate, other: Candidate) -> bool:
    return one.composition.keys() == other.composition.keys() and all(
        math.isclose(amount, other.composition[name], rel_tol=1e-6)
        for name, amount in one.composition.items()
    )
