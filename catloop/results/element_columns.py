"""Find the columns that each hold one element's amount, and tell them from CO, P (bar) or S."""

import re
from itertools import pairwise

from catloop.chemistry.bases import WEIGHT_PERCENT, amount_unit
from catloop.results import headings
from catloop.results.amount_units import name_and_unit
from catloop.results.compound_columns import refuse_compound_columns
from catloop.results.name_columns import NameColumns
from catloop.results.names import ReadingContext
from catloop.results.plan import BlockPlan, Column, ColumnRole
from catloop.results.spare import holds_amounts, is_nonzero, spare_columns
from catloop.tables.table import Table
from catloop.tables.text import folded, split_unit

COMPOSITION_ROLES = (ColumnRole.ELEMENT, ColumnRole.FORMULA, ColumnRole.SLOT)
_USUALLY_QUANTITIES = ("P", "S")  # pressure and selectivity


def assign_composition(block: BlockPlan, table: Table, context: ReadingContext) -> str:
    """Find how the block gives compositions, unless the user has said.

    Returns why columns that may hold them were not taken, if any were. Raises DataError where two
    readings would give different compositions.
    """
    if block.having(ColumnRole.FORMULA, ColumnRole.SLOT):
        return ""
    elements = _ElementColumns(block, table, context)
    names = NameColumns(block, table, context)
    ids = block.column(ColumnRole.SAMPLE_ID)
    elements.take_those_of_space(has_other_source=ids is not None or names.may_exist())
    if block.having(ColumnRole.ELEMENT):
        elements.take_those_outside()
        if not ids:
            elements.refuse_second_table()
            elements.refuse_overlooked()
            names.refuse_contradiction()
            refuse_compound_columns(block, table, context, elements.given_in)
        return ""
    if ids and all(table.cells(ids.index)):
        return ""
    doubt = names.take()
    if not doubt and not block.having(
        ColumnRole.FORMULA, ColumnRole.SLOT, ColumnRole.SAMPLE_ID, ColumnRole.POSITION
    ):
        elements.take_those_outside()
    if block.having(ColumnRole.FORMULA, ColumnRole.SLOT):
        refuse_compound_columns(block, table, context, names.given_in)
    return doubt


class _ElementColumns:
    def __init__(self, block: BlockPlan, table: Table, context: ReadingContext) -> None:
        self._block = block
        self._table = table
        self._context = context
        self._components = context.composition.components

    def _symbol_and_unit(self, column: Column) -> tuple[str, str]:
        return name_and_unit(column, self._table, self._components)

    def given_in(self, cells: list[str]) -> set[str]:
        """Return the elements of which a row gives an amount."""
        return {
            x.name for x in self._block.having(ColumnRole.ELEMENT) if is_nonzero(cells[x.index])
        }

    def take_those_of_space(self, *, has_other_source: bool) -> None:
        """Take the space's components. `has_other_source` is an ID or a name for each row."""
        by_folded = {folded(name): name for name in self._components}
        exact: dict[str, list[Column]] = {}
        recased: dict[str, list[Column]] = {}
        for column in spare_columns(self._block):
            symbol, unit = self._symbol_and_unit(column)
            # P (bar) is no amount, while V (ppm) may be one.
            is_other_quantity = len(symbol) == 1 and not amount_unit(unit, WEIGHT_PERCENT)
            if symbol in self._components and not is_other_quantity:
                exact.setdefault(symbol, []).append(column)
            elif folded(symbol) in by_folded and not is_other_quantity:
                recased.setdefault(by_folded[folded(symbol)], []).append(column)
        spellings = [self._symbol_and_unit(x)[0] for each in recased.values() for x in each]
        mapped = {column.name for column in self._block.having(ColumnRole.ELEMENT)}
        for name, columns in (recased | exact).items():
            if name in mapped:
                continue
            columns = [column for column in columns if column.heading == name] or columns
            if len(columns) > 1:
                raise self._table.refusal(self._table.rivals([x.index for x in columns], name))
            if name in exact or self._is_element(columns[0], name, spellings, has_other_source):
                columns[0].role = ColumnRole.ELEMENT
                columns[0].name = name

    def _is_element(
        self, column: Column, name: str, spellings: list[str], has_other_source: bool
    ) -> bool:
        """Decide on a symbol in other capitals, since CO is a gas and s may be anything."""
        symbol, unit = self._symbol_and_unit(column)
        if len(symbol) > 1 and not headings.names_gas(symbol):
            return True
        has_siblings = any(
            other != symbol and len(other) > 1 and other.isupper() == symbol.isupper()
            for other in spellings
        )
        others = [other for other in spare_columns(self._block) if other is not column]
        is_among_gases = any(headings.names_gas(other.heading) for other in others)
        units_of_elements = {
            self._symbol_and_unit(other)[1]
            for other in self._block.columns
            if other is not column and self._symbol_and_unit(other)[0] in spellings
        }
        if has_siblings and not is_among_gases and unit in units_of_elements:
            return True
        is_explained = not has_siblings and (is_among_gases or has_other_source)
        if is_explained or not holds_amounts(column, self._table):
            return False
        raise self._table.refusal(
            f'column "{column.heading}" could be the amount of {name}, or something else. Set '
            f'[results] columns = {{ {name} = "{column.heading}" }} for the first, or ignore = '
            f'["{column.heading}"] for the second.'
        )

    def take_those_outside(self) -> None:
        """Take the columns of elements outside the space, which needs the user's word."""
        context = self._context
        for column in spare_columns(self._block):
            symbol, unit = self._symbol_and_unit(column)
            symbol = self._as_spelled_here(symbol)
            if (
                symbol not in context.composition.names.known
                or symbol in (*self._components, *context.mapping.leave_out)
                or not amount_unit(unit, None)
                or not holds_amounts(column, self._table)
            ):
                continue
            if symbol in context.mapping.allow or self._is_meant(column, symbol, unit):
                column.role = ColumnRole.ELEMENT
                column.name = symbol

    def _is_meant(self, column: Column, symbol: str, unit: str) -> bool:
        """Say whether a symbol outside the space heads amounts, or raise DataError if unclear."""
        block = self._block
        is_suspect = symbol in _USUALLY_QUANTITIES
        units_of_elements = {self._symbol_and_unit(x)[1] for x in block.having(ColumnRole.ELEMENT)}
        if is_suspect and unit == "%" and "%" not in units_of_elements:
            return False
        if block.is_own_sheet:  # catloop writes a sample's elements before all else
            after = block.having(ColumnRole.BASIS, ColumnRole.CONDITION, ColumnRole.OBJECTIVE)
            if all(column.index < other.index for other in after):
                return True
            if len(symbol) == 1 and not unit:
                return False
        if not self._context.recorded and not is_suspect:
            return True
        raise self._table.refusal(
            f'column "{column.heading}" could be the amount of {symbol}, which is outside the '
            f'space, or something else. Set [results] allow = ["{symbol}"] for the first, or '
            f'ignore = ["{column.heading}"] for the second.'
        )

    def _as_spelled_here(self, symbol: str) -> str:
        """Where the other elements are NI and FE, CD is cadmium."""
        others = [self._symbol_and_unit(x)[0] for x in self._block.having(ColumnRole.ELEMENT)]
        others = [other for other in others if len(other) == 2]
        for has_style in (str.isupper, str.islower):
            if others and all(map(has_style, [symbol, *others])) and not headings.names_gas(symbol):
                return symbol.capitalize()
        return symbol

    def refuse_second_table(self) -> None:
        """Elements beyond the results and an empty column may belong to another table."""
        block = self._block
        elements = block.having(ColumnRole.ELEMENT)
        filled = {column.index for column in block.columns}
        for left, right in pairwise(elements):
            between = set(range(left.index + 1, right.index))
            has_result = any(
                column.index in between for column in block.having(ColumnRole.OBJECTIVE)
            )
            if has_result and between - filled and right.name not in self._context.mapping.columns:
                raise self._table.refusal(
                    f'column "{right.heading}" could begin a second table beside the first. If so, '
                    f"move that below it; if not, set [results] columns = {{ {right.name} = "
                    f'"{right.heading}" }}.'
                )

    def refuse_overlooked(self) -> None:
        """An element with no column counts as 0, so "Co loading" must not pass as unused."""
        absent = set(self._components) - {x.name for x in self._block.having(ColumnRole.ELEMENT)}
        for column in spare_columns(self._block) if absent else ():
            if headings.counts_rows(column.heading) or not holds_amounts(column, self._table):
                continue
            if named := absent & _elements_named_in(column.heading):
                name = min(named)
                raise self._table.refusal(
                    f'{name} has no column, but "{column.heading}" could be its amount. Set '
                    f'[results] columns = {{ {name} = "{column.heading}" }} if it is, or ignore = '
                    f'["{column.heading}"] if not.'
                )


def _elements_named_in(heading: str) -> set[str]:
    """Find Co in "Co loading", "x_Co", "x(Co)" and "Cobalt", but not K in "T (K)"."""
    from ase.data import atomic_names, chemical_symbols

    symbols = dict(zip(map(str.casefold, atomic_names), chemical_symbols, strict=True))
    symbols |= {"aluminum": "Al", "cesium": "Cs", "sulphur": "S"}
    is_amount = headings.names_amount(heading)
    words = re.findall(r"[^\W_]+", heading if is_amount else split_unit(heading)[0])
    found = {symbols.get(word.casefold(), word.removeprefix("x")) for word in words}
    return {name for name in found if is_amount or len(name) > 1 or words[0].casefold() in symbols}
