"""The reading plan: what becomes of every sheet, block, column and row of a file.

A column's fate is a `ColumnRole`. A row's is a `catloop.tables.blocks.RowFate`, which lives there
since every table has titles and remarks, whether or not it holds results.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from catloop.errors import counted, shortened
from catloop.tables.blocks import RowFate
from catloop.tables.table import Table


class ColumnRole(StrEnum):
    """What a column is read as. The values are shown to the user."""

    SAMPLE_ID = "sample ID"
    POSITION = "position"
    STATUS = "status"
    NOTE = "note"
    VERDICT = "says which rows count"
    SAMPLE_NAME = "name, checked against the sample"
    OBJECTIVE = "objective"
    UNCERTAINTY = "uncertainty of"
    QUALIFIER = "limit or failure of"
    UNIT = "unit of"
    CONDITION = "condition"
    MEASURED_UNDER = "measurement condition"
    ELEMENT = "amount of"
    FORMULA = "composition"
    SLOT = "element"
    SLOT_AMOUNT = "amount of the element in"
    RATIO = "ratio of the named elements"
    BASIS = "unit of the amounts"
    UNITS = "units of the other columns"
    POOL_LABEL = "label, looked up in the table of candidates"
    STRUCTURE = "name of the structure"
    OWN = "written by catloop, not read"
    IGNORED = "ignored, as the settings ask"
    UNUSED = "not used"


@dataclass
class Column:
    """One column's fate. `name` is the input or objective that it is about.

    `unit` is the one that the file gives for the whole column, and `recorded_unit` the one that
    its values are converted to.
    """

    index: int
    heading: str
    role: ColumnRole = ColumnRole.UNUSED
    name: str = ""
    unit: str = ""
    recorded_unit: str = ""
    is_hidden: bool = False
    has_longer_heading: bool = False  # than its name, and was taken without a mapping

    def __str__(self) -> str:
        label = f'"{self.heading}"' if self.heading else f"{self.index + 1} (no heading)"
        fate = f"{self.role} {self.name}".rstrip()
        if self.unit or self.recorded_unit:
            fate += f", in {self.unit or self.recorded_unit}"
        if self.unit and self.recorded_unit and self.unit != self.recorded_unit:
            fate += f", converted to {self.recorded_unit}"
        return f"column {label}{' (hidden)' if self.is_hidden else ''}: {fate}"


@dataclass
class BlockPlan:
    """One table or grid of a sheet, or the rest of the sheet, with the fate of each of its rows.

    A block is read if it has a `table`. A grid's wells are the rows of a table of their own.
    """

    description: str
    rows: dict[RowFate, list[int]] = field(default_factory=dict)
    columns: list[Column] = field(default_factory=list)
    table: Table | None = None
    basis: str | None = None  # of amounts for which the file gives no unit
    basis_is_given: bool = False  # by the user; otherwise it is the space's
    is_own_sheet: bool = False  # a sheet or export that catloop wrote
    is_looked_up: bool = False  # its rows get their other inputs from the table of candidates

    def having(self, *roles: ColumnRole) -> list[Column]:
        """Return the columns with any of these roles, from left to right."""
        return [column for column in self.columns if column.role in roles]

    def column(self, role: ColumnRole, name: str = "") -> Column | None:
        """Return the column that has this role for this input or objective."""
        return next((each for each in self.having(role) if each.name == name), None)

    @property
    def row_count(self) -> int:
        """How many rows that hold anything belong to the block."""
        return sum(map(len, self.rows.values()))


@dataclass
class SheetPlan:
    """The blocks of one sheet. A text file is one sheet with no name."""

    name: str
    blocks: list[BlockPlan]


@dataclass
class ReadingPlan:
    """How a file is read. It is made before any value is, and is shown and stored."""

    sheets: list[SheetPlan] = field(default_factory=list)
    # What the file states for each objective, condition or element that declares no unit.
    units: dict[str, str] = field(default_factory=dict)

    @property
    def read_blocks(self) -> list[BlockPlan]:
        """The blocks whose rows are read."""
        return [block for sheet in self.sheets for block in sheet.blocks if block.table]

    @property
    def is_export(self) -> bool:
        """Whether the file came from `catloop export`, which gives one value for several."""
        return any(
            x.having(ColumnRole.QUALIFIER) and x.having(ColumnRole.OWN) for x in self.read_blocks
        )

    def lines(self) -> list[str]:
        """Write the plan for people."""
        return [line for sheet in self.sheets for line in _sheet_lines(sheet)]

    def content(self) -> dict[str, Any]:
        """Return the plan as JSON can hold it. Rows are given as ranges, first to last."""
        sheets = [
            {"name": sheet.name, "blocks": [_block_content(block) for block in sheet.blocks]}
            for sheet in self.sheets
        ]
        return {"sheets": sheets, "units": self.units}


def runs(numbers: Sequence[int]) -> list[list[int]]:
    """Group rising numbers into runs, each as [first, last]."""
    found: list[list[int]] = []
    for number in numbers:
        if found and found[-1][1] == number - 1:
            found[-1][1] = number
        else:
            found.append([number, number])
    return found


def listed_rows(numbers: Sequence[int]) -> str:
    """Write row numbers briefly, as in "2-9, 12"."""
    spans = [str(first) if first == last else f"{first}-{last}" for first, last in runs(numbers)]
    return shortened(spans)


def _sheet_lines(sheet: SheetPlan) -> Iterator[str]:
    rows = counted(sum(block.row_count for block in sheet.blocks), "row")
    name = f'Sheet "{sheet.name}"' if sheet.name else "The file"
    yield f"{name}: {rows}, not counting empty ones"
    for block in sheet.blocks:
        yield f"  {block.description}"
        for fate, numbers in block.rows.items():
            yield f"    {fate}: {counted(len(numbers), 'row')} ({listed_rows(numbers)})"
        for column in block.columns:
            yield f"    {column}"


def _block_content(block: BlockPlan) -> dict[str, Any]:
    return {
        "description": block.description,
        "rows": {fate.name.lower(): runs(numbers) for fate, numbers in block.rows.items()},
        "columns": [vars(column) | {"role": column.role.name.lower()} for column in block.columns],
        "basis": block.basis,
    }
