"""Read results laid out like the plate: numbered columns and lettered rows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from catloop.errors import DataError
from catloop.results.cells import FAILURES, read_result
from catloop.results.entries import Entry, Findings
from catloop.spec import Spec
from catloop.tables.numbers import decimal_mark, to_number
from catloop.tables.sheets import Row
from catloop.tables.table import chosen_sheets

GRID_WITHIN = 20_000  # rows
_WHOLE = re.compile(r"\d{1,3}(\.0+)?")


@dataclass
class Grid:
    """One value a well. A block with several lines for each letter is that many grids."""

    label: str
    wells: dict[str, tuple[int, str]] = field(default_factory=dict)  # row in the file, and cell


def find_grids(content: bytes, source: str, sheet_name: str | None) -> list[Grid]:
    sheets = chosen_sheets(content, source, sheet_name)
    return [grid for sheet in sheets for grid in _grids(list(islice(sheet.rows(), GRID_WITHIN)))]


def _column_numbers(cells: list[str]) -> dict[int, int]:
    """Where 1, 2, 3 and so on stand, if the row holds nothing else after its corner."""
    numbers = {i: int(float(x)) for i, x in enumerate(cells) if i and _WHOLE.fullmatch(x)}
    counting = list(numbers.values()) == list(range(1, len(numbers) + 1))
    if len(numbers) < 2 or not counting or re.fullmatch("[A-Za-z]", cells[min(numbers) - 1]):
        return {}
    return numbers


def _grids(rows: list[Row]) -> Iterator[Grid]:
    for index, (top, heading) in enumerate(rows):
        if not (numbers := _column_numbers(heading)):
            continue
        title = next(filter(None, rows[index - 1][1])) if index else ""
        grids: list[Grid] = []
        letter, line, previous = "", 0, top
        for row, cells in islice(rows, index + 1, None):
            cells = cells + [""] * (max(numbers) + 2 - len(cells))
            label = cells[min(numbers) - 1].upper()
            if re.fullmatch("[A-Z]", label) and label > letter:
                letter, line = label, 0
            elif letter and not label and row == previous + 1 and not _column_numbers(cells):
                line += 1
            else:
                break
            previous = row
            if line == len(grids):
                grids.append(Grid(f"row {row}, {cells[max(numbers) + 1] or title}".rstrip(", ")))
            grids[line].wells |= {f"{letter}{n}": (row, cells[i]) for i, n in numbers.items()}
        yield from grids


def read_grid(grids: list[Grid], source: str, spec: Spec) -> Findings:
    mapping, objectives = spec.results, spec.objectives
    chosen = mapping.read or (1 if len(grids) == 1 else 0)
    if not 1 <= chosen <= len(grids):
        listed = "; ".join(f"{number}: {grid.label}" for number, grid in enumerate(grids[:20], 1))
        raise DataError(
            source, f"holds {len(grids)} grids. Choose one with [results] read. {listed}."
        )
    if not mapping.grid and len(objectives) > 1:
        raise DataError(source, "is a plate-shaped grid. Say which objective with [results] grid.")
    name, wells = mapping.grid or spec.lead, grids[chosen - 1].wells
    mark = mapping.decimal or decimal_mark(cell for _, cell in wells.values())
    findings = Findings()
    for position, (row, cell) in wells.items():
        if failure := FAILURES.get(cell.casefold()):
            findings.entries.append(Entry(row, position=position, failure=failure))
            continue
        try:
            measurement = read_result(
                cell, name, objectives[name], "", lambda x: to_number(x, mark)
            )
        except ValueError as error:
            findings.problems.append(f"row {row}, well {position}: {error}")
            continue
        if measurement:
            findings.entries.append(
                Entry(row, position=position, measurements=[(row, measurement)])
            )
    return findings
