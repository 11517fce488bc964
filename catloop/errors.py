"""Errors that a user can act on. The command line prints them without a traceback."""

import difflib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

PROBLEMS_SHOWN = 50


class CatloopError(Exception):
    """Something that the user can put right."""


class SpecError(CatloopError, ValueError):
    """The campaign's settings are wrong."""


class Problem(NamedTuple):
    """One thing that is wrong with a file. Rows are numbered as a spreadsheet shows them."""

    cause: str
    row: int | None = None
    column: str | None = None  # its heading
    sheet: str | None = None  # only where the file has several

    def __str__(self) -> str:
        place = []
        if self.sheet:
            place.append(f'sheet "{self.sheet}"')
        if self.row is not None:
            place.append(f"row {self.row}")
        if self.column:
            place.append(f'column "{self.column}"')
        return f"{', '.join(place)}: {self.cause}" if place else self.cause


class DataError(CatloopError, ValueError):
    """A file or table is wrong. Nothing from it was recorded.

    `source` names the file, and `problems` lists all that is wrong. Plain text is taken as a
    problem with the file as a whole. `plan` is the reading plan, if it came as far as one.
    """

    def __init__(
        self, source: str, problems: str | Sequence[Problem | str], plan: Sequence[str] = ()
    ) -> None:
        self.plan = plan
        self.source = source
        listed = [problems] if isinstance(problems, str | Problem) else problems
        self.problems = [Problem(each) if isinstance(each, str) else each for each in listed]
        super().__init__(source, self.problems)

    def __str__(self) -> str:
        return self.listing(PROBLEMS_SHOWN)

    def listing(self, most: int | None = None) -> str:
        """Write one line for each problem, or for the first `most`."""
        lines = [f"{self.source}: {problem}" for problem in self.problems[:most]]
        if hidden := len(self.problems) - len(lines):
            lines.append(f"... and {hidden:,} more; a dry run lists them all.")
        return "\n".join(lines)


class StoreError(CatloopError):
    """The campaign's database cannot be used."""


class StateError(CatloopError):
    """The request does not fit the state that the campaign is in."""


@contextmanager
def missing_extra(name: str) -> Iterator[None]:
    """Around the import of a package that only an extra installs."""
    try:
        yield
    except ImportError as error:
        raise SpecError(
            f'This needs an extra ({error}). In the catloop folder, run: pip install ".[{name}]"'
        ) from None


def suggestion(word: str, known: Iterable[str]) -> str:
    """Return ' Did you mean "x"?' for the nearest known word, or nothing."""
    by_lower_case = {name.lower(): name for name in known}
    nearest = difflib.get_close_matches(word.lower(), by_lower_case, n=1, cutoff=0.5)
    return f' Did you mean "{by_lower_case[nearest[0]]}"?' if nearest else ""


def shortened(names: list[str], most: int = 12) -> str:
    """Join the first `most` names, and count the rest."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def counted(count: int, noun: str) -> str:
    """Write "1 sample" or "2 samples"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def as_percentages(shares: Mapping[str, float]) -> str:
    """Write shares of 1 as "GP 60%, trees 40%"."""
    return ", ".join(f"{name} {share:.0%}" for name, share in shares.items())
