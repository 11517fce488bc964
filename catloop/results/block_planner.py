"""Plan one table: the role and unit of each column, and the fate of each row."""

from dataclasses import replace
from functools import cached_property

from catloop.errors import DataError
from catloop.results.amount_units import settle_basis
from catloop.results.cells import FAILURES, NO_VALUE, UNREMARKABLE, WITHDRAWN, text_of
from catloop.results.column_units import lacks_condition, settle_units
from catloop.results.columns import ColumnFinder, units_stated
from catloop.results.element_columns import COMPOSITION_ROLES, assign_composition
from catloop.results.flags import assign_limit_signs, assign_verdicts
from catloop.results.name_columns import NameColumns
from catloop.results.names import ReadingContext
from catloop.results.plan import BlockPlan, Column, ColumnRole, listed_rows
from catloop.results.pool_rows import label_columns, plan_lookup
from catloop.results.ratios import assign_ratio
from catloop.results.resemblance import refuse_overlooked_objectives
from catloop.results.sample_names import assign_sample_names
from catloop.results.struck import without_struck
from catloop.tables.blocks import RowFate
from catloop.tables.numbers import looks_numeric, stands_for_number
from catloop.tables.summaries import find_summaries
from catloop.tables.table import Table
from catloop.tables.text import folded, split_unit

MOST_CELLS_OF_REMARK = 2  # a label and its text, such as "Loadings:" and "wt%"

_OF_RESULTS = (
    *(ColumnRole.SAMPLE_ID, ColumnRole.POSITION, ColumnRole.STATUS, ColumnRole.OBJECTIVE),
    *(ColumnRole.UNCERTAINTY, ColumnRole.QUALIFIER, ColumnRole.MEASURED_UNDER),
)
_NUMERIC = (
    *(ColumnRole.OBJECTIVE, ColumnRole.UNCERTAINTY, ColumnRole.CONDITION),
    *(ColumnRole.MEASURED_UNDER, ColumnRole.ELEMENT, ColumnRole.SLOT_AMOUNT),
)


class BlockPlanner:
    """Plans a table in two steps, since only a table that is chosen has to be unambiguous."""

    def __init__(self, table: Table, context: ReadingContext) -> None:
        self.table = replace(table, decimal=context.mapping.decimal, decimal_key_in="[results]")
        self._context = context
        self.block = BlockPlan(f"Table with its headings in row {table.header_row}")
        self.units: dict[str, str] = {}
        ColumnFinder(self.block, self.table, context).assign()

    @property
    def has_result_column(self) -> bool:
        """Whether the table has an objective, or else a status for each of some samples."""
        block = self.block
        names_samples = (
            bool(block.having(ColumnRole.SAMPLE_ID, ColumnRole.POSITION)) or self.has_inputs
        )
        return bool(
            block.having(ColumnRole.OBJECTIVE)
            or (block.having(ColumnRole.STATUS) and names_samples)
        )

    @property
    def has_results(self) -> bool:
        """Whether any row has a value, or says that it failed."""
        columns = self.block.having(ColumnRole.OBJECTIVE, ColumnRole.QUALIFIER, ColumnRole.STATUS)
        return self.has_result_column and any(
            cells[column.index].casefold() in FAILURES
            or (column.role != ColumnRole.STATUS and stands_for_number(cells[column.index]))
            for _, cells in self.table.rows
            for column in columns
        )

    @property
    def has_inputs(self) -> bool:
        """Whether any column may say what a row is about."""
        roles = (
            ColumnRole.SAMPLE_ID,
            ColumnRole.POSITION,
            ColumnRole.CONDITION,
            ColumnRole.STRUCTURE,
            *COMPOSITION_ROLES,
        )
        if self.block.having(*roles) or self._context.vocabulary.symbols_in(self.table.header):
            return True
        if label_columns(self.block, self.table, self._context):
            return True
        symbols = {split_unit(heading)[0] for heading in self.table.header if len(heading) > 1}
        if self._context.composition.components and symbols & self._context.composition.names.known:
            return True
        return NameColumns(self.block, self.table, self._context).may_exist()

    def plan_results(self) -> BlockPlan:
        """Finish the plan for reading results. Raises DataError at an ambiguity."""
        self._set_aside_hidden()
        self._set_aside_summaries()
        whole = self.table  # with the rows that only an overlooked objective fills
        self._set_aside_unread_rows()
        assign_limit_signs(self.block, self.table)
        block = self._finish()
        refuse_overlooked_objectives(block, whole, self._context)
        if self._context.recorded:
            assign_verdicts(block, self.table)
            assign_sample_names(block, self.table, self._context)
        return block

    def plan_wells(self) -> BlockPlan:
        """Finish the plan for a grid's table, in which one row of the file gives many wells."""
        self._set_aside_hidden()
        all_rows = dict.fromkeys((row for row, _ in self.table.rows), RowFate.NO_RESULT)
        wells = [well for well in self.table.rows if self._fate(well[1]) == RowFate.READ]
        set_aside = {self.table.header_row: RowFate.HEADINGS} | self.table.set_aside | all_rows
        self.table = replace(self.table, rows=wells, set_aside=set_aside)
        return self._finish()

    def plan_candidates(self) -> BlockPlan:
        """Finish the plan for reading a file's candidates, which its totals are not."""
        self._set_aside_summaries()
        return self.plan_rows()

    def plan_rows(self) -> BlockPlan:
        """Finish the plan for reading every row's inputs, whatever results stand beside them."""
        for column in self.block.having(*_OF_RESULTS):
            column.role = ColumnRole.IGNORED
            column.name = ""
        return self._finish()

    def _finish(self) -> BlockPlan:
        block, context = self.block, self._context
        doubt = ""
        if context.composition.components and not context.space.schema.has_structures:
            doubt = assign_composition(block, self.table, context)
            assign_ratio(block, self.table, context)
        plan_lookup(block, self.table, context)
        self.table = without_struck(block, self.table, context)
        if not block.having(ColumnRole.SAMPLE_ID, ColumnRole.POSITION) or doubt:
            self._require_inputs(doubt)
        numeric = {column.index for column in block.having(*_NUMERIC)}
        self.table = replace(self.table, number_columns=numeric)
        self._apply_column_of_units()
        self.units = settle_units(block, self.table, context)
        self.units |= settle_basis(block, self.table, context)
        block.table = self.table
        block.rows = fates_of(self.table, RowFate.READ)
        return block

    def _apply_column_of_units(self) -> None:
        """A sheet that went out before a unit was changed comes back in the old one."""
        if not (column := self.block.column(ColumnRole.UNITS)):
            return
        quantities = self.block.having(ColumnRole.OBJECTIVE, ColumnRole.CONDITION)
        units = [self.table.unit_under(index) for index in range(len(self.table.header))]
        for text in set(self.table.cells(column.index)):
            for index, unit in units_stated(text, quantities).items():
                if units[index] not in ("", unit):
                    raise self.table.refusal(
                        f'column "{self.table.header[index]}" is said to be in both {units[index]} '
                        f"and {unit}. Keep the rows of each unit in a file of their own."
                    )
                units[index] = unit
        self.table = replace(self.table, units=units)

    def _set_aside_hidden(self) -> None:
        hidden = [row for row in self.table.rows if row[0] in self.table.sheet.hidden_rows]
        treatment = self._context.mapping.hidden
        if treatment == "skip":
            self.table = self.table.without({row for row, _ in hidden}, RowFate.HIDDEN)
        with_results = sorted({row for row, cells in hidden if self._fate(cells) == RowFate.READ})
        if with_results and treatment is None and self._context.recorded:
            raise self.table.refusal(
                f"has results in hidden rows ({listed_rows(with_results)}), which may be "
                'filtered out or struck out. Set [results] hidden to "read" or "skip".'
            )

    def _set_aside_summaries(self) -> None:
        context = self._context
        conditions = context.space.schema.conditions.values()
        levels = {folded(level) for condition in conditions for level in condition.named_values}
        levels |= {
            folded(name) for name in (*context.mapping.allow, *context.composition.components)
        }
        free_text = self.block.having(
            ColumnRole.NOTE, ColumnRole.OWN, ColumnRole.STATUS, ColumnRole.MEASURED_UNDER
        )
        if self.block.is_own_sheet:  # a pool's labels stand there
            free_text += self.block.having(ColumnRole.IGNORED)
        found = find_summaries(self.table.rows, {column.index for column in free_text}, levels)
        treatment = context.mapping.summaries
        if found.doubtful and treatment is None and context.recorded:
            row, label = next(iter(found.doubtful.items()))
            cause = (
                f'"{label}" could mark a summary of other rows, or a result of its own '
                f'(rows {listed_rows(sorted(found.doubtful))}). Set [results] summaries to "skip" '
                'or "read".'
            )
            raise DataError(self.table.source, [self.table.problem(cause, row)])
        skipped = found.certain | (found.doubtful if treatment == "skip" else {})
        self.table = self.table.without(skipped, RowFate.SUMMARY)

    def _set_aside_unread_rows(self) -> None:
        """Set aside the rows that have no result, that are withdrawn, or that are remarks."""
        by_fate: dict[RowFate, set[int]] = {}
        lines = []
        for row, cells in self.table.rows:
            fate = self._fate(cells)
            if fate == RowFate.READ or row in self.table.faults:
                continue
            by_fate.setdefault(fate, set()).add(row)
            filled = [cell for cell in cells if cell]
            if len(filled) <= MOST_CELLS_OF_REMARK:  # it may state a unit for the whole table
                lines.append(" ".join(filled))
        self.table = replace(self.table, remarks=[*self.table.remarks, *lines])
        for fate, rows in by_fate.items():
            self.table = self.table.without(rows, fate)

    @cached_property
    def _outcome_columns(self) -> tuple[list[int], Column | None]:
        results = self.block.having(ColumnRole.OBJECTIVE, ColumnRole.QUALIFIER)
        return [column.index for column in results], self.block.column(ColumnRole.STATUS)

    def _fate(self, cells: list[str]) -> RowFate:
        """Return whether a row is read, or else why not."""
        result_columns, status_column = self._outcome_columns
        status = text_of(cells, status_column).casefold()
        if status in WITHDRAWN:
            return RowFate.WITHDRAWN
        results = [cells[i] for i in result_columns if cells[i].casefold() not in NO_VALUE]
        if status in FAILURES or any(map(looks_numeric, results)):
            return RowFate.READ
        if not results and status in UNREMARKABLE:
            return RowFate.NO_RESULT
        filled = [cell for cell in cells if cell]
        is_labelled_prose = filled[0].endswith(":") and not any(map(stands_for_number, results))
        is_prose = is_labelled_prose or (len(filled) == 1 and filled[0].casefold() not in FAILURES)
        return RowFate.REMARK if is_prose and not any(map(looks_numeric, filled)) else RowFate.READ

    def _require_inputs(self, doubt: str) -> None:
        """Rows that name no sample must give every input."""
        block, schema = self.block, self._context.space.schema
        pool_conditions = self._context.space.materials.schema.conditions
        if schema.has_structures:
            causes = [] if block.having(ColumnRole.STRUCTURE) else [self.table.lacks("structure")]
        else:
            absent = [x for x in schema.conditions if not block.column(ColumnRole.CONDITION, x)]
            if block.is_looked_up:
                absent = [x for x in absent if x not in pool_conditions]
            causes = [lacks_condition(schema.conditions[x], block, self.table) for x in absent]
            if (
                schema.components
                and not block.having(*COMPOSITION_ROLES)
                and (doubt or not block.is_looked_up)
            ):
                causes.append(
                    doubt
                    or "no composition was found. Give a column for each element "
                    f"({schema.components[0]} and so on), or a sample_id, or name the columns "
                    "under [results]: formula, or slots and amounts."
                )
        if causes and self.table.rows:
            raise self.table.refusal(*causes)


def fates_of(table: Table, of_data: RowFate) -> dict[RowFate, list[int]]:
    """Group all of a table's rows by fate. `of_data` is that of the rows that are not set aside."""
    fates = table.set_aside | {row: of_data for row, _ in table.rows}
    grouped: dict[RowFate, list[int]] = {}
    for row in sorted(fates):
        grouped.setdefault(fates[row], []).append(row)
    return grouped
