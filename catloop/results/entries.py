"""What a results file says, before it is compared with the record."""

from dataclasses import dataclass, field
from typing import NamedTuple

from catloop.canonical import Level
from catloop.errors import Problem
from catloop.measurement import Measurement
from catloop.results.plan import ReadingPlan
from catloop.spaces.candidate import Candidate

FAILED = "failed"  # the candidate may be tried again
INFEASIBLE = "infeasible"  # the candidate is never proposed again


class NamedComposition(NamedTuple):
    """One way to read a catalyst's name: the space's elements in it, and any amounts of them."""

    elements: frozenset[str]
    mentioned: frozenset[str]  # with those outside the space, such as the O of an oxide
    amounts: dict[str, float]
    is_ratio: bool  # otherwise the amounts are on the space's basis


class SampleName(NamedTuple):
    """A name beside a sample's ID. It is not recorded, but one of its readings must fit."""

    heading: str
    text: str
    readings: tuple[NamedComposition, ...]


@dataclass(slots=True)
class Entry:
    """What one row says about one sample. Inputs that the row leaves blank are absent.

    Amounts are on the space's basis, and conditions and measurements in their declared units.
    """

    row: int
    sample_id: str = ""
    position: str = ""  # beside inputs, it may be that of some other plate
    cycle: int | None = None  # from a column headed "batch" or "cycle", beside a position
    amounts: dict[str, float] = field(default_factory=dict)
    conditions: dict[str, Level] = field(default_factory=dict)
    measurements: list[tuple[int, Measurement]] = field(default_factory=list)  # each with its row
    failure: str = ""  # FAILED or INFEASIBLE
    note: str = ""
    known: Candidate | None = None  # a structure, which is named rather than spelled out
    sheet: str | None = None  # only where the file has several
    by_position: bool = False  # whether the position is all that identifies the sample
    names: tuple[SampleName, ...] = ()
    # Values of conditions that a title, heading or note mentions; see `condition_hints`.
    hints: dict[str, set[float]] | None = None
    _candidate: Candidate | None = field(default=None, compare=False, repr=False)

    def candidate(self) -> Candidate:
        """Return the candidate that the row's inputs describe. It is kept, with its hash."""
        if self._candidate is None:
            self._candidate = self.known or Candidate.of(self.amounts, self.conditions)
        return self._candidate

    def absorb(self, other: "Entry") -> None:
        """Add what another row says about the same sample."""
        self.amounts |= other.amounts
        self.conditions |= other.conditions
        self.measurements += other.measurements
        self.failure = self.failure or other.failure
        self.note = self.note or other.note
        self._candidate = None


@dataclass
class Findings:
    """All that was read from a file. A row with a problem has no entry, and can be skipped."""

    entries: list[Entry] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    plan: ReadingPlan = field(default_factory=ReadingPlan)
