"""Read a column's numbers, each converted from the unit that it is written in."""

from contextlib import suppress

from catloop.chemistry.units import Conversion, UnitError, conversion, converts, looks_like_unit
from catloop.results.plan import BlockPlan, Column, ColumnRole
from catloop.tables.numbers import TypedNumber, split_quantity
from catloop.tables.table import Table


def unit_in(cell: str) -> str:
    """Return the unit that a cell itself gives, as "<5 mV" does."""
    if isinstance(cell, TypedNumber):
        return cell.unit
    return split_quantity(cell.rpartition("±")[2].lstrip("<>≤≥= "))[1]


def bare_numbers(column: Column, block: BlockPlan, table: Table) -> set[float]:
    """Return a column's numbers that have no unit in their cell, or in a column of units."""
    units = block.column(ColumnRole.UNIT, column.name)
    cells = {row[column.index] for _, row in table.rows if not (units and row[units.index])}
    numbers = set()
    for cell in cells:
        text = cell if isinstance(cell, TypedNumber) else cell.split("±")[0].strip("<>≤≥= ")
        with suppress(ValueError):  # which is that row's problem
            if not unit_in(cell):
                numbers.add(table.number(text, column.index))
    return numbers


class QuantityReader:
    """Reads one column's numbers in the unit that they are recorded in."""

    def __init__(self, table: Table, column: Column) -> None:
        self._table = table
        self._column = column

    def value(self, cell: str, unit_beside: str = "") -> float:
        """Read "973", "973 K" or a typed number. `unit_beside` is from a column of units."""
        number, unit = self._table.quantity(cell, self._column.index)
        return self._conversion(cell, unit or unit_beside)(number)

    def difference(self, cell: str, unit_beside: str = "") -> float:
        """Read an uncertainty, which does not move with the zero of a temperature scale."""
        number, unit = self._table.quantity(cell, self._column.index)
        if number < 0:
            raise ValueError(f'the uncertainty "{cell}" cannot be negative.')
        return Conversion(self._conversion(cell, unit or unit_beside).factor)(number)

    def _conversion(self, cell: str, own_unit: str) -> Conversion:
        column = self._column
        unit = own_unit or column.unit
        if not unit or unit == column.recorded_unit:
            return Conversion()
        if not looks_like_unit(unit) and not converts(unit, column.recorded_unit):
            raise ValueError(f'"{cell}" is not a number.')
        if not column.recorded_unit:
            raise ValueError(
                f'"{cell}" is in {unit}, unlike other cells. Declare the unit of {column.name} in '
                "campaign.toml, and each will be converted to it."
            )
        try:
            return conversion(unit, column.recorded_unit)
        except UnitError:
            raise ValueError(
                f'"{cell}" is in {unit}, which cannot be converted to {column.recorded_unit}.'
            ) from None
