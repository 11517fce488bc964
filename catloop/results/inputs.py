"""Read the inputs of a row: its composition or structure, and its conditions."""

import difflib
from functools import partial

from catloop.atomistic.labels import without_suffix
from catloop.canonical import Level
from catloop.errors import shortened, suggestion
from catloop.results.amounts import AmountReader
from catloop.results.cells import BadCell, OutsideSpace, text_of
from catloop.results.entries import Entry
from catloop.results.names import ReadingContext
from catloop.results.plan import BlockPlan, Column, ColumnRole
from catloop.results.pool_rows import PoolLookup
from catloop.results.quantities import QuantityReader
from catloop.spaces.candidate import Candidate
from catloop.spaces.parameters.categorical import Categorical
from catloop.spaces.parameters.structure import StructureChoice
from catloop.tables.numbers import why_not_a_number
from catloop.tables.sheet import UNCALCULATED
from catloop.tables.text import unguarded

NEAR_MISS = 0.75  # the similarity from which a name is taken for a typo


class InputReader:
    """Reads the inputs of one block's rows."""

    def __init__(self, block: BlockPlan, context: ReadingContext) -> None:
        assert block.table is not None
        self._context = context
        self._amounts = AmountReader(block, block.table, context)
        self._lookup = PoolLookup(block, context) if block.is_looked_up else None
        self._structure = block.column(ColumnRole.STRUCTURE)
        self._conditions = [
            _ConditionReader(column, block, context)
            for column in block.having(ColumnRole.CONDITION)
        ]

    def are_given(self, cells: list[str]) -> bool:
        """Say whether the row describes a candidate, rather than only naming a sample."""
        schema = self._context.space.schema
        if schema.has_structures:
            return bool(text_of(cells, self._structure))
        if schema.components:
            return not self._amounts.is_blank(cells)
        return sum(bool(cells[x.column.index]) for x in self._conditions) == len(schema.conditions)

    def read(self, entry: Entry, cells: list[str]) -> None:
        """Fill in the entry's inputs. A row that names no sample must give all of them."""
        names_sample = bool(entry.sample_id) or entry.by_position
        if choice := self._context.space.materials.structure:
            if not names_sample:
                entry.known = self._named_structure(cells, choice)
            return
        entry.amounts = self._amounts.read(entry.row, cells, keep_zeros=names_sample)
        for reader in self._conditions:
            value = reader.read(cells)
            if value is not None:
                entry.conditions[reader.column.name] = value
            elif not names_sample:
                raise BadCell(reader.column.index, "has no value.")
        if self._lookup:
            self._lookup.complete(entry, cells)
        elif not names_sample:
            self._check_whole(entry, cells)

    def _named_structure(self, cells: list[str], choice: StructureChoice) -> Candidate:
        if not self._structure:
            raise ValueError("names no sample, and no structure.")
        name = unguarded(cells[self._structure.index])
        try:
            return choice.named(name, without_suffix(name))
        except ValueError as error:
            raise BadCell(self._structure.index, error) from None

    def _check_whole(self, entry: Entry, cells: list[str]) -> None:
        space = self._context.space
        if len(entry.conditions) < len(space.schema.conditions):
            lacking = [name for name in space.schema.conditions if name not in entry.conditions]
            raise ValueError(f"names no sample, and gives no {shortened(lacking)}.")
        if entry.amounts:
            self._amounts.check_total(entry.amounts)
        elif space.materials.largest_total and self._amounts.is_blank(cells):
            # A row of averages or totals under a table must not become a blank catalyst.
            raise ValueError("has a result but no composition. For a blank, write 0 or none.")


class _ConditionReader:
    """Reads one column of a condition. Equal cells are read once, as most columns have few."""

    def __init__(self, column: Column, block: BlockPlan, context: ReadingContext) -> None:
        assert block.table is not None
        self.column = column
        self._context = context
        self._is_own_sheet = block.is_own_sheet
        self._condition = context.space.schema.conditions[column.name]
        self._numbers = QuantityReader(block.table, column)
        self._unit_column = block.column(ColumnRole.UNIT, column.name)
        self._remembered: dict[tuple[str, type, str], Level | None] = {}
        self._refused: dict[tuple[str, type, str], ValueError | str] = {}

    def read(self, cells: list[str]) -> Level | None:
        cell = cells[self.column.index]
        unit_beside = text_of(cells, self._unit_column)
        key = (cell, type(cell), unit_beside)  # a typed 1.234 is never 1234
        if key in self._refused:
            raise BadCell(self.column.index, self._refused[key])
        if key not in self._remembered:
            try:
                self._remembered[key] = self._parse(unguarded(cell), unit_beside)
            except BadCell as error:
                self._refused[key] = error.cause
                raise
        return self._remembered[key]

    def _parse(self, cell: str, unit_beside: str) -> Level | None:
        try:
            if cell == UNCALCULATED:
                raise ValueError(why_not_a_number(cell))
            value = self._condition.parse(
                cell, partial(self._numbers.value, unit_beside=unit_beside)
            )
            if isinstance(value, str):
                return self._known_level(value)
        except ValueError as error:
            raise BadCell(self.column.index, error) from None
        return value

    def _known_level(self, level: str) -> Level | None:
        condition = self._condition
        levels = condition.named_values
        if level in levels:
            return level
        allowed = Categorical(condition.name, levels=self._context.mapping.allow)
        if (spelling := allowed.parse(level)) in allowed.levels:
            return spelling
        if level.casefold() in ("-", "–", "—", "n/a", "nan"):
            return None
        # An export holds the levels that earlier results brought, which were allowed then.
        is_typo = difflib.get_close_matches(level, levels, cutoff=NEAR_MISS)
        if not self._context.recorded or (self._is_own_sheet and not is_typo):
            return level
        hint = suggestion(level, levels) or f" It has {shortened(list(levels))}."
        raise OutsideSpace(level, f'"{level}" is not a level of {condition.name}.{hint}')
