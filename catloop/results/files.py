"""The two things that results arrive as: a file, or a DataFrame."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, cast

from catloop.atomistic.formats import format_of
from catloop.errors import DataError
from catloop.results.entries import Entry, Findings
from catloop.results.grid import find_grids, read_grid
from catloop.results.reader import RowReader, find_table
from catloop.results.structures import candidates_of, results_of
from catloop.spaces.candidate import Candidate
from catloop.spaces.parameters.structure import StructureChoice
from catloop.spaces.space import Space
from catloop.spec import Spec
from catloop.spec.results import ResultsSpec
from catloop.tables.sheets import read_bytes
from catloop.tables.table import Table
from catloop.tables.writing import to_csv

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True)
class Source:
    name: str
    content: bytes
    frame: Table | None = None
    structures: Path | None = None  # if it is a file or folder of them

    @classmethod
    def of(cls, given: "DataFrame | str | os.PathLike[str]") -> "Source":
        if isinstance(given, str | os.PathLike):
            path = Path(given)
            holds_structures = path.is_dir() or format_of(path)
            content = b"" if path.is_dir() else read_bytes(path)
            return cls(path.name, content, structures=path if holds_structures else None)
        frame = given.reset_index() if given.index.name == "sample_id" else given
        columns = [
            [
                "" if gap else str(value).strip()
                for value, gap in zip(column.tolist(), column.isna(), strict=True)
            ]
            for _, column in frame.items()
        ]
        header, rows = (
            [str(name).strip() for name in frame.columns],
            list(map(list, zip(*columns, strict=True))),
        )
        # Rows are numbered as in the CSV file that is kept of the frame.
        table = Table("the DataFrame", header, list(enumerate(rows, 2)))
        return cls(table.source, to_csv([header, *rows]).encode(), table)

    def rows(self, spec: Spec, space: Space) -> RowReader:
        return RowReader(
            self.frame or find_table(self.content, self.name, spec, space), spec, space
        )

    def _choice(self, space: Space) -> StructureChoice:
        if not space.materials.structure:
            raise DataError(self.name, "is not a table, and the space is not one of structures.")
        return space.materials.structure

    def candidates(self, spec: Spec, space: Space) -> list[Candidate]:
        if self.structures:
            return candidates_of(self.structures, spec, self._choice(space))[0]
        return self.rows(spec, space).candidates()

    def whole_results(self, spec: Spec, space: Space) -> list[Entry]:
        findings = self.results(spec, space)
        if findings.problems:
            raise DataError(self.name, findings.problems)
        return findings.entries

    def results(self, spec: Spec, space: Space) -> Findings:
        if self.structures:
            return results_of(self.structures, spec, self._choice(space))
        try:
            return self.rows(spec, space).results()
        except DataError:
            grids = [] if self.frame else find_grids(self.content, self.name, spec.results.sheet)
            if not grids:
                raise
        return read_grid(grids, self.name, spec)


def candidates_in(
    given: "DataFrame | str | os.PathLike[str] | Sequence[str]", spec: Spec, space: Space
) -> list[Candidate]:
    """Read a table, or texts such as "Li-Mg-Zr; temperature = 700"."""
    if not isinstance(given, list | tuple):
        return Source.of(cast("DataFrame", given)).candidates(spec, space)
    if space.schema.has_structures:
        names = Table("the added rows", ["structure"], list(enumerate(([x] for x in given), 1)))
        return RowReader(names, spec, space).candidates()
    own_notation = spec.model_copy(update={"results": ResultsSpec(formula="composition")})
    candidates = []
    for number, text in enumerate(given, 1):
        parts = [part.rpartition("=") for part in text.split(";") if part.strip()]
        header = [name.strip() or "composition" for name, _, _ in parts]
        table = Table(f'"{text}"', header, [(number, [value.strip() for _, _, value in parts])])
        candidates += RowReader(table, own_notation, space).candidates()
    return candidates
