"""Find how a table gives compositions: a column for each element, formulas, or slots."""

import re
from collections.abc import Iterable

from catloop.chemistry.bases import amount_unit
from catloop.chemistry.formula import BLANK
from catloop.results import headings
from catloop.results.amounts import name_and_unit
from catloop.results.names import FORMULA_HEADINGS, SLOT_HEADINGS, Context
from catloop.results.plan import BlockPlan, Column, Role
from catloop.tables.numbers import looks_numeric, starts_as_number
from catloop.tables.table import Table
from catloop.tables.text import MISSING, folded, split_unit

SAMPLED_CELLS = 200  # distinct ones, which decide what a column holds
FEWEST_SERIALS = 10  # a shorter rising column could be a series of loadings
COMPOSITION_ROLES = (Role.ELEMENT, Role.FORMULA, Role.SLOT)
_USUALLY_QUANTITIES = ("P", "S")  # pressure and selectivity


class NotationFinder:
    """Assigns the columns of one block that hold its compositions, and their units."""

    def __init__(self, block: BlockPlan, table: Table, context: Context) -> None:
        self._block = block
        self._table = table
        self._context = context
        self._composition = context.composition
        self._has_ids = bool(block.having(Role.SAMPLE_ID))
        self.doubt = ""  # why columns that may hold compositions were not taken

    def assign(self) -> None:
        """Raises DataError where two readings would give different compositions."""
        block = self._block
        if not block.having(Role.FORMULA, Role.SLOT):
            self._take_elements()
            if block.having(Role.ELEMENT):
                self._take_outside_elements()
                self._refuse_overlooked_elements()
                self._refuse_contradicting_names()
            elif not self._all_rows_have_ids():
                self._take_names()
                self._take_outside_elements()

    def has_names(self) -> bool:
        """Say whether any column may name compositions."""
        is_usual = any(folded(column.heading) in FORMULA_HEADINGS for column in self._spare)
        return is_usual or bool(self._slot_columns() or self._formula_columns())

    @property
    def _spare(self) -> list[Column]:
        return [column for column in self._block.having(Role.UNUSED) if column.heading]

    def _all_rows_have_ids(self) -> bool:
        ids = self._block.column(Role.SAMPLE_ID)
        return ids is not None and all(self._table.cells(ids.index))

    def _values(self, column: Column) -> list[str]:
        distinct = dict.fromkeys(self._table.cells(column.index))
        return [cell for cell in distinct if cell.casefold() not in MISSING - {"na"}]

    def _holds_amounts(self, column: Column) -> bool:
        """Say whether a column holds numbers, of which not all are zero."""
        values = self._values(column)[:SAMPLED_CELLS]
        is_numeric = 2 * sum(map(starts_as_number, values)) > len(values)
        return is_numeric and any(re.search("[1-9]", cell) for cell in values)

    # A column for each element

    def _symbol_and_unit(self, column: Column) -> tuple[str, str]:
        return name_and_unit(column, self._table, self._composition.components)

    def _take_elements(self) -> None:
        by_folded = {folded(name): name for name in self._composition.components}
        exact: dict[str, list[Column]] = {}
        recased: dict[str, list[Column]] = {}
        for column in self._spare:
            symbol, unit = self._symbol_and_unit(column)
            is_other_quantity = unit and not amount_unit(unit, None) and len(symbol) == 1
            if folded(symbol) in by_folded and not is_other_quantity:
                found = exact if symbol in self._composition.components else recased
                found.setdefault(by_folded[folded(symbol)], []).append(column)
        mapped = {column.name for column in self._block.having(Role.ELEMENT)}
        spellings = [self._symbol_and_unit(x)[0] for each in recased.values() for x in each]
        for name, columns in (recased | exact).items():
            if name in mapped:
                continue
            if name in exact and len(columns) > 1:  # "Co (%)" beside "Co" is something else
                columns = [column for column in columns if column.heading == name] or columns
            if len(columns) > 1:
                raise self._table.refusal(self._table.rivals([x.index for x in columns], name))
            if name in exact or self._is_element(columns[0], name, spellings):
                columns[0].role = Role.ELEMENT
                columns[0].name = name

    def _is_element(self, column: Column, name: str, spellings: list[str]) -> bool:
        """Decide on a symbol in other capitals, since CO is a gas and s may be anything."""
        symbol, unit = self._symbol_and_unit(column)
        if len(symbol) > 1 and not headings.names_gas(symbol):
            return True
        has_siblings = any(
            other != symbol and len(other) > 1 and other.isupper() == symbol.isupper()
            for other in spellings
        )
        is_among_gases = any(x is not column and headings.names_gas(x.heading) for x in self._spare)
        states_basis = unit not in ("", "%") and amount_unit(unit, None) is not None
        if (has_siblings or states_basis) and not is_among_gases:
            return True
        if not self._holds_amounts(column):
            return False
        is_given_otherwise = self._has_ids or self._formula_columns() or self._slot_columns()
        if not has_siblings and (is_among_gases or is_given_otherwise):
            return False
        raise self._table.refusal(
            f'column "{column.heading}" could be the amount of {name}, or something else. Set '
            f'[results] columns = {{ {name} = "{column.heading}" }} for the first, or ignore = '
            f'["{column.heading}"] for the second.'
        )

    def _take_outside_elements(self) -> None:
        block, context = self._block, self._context
        if block.having(Role.FORMULA, Role.SLOT) or (
            self._has_ids and not block.having(Role.ELEMENT)
        ):
            return
        first_result = min((x.index for x in block.having(Role.OBJECTIVE)), default=0)
        for column in self._spare:
            symbol, unit = self._symbol_and_unit(column)
            symbol = self._as_spelled_here(symbol)
            is_outside = symbol in self._composition.names.known
            is_outside &= symbol not in (*self._composition.components, *context.mapping.leave_out)
            if not is_outside or not amount_unit(unit, None) or not self._holds_amounts(column):
                continue
            if not (
                symbol in context.mapping.allow
                or (block.is_own_sheet and column.index < first_result)
                or (not context.recorded and symbol not in _USUALLY_QUANTITIES)
            ):
                raise self._table.refusal(
                    f'column "{column.heading}" could be the amount of {symbol}, which is outside '
                    f'the space, or something else. Set [results] allow = ["{symbol}"] for the '
                    f'first, or ignore = ["{column.heading}"] for the second.'
                )
            column.role = Role.ELEMENT
            column.name = symbol

    def _as_spelled_here(self, symbol: str) -> str:
        """Where the other elements are NI and FE, CD is cadmium."""
        others = [self._symbol_and_unit(x)[0] for x in self._block.having(Role.ELEMENT)]
        others = [other for other in others if len(other) == 2]
        for has_style in (str.isupper, str.islower):
            if others and all(map(has_style, [symbol, *others])) and not headings.names_gas(symbol):
                return symbol.capitalize()
        return symbol

    def _refuse_overlooked_elements(self) -> None:
        """An element with no column counts as 0, so "Co loading" must not pass as unused."""
        present = {column.name for column in self._block.having(Role.ELEMENT)}
        absent = set(self._composition.components) - present
        if not absent or self._has_ids:
            return
        for column in self._spare:
            name = next(iter(absent & _elements_named_in(column.heading)), None)
            if name and self._holds_amounts(column):
                raise self._table.refusal(
                    f'{name} has no column, but "{column.heading}" could be its amount. Set '
                    f'[results] columns = {{ {name} = "{column.heading}" }} if it is, or ignore = '
                    f'["{column.heading}"] if not.'
                )

    def _refuse_contradicting_names(self) -> None:
        """Names may stand beside the columns of elements, if they list the same elements."""
        if self._block.is_own_sheet:
            return
        elements = self._block.having(Role.ELEMENT)
        alternatives = [[column] for column in self._formula_columns()] + [self._slot_columns()]
        for columns in filter(None, alternatives):
            for row, cells in self._table.rows:
                named = self._components_in(cells[column.index] for column in columns)
                given = {x.name for x in elements if re.search("[1-9]", cells[x.index])}
                if named and not named <= given and (given or not self._has_ids):
                    key = "formula" if columns[0].heading not in self._slot_headings() else "slots"
                    raise self._table.refusal(
                        f'row {row} names {", ".join(sorted(named))} under "{columns[0].heading}", '
                        f"but its amounts are of {', '.join(sorted(given)) or 'nothing'}. Set "
                        f"[results] {key} to read the names, or list their column under ignore."
                    )

    def _slot_headings(self) -> list[str]:
        return [column.heading for column in self._slot_columns()]

    # Names and formulas

    def _components_in(self, cells: Iterable[str]) -> set[str]:
        """Return the space's components that these cells name. Other text names none."""
        found: set[str] = set()
        for cell in cells:
            try:
                terms = self._composition.names.read(cell, self._context.mapping.leave_out).terms
            except ValueError:
                continue
            found.update(name for name, amount in terms if amount != 0)
        return found.intersection(self._composition.components)

    def _formula_columns(self) -> list[Column]:
        """Return the columns in which most cells name a component of the space."""
        found = []
        for column in self._spare:
            values = [x for x in self._values(column)[:SAMPLED_CELLS] if x.casefold() not in BLANK]
            naming = sum(not looks_numeric(x) and bool(self._components_in([x])) for x in values)
            is_likely = 2 * naming > len(values) and not headings.counts_rows(column.heading)
            is_likely |= naming == len(values) > 0 and folded(column.heading) == "sample"
            if is_likely and folded(column.heading) not in SLOT_HEADINGS:
                found.append(column)
        return found

    def _slot_columns(self) -> list[Column]:
        return [column for column in self._spare if folded(column.heading) in SLOT_HEADINGS]

    def _take_names(self) -> None:
        slots, formulas = self._slot_columns(), self._formula_columns()
        usual = [x for x in self._spare if folded(split_unit(x.heading)[0]) in FORMULA_HEADINGS]
        if len(formulas) != 1:
            formulas = [x for x in formulas if x in usual] or formulas
        if not formulas and not self._block.having(Role.POSITION, Role.SAMPLE_ID):
            formulas = [x for x in usual if folded(x.heading) != "name" and self._values(x)][:1]
        chosen = slots or formulas
        amounts = [x for x in self._spare if chosen and self._may_be_amounts(x, chosen)]
        if amounts or (not slots and len(formulas) > 1):
            self.doubt = _advice_on_slots(chosen, amounts)
        elif chosen and self._block.having(Role.POSITION) and not self._has_ids:
            raise self._table.refusal(
                f"rows could be about the samples at their positions, or about what "
                f'"{chosen[0].heading}" names. '
                "List the column that is not to be read under [results] ignore."
            )
        else:
            for column in chosen:
                column.role = Role.SLOT if slots else Role.FORMULA
                column.name = column.heading if slots else ""

    def _may_be_amounts(self, column: Column, names: list[Column]) -> bool:
        """Say whether a column may give the amounts of the elements that `names` list."""
        heading = column.heading
        if headings.counts_rows(heading) or not self._holds_amounts(column):
            return False
        if len(names) == 1 and folded(names[0].heading) not in SLOT_HEADINGS:
            return headings.names_loading(heading) and len(self._values(column)) > 1
        if headings.names_amount(heading):
            return True
        if headings.names_gas(heading) or headings.names_condition(heading):
            return False
        cells = self._table.cells(column.index)
        counts = [int(cell) for cell in cells if cell.isdecimal() and len(cell) < 10]
        is_serial = len(counts) == len(cells) >= FEWEST_SERIALS and counts == list(
            range(counts[0], counts[0] + len(counts))
        )
        results = [each.index for each in self._block.having(Role.OBJECTIVE)]
        return not is_serial and not any(
            names[-1].index < index < column.index for index in results
        )


def _elements_named_in(heading: str) -> set[str]:
    """Find Co in "Co loading", "x_Co" and "Cobalt"."""
    from ase.data import atomic_names, chemical_symbols

    words = re.findall(r"[^\W_]+", split_unit(heading)[0])
    by_name = dict(zip(map(str.casefold, atomic_names), chemical_symbols, strict=True))
    by_name |= {"aluminum": "Al", "cesium": "Cs", "sulphur": "S"}
    found = {by_name[word.casefold()] for word in words if word.casefold() in by_name}
    found |= {word.removeprefix("x") for word in words}
    if len(words) == 1 and len(words[0]) > 1:
        return found
    is_amount = headings.names_amount(heading) and not headings.names_condition(heading)
    return found if is_amount or headings.names_loading(heading) else set()


def _advice_on_slots(names: list[Column], amounts: list[Column]) -> str:
    def listed(columns: list[Column]) -> str:
        return ", ".join(f'"{column.heading}"' for column in columns)

    if not amounts:
        return (
            f"no composition was found, since {listed(names)} all name elements. Under [results], "
            f"set slots = [{listed(names)}] to read them together, or formula to one of them."
        )
    following = [x for x in amounts if any(x.index == name.index + 1 for name in names)]
    likely = following if len(following) == len(names) else amounts
    return (
        f"no composition was found: {listed(amounts)} could hold amounts of the elements in "
        f"{listed(names)}. Under [results], set slots = [{listed(names)}] and amounts = "
        f"[{listed(likely)}], or list the numbers under ignore."
    )
