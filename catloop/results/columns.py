"""Give a table's columns their roles: first those that the user named, then those that fit."""

from catloop.atomistic.labels import NAME_COLUMNS
from catloop.chemistry.bases import amount_unit
from catloop.chemistry.units import converts, looks_like_unit, with_slashes
from catloop.results.heading_units import says_only_conditions
from catloop.results.headings import (
    confuses_time_and_temperature,
    is_bare_uncertainty,
    is_uncertainty_of,
    says_measured,
)
from catloop.results.names import BOOKKEEPING, ReadingContext
from catloop.results.plan import BlockPlan, Column, ColumnRole
from catloop.results.resemblance import take_longer_headings
from catloop.results.spare import spare_columns
from catloop.tables.numbers import starts_as_number
from catloop.tables.table import Table
from catloop.tables.text import MISSING, folded, split_unit, splits

_ROLES_OF_BOOKKEEPING = {
    "sample_id": ColumnRole.SAMPLE_ID,
    "position": ColumnRole.POSITION,
    "status": ColumnRole.STATUS,
    "note": ColumnRole.NOTE,
}
_ALSO_CALLED = {
    ColumnRole.POSITION: ("well", "well position", "well id"),
    ColumnRole.NOTE: ("notes", "comment", "comments", "remark", "remarks"),
}
_PREDICTIONS = ("_pred", "_low", "_high")


class ColumnFinder:
    """Assigns the roles of one block's columns, apart from those of an unnamed composition."""

    def __init__(self, block: BlockPlan, table: Table, context: ReadingContext) -> None:
        self._block = block
        self._table = table
        self._context = context
        block.columns = [
            Column(index, heading, is_hidden=index in table.sheet.hidden_columns)
            for index, heading in enumerate(table.header)
            if heading or any(table.cells(index))
        ]
        self._by_index = {column.index: column for column in block.columns}

    def assign(self) -> None:
        """Give each recognised column its role. Raises DataError if two could have the same."""
        self._set_aside_ignored()
        self._take_mapped()
        self._take_bookkeeping()
        self._take_uncertainties()
        self._take_quantities()
        take_longer_headings(self._block, self._table, self._context)
        self._take_bare_uncertainties()
        self._take_unit_columns()
        if self._context.space.schema.has_structures and not self._block.having(
            ColumnRole.STRUCTURE
        ):
            self._take_first(NAME_COLUMNS, ColumnRole.STRUCTURE)

    def _find(self, headings: list[str], among: list[Column] | None = None) -> dict[str, Column]:
        free = {column.index for column in (spare_columns(self._block) if among is None else among)}
        found = self._table.match(headings, set(range(len(self._table.header))) - free)
        return {heading: self._by_index[index] for heading, index in found.items()}

    def _take_first(self, headings: tuple[str, ...], role: ColumnRole) -> None:
        for heading in headings:
            if found := self._find([heading]):
                found[heading].role = role
                return

    def _set_aside_ignored(self) -> None:
        context = self._context
        of_pool = {*getattr(context.spec.space, "ignore", ()), *context.space.materials.labels}
        unwanted = {folded(name) for name in of_pool} - {*map(folded, BOOKKEEPING)}
        unwanted -= {folded(name) for name in context.mapped_headings}
        unwanted -= {folded(name) for name in context.mapping.columns.values()}
        unwanted |= {folded(name) for name in context.mapping.ignore}
        for column in spare_columns(self._block):
            if folded(column.heading) in unwanted:
                column.role = ColumnRole.IGNORED

    def _take_mapped(self) -> None:
        """Catloop's own sheets come back with none of these headings, which is no fault."""
        mapping = self._context.mapping
        found = self._find([*mapping.columns.values(), *self._context.mapped_headings])
        for together in ([*mapping.slots, *mapping.amounts], mapping.conditions):
            missing = [heading for heading in together if heading not in found]
            if 0 < len(missing) < len(together):
                raise self._table.refusal(*map(self._table.lacks, missing))
        wanted = [(heading, *self._role_of(name)) for name, heading in mapping.columns.items()]
        wanted += [(mapping.formula or "", ColumnRole.FORMULA, "")]
        wanted += [(heading, ColumnRole.SLOT, heading) for heading in mapping.slots]
        wanted += [
            (heading, ColumnRole.SLOT_AMOUNT, slot)
            for heading, slot in zip(mapping.amounts, mapping.slots, strict=False)
        ]
        wanted += [(heading, ColumnRole.MEASURED_UNDER, heading) for heading in mapping.conditions]
        for heading, role, name in wanted:
            if column := found.get(heading):
                if column.role != ColumnRole.UNUSED:
                    raise self._table.refusal(f'[results] gives column "{heading}" two meanings.')
                column.role = role
                column.name = name

    def _role_of(self, name: str) -> tuple[ColumnRole, str]:
        """Return the role and the subject of a key of [results] columns."""
        schema, objectives = self._context.space.schema, self._context.spec.objectives
        if name in objectives:
            return ColumnRole.OBJECTIVE, name
        if name in schema.conditions:
            return ColumnRole.CONDITION, name
        if name in schema.components:
            return ColumnRole.ELEMENT, name
        if name.removesuffix("_std") in objectives:
            return ColumnRole.UNCERTAINTY, name.removesuffix("_std")
        others = _ROLES_OF_BOOKKEEPING | {
            "structure": ColumnRole.STRUCTURE,
            "basis": ColumnRole.BASIS,
        }
        if name not in (*others, *BOOKKEEPING):
            raise self._table.refusal(f'[results] columns: "{name}" is not an input or objective.')
        return others.get(name, ColumnRole.OWN), ""

    def _take_bookkeeping(self) -> None:
        block, context = self._block, self._context
        inputs = {*context.space.schema.names, *context.spec.objectives}
        among = [column for column in spare_columns(self._block) if column.heading not in inputs]
        wanted = [
            x for x in BOOKKEEPING if not block.having(_ROLES_OF_BOOKKEEPING.get(x, ColumnRole.OWN))
        ]
        found = self._find(wanted, among)
        for name, column in found.items():
            column.role = _ROLES_OF_BOOKKEEPING.get(name, ColumnRole.OWN)
        block.is_own_sheet = {"sample_id", "role"} <= found.keys()
        if not block.is_own_sheet:
            for column in found.values():
                if column.role == ColumnRole.OWN:  # somebody else's "cycle" or "reason"
                    column.role = ColumnRole.UNUSED
        for role, headings in _ALSO_CALLED.items():
            if not block.having(role):
                self._take_first(
                    tuple(x for x in headings if x not in map(str.lower, inputs)), role
                )
        for name in context.spec.objectives:
            self._take_derived(name, is_export=block.is_own_sheet and "nearest" in found)

    def _take_derived(self, name: str, *, is_export: bool) -> None:
        """Take what exports and predictions hold beside an objective."""
        by_heading = {folded(column.heading): column for column in spare_columns(self._block)}
        predictions = [by_heading.get(folded(name + suffix)) for suffix in _PREDICTIONS]
        if is_export or any(predictions):  # then y_std is the model's spread, and no measurement's
            predictions.append(by_heading.get(folded(name + "_std")))
        for column in filter(None, predictions):
            column.role = ColumnRole.OWN
        if qualifier := by_heading.get(folded(name + "_qualifier")):
            qualifier.role = ColumnRole.QUALIFIER
            qualifier.name = name

    def _take_uncertainties(self) -> None:
        context = self._context
        own_names = {folded(x) for x in (*context.space.schema.names, *context.spec.objectives)}
        for name in context.spec.objectives:
            if self._block.column(ColumnRole.UNCERTAINTY, name):
                continue
            stems = {split_unit(name)[0], split_unit(context.mapping.columns.get(name, name))[0]}
            found = [
                column
                for column in spare_columns(self._block)
                if folded(split_unit(column.heading)[0]) not in own_names - {folded(name)}
                and any(is_uncertainty_of(column.heading, stem) for stem in stems)
            ]
            if len(found) > 1:
                indices = [column.index for column in found]
                raise self._table.refusal(self._table.rivals(indices, f"{name}_std"))
            for column in found:
                column.role = ColumnRole.UNCERTAINTY
                column.name = name

    def _take_quantities(self) -> None:
        """Find the objectives and conditions. An element's own spelling is never one of them."""
        context = self._context
        units = {name: each.unit for name, each in context.space.schema.conditions.items()}
        units |= {name: each.unit for name, each in context.spec.objectives.items()}
        taken = {
            column.name for column in self._block.having(ColumnRole.OBJECTIVE, ColumnRole.CONDITION)
        }
        wanted = [name for name in units if name not in taken]
        components = set(context.composition.components)
        among = [
            column
            for column in spare_columns(self._block)
            if (column.heading in units or split_unit(column.heading)[0] not in components)
            and not any(confuses_time_and_temperature(column.heading, name) for name in wanted)
        ]
        found = self._find(wanted, among)
        for name in wanted:
            if name not in found:
                free = [column for column in among if column not in found.values()]
                if column := self._with_other_unit(name, units[name], free):
                    found[name] = column
        for name, column in found.items():
            column.role = self._role_of(name)[0]
            column.name = name

    def _with_other_unit(self, name: str, declared: str, among: list[Column]) -> Column | None:
        """Find "T / K" or "T_K" for T, and "T (K)" for a name such as "T (°C)"."""
        stem, own_unit = split_unit(name)
        if own_unit:
            return self._find([stem], among).get(stem) if looks_like_unit(own_unit) else None
        found = [
            column
            for column in among
            for start, rest in splits(column.heading)
            if folded(start) == folded(name) and _is_unit_after(column.heading, rest, declared)
        ]
        if len(found) > 1:
            raise self._table.refusal(self._table.rivals([x.index for x in found], name))
        return found[0] if found else None

    def _take_bare_uncertainties(self) -> None:
        """A column headed only "SD" or "±" belongs to the objective on its left."""
        for column in spare_columns(self._block):
            left = self._by_index.get(column.index - 1)
            if (
                not left
                or left.role != ColumnRole.OBJECTIVE
                or not is_bare_uncertainty(column.heading)
            ):
                continue
            is_element = split_unit(column.heading)[0] in self._context.composition.names.known
            if not is_element and not self._block.column(ColumnRole.UNCERTAINTY, left.name):
                column.role = ColumnRole.UNCERTAINTY
                column.name = left.name

    def _take_unit_columns(self) -> None:
        """Find `basis`, "y unit", and a bare "unit", which is about the column on its left."""
        quantities = self._block.having(ColumnRole.OBJECTIVE, ColumnRole.CONDITION)
        by_heading = {folded(split_unit(x.heading)[0] + "unit"): x for x in quantities}
        for column in spare_columns(self._block):
            heading = folded(column.heading).removesuffix("s")
            if heading not in ("basi", "unit", *by_heading):
                continue
            units = {x for x in self._table.cells(column.index) if x.casefold() not in MISSING}
            if any(units_stated(text, quantities) for text in units):
                column.role = ColumnRole.UNITS
                continue
            left = self._by_index.get(column.index - 1)
            subject = by_heading.get(heading, left if heading == "unit" else None)
            if subject and subject in quantities:
                if any(looks_like_unit(x) for x in units if not starts_as_number(x)):
                    column.role = ColumnRole.UNIT
                    column.name = subject.name
            elif not self._block.having(ColumnRole.BASIS) and (
                not units or any(amount_unit(unit, None) for unit in units)
            ):
                column.role = ColumnRole.BASIS


def units_stated(text: str, columns: list[Column]) -> dict[int, str]:
    """Read "heat in °C | y in %", as a sample sheet gives its units, by the columns' indices."""
    return {
        column.index: part.removeprefix(f"{column.heading} in ")
        for part in text.split(" | ")
        for column in columns
        if part.startswith(f"{column.heading} in ")
    }


def _is_unit_after(heading: str, rest: str, declared: str) -> bool:
    """Without brackets, a word is a unit only if it cannot well be anything else, as "min" can."""
    if says_measured(split_unit(rest)[0]) or (declared and converts(with_slashes(rest), declared)):
        return True
    if says_only_conditions(rest, declared):
        return True
    is_set_off = heading.removesuffix(rest).rstrip().endswith(("/", ",", " in"))
    return (is_set_off or "/" in rest or "-1" in rest) and looks_like_unit(rest)
