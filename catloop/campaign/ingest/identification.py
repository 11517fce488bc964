"""Find the samples that rows name outright: by a sample ID, or by a position in a batch."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import product

from catloop.campaign.ingest.inputs import fits_name, stated_inputs
from catloop.campaign.stale_sheets import is_stale
from catloop.errors import DataError, Problem, shortened
from catloop.results.entries import Entry, Findings, SampleName
from catloop.store.snapshot import Sample, Snapshot
from catloop.store.states import BatchState, DecisionKind, Status

# The number after "batch" or "cycle", unless it begins a date such as 01-02-2025.
_CYCLE_IN_NAME = re.compile(
    r"(?:batch|cycle)[-_ ]?(\d{1,4})(?![\da-z]|[-.]\d{1,2}(?!\d)|[_ ]\d{1,2}[_ ]\d{2})",
    re.IGNORECASE,
)


def problem_with(entry: Entry, cause: str, column: str | None = None) -> Problem:
    """Return a problem that is located at the entry's row."""
    return Problem(cause, entry.row, column, entry.sheet)


def stated_cycle(file_name: str, given: int | None) -> int | None:
    """Return the batch that the user says a file is about, outright or in the file's name."""
    if given is None and (in_name := _CYCLE_IN_NAME.search(file_name)):
        return int(in_name[1])
    return given


def merged(entries: list[Entry], problems: list[Problem]) -> Entry | None:
    """Join the rows about one sample into one entry. If their inputs differ, that is a problem."""
    first, *others = entries
    problems_before = len(problems)
    for other in others:
        known = {**first.amounts, **first.conditions}
        for name, value in {**other.amounts, **other.conditions}.items():
            if known.get(name, value) != value:
                cause = f'"{name}" differs from row {first.row}, which is the same sample.'
                problems.append(problem_with(other, cause))
                break
        first.absorb(other)
    if len(problems) > problems_before:
        problems.append(problem_with(first, "other rows give this sample other inputs."))
        return None
    if first.measurements:  # it failed under some conditions, and was measured under others
        first.failure = ""
    return first


@dataclass
class Identifier:
    """Reads IDs and positions. What it cannot place, it adds to the problems of `findings`.

    `cycle` is the batch that positions refer to, if the user has said.
    """

    snapshot: Snapshot
    findings: Findings
    file_name: str
    cycle: int | None
    tolerance: float  # how far the amounts in a name may be from the sample's

    def identify(self, entries: list[Entry]) -> list[tuple[Entry, Sample]]:
        """Return one entry for each sample that these rows name."""
        rows_of: dict[int, list[Entry]] = defaultdict(list)
        empty_wells = []
        for entry in entries:
            sample = self._plate.get(entry.position) if entry.by_position else self._by_id(entry)
            if sample and entry.by_position and self._is_of_another_batch(entry, sample):
                cause = (
                    f"says batch {entry.cycle}, but the file is read as batch {sample.cycle}. Give "
                    "each batch a file of its own, or pass --cycle if that column means "
                    "another thing."
                )
                self.findings.problems.append(problem_with(entry, cause))
            elif sample:
                rows_of[sample.id].append(entry)
            elif entry.by_position:
                empty_wells.append(entry.position)
        if empty_wells and not rows_of:
            raise DataError(self.file_name, "none of its positions holds a sample of the batch.")
        if empty_wells:
            note = f"Positions with no sample, left out: {shortened(empty_wells)}."
            self.findings.notes.append(note)
        found = [(merged(rows, self.findings.problems), number) for number, rows in rows_of.items()]
        return [(entry, self.snapshot.samples[number]) for entry, number in found if entry]

    def _is_of_another_batch(self, entry: Entry, sample: Sample) -> bool:
        is_a_batch = entry.cycle in self.snapshot.batches
        return self.cycle is None and is_a_batch and entry.cycle != sample.cycle

    def _by_id(self, entry: Entry) -> Sample | None:
        sample = self.snapshot.find(entry.sample_id)
        if sample is None:
            cause = (
                f'there is no sample "{entry.sample_id}" in this campaign. For results from '
                "elsewhere, or from another copy of it, leave sample_id out."
            )
        elif not self._was_approved(sample):
            cause = (
                f"{entry.sample_id} is {sample.status}, and has no approval. If it was made "
                "all the same, approve its batch first, or give its inputs with no sample_id."
            )
        elif entry.position and sample.position and entry.position != sample.position:
            cause = (
                f"{entry.sample_id} stands at {sample.position}, not {entry.position}. Was "
                "only part of the sheet sorted? If the sample was moved, clear its position."
            )
        elif name := self._wrong_name(entry, sample):
            cause = (
                f"{entry.sample_id} is {self.snapshot.candidate(sample.actual_id)}, but "
                f'"{name.heading}" calls it "{name.text}". Was only part of the sheet sorted? If '
                "that was really made, clear the row's sample_id. If the names are only labels, "
                f'set [results] ignore = ["{name.heading}"].'
            )
        else:
            return sample
        self.findings.problems.append(problem_with(entry, cause))
        return None

    def _wrong_name(self, entry: Entry, sample: Sample) -> SampleName | None:
        """Return a name in the row that fits the sample neither as planned nor as made."""
        if not entry.names:
            return None
        planned = self.snapshot.candidate(sample.planned_id)
        made = stated_inputs(entry, planned, self.snapshot.candidate(sample.actual_id))
        for name in entry.names:
            pairs = product(name.readings, (planned, made))
            if not any(fits_name(*pair, self.tolerance) for pair in pairs):
                return name
        return None

    def _was_approved(self, sample: Sample) -> bool:
        if sample.status == Status.REJECTED:
            return sample.id in self._ever_approved
        return sample.status != Status.PROPOSED

    @cached_property
    def _ever_approved(self) -> set[int]:
        approvals = (x for x in self.snapshot.decisions if x.kind == DecisionKind.APPROVE)
        return {number for decision in approvals for number in decision.detail["samples"]}

    @cached_property
    def _plate(self) -> dict[str, Sample]:
        """The samples of the file's batch by position. All batches have the same positions."""
        snapshot = self.snapshot
        if is_stale(self.file_name, snapshot):
            raise DataError(
                self.file_name, "is named after a batch of another campaign, or of another copy."
            )
        dispatched = [batch.cycle for batch in snapshot.batches.values() if batch.dispatched_at]
        cycle = stated_cycle(self.file_name, self.cycle)
        if cycle is None and len(dispatched) == 1:
            cycle = dispatched[0]
        if cycle not in dispatched:
            raise DataError(
                self.file_name,
                "gives results by position, so it must say which dispatched batch it is: put "
                '"batch-2" or the like in its name, or pass --cycle.',
            )
        is_recalled = snapshot.batches[cycle].state == BatchState.RECALLED
        return {
            sample.position: sample
            for sample in snapshot.by_cycle[cycle]
            if sample.status != Status.REJECTED or (is_recalled and self._was_approved(sample))
        }
