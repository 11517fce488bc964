"""What a results file says, before it is compared with the record."""

from dataclasses import dataclass, field

from catloop.canonical import Level
from catloop.measurement import Measurement
from catloop.spaces.candidate import Candidate

FAILED, INFEASIBLE = "failed", "infeasible"  # the first may be tried again, the second never


@dataclass(slots=True)
class Entry:
    """What one row says about one sample. Inputs that the row leaves blank are absent."""

    row: int
    sample_id: str = ""
    position: str = ""
    amounts: dict[str, float] = field(default_factory=dict)
    conditions: dict[str, Level] = field(default_factory=dict)
    measurements: list[tuple[int, Measurement]] = field(default_factory=list)  # each with its row
    failure: str = ""
    note: str = ""
    known: Candidate | None = None  # a structure, which is named rather than spelled out

    def candidate(self) -> Candidate:
        return self.known or Candidate.of(self.amounts, self.conditions)


@dataclass
class Findings:
    entries: list[Entry] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
