"""Find results laid out like the plate: numbered columns and lettered rows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from catloop.errors import DataError
from catloop.results.names import ReadingContext
from catloop.results.struck import ask_about_struck
from catloop.tables.numbers import looks_numeric
from catloop.tables.sheet import Row, Sheet
from catloop.tables.table import Table
from catloop.tables.text import folded, split_unit

GRID_WITHIN = 20_000  # rows
LISTED = 20  # grids, in a message

_WHOLE = re.compile(r"\d{1,3}(\.0+)?")
_NEUTRAL = re.compile(
    r"results?|raw|data|values?|measured|measurements?|read(ing)?s?|plate|batch|cycle|sheet|wells?"
    r"|rows?|col(umn)?s?|run|for|of|the|channel|week|[a-z]"
)
_SIGNALS = [
    re.compile(r"abs(orbance|orption)?|od|extin[ck]tion|\w*absread"),
    re.compile(r"fluorescence|rfu"),
    re.compile(r"luminescence|rlu"),
]
_DERIVED = re.compile(r"yield|conv|selectiv|rate|activity|tof|ton\b|potential|efficiency|energy")
_OTHER = re.compile(
    r"layout|map|vol(ume)?s?|[uµμn]l|mass(es)?|weights?|mg|dilutions?|conc(entration)?s?|stocks?"
    r"|ids?|blanks?|background|standards?|temp(erature)?s?|ph|loadings?|amounts?|recipes?|plan"
    r"|pred(icted|ictions?)?|sd|std|errors?|dispensed?|worklist|template|times?|areas?"
)


@dataclass
class Grid:
    """One value a well. A block with several lines for each letter is that many grids."""

    sheet: Sheet
    header_row: int
    labels: list[str]  # its title, its corner and the words beside it
    struck_wells: set[str] = field(default_factory=set)
    wells: dict[str, tuple[int, str]] = field(default_factory=dict)  # row in the file, and cell

    def __str__(self) -> str:
        first_row = min(row for row, _ in self.wells.values())
        sheet = [f'sheet "{self.sheet.name}"'] if self.sheet.name else []
        return ", ".join([*sheet, f"row {first_row}", *self.labels[-1:]])


def grids_of(sheet: Sheet) -> Iterator[Grid]:
    """Yield the sheet's grids from top to bottom."""
    rows = sheet.rows[:GRID_WITHIN]
    for index, (_, cells) in enumerate(rows):
        if numbers := _column_numbers(cells):
            yield from _grids_under(sheet, rows, index, numbers)


def _column_numbers(cells: list[str]) -> dict[int, int]:
    """Where 1, 2, 3 and so on stand, if the row holds no other whole numbers after its corner."""
    numbers = {i: int(float(x)) for i, x in enumerate(cells) if i and _WHOLE.fullmatch(x)}
    is_counting = list(numbers.values()) == list(range(1, len(numbers) + 1))
    if len(numbers) < 2 or not is_counting or re.fullmatch("[A-Za-z]", cells[min(numbers) - 1]):
        return {}
    return numbers


def _grids_under(sheet: Sheet, rows: list[Row], index: int, numbers: dict[int, int]) -> list[Grid]:
    top, heading = rows[index]
    first, last = min(numbers), max(numbers)
    above = [cell for cell in rows[index - 1][1] if cell] if index else []
    title = [] if any(map(looks_numeric, above)) and len(above) > 2 else [" ".join(above)]
    grids: list[Grid] = []
    letter = ""
    line = 0
    previous = top
    for row, cells in islice(rows, index + 1, None):
        cells = cells + [""] * (last + 2 - len(cells))
        label = cells[first - 1].upper()
        if re.fullmatch("[A-Z]", label) and label > letter:
            letter = label
            line = 0
        elif letter and not label and row == previous + 1 and not _column_numbers(cells):
            line += 1
        else:
            break
        previous = row
        if line == len(grids):
            labels = [*title, *heading[:first], *cells[: first - 1], cells[last + 1]]
            grids.append(Grid(sheet, top, list(filter(None, labels))))
        grids[line].wells |= {f"{letter}{n}": (row, cells[i]) for i, n in numbers.items()}
        grids[line].struck_wells |= {
            f"{letter}{n}" for i, n in numbers.items() if (row, i) in sheet.struck
        }
    return grids


def chosen_grid(grids: list[Grid], source: str, context: ReadingContext) -> Grid:
    """Return the only grid, or the one that [results] read names."""
    numbers = context.mapping.read or ((1,) if len(grids) == 1 else ())
    if len(numbers) != 1 or numbers[0] > len(grids):
        listed = "; ".join(f"{number}: {grid}" for number, grid in enumerate(grids[:LISTED], 1))
        raise DataError(
            source, f"holds {len(grids)} grids. Choose one with [results] read. {listed}."
        )
    return grids[numbers[0] - 1]


def grid_table(grid: Grid, source: str, context: ReadingContext) -> Table:
    """Turn a grid into a table of positions and one objective's values, one row a well."""
    name = context.mapping.grid or _objective_of(grid, source, context)
    naming = [label for label in grid.labels if _mentions(label, name)]
    unit = split_unit(naming[-1])[1] if naming else ""
    rows = [(row, [position, cell]) for position, (row, cell) in grid.wells.items()]
    sheet = Sheet(grid.sheet.name, grid.sheet.separator, hidden_rows=grid.sheet.hidden_rows)
    struck_rows = {grid.wells[well][0] for well in grid.struck_wells if grid.wells[well][1]}
    if struck_rows and context.mapping.struck is None:
        raise DataError(source, ask_about_struck(struck_rows))
    if context.mapping.struck == "skip":
        rows = [(row, cells) for row, cells in rows if cells[0] not in grid.struck_wells]
    return Table(
        source,
        ["position", name],
        rows,
        sheet=sheet,
        header_row=grid.header_row,
        units=["", unit],
        remarks=grid.labels,
    )


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", text.casefold())


def _is_signal(word: str) -> bool:
    return word in ("nm", "signal") or any(signal.fullmatch(word) for signal in _SIGNALS)


def _mentions(label: str, name: str) -> bool:
    pattern = r"[\s_-]*".join(map(re.escape, folded(split_unit(name)[0])))
    return re.search(rf"(?<![^\W_]){pattern}(?![^\W_])", label, re.IGNORECASE) is not None


def _objective_of(grid: Grid, source: str, context: ReadingContext) -> str:
    """Return the objective that a grid holds, if nothing speaks against it."""
    objectives = context.spec.objectives
    named = [name for name in objectives if any(_mentions(label, name) for label in grid.labels)]
    possible = named or list(objectives)
    if len(possible) > 1:
        raise DataError(source, "is a plate-shaped grid. Say which objective with [results] grid.")
    name = possible[0]
    was_chosen = bool(context.mapping.read)
    if not was_chosen and (doubt := _doubt(grid, source, name, context, is_named=bool(named))):
        raise DataError(
            source,
            f"is a plate-shaped grid, but {doubt}, so it may hold something other than {name}. "
            f'If it does hold {name}, set [results] grid = "{name}".',
        )
    return name


def _doubt(grid: Grid, source: str, name: str, context: ReadingContext, *, is_named: bool) -> str:
    """Say what suggests that the grid is a layout, volumes or another quantity."""
    own_words = {*_words(name), *_words(context.spec.objectives[name].unit)}
    # A plate reader's signal is the objective only if the objective's name or unit says so.
    own_signals = [x for x in _SIGNALS if any(map(x.fullmatch, own_words)) or "signal" in own_words]

    def is_own_signal(word: str) -> bool:
        is_general = bool(own_signals) and word in ("nm", "signal")
        return is_general or any(signal.fullmatch(word) for signal in own_signals)

    for label in grid.labels:
        for word in set(_words(split_unit(label)[0] if is_named else label)) - own_words:
            is_harmless = _NEUTRAL.fullmatch(word) or is_own_signal(word)
            if _OTHER.fullmatch(word) or not (is_harmless or is_named):
                return f'it is labelled "{label}"'
    if is_named:
        return ""
    for text in (grid.sheet.name, source):
        for word in set(_words(text)) - own_words:
            is_other_signal = _is_signal(word) and not is_own_signal(word)
            if _OTHER.fullmatch(word) or _DERIVED.match(word) or is_other_signal:
                return f'it is called "{text}"'
    lines = (" ".join(cells) for row, cells in grid.sheet.rows[:100] if row < grid.header_row)
    for word in (word for line in lines for word in _words(line)):
        if _is_signal(word) and not is_own_signal(word):
            return f'the file speaks of "{word}"'
    values = [cell for _, cell in grid.wells.values() if cell]
    if len(values) > 3 and len(set(values)) == 1:
        return "every well has the same value"
    if len(values) > 4 and set(values) == {str(number + 1) for number in range(len(values))}:
        return "its values only count the wells"
    return ""
