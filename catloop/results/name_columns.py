"""Find the columns that name a composition: one of formulas, or several slots."""

import re
from collections.abc import Iterable

from catloop.chemistry.bases import amount_unit
from catloop.chemistry.formula import BLANK
from catloop.chemistry.supports import without_stated_support
from catloop.chemistry.units import looks_like_unit
from catloop.results import headings
from catloop.results.names import FORMULA_HEADINGS, SLOT_HEADINGS, ReadingContext
from catloop.results.plan import BlockPlan, Column, ColumnRole
from catloop.results.ratios import holds_ratios
from catloop.results.spare import holds_amounts, is_nonzero, sampled_cells, spare_columns
from catloop.tables.numbers import looks_numeric
from catloop.tables.table import Table
from catloop.tables.text import folded, split_unit

FEWEST_SERIALS = 10  # a shorter rising column could be a series of loadings

_SHARE_OF_MASS = re.compile(r"%|ppm|[mµμu]?g ?(/ ?k?g|k?g ?[-⁻])")


class NameColumns:
    """Looks among one block's spare columns for names such as Li-Mg-Zr, or for M1, M2 and M3."""

    def __init__(self, block: BlockPlan, table: Table, context: ReadingContext) -> None:
        self._block = block
        self._table = table
        self._context = context

    def slots(self) -> list[Column]:
        """Return the columns headed M1, Metal 2 or the like."""
        return [x for x in spare_columns(self._block) if folded(x.heading) in SLOT_HEADINGS]

    def formulas(self) -> list[Column]:
        """Return the other columns in which most cells name a component of the space."""
        found = []
        for column in spare_columns(self._block):
            cells = [x for x in sampled_cells(column, self._table) if x.casefold() not in BLANK]
            naming = sum(not looks_numeric(x) and bool(self._components_in([x])) for x in cells)
            is_likely = 2 * naming > len(cells)
            if headings.counts_rows(column.heading):  # run W1 is not tungsten
                is_likely = folded(column.heading) == "sample" and naming == len(cells) > 0
            if is_likely and folded(column.heading) not in SLOT_HEADINGS:
                found.append(column)
        return found

    def may_exist(self) -> bool:
        """Say whether any column may name compositions."""
        return bool(self._usually_headed() or self.slots() or self.formulas())

    def take(self) -> str:
        """Assign the columns if they are clear. Otherwise return the doubt, with advice."""
        block = self._block
        slots = self.slots()
        chosen = slots or self._likeliest_formulas()
        amounts = [x for x in spare_columns(block) if chosen and self._may_be_amounts(x, chosen)]
        amounts = self._without_other_quantities(amounts, slots)
        if amounts or (not slots and len(chosen) > 1):
            return _advice_on_slots(chosen, amounts)
        position = block.column(ColumnRole.POSITION)
        if chosen and position and not block.having(ColumnRole.SAMPLE_ID):
            raise self._table.refusal(
                f'rows could be about the samples at their "{position.heading}"'
                f', or about what "{chosen[0].heading}" names. List the column that is not to be '
                "read under [results] ignore."
            )
        for column in chosen:
            column.role = ColumnRole.SLOT if slots else ColumnRole.FORMULA
            column.name = column.heading if slots else ""
        return ""

    def refuse_contradiction(self) -> None:
        """Names may stand beside the columns of elements, if those give each element an amount."""
        elements = self._block.having(ColumnRole.ELEMENT)
        alternatives = [("formula", [column]) for column in self.formulas()]
        alternatives += [("slots", self.slots())] if self.slots() else []
        for key, columns in alternatives:
            for row, cells in self._table.rows:
                named = self._components_in(cells[column.index] for column in columns)
                given = {x.name for x in elements if x.name in named and is_nonzero(cells[x.index])}
                if named != given:
                    raise self._table.refusal(
                        f'row {row} names {min(named - given)} under "{columns[0].heading}", but '
                        f"gives no amount of it. Set [results] {key} to read the names, or list "
                        "their column under ignore to read the amounts."
                    )

    def given_in(self, cells: list[str]) -> set[str]:
        """Return the space's components that a row's names or slots hold."""
        columns = self._block.having(ColumnRole.FORMULA, ColumnRole.SLOT)
        return self._components_in(without_stated_support(cells[x.index], cells) for x in columns)

    def _components_in(self, cells: Iterable[str]) -> set[str]:
        """Return the space's components that these cells name. Other text names none."""
        composition = self._context.composition
        found: set[str] = set()
        for cell in cells:
            try:
                terms = composition.names.read(cell, self._context.mapping.leave_out).terms
            except ValueError:
                continue
            found.update(name for name, amount in terms if amount != 0)
        return found.intersection(composition.components)

    def _usually_headed(self) -> list[Column]:
        spare = spare_columns(self._block)
        return [x for x in spare if folded(split_unit(x.heading)[0]) in FORMULA_HEADINGS]

    def _likeliest_formulas(self) -> list[Column]:
        formulas, usual = self.formulas(), self._usually_headed()
        if formulas or self._block.having(ColumnRole.POSITION, ColumnRole.SAMPLE_ID):
            return [column for column in formulas if column in usual] or formulas
        # Reading such a column fails row by row, which says more than "no composition".
        return [column for column in usual if folded(column.heading) != "name"][:1]

    def _without_other_quantities(self, columns: list[Column], slots: list[Column]) -> list[Column]:
        """Drop a column in µg/cm2 or the like, unless several give one element each."""
        others = [column for column in columns if self._has_other_unit(column)]
        components = set(self._context.composition.components)
        of_one_element = [
            column
            for column in others
            if components.intersection(headings.words_of(column.heading))
            or any(column.index == x.index + 1 or x.heading in column.heading for x in slots)
        ]
        kept = of_one_element if len(of_one_element) > 1 else []
        return [column for column in columns if column not in others or column in kept]

    def _has_other_unit(self, column: Column) -> bool:
        unit = self._table.unit_under(column.index) or split_unit(column.heading)[1]
        is_basis = amount_unit(unit, None) or _SHARE_OF_MASS.search(unit)
        return not is_basis and looks_like_unit(unit)

    def _may_be_amounts(self, column: Column, names: list[Column]) -> bool:
        """Say whether a column may give the amounts of the elements that `names` list."""
        heading = column.heading
        if headings.counts_rows(heading) or not holds_amounts(column, self._table):
            return False
        if holds_ratios(column, self._table):
            return False
        if len(names) == 1 and folded(names[0].heading) not in SLOT_HEADINGS:
            is_varied = len(sampled_cells(column, self._table)) > 1
            is_its_own = folded(heading).startswith(folded(names[0].heading))
            is_amount = headings.names_amount(heading) and is_its_own
            return is_amount or (headings.names_loading(heading) and is_varied)
        if headings.names_amount(heading):
            return True
        if headings.names_gas(heading) or headings.names_condition(heading):
            return False
        results = self._block.having(ColumnRole.OBJECTIVE)
        is_after_results = any(names[-1].index < x.index < column.index for x in results)
        return not is_after_results and not _is_serial(self._table.cells(column.index))


def _is_serial(cells: list[str]) -> bool:
    if len(cells) < FEWEST_SERIALS or not all(x.isdecimal() and len(x) < 10 for x in cells):
        return False
    first = int(cells[0])
    return list(map(int, cells)) == list(range(first, first + len(cells)))


def _listed(columns: list[Column]) -> str:
    return ", ".join(f'"{column.heading}"' for column in columns)


def _advice_on_slots(names: list[Column], amounts: list[Column]) -> str:
    if not amounts:
        return (
            f"no composition was found, since {_listed(names)} all name elements. Under [results], "
            f"set slots = [{_listed(names)}] to read them together, or formula to one of them."
        )
    following = [x for x in amounts if any(x.index == name.index + 1 for name in names)]
    likely = following if len(following) == len(names) else amounts
    return (
        f"no composition was found: {_listed(amounts)} could hold amounts of the elements in "
        f"{_listed(names)}. Under [results], set slots = [{_listed(names)}] and amounts = "
        f"[{_listed(likely)}], or list the numbers under ignore."
    )
