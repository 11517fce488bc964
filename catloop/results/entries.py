"""What a results file says, before it is compared with the record."""

from dataclasses import dataclass, field

from catloop.candidates import Candidate, Level
from catloop.readings import Reading

FAILED, INFEASIBLE = "failed", "infeasible"  # the first may be tried again, the second never


@dataclass(slots=True)
class Entry:
    """What one row says about one sample. Inputs that the row leaves blank are absent."""

    row: int
    sample_id: str = ""
    position: str = ""
    amounts: dict[str, float] = field(default_factory=dict)
    conditions: dict[str, Level] = field(default_factory=dict)
    readings: list[tuple[int, Reading]] = field(default_factory=list)  # each with its row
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
