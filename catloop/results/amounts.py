"""Read a row's composition, in any notation and unit, as amounts on the space's basis."""

from collections.abc import Collection

from catloop.chemistry.bases import (
    MOLE_FRACTION,
    MOLE_PERCENT,
    PER_GRAM,
    WEIGHT_PERCENT,
    AmountUnit,
    amount_unit,
    bases_mentioned,
    converted,
)
from catloop.chemistry.formula import BLANK, PERCENT, Term
from catloop.errors import suggestion
from catloop.results.cells import BadCell, OutsideSpace
from catloop.results.loadings import Loadings
from catloop.results.names import Context
from catloop.results.plan import BlockPlan, Column, Role
from catloop.spaces.parameters.composition import SUM_TOLERANCE, Amounts, summed
from catloop.tables.numbers import Ambiguity, TypedNumber, why_not_a_number
from catloop.tables.table import Table
from catloop.tables.text import MISSING, split_unit, splits

LARGEST_TOTAL = 10  # times a typical candidate's
_SAME_AS = {"-": "", "–": "", "fraction": MOLE_FRACTION}
_ZEROS = frozenset({"0", "0.0"})
_CHOOSE_BASIS = 'Set [results] basis to "wt%", "mol%", "mole fraction" or "mmol/g".'


def name_and_unit(column: Column, table: Table, components: Collection[str]) -> tuple[str, str]:
    """Split a heading such as "Ni", "Ni (wt%)", "Ni_mmol/g" or "wt% Ni"."""
    heading = column.heading
    name, unit = (heading, "") if heading in components else split_unit(heading)
    if not unit and heading not in components:
        for start, rest in splits(heading):
            if amount_unit(rest, None):
                return start, rest
            if amount_unit(start, None):
                return rest, start
    unit = table.unit_under(column.index) or unit
    return name, _SAME_AS.get(unit, unit)


def settle_basis(block: BlockPlan, table: Table, context: Context) -> dict[str, str]:
    """Give each column of amounts its unit. Returns those units, if the space declares none."""
    wanted, given = context.composition.basis, context.mapping.basis
    columns = block.having(Role.ELEMENT, Role.SLOT_AMOUNT, Role.FORMULA)
    if block.having(Role.SAMPLE_ID) and block.having(Role.ELEMENT):
        given = None  # catloop's own sheets are always on the space's basis
    block.basis = given or wanted
    block.basis_is_given = given is not None
    for column in columns:
        unit = name_and_unit(column, table, context.composition.components)[1]
        assumed = context.mapping.basis or wanted
        if meaning := amount_unit(unit, assumed):
            column.unit = assumed if unit == PERCENT and meaning.factor == 1 and assumed else unit
        elif column.role != Role.FORMULA and not context.mapping.basis:
            raise table.refusal(
                f'column "{column.heading}" is in "{unit}", which is no basis of amounts. '
                f"{_CHOOSE_BASIS} If it holds no amounts, list it under ignore."
            )
        column.unit = column.unit or given or ""
        column.recorded_unit = wanted or column.unit
    has_bare_amounts = any(
        not x.unit for x in columns if x.role != Role.FORMULA or _has_digits(x, table)
    )
    if has_bare_amounts and not block.having(Role.BASIS) and not block.is_own_sheet:
        texts = [table.sheet.name, *table.remarks]
        others = {basis for text in texts for basis in bases_mentioned(text)} - {wanted}
        if others and wanted and not context.mapping.basis:
            raise table.refusal(
                f"the amounts could be in {min(others)}, which the file mentions, or in the "
                f"space's {wanted}. {_CHOOSE_BASIS}"
            )
    return {x.name: x.unit for x in block.having(Role.ELEMENT) if x.unit and not wanted}


def _has_digits(column: Column, table: Table) -> bool:
    return any(character.isdigit() for cell in set(table.cells(column.index)) for character in cell)


class AmountReader:
    """Reads the compositions of one block's rows."""

    def __init__(self, block: BlockPlan, table: Table, context: Context) -> None:
        self._block = block
        self._table = table
        self._context = context
        self._composition = context.composition
        self._elements = block.having(Role.ELEMENT)
        self._formula = block.column(Role.FORMULA)
        self._slots = [(x, block.column(Role.SLOT_AMOUNT, x.name)) for x in block.having(Role.SLOT)]
        self._basis_column = block.column(Role.BASIS)
        self._columns = block.having(Role.ELEMENT, Role.FORMULA, Role.SLOT)
        self._permitted = {*self._composition.components, *context.mapping.allow}
        self._remembered: dict[tuple[int, str, str], tuple[float, str | None]] = {}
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
        largest = self._block.column(Role.ELEMENT, max(amounts, key=amounts.__getitem__))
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
            if not cell or (cell in _ZEROS and not keep_zeros) or cell.casefold() in MISSING:
                continue
            amounts[column.name], basis = self._amount(cell, column, row_unit)
            if amounts[column.name]:
                bases.add(basis)
        return self._on_basis(row, amounts, bases)

    def _amount(self, cell: str, column: Column, row_unit: str) -> tuple[float, str | None]:
        """Return one amount and its basis. Equal texts are read once, as most columns have few."""
        key = (column.index, cell, row_unit)
        is_text = not isinstance(cell, TypedNumber)
        if is_text and key in self._remembered:
            return self._remembered[key]
        try:
            number, own_unit = self._table.quantity(cell, column.index)
            if number < 0:
                raise ValueError("an amount cannot be negative.")
            unit = self._unit_of(cell, column, own_unit, row_unit)
        except ValueError as error:
            raise BadCell(column.index, error) from None
        found = number * unit.factor, unit.basis
        if is_text:
            self._remembered[key] = found
        return found

    def _unit_of(self, cell: str, column: Column, own_unit: str, row_unit: str) -> AmountUnit:
        """The cell's own unit goes first, then its row's, then its column's."""
        unit = amount_unit(column.unit, self._block.basis) or AmountUnit(self._block.basis)
        if row_unit:
            of_row = amount_unit(row_unit, unit.basis) or unit
            is_in_heading = column.unit and column.unit != self._context.mapping.basis
            if is_in_heading and of_row.basis != unit.basis:
                raise ValueError(f"is headed {column.unit}, but its row's basis is {row_unit}.")
            unit = of_row
        if not own_unit:
            return unit
        if own := amount_unit(own_unit, unit.basis):
            return own
        if own_unit == PERCENT:
            raise Ambiguity(f'"{cell}" is a percentage, of weight or of moles. {_CHOOSE_BASIS}')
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
        if self._block.having(Role.SLOT_AMOUNT):
            return self._on_basis(row, summed(terms), bases)
        return self._composition.amounts_of(terms)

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
        text, leave_out = cells[column.index], self._context.mapping.leave_out
        terms, own_basis = self._composition.names.read(text, leave_out)
        for name, amount in terms:
            if amount != 0:
                self._check_permitted(name)
        row_unit = self._row_unit(cells)
        has_numbers = any(amount is not None for _, amount in terms)
        unit_is_given = row_unit or column.unit
        if (has_numbers and (self._context.mapping.normalize if own_basis else unit_is_given)) or (
            own_basis == PERCENT and unit_is_given
        ):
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
