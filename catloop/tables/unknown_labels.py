"""Find the summary rows of a table that are labelled in any language."""

from bisect import bisect
from collections.abc import Collection, Sequence

from catloop.tables.arithmetic import (
    ANY_STATISTIC,
    MOST_CHECKED,
    SPREADS,
    Statistic,
    Summaries,
    adds_up,
    groups_above,
    matches,
    mean,
)
from catloop.tables.sheet import Row
from catloop.tables.text import folded


class UnknownLabels:
    """Finds summaries whose labels are in no list, such as Stabw, by their arithmetic alone.

    Such a row stands next to a known summary, or holds a mean and has a word among run numbers.
    """

    def __init__(
        self,
        rows: list[Row],
        known: dict[int, int],
        free_text: Collection[int],
        names: Collection[str],
    ) -> None:
        self._rows = rows
        self._known = known
        self._free_text = free_text
        self._names = names
        self._found = Summaries({}, {})
        self._proven_labels: set[str] = set()
        self._checks_left = MOST_CHECKED
        self.data = [index for index in range(len(rows)) if index not in known]

    def find(self) -> Summaries:
        """Return these summaries, and take them out of `data`."""
        for index, column in sorted((self._words_among_numbers() | self._known).items()):
            self._checks_left -= 1
            label = self._rows[index][1][column]
            if index not in self._known:
                if not self._holds(index, column, [mean]):
                    continue
                self._take(index, column, is_certain=index == len(self._rows) - 1)
                if not self._holds(index + 1, column, SPREADS):
                    continue
                number = self._rows[index][0]
                self._found.certain[number] = self._found.doubtful.pop(number)
            elif self._checks_left < 0 or not adds_up(self._rows, self.data, index, label):
                self._take_run(index - 1, column, step=-1)  # these may be what spoils its sum
            self._take_run(index + 1, column, step=1)
        return self._found

    def _words_among_numbers(self) -> dict[int, int]:
        first_cells = [cells[0] for _, cells in self._rows]
        if 0 in self._free_text or any(cell[:1].isalpha() for cell in first_cells[:2]):
            return {}
        return {index: 0 for index, cell in enumerate(first_cells) if cell[:1].isalpha()}

    def _take_run(self, index: int, column: int, step: int) -> None:
        while self._holds(index, column, ANY_STATISTIC):
            above = self.data[bisect(self.data, index) - 2]
            is_among_words = self._rows[above][1][column][:1].isalpha()
            # A named replicate may well equal the least or the mean of the others.
            is_certain = not is_among_words or self._holds(index, column, SPREADS)
            self._take(index, column, is_certain=is_certain)
            index += step

    def _take(self, index: int, column: int, *, is_certain: bool) -> None:
        number, cells = self._rows[index]
        (self._found.certain if is_certain else self._found.doubtful)[number] = cells[column]
        self._proven_labels.add(cells[column])
        del self.data[bisect(self.data, index) - 1]

    def _holds(self, index: int, column: int, functions: Sequence[Statistic]) -> bool:
        """Say whether a row of data is labelled, and holds a statistic of the rows above it."""
        place = bisect(self.data, index) - 1
        if place < 2 or self.data[place] != index:
            return False
        cells = self._rows[index][1]
        label = cells[column]
        if not any(map(str.isalpha, label)) or label[-1].isdigit() or folded(label) in self._names:
            return False
        if self._checks_left < 0:
            return label in self._proven_labels
        while place > 2 and self._is_worded_among_numbers(place - 1, column):
            place -= 1  # past other summaries that are not yet found
        return any(
            matches(cells, group, statistic)
            for group in groups_above(self._rows, self.data[:place], index)
            if all(row[column] != label for row in group)
            for statistic in functions
        )

    def _is_worded_among_numbers(self, place: int, column: int) -> bool:
        first, cell = (self._rows[self.data[x]][1][column] for x in (0, place))
        return cell[:1].isalpha() and not first[:1].isalpha()
