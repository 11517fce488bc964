"""Read the inputs of a row: its composition, in any notation, and its conditions."""

import re
from collections.abc import Callable, Collection
from functools import partial
from typing import TypeVar

from catloop.canonical import Level
from catloop.chemistry.bases import converted
from catloop.chemistry.formula import BLANK
from catloop.errors import DataError
from catloop.results.entries import Entry
from catloop.spaces.parameters.composition import summed
from catloop.spaces.space import Space
from catloop.spec import Spec
from catloop.tables.numbers import looks_numeric
from catloop.tables.table import MISSING, Table, folded, unguarded

Value = TypeVar("Value")

SLOT_HEADINGS = [f"{word}{n}" for word in ("m", "metal", "element") for n in range(1, 10)]
LABEL_HEADING = re.compile(r"(run|entry|experiment|sample|row|index|date)?(no\.?|number|id|#)?")
SUM_TOLERANCE = 0.02
LARGEST_TOTAL = 10  # times a typical candidate's
FEWEST_SERIALS = 10  # a shorter rising column could be a series of loadings


class BadCell(ValueError):
    def __init__(self, column: int, cause: object) -> None:
        super().__init__(str(cause))
        self.column = column


def in_column(column: int, read: Callable[..., Value], *arguments: object) -> Value:
    try:
        return read(*arguments)
    except ValueError as error:
        raise BadCell(column, error) from None


class InputReader:
    def __init__(
        self,
        table: Table,
        spec: Spec,
        space: Space,
        columns: dict[str, int],
        spare: Collection[int],
    ) -> None:
        """`columns` are the named ones that were found, and `spare` those still unexplained."""
        self._table, self._spec, self._space, self._mapping = table, spec, space, spec.results
        if "sample_id" in columns and columns.keys() & set(space.schema.components):
            # catloop's own sheets are always on the space's basis.
            self._mapping = spec.results.model_copy(update={"basis": None})
        self._components = space.schema.composition.names
        self._conditions = {
            name: columns[name] for name in space.schema.conditions if name in columns
        }
        self._elements: dict[str, int] = {}
        self._formula = columns.get(self._mapping.formula or "")
        self._slots = [columns[name] for name in self._mapping.slots if name in columns]
        self._slot_amounts = [columns[name] for name in self._mapping.amounts if name in columns]
        self.outside: list[str] = []
        self._doubt = ""  # why columns that look like slots were not taken
        if space.schema.components and self._formula is None and not self._slots:
            self._find_composition(columns, spare)

    def _find_composition(self, columns: dict[str, int], spare: Collection[int]) -> None:
        header = self._table.header
        self._elements = {
            name: columns[name] for name in self._space.schema.components if name in columns
        }
        if self._elements:
            outside = {header[c] for c in spare if header[c] in self._components.known}
            self.outside = sorted(outside)
            self._elements |= self._table.match(self.outside)
        elif not {"sample_id", "position"} & columns.keys():
            cells = {c: {row[c] for _, row in self._table.rows} - {""} for c in spare}
            slots = [c for c in spare if folded(header[c]) in SLOT_HEADINGS]
            formulas = [c for c in spare if cells[c] and all(map(self._is_formula, cells[c]))]
            numbers = [f'"{header[c]}"' for c in spare if slots and self._may_hold_amounts(c)]
            if numbers:
                self._doubt = (
                    f"{', '.join(numbers)} could hold amounts of the elements in "
                    f"{', '.join(header[c] for c in slots)}. Under [results], list those as slots, "
                    "and any columns of their amounts as amounts; or list the numbers under ignore."
                )
            elif slots:
                self._slots = slots
            elif len(formulas) == 1:
                self._formula = formulas[0]

    def _may_hold_amounts(self, column: int) -> bool:
        """Any numbers might, unless they only label or count the rows."""
        heading = folded(self._table.header[column])
        if heading and LABEL_HEADING.fullmatch(heading):
            return False
        cells = [row[column] for _, row in self._table.rows]
        counts = [int(x) for x in cells if x.isdecimal() and len(x) < 10]
        is_serial = len(counts) == len(cells) >= FEWEST_SERIALS and counts == list(
            range(counts[0], counts[0] + len(counts))
        )
        return not is_serial and any(map(looks_numeric, cells))

    def _is_formula(self, cell: str) -> bool:
        try:
            self._components.terms(cell, self._mapping.leave_out)
        except ValueError:
            return False
        return True

    @property
    def used(self) -> set[int]:
        named = [
            *self._elements.values(),
            *self._conditions.values(),
            *self._slots,
            *self._slot_amounts,
        ]
        return {*named, *([] if self._formula is None else [self._formula])}

    @property
    def absent_elements(self) -> list[str]:
        return [
            x for x in self._space.schema.components if self._elements and x not in self._elements
        ]

    def require_all(self) -> None:
        """Rows that name no sample must give every input."""
        schema = self._space.schema
        problems = [self._table.lacks(x) for x in schema.conditions if x not in self._conditions]
        if schema.components and not (self._elements or self._slots or self._formula is not None):
            problems.append(
                self._doubt
                or "no composition was found. Give a column for each element "
                f"({schema.components[0]} and so on), or a sample_id, or name the columns under "
                "[results]: formula, or slots and amounts."
            )
        if problems:
            raise DataError(self._table.source, problems)

    def read(self, entry: Entry, cells: list[str]) -> None:
        planned = bool(entry.sample_id or entry.position)
        entry.amounts = self.amounts(cells, keep_zeros=planned)
        entry.conditions = self.conditions(cells)
        if not planned:
            self.check_whole(cells, entry.amounts, entry.conditions)

    def conditions(self, cells: list[str]) -> dict[str, Level]:
        found: dict[str, Level] = {}
        for name, column in self._conditions.items():
            parse = self._space.schema.conditions[name].parse
            read_number = partial(self._table.number, column=column)
            value = in_column(column, parse, unguarded(cells[column]), read_number)
            if value is not None:
                found[name] = value
        return found

    def amounts(self, cells: list[str], keep_zeros: bool) -> dict[str, float]:
        """The composition on the space's basis. Zeros matter only against a plan."""
        if self._elements:
            skipped = () if keep_zeros else ("0", "0.0")
            given = {
                name: self._amount(cells[column], column)
                for name, column in self._elements.items()
                if cells[column] not in skipped and cells[column].casefold() not in MISSING
            }
            return self._on_basis(given)
        terms = self._terms(cells)
        unlisted = dict.fromkeys(self._space.schema.components, 0.0) if terms and keep_zeros else {}
        return unlisted | self._from_terms(terms)

    def _amount(self, cell: str, column: int) -> float:
        percent = cell.endswith("%")
        amount = in_column(column, self._table.number, cell.removesuffix("%").rstrip(), column)
        basis = self._mapping.basis or self._spec.space.basis
        if amount < 0:
            raise BadCell(column, "an amount cannot be negative.")
        if percent and basis not in ("mole fraction", "mol%", "wt%"):
            raise BadCell(column, f'"{cell}" is a percentage. Say of what with [results] basis.')
        return amount / 100 if percent and basis == "mole fraction" else amount

    def _terms(self, cells: list[str]) -> list[tuple[str, float | None]]:
        if self._formula is not None:
            return in_column(
                self._formula, self._components.terms, cells[self._formula], self._mapping.leave_out
            )
        terms: list[tuple[str, float | None]] = []
        for place, column in enumerate(self._slots):
            cell = cells[column]
            if cell in ("NA", "na"):
                raise BadCell(column, f'"{cell}" could be sodium or nothing. Write Na or none.')
            if cell.casefold() in BLANK:
                continue
            beside = self._slot_amounts[place] if self._slot_amounts else None
            amount = None if beside is None else self._amount(cells[beside], beside)
            terms.append((in_column(column, self._components.named, cell), amount))
        return terms

    def _from_terms(self, terms: list[tuple[str, float | None]]) -> dict[str, float]:
        stated = any(amount is not None for _, amount in terms)
        if stated and (self._mapping.basis or self._slot_amounts):
            return self._on_basis(summed(terms))
        return self._space.schema.composition.amounts_of(terms)

    def _on_basis(self, amounts: dict[str, float]) -> dict[str, float]:
        basis, total = self._mapping.basis, sum(amounts.values())
        if basis == "mol%" and total and abs(total / 100 - 1) > SUM_TOLERANCE:
            raise ValueError(f"the amounts sum to {total:.4g} mol%, not 100.")
        return converted(amounts, basis, self._spec.space.basis) if basis else amounts

    def check_whole(
        self, cells: list[str], amounts: dict[str, float], conditions: dict[str, Level]
    ) -> None:
        """Refuse inputs that are incomplete, or that cannot be on the space's basis."""
        for name, column in self._conditions.items():
            if name not in conditions:
                raise BadCell(column, "has no value.")
        total, typical = sum(amounts.values()), self._space.materials.largest_total
        if not total:
            # A row of averages or totals under a table must not become a blank catalyst.
            if typical and not any(cells[c] for c in self.used - set(self._conditions.values())):
                raise ValueError("has a result but no composition. For a blank, write 0 or none.")
            return
        if self._spec.space.basis == "mole fraction" and abs(total - 1) > SUM_TOLERANCE:
            wrong = f"the fractions sum to {total:.4g}, not 1"
        elif total > LARGEST_TOTAL * typical > 0:
            wrong = f"the amounts sum to {total:.4g}, far above the space's {typical:.4g}"
        else:
            return
        cause = f"{wrong}. Check the row, or declare the file's [results] basis."
        if self._elements:
            raise BadCell(self._elements[max(amounts, key=amounts.__getitem__)], cause)
        raise ValueError(cause)
