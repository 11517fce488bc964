"""Read a row's composition, in any notation and unit, as amounts on the space's basis."""

import re
from functools import cached_property

from catloop.chemistry.bases import (
    MOLE_FRACTION,
    MOLE_PERCENT,
    PER_GRAM,
    WEIGHT_PERCENT,
    AmountUnit,
    amount_unit,
    converted,
)
from catloop.chemistry.formula import BLANK, PERCENT, Term
from catloop.chemistry.supports import without_stated_support
from catloop.errors import suggestion
from catloop.results.amount_units import CHOOSE_BASIS
from catloop.results.cells import BadCell, OutsideSpace
from catloop.results.loadings import Loadings
from catloop.results.names import ReadingContext
from catloop.results.plan import BlockPlan, Column, ColumnRole
from catloop.results.ratios import is_by_weight, shares
from catloop.results.spare import is_nonzero
from catloop.spaces.parameters.composition import SUM_TOLERANCE, Amounts, summed
from catloop.tables.numbers import Ambiguity, looks_numeric, why_not_a_number
from catloop.tables.table import Table
from catloop.tables.text import MISSING, folded

LARGEST_TOTAL = 10  # times a typical candidate's
_SUPPORT_HEADINGS = ("support", "carrier")
_UNKNOWN = frozenset({"na", "n/a", "n.a.", "nan", "null"})


class AmountReader:
    """Reads the compositions of one block's rows."""

    def __init__(self, block: BlockPlan, table: Table, context: ReadingContext) -> None:
        self._block = block
        self._table = table
        self._context = context
        self._composition = context.composition
        self._elements = block.having(ColumnRole.ELEMENT)
        self._formula = block.column(ColumnRole.FORMULA)
        self._ratio = block.column(ColumnRole.RATIO)
        self._slots = [
            (x, block.column(ColumnRole.SLOT_AMOUNT, x.name)) for x in block.having(ColumnRole.SLOT)
        ]
        self._support_columns = [
            column
            for column in block.columns
            if column.role == ColumnRole.CONDITION or folded(column.heading) in _SUPPORT_HEADINGS
        ]
        self._basis_column = block.column(ColumnRole.BASIS)
        self._columns = block.having(ColumnRole.ELEMENT, ColumnRole.FORMULA, ColumnRole.SLOT)
        self._permitted = {*self._composition.components, *context.mapping.allow}
        self._remembered: dict[tuple[int, str, type, str], tuple[float, str | None]] = {}
        self._loadings = Loadings(context)

    def is_blank(self, cells: list[str]) -> bool:
        """Say whether the row gives no composition at all, which is not that of a blank."""
        return not any(cells[column.index] for column in self._columns)

    def read(self, row: int, cells: list[str], *, keep_zeros: bool) -> Amounts:
        """Return the amounts. Zeros matter only against a plan, where blank means as planned."""
        if self._elements:
            return self._read_elements(row, cells, keep_zeros=keep_zeros)
        if self.is_blank(cells):
            return {}
        if self._formula:
            try:
                amounts = self._read_formula(row, cells, self._formula)
            except BadCell:
                raise
            except ValueError as error:
                raise BadCell(self._formula.index, error) from None
        else:
            amounts = self._read_slots(row, cells)
        if keep_zeros and amounts:
            return dict.fromkeys(self._composition.components, 0.0) | amounts
        return amounts

    def check_total(self, amounts: Amounts) -> None:
        """Refuse a whole composition that cannot be on the space's basis."""
        total, typical = sum(amounts.values()), self._context.space.materials.largest_total
        if total and self._composition.basis == MOLE_FRACTION and abs(total - 1) > SUM_TOLERANCE:
            wrong = f"the fractions sum to {total:.4g}, not 1"
        elif total > LARGEST_TOTAL * typical > 0:
            wrong = f"the amounts sum to {total:.4g}, far above the space's {typical:.4g}"
        else:
            return
        cause = f"{wrong}. Check the row, or declare the file's [results] basis."
        largest = self._block.column(ColumnRole.ELEMENT, max(amounts, key=amounts.__getitem__))
        raise BadCell(largest.index, cause) if largest else ValueError(cause)

    def _row_unit(self, cells: list[str]) -> str:
        column = self._basis_column
        if not column or cells[column.index].casefold() in MISSING:
            return ""
        if not amount_unit(cells[column.index], self._block.basis):
            raise BadCell(column.index, f'"{cells[column.index]}" is no basis, such as wt%.')
        return cells[column.index]

    def _read_elements(self, row: int, cells: list[str], *, keep_zeros: bool) -> Amounts:
        row_unit = self._row_unit(cells)
        amounts: Amounts = {}
        bases = set()
        for column in self._elements:
            cell = cells[column.index]
            if not cell or (cell == "0" and not keep_zeros):
                continue
            if cell.casefold() in MISSING:
                if not keep_zeros and cell.casefold() in _UNKNOWN and self._writes_zeros:
                    raise BadCell(column.index, f'"{cell}" may be unknown or 0. Write the amount.')
                continue
            amount, basis = self._amount(cell, column, row_unit)
            if amount:
                bases.add(basis)
            if amount or keep_zeros:
                amounts[column.name] = amount
        return self._on_basis(row, amounts, bases)

    @cached_property
    def _writes_zeros(self) -> bool:
        """Whether the table has 0 for an absent element, so that n/a must mean something else."""
        cells = {cell for column in self._elements for cell in self._table.cells(column.index)}
        return any(looks_numeric(cell) and not is_nonzero(cell) for cell in cells)

    def _amount(self, cell: str, column: Column, row_unit: str) -> tuple[float, str | None]:
        """Return one amount and its basis. Equal cells are read once, as most columns have few."""
        key = (column.index, cell, type(cell), row_unit)  # a typed 1.234 is never 1234
        if key in self._remembered:
            return self._remembered[key]
        try:
            number, own_unit = self._table.quantity(cell, column.index)
            if number < 0:
                raise ValueError("an amount cannot be negative.")
            unit = self._unit_of(cell, column, own_unit, row_unit)
        except ValueError as error:
            raise BadCell(column.index, error) from None
        self._remembered[key] = number * unit.factor, unit.basis
        return self._remembered[key]

    def _unit_of(self, cell: str, column: Column, own_unit: str, row_unit: str) -> AmountUnit:
        """The cell's own unit goes first, then its row's, then its column's."""
        unit = amount_unit(column.unit, self._block.basis) or AmountUnit(self._block.basis)
        if row_unit:
            of_row = amount_unit(row_unit, unit.basis) or unit
            is_in_heading = column.unit and column.unit != self._context.mapping.basis
            is_other_scale = unit.factor not in (1, of_row.factor)  # such as ppm
            if is_in_heading and (of_row.basis != unit.basis or is_other_scale):
                raise ValueError(f"is headed {column.unit}, but its row's basis is {row_unit}.")
            unit = of_row
        if not own_unit:
            return unit
        is_stated = column.unit or row_unit
        assumed = unit.basis if is_stated else self._context.mapping.basis or unit.basis
        if own := amount_unit(own_unit, assumed):
            return own
        if own_unit == PERCENT:
            raise Ambiguity(f'"{cell}" is a percentage, of weight or of moles. {CHOOSE_BASIS}')
        raise ValueError(why_not_a_number(cell))

    def _read_slots(self, row: int, cells: list[str]) -> Amounts:
        row_unit = self._row_unit(cells)
        terms: list[Term] = []
        bases = set()
        for slot, beside in self._slots:
            name = self._element_in(cells[slot.index], slot)
            amount = None
            if beside and cells[beside.index].casefold() not in MISSING:
                amount, basis = self._amount(cells[beside.index], beside, row_unit)
                if amount:
                    bases.add(basis)
            if beside and name and amount is None:
                raise BadCell(beside.index, f"{name} has no amount.")
            if amount and not name:
                raise BadCell(slot.index, "has an amount beside it, but no element.")
            if name:
                terms.append((name, amount))
        if self._slots[0][1]:
            return self._on_basis(row, summed(terms), bases)
        if self._ratio and len(terms) > 1:
            return self._read_ratio(terms, cells, self._ratio)
        return self._composition.amounts_of(terms)

    def _read_ratio(self, terms: list[Term], cells: list[str], column: Column) -> Amounts:
        try:
            percentages = shares(terms, cells[column.index], column.heading)
        except ValueError as error:
            raise BadCell(column.index, error) from None
        unit = self._row_unit(cells) or self._context.mapping.basis or ""
        says_moles = re.search(r"(?i)mol|\bat(om|\b)", column.heading)
        if is_by_weight(column.heading) or (is_by_weight(unit) and not says_moles):
            return converted(percentages, WEIGHT_PERCENT, MOLE_FRACTION)
        return converted(percentages, MOLE_PERCENT, MOLE_FRACTION)

    def _element_in(self, cell: str, slot: Column) -> str:
        try:
            if cell in ("NA", "na"):
                raise ValueError(f'"{cell}" could be sodium or nothing. Write Na or none.')
            if cell.casefold() in BLANK or cell in self._context.mapping.leave_out:
                return ""
            name = self._composition.names.named(cell)
            self._check_permitted(name)
        except ValueError as error:
            raise BadCell(slot.index, error) from None
        return name

    def _read_formula(self, row: int, cells: list[str], column: Column) -> Amounts:
        supports = [cells[other.index] for other in self._support_columns]
        text = without_stated_support(cells[column.index], supports)
        leave_out = self._context.mapping.leave_out
        terms, own_basis = self._composition.names.read(text, leave_out)
        for name, amount in terms:
            if amount != 0:
                self._check_permitted(name)
        row_unit = self._row_unit(cells)
        has_numbers = any(amount is not None for _, amount in terms)
        if self._ratio and len(terms) > 1 and not has_numbers:
            return self._read_ratio(terms, cells, self._ratio)
        if own_basis in (None, PERCENT):
            is_converted_here = has_numbers and bool(row_unit or column.unit)
        else:
            is_converted_here = self._context.mapping.normalize
        if is_converted_here:
            unit = self._unit_of(text, column, own_basis or "", row_unit)
            bare = [name for name, amount in terms if amount is None]
            if bare and unit.basis in (WEIGHT_PERCENT, PER_GRAM):
                raise ValueError(f"{bare[0]} has no amount.")
            amounts = {name: amount * unit.factor for name, amount in summed(terms).items()}
            return self._on_basis(row, amounts, {unit.basis})
        amounts = self._composition.parse(text, leave_out=leave_out)
        if has_numbers and not own_basis:
            self._loadings.note_formula(row, text, summed(terms), amounts)
        return amounts

    def _check_permitted(self, name: str) -> None:
        if name not in self._permitted and self._context.recorded:
            hint = suggestion(name, self._composition.components)
            advice = "If it is no input, list it under [results] leave_out."
            raise OutsideSpace(name, f"{name} is not an element of the space.{hint} {advice}")

    def _on_basis(self, row: int, amounts: Amounts, bases: set[str | None]) -> Amounts:
        wanted = self._composition.basis
        if len(bases) > 1:
            names = " and ".join(sorted(basis or "no stated unit" for basis in bases))
            raise Ambiguity(
                f"the amounts are in both {names}. Give every column the same unit, or set "
                "[results] basis for those that have none."
            )
        basis = next(iter(bases), None)
        if basis is None or basis == wanted:
            return amounts
        if wanted is None and not self._block.basis_is_given:
            return amounts  # the plan reports the unit, so that no other is ever mixed with it
        total = sum(amounts.values())
        must_be_whole = wanted == MOLE_FRACTION and not self._context.mapping.normalize
        if basis == MOLE_PERCENT and must_be_whole and abs(total / 100 - 1) > SUM_TOLERANCE:
            raise ValueError(f"the amounts sum to {total:.4g} mol%, not 100.")
        result = converted(amounts, basis, wanted)
        if wanted == MOLE_FRACTION and basis in (WEIGHT_PERCENT, PER_GRAM):
            self._loadings.note_loading(row, amounts, basis)
        return result
