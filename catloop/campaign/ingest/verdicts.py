"""What a row of a file is, and what recording it would change."""

from dataclasses import dataclass, field
from enum import Enum, auto

from catloop.campaign.ingest.comparison import Given
from catloop.campaign.ingest.identification import problem_with
from catloop.errors import Problem
from catloop.results.entries import Entry
from catloop.spaces.candidate import Candidate
from catloop.store.snapshot import Sample, StoredMeasurement


class Kind(Enum):
    """What a row is. Only NEW, REPLICATE and CORRECTION change the record."""

    KNOWN = auto()  # all of it is on record, or was withdrawn from it
    NEW = auto()  # an earlier result, or something that its sample lacked
    REPLICATE = auto()  # a further value, beside those that its sample has
    CORRECTION = auto()
    CONFLICT = auto()  # it could be more than one of these, so the user must say


@dataclass(slots=True)
class Verdict:
    """What a row is, and what recording it would change."""

    kind: Kind
    entry: Entry
    sample: Sample | None = None  # None for an earlier result
    added: list[Given] = field(default_factory=list)
    superseded: list[StoredMeasurement] = field(default_factory=list)
    repeated: list[StoredMeasurement] = field(default_factory=list)  # the row gives them again
    made: Candidate | None = None  # if the sample's actual inputs change
    fails: bool = False
    repeats_withdrawn: bool = False  # it gives something that was corrected or retracted
    keeps_amounts: bool = False  # its name has meant other amounts since [space] amount changed
    problem: Problem | None = None  # of a conflict

    def refuse(self, cause: str) -> None:
        """Make the row a conflict, of which nothing is recorded."""
        self.kind, self.problem = Kind.CONFLICT, problem_with(self.entry, cause)
