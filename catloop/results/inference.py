"""Work out the reading plan of a file: which of its tables or grids are read, and how."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from catloop.chemistry.units import converts_unchanged
from catloop.errors import DataError
from catloop.results.block_planner import BlockPlanner, fates_of
from catloop.results.grid import Grid, chosen_grid, grid_table, grids_of
from catloop.results.headings import says_not_measured
from catloop.results.names import ReadingContext
from catloop.results.plan import BlockPlan, ReadingPlan, SheetPlan
from catloop.results.resemblance import lacks_quantity
from catloop.spec.results import ResultsSpec
from catloop.tables.blocks import RowFate, Vocabulary
from catloop.tables.sheet import Sheet
from catloop.tables.sheets import sheets_of
from catloop.tables.table import Table, header_fit, named_sheets, tables_of


def open_sheets(
    content: bytes, source: str, vocabulary: Vocabulary, most_lines: int | None = None
) -> list[Sheet]:
    """Return the file's sheets. Text is split at the separator that gives a grid or a header."""
    sheets = sheets_of(content, source, partial(_fit, vocabulary), most_lines)
    if not sheets:
        raise DataError(source, "holds no table.")
    return sheets


def _fit(vocabulary: Vocabulary, sheet: Sheet) -> tuple[bool, tuple[int, int, int]]:
    return any(grids_of(sheet)), header_fit(vocabulary, sheet)


def infer(sheets: list[Sheet], source: str, context: ReadingContext) -> ReadingPlan:
    """Plan how the sheets are read as results. Raises DataError at an ambiguity."""
    survey = _Survey(sheets, source, context)
    chosen = [each for each in survey.planners if each.has_results and each.has_inputs]
    if not chosen and (grids := [grid for sheet in survey.open_sheets for grid in grids_of(sheet)]):
        return _plan_of_grid(chosen_grid(grids, source, context), sheets, source, context)
    if not chosen:
        chosen = [survey.nearest_to_results()]
    return survey.plan(chosen, BlockPlanner.plan_results)


def infer_candidates(sheets: list[Sheet], source: str, context: ReadingContext) -> ReadingPlan:
    """Plan how the sheets are read as candidates, with or without results."""
    survey = _Survey(sheets, source, context)
    chosen = [each for each in survey.planners if each.has_inputs and each.table.rows]
    return survey.plan(chosen or [survey.largest()], BlockPlanner.plan_candidates)


def plan_of_table(
    table: Table, context: ReadingContext, finish: Callable[[BlockPlanner], BlockPlan]
) -> ReadingPlan:
    """Plan a table that is all there is, such as a DataFrame."""
    planner = BlockPlanner(table, context)
    if finish is BlockPlanner.plan_results and not planner.has_result_column:
        raise _lacks_objectives(planner, context)
    return ReadingPlan([SheetPlan("", [finish(planner)])], planner.units)


class _Survey:
    """Every table of the sheets that may be read, with its columns recognised."""

    def __init__(self, sheets: list[Sheet], source: str, context: ReadingContext) -> None:
        self._sheets = sheets
        self._source = source
        self._context = context
        self.open_sheets = named_sheets(sheets, context.mapping.sheet, source)
        if not self.open_sheets:
            raise DataError(source, "has only hidden sheets. Name one with [results] sheet.")
        self.planners = [
            BlockPlanner(replace(table, sheet_name=_name_among(sheet, sheets)), context)
            for sheet in self.open_sheets
            for table in tables_of(sheet, source, context.vocabulary)
        ]

    def largest(self) -> BlockPlanner:
        """Return the table with the most known headings, and then the most rows."""
        vocabulary = self._context.vocabulary
        return max(
            self.planners,
            key=lambda x: (len(vocabulary.headings_in(x.table.header)), len(x.table.rows)),
        )

    def nearest_to_results(self) -> BlockPlanner:
        """Return a table that has a column for results, so that its faults can be named."""
        with_column = [each for each in self.planners if each.has_result_column]
        if with_column:
            return max(with_column, key=lambda each: (each.has_results, each.has_inputs))
        raise _lacks_objectives(self.largest(), self._context)

    def plan(
        self, tables: list[BlockPlanner], finish: Callable[[BlockPlanner], BlockPlan]
    ) -> ReadingPlan:
        """Plan these tables, or those that the user chose among them, and set the rest aside."""
        chosen = self._users_choice(tables)
        plan = ReadingPlan()
        for sheet in self._sheets:
            own = [each for each in self.planners if each.table.sheet is sheet]
            blocks = [
                finish(each) if each in chosen else _unread_table(each, tables) for each in own
            ]
            plan.sheets.append(SheetPlan(sheet.name, blocks or [_unread_sheet(sheet)]))
        for planner in chosen:
            for name, unit in planner.units.items():
                if not converts_unchanged(unit, plan.units.setdefault(name, unit)):
                    raise planner.table.refusal(
                        f"{name} is in {unit} here, and in {plan.units[name]} before. Declare its "
                        "unit in campaign.toml, and both will be converted to it."
                    )
        return plan

    def _users_choice(self, tables: list[BlockPlanner]) -> list[BlockPlanner]:
        mapping = self._context.mapping
        if mapping.read and len(tables) > 1:
            if max(mapping.read) > len(tables):
                raise DataError(self._source, f"has only {len(tables)} tables for [results] read.")
            return [table for number, table in enumerate(tables, 1) if number in mapping.read]
        names = list(dict.fromkeys(each.table.sheet.name for each in tables))
        if len(names) > 1 and not mapping.sheet:
            listed = " and ".join(f'"{name}"' for name in names)
            raise DataError(
                self._source,
                f"sheets {listed} could each be the table. Set [results] sheet to one of them, to "
                'a list of them, or to "*" for all.',
            )
        for number, planner in enumerate(tables if len(tables) > 1 else [], 1):
            if title := next(filter(says_not_measured, planner.table.remarks), None):
                raise planner.table.refusal(
                    f'table {number} of {len(tables)} is titled "{title}", so it may hold no '
                    "measurements. List the numbers of the tables to read under [results] read."
                )
        return tables


def _lacks_objectives(planner: BlockPlanner, context: ReadingContext) -> DataError:
    table, mapped = planner.table, context.mapping.columns
    causes = [
        table.lacks(mapped[name])
        if name in mapped
        else lacks_quantity(name, objective.unit, planner.block, table)
        for name, objective in context.spec.objectives.items()
    ]
    return table.refusal(" ".join([*causes, "Give any other heading under [results] columns."]))


def _name_among(sheet: Sheet, sheets: list[Sheet]) -> str | None:
    return sheet.name if len(sheets) > 1 else None


def _unread_table(planner: BlockPlanner, rivals: list[BlockPlanner]) -> BlockPlan:
    if planner in rivals:
        reason = "[results] read leaves it out"
    elif not planner.has_result_column:
        reason = "it has no column of results"
    elif not planner.has_results:
        reason = "it holds no results"
    else:
        reason = "nothing says which samples its rows are about"
    rows = sorted(
        row for rows in fates_of(planner.table, RowFate.NOT_READ).values() for row in rows
    )
    description = f"Table from row {rows[0]}: not read, since {reason}"
    return BlockPlan(description, {RowFate.NOT_READ: rows})


def _unread_sheet(sheet: Sheet) -> BlockPlan:
    reason = "it is hidden" if sheet.is_hidden else "another was chosen"
    rows = [row for row, _ in sheet.rows]
    return BlockPlan(f"The whole sheet: not read, since {reason}", {RowFate.NOT_READ: rows})


def _plan_of_grid(
    grid: Grid, sheets: list[Sheet], source: str, context: ReadingContext
) -> ReadingPlan:
    table = replace(grid_table(grid, source, context), sheet_name=_name_among(grid.sheet, sheets))
    # Keys such as `columns` are about the lab's tables, and would rename what the grid holds.
    kept = context.mapping.model_dump(include={"decimal", "units", "hidden", "struck"})
    spec = context.spec.model_copy(update={"results": ResultsSpec.model_validate(kept)})
    planner = BlockPlanner(table, replace(context, spec=spec))
    block = planner.plan_wells()
    block.description = (
        f"Plate-shaped grid of {table.header[1]}, with its numbers in row {grid.header_row}"
    )
    own_rows = {row for rows in block.rows.values() for row in rows}
    plan = ReadingPlan(units=planner.units)
    for sheet in sheets:
        if sheet is not grid.sheet:
            plan.sheets.append(SheetPlan(sheet.name, [_unread_sheet(sheet)]))
            continue
        others = [row for row, _ in sheet.rows if row not in own_rows]
        rest = BlockPlan("The rest of the sheet: not read", {RowFate.NOT_READ: others})
        plan.sheets.append(SheetPlan(sheet.name, [block, rest] if others else [block]))
    return plan
