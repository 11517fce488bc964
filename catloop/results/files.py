"""The two things that results arrive as: a file, or a DataFrame.

The readers are imported when a file is read, so that commands such as `status` start quickly.
"""

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np

from catloop.atomistic.formats import format_of
from catloop.canonical import digest
from catloop.errors import DataError
from catloop.results.entries import Entry, Findings
from catloop.results.names import ReadingContext
from catloop.spaces.candidate import Candidate
from catloop.spaces.parameters.structure import StructureChoice
from catloop.spaces.space import Space
from catloop.spec import Spec
from catloop.tables.blocks import RowFate, Vocabulary
from catloop.tables.numbers import TypedNumber
from catloop.tables.sheet import Sheet
from catloop.tables.sheets import SAMPLED_LINES, is_workbook, read_bytes
from catloop.tables.table import Table
from catloop.tables.writing import to_csv

if TYPE_CHECKING:
    from pandas import DataFrame, Series


@dataclass(frozen=True)
class Source:
    """A file of results or candidates. `content` is what the store keeps of it."""

    name: str
    content: bytes
    frame: Table | None = None  # if it is a DataFrame
    structures: Path | None = None  # if it is a file or folder of them

    @classmethod
    def of(cls, given: "DataFrame | str | os.PathLike[str]") -> "Source":
        """Load a path, or take a DataFrame as it is now."""
        if isinstance(given, str | os.PathLike):
            path = Path(given)
            name = path.name.encode(errors="replace").decode()  # names need not be valid text
            holds_structures = path.is_dir() or format_of(path)
            content = b"" if path.is_dir() else read_bytes(path)
            return cls(name, content, structures=path if holds_structures else None)
        table = _table_of(given)
        content = to_csv([table.header, *(cells for _, cells in table.rows)]).encode(
            errors="replace"
        )
        return cls(table.source, content, table)

    def results(self, spec: Spec, space: Space) -> Findings:
        """Read the results, to be recorded. Raises DataError unless the file has one meaning."""
        return self._findings(ReadingContext(spec, space))

    def look_up(self, spec: Spec, space: Space) -> Findings:
        """Read results that are not recorded, as in a backtest. Any problem raises DataError."""
        return self._whole(self._findings(ReadingContext(spec, space, recorded=False)))

    def whole_results(self, spec: Spec, space: Space) -> list[Entry]:
        """Return the entries of `look_up`."""
        return self.look_up(spec, space).entries

    def candidates(self, spec: Spec, space: Space, *, recorded: bool = False) -> list[Candidate]:
        """Read every row as a candidate. Unless `recorded`, they may lie outside the space."""
        from catloop.results.block_planner import BlockPlanner
        from catloop.results.findings import read
        from catloop.results.inference import infer_candidates, plan_of_table
        from catloop.results.structures import candidates_of

        if self.structures:
            return candidates_of(self.structures, spec, self._choice(space))[0]
        context = ReadingContext(spec, space, recorded)
        if self.frame:
            plan = plan_of_table(self.frame, context, BlockPlanner.plan_rows)
        else:
            plan = infer_candidates(self._sheets(context.vocabulary), self.name, context)
        entries = self._whole(read(plan, context)).entries
        return [entry.candidate() for entry in entries]

    def layout(self) -> str:
        """Hash the sheets and headings, which a lab's next file shares with this one."""
        from catloop.results.layout import layout_of

        if self.structures:
            return digest("structures")
        if self.frame:
            return digest([["", list(filter(None, self.frame.header)), []]])
        try:
            return digest([layout_of(x) for x in self._sheets(Vocabulary(), SAMPLED_LINES)])
        except DataError:
            return digest("unreadable")

    def _findings(self, context: ReadingContext) -> Findings:
        from catloop.results.block_planner import BlockPlanner
        from catloop.results.findings import read
        from catloop.results.inference import infer, plan_of_table
        from catloop.results.structures import results_of

        if self.structures:
            return results_of(self.structures, context.spec, self._choice(context.space))
        if self.frame:
            plan = plan_of_table(self.frame, context, BlockPlanner.plan_results)
        else:
            plan = infer(self._sheets(context.vocabulary), self.name, context)
        return read(plan, context)

    def _whole(self, findings: Findings) -> Findings:
        if findings.problems:
            raise DataError(self.name, findings.problems)
        return findings

    def _sheets(self, vocabulary: Vocabulary, most_lines: int | None = None) -> list[Sheet]:
        from catloop.results.inference import open_sheets

        if is_workbook(self.content):
            return self._worksheets
        return open_sheets(self.content, self.name, vocabulary, most_lines)

    @cached_property
    def _worksheets(self) -> list[Sheet]:
        """A workbook is slow to open, and is the same whatever names are looked for."""
        from catloop.results.inference import open_sheets

        return open_sheets(self.content, self.name, Vocabulary())

    def _choice(self, space: Space) -> StructureChoice:
        if not space.materials.structure:
            raise DataError(self.name, "is not a table, and the space is not one of structures.")
        return space.materials.structure


def _table_of(frame: "DataFrame") -> Table:
    """Rows are numbered as in the CSV file that is kept of the frame."""
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    columns = [_cells(column) for _, column in frame.items()]
    header = [str(name).strip() for name in frame.columns]
    rows = list(enumerate(map(list, zip(*columns, strict=True)), 2))
    return Table("the DataFrame", header, rows, set_aside={1: RowFate.HEADINGS})


def _cells(column: "Series") -> list[str]:
    cells = []
    for value, is_gap in zip(column.tolist(), column.isna().tolist(), strict=True):
        if is_gap:
            cells.append("")
        elif type(value) in (float, int) or isinstance(value, np.floating | np.integer | Decimal):
            cells.append(_number_cell(value))
        else:
            cells.append(str(value).strip())
    return cells


@lru_cache(maxsize=4096, typed=True)  # most columns repeat a few values
def _number_cell(value: float) -> str:
    is_usable = abs(value) <= sys.float_info.max
    return TypedNumber.of(float(value), str(value)) if is_usable else str(value)


def candidates_in(
    given: "DataFrame | str | os.PathLike[str] | Sequence[str]", spec: Spec, space: Space
) -> list[Candidate]:
    """Read the rows that a person adds: a table, or texts such as "Li-Mg-Zr; temperature = 700"."""
    from catloop.results.typed import typed_candidates

    if isinstance(given, list | tuple):
        return typed_candidates(given, ReadingContext(spec, space))
    return Source.of(cast("DataFrame", given)).candidates(spec, space, recorded=True)
