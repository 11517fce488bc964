"""The letters that begin a sample's ID.

Samples that are added together share a code, which is drawn by chance as they are added. So a copy
of a campaign, or one restored from a backup, does not issue the IDs that the original did, and
nothing has to notice that it is a copy.
"""

import secrets
from bisect import bisect
from collections.abc import Mapping

LETTERS = "BCDFGHJKLMNPQRSTVWXZ"  # no vowels or digits: never a word, a date or a number
LENGTH = 7
CODE_PATTERN = f"[{LETTERS}]" * LENGTH  # matches any code, in a glob or a regular expression
LARGEST_STEP = 2_000_000  # two copies draw the same next code once in this many times


def first_code() -> str:
    """Draw a new campaign's code, from the first half of the alphabet so that others can follow."""
    return _spelled(secrets.randbelow(len(LETTERS) ** LENGTH // 2))


def code_after(previous: str) -> str:
    """Draw a code a little later in the alphabet, so that IDs and sheets sort by their age."""
    number = 0
    for letter in previous:
        number = number * len(LETTERS) + LETTERS.index(letter)
    return _spelled(number + 1 + secrets.randbelow(LARGEST_STEP))


def _spelled(number: int) -> str:
    """After ZZZZZZZ the codes begin again, which only their order shows."""
    code = ""
    for _ in range(LENGTH):
        number, digit = divmod(number, len(LETTERS))
        code = LETTERS[digit] + code
    return code


class SampleNames:
    """Gives each sample's number its ID. `codes` is by the first number of each series."""

    def __init__(self, codes: Mapping[int, str]) -> None:
        self._firsts = sorted(codes)
        self._codes = [codes[first] for first in self._firsts]

    def of(self, number: int) -> str:
        """Return the ID of an existing sample, such as BKTRLMS-0012."""
        return f"{self.code_of(number)}-{number:04d}"

    def code_of(self, number: int) -> str:
        """Return the letters that begin that ID."""
        return self._codes[bisect(self._firsts, number) - 1]
