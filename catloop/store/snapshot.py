"""A consistent view of the record at one moment, as plain objects in today's names and units."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from catloop.measurement import Measurement
from catloop.spaces.candidate import Candidate
from catloop.store.codes import SampleNames
from catloop.store.damage import damaged
from catloop.store.schema import Batch, Decision, Settings
from catloop.store.states import BatchState, DecisionKind, Role, Status

MOST_DIGITS = 11  # of a sample's number


class StoredMeasurement(NamedTuple):
    """A measurement on record. It is `active` until it is corrected or withdrawn."""

    id: int
    measurement: Measurement
    active: bool
    settings_hash: str | None  # of the instrument that computed it
    settings_id: int  # of the campaign's settings when it was recorded
    ingest_id: int | None  # of the file that gave it, if an instrument did not
    source_row: int | None  # in that file


@dataclass(slots=True)
class Sample:
    """One making of a candidate. `id` is the number that ends its ID.

    `planned_id` and `actual_id` are those of candidates: the one proposed, and the one really made.
    `predictions` holds the mean, std, low and high of each objective, as frozen at the proposal.
    """

    id: int
    cycle: int | None
    planned_id: str
    actual_id: str
    status: Status
    role: Role
    reason: str
    note: str
    position: str
    never_again: bool
    nearest_id: int | None
    starts_hash: str | None
    history: list[StoredMeasurement] = field(default_factory=list)
    predictions: dict[str, tuple[float, ...]] = field(default_factory=dict)
    member_predictions: dict[str, dict[str, float]] = field(default_factory=dict)

    @property
    def measurements(self) -> list[Measurement]:
        """Those that have not been corrected or withdrawn."""
        return [each.measurement for each in self.history if each.active]


@dataclass
class Snapshot:
    """The store at one moment. Samples are by number and batches by cycle, the oldest first.

    `code` is the campaign's own. It does not begin the samples' IDs, which `name` gives.
    `refusals` holds the problems of each inbox file that could not be recorded.
    """

    code: str
    samples: dict[int, Sample]
    batches: dict[int, Batch]
    decisions: list[Decision]
    settings: list[Settings]
    refusals: dict[str, str]
    last_measurement_id: int
    _names: SampleNames
    _contents: dict[str, str]  # each stored candidate's JSON, which is read when it is needed
    _candidates: dict[str, Candidate] = field(default_factory=dict)

    def candidate(self, candidate_id: str) -> Candidate:
        """Return the candidate that a sample names as planned or actual."""
        if candidate_id not in self._candidates:
            try:
                found = Candidate.from_content(json.loads(self._contents[candidate_id]))
            except (KeyError, TypeError, ValueError) as error:
                raise damaged(f"candidate {candidate_id} cannot be read") from error
            self._candidates[candidate_id] = found
        return self._candidates[candidate_id]

    def knows(self, candidate_id: str) -> bool:
        """Say whether `candidate` can return this one."""
        return candidate_id in self._contents or candidate_id in self._candidates

    def remember(self, candidate: Candidate) -> str:
        """Let `candidate` return one that is not stored in this form. Return its ID."""
        self._candidates.setdefault(candidate.id, candidate)
        return candidate.id

    def name(self, sample: Sample) -> str:
        """Return the sample's ID as people see it, such as BKTRLMS-0012."""
        return self._names.of(sample.id)

    def numbered(self, digits: str) -> Sample | None:
        """Return the sample whose ID ends in this number, whatever its letters are."""
        is_number = digits.isdecimal() and len(digits) <= MOST_DIGITS
        return self.samples.get(int(digits)) if is_number else None

    def find(self, name: str) -> Sample | None:
        """Return the sample with this ID. One issued by a copy of the campaign finds none."""
        code, _, digits = name.strip().upper().rpartition("-")
        sample = self.numbered(digits)
        return sample if sample and self._names.code_of(sample.id) == code else None

    @cached_property
    def by_cycle(self) -> dict[int | None, list[Sample]]:
        """The samples of each batch, and under None those of no batch."""
        grouped = defaultdict(list)
        for sample in self.samples.values():
            grouped[sample.cycle].append(sample)
        return grouped

    def in_state(self, *states: BatchState) -> list[Batch]:
        """Return the batches that are in any of these states."""
        return [batch for batch in self.batches.values() if batch.state in states]

    @property
    def banned(self) -> set[str]:
        """The elements that a person has banned, and whose ban has not been lifted."""
        banned = set()
        for decision in self.decisions:
            if decision.kind == DecisionKind.BAN:
                banned.add(decision.detail["element"])
            elif decision.kind == DecisionKind.UNBAN:
                banned.discard(decision.detail["element"])
        return banned
