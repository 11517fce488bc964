"""Errors that a user can act on. The command line prints them without a traceback."""

import difflib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

PROBLEMS_SHOWN = 50


class CatloopError(Exception):
    """Something that the user can put right."""


class SpecError(CatloopError, ValueError):
    """The campaign's settings are wrong."""


class DataError(CatloopError, ValueError):
    """A file or table is wrong. Nothing from it was recorded."""

    def __init__(self, source: str, problems: str | Sequence[str]) -> None:
        self.source = source
        self.problems = [problems] if isinstance(problems, str) else list(problems)
        super().__init__(source, self.problems)

    def __str__(self) -> str:
        return self.listing(PROBLEMS_SHOWN)

    def listing(self, most: int | None = None) -> str:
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
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
