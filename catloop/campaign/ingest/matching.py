"""Work out which sample each entry of a file is about."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from catloop.campaign.history import History
from catloop.campaign.stale_sheets import is_stale
from catloop.errors import DataError, shortened
from catloop.measurement import Measurement
from catloop.results.entries import Entry, Findings
from catloop.spaces.candidate import Candidate
from catloop.store.snapshot import Sample
from catloop.store.states import BatchState, Status

Changed = Literal["correction", "replicate"]
SAY_WHICH = "Say which this is: --changed correction, or --changed replicate."


def _merge(entries: list[Entry], problems: list[str]) -> Entry:
    """Rows about one sample become one entry."""
    first = entries[0]
    for other in entries[1:]:
        mine, theirs = first.amounts | first.conditions, other.amounts | other.conditions
        if differing := [name for name in theirs if mine.get(name, theirs[name]) != theirs[name]]:
            problems.append(
                f'row {other.row}: "{differing[0]}" differs from row {first.row}, '
                "which is the same sample."
            )
        first.amounts |= other.amounts
        first.conditions |= other.conditions
        first.measurements += other.measurements
        first.failure, first.note = first.failure or other.failure, first.note or other.note
    if first.measurements:  # it failed under some conditions and was measured under others
        first.failure = ""
    return first


def _bucket(measurement: Measurement) -> tuple[object, ...]:
    value = measurement.value and f"{float(f'{measurement.value:.6g}'):.3g}"
    return measurement.property, measurement.qualifier, measurement.conditions, value


def _slots(measurements: list[Measurement]) -> set[tuple[str, str]]:
    return {(measurement.property, measurement.conditions) for measurement in measurements}


def _agreement(entry: Entry, sample: Sample) -> int:
    """How many of the entry's readings the sample has; 0 if any contradicts it."""
    recorded: dict[tuple[str, str], list[Measurement]] = defaultdict(list)
    for each in sample.history:
        recorded[each.measurement.property, each.measurement.conditions].append(each.measurement)
    shared = [x for _, x in entry.measurements if (x.property, x.conditions) in recorded]
    agrees = all(any(map(x.same_as, recorded[x.property, x.conditions])) for x in shared)
    return len(shared) if agrees else 0


@dataclass
class Matcher:
    history: History
    findings: Findings
    source: str
    changed: Changed | None
    cycle: int | None
    pairs: list[tuple[Entry, Sample | None]] = field(default_factory=list)  # None: a new sample
    _empty_wells: list[str] = field(default_factory=list)

    def match(self) -> list[tuple[Entry, Sample | None]]:
        named: dict[int, list[Entry]] = defaultdict(list)
        unnamed: dict[Candidate, list[Entry]] = defaultdict(list)
        for entry in self.findings.entries:
            if not (entry.sample_id or entry.position):
                unnamed[entry.candidate()].append(entry)
            elif sample := self._by_id(entry) if entry.sample_id else self._by_position(entry):
                named[sample.id].append(entry)
        samples = self.history.snapshot.samples
        self.pairs = [(_merge(x, self.findings.problems), samples[key]) for key, x in named.items()]
        if unnamed:
            self._match_unnamed(unnamed, set(named))
        if self._empty_wells and not named:
            self.findings.problems.append("none of its positions holds a sample of the batch.")
        elif self._empty_wells:
            self.findings.notes.append(
                f"Positions with no sample, left out: {shortened(self._empty_wells)}."
            )
        return sorted(self.pairs, key=lambda pair: pair[0].row)

    def _by_id(self, entry: Entry) -> Sample | None:
        snapshot = self.history.snapshot
        if not (sample := snapshot.find(entry.sample_id)):
            self.findings.problems.append(
                f'row {entry.row}: there is no sample "{entry.sample_id}" in this campaign. '
                "For results from elsewhere, or from another copy of it, leave sample_id out."
            )
        return sample

    @cached_property
    def _plate(self) -> dict[str, Sample]:
        """Every batch has the same positions, so the batch is never guessed."""
        snapshot = self.history.snapshot
        if is_stale(self.source, snapshot):
            raise DataError(
                self.source,
                "is named after a batch that this record never dispatched, so its positions "
                "hold other samples. Give each row's inputs in place of its position.",
            )
        out = [x.cycle for x in snapshot.batches.values() if x.dispatched_at]
        in_name = re.search(
            r"(?:batch|cycle)[-_ ]?(\d{1,6})\b", self.source.replace("_", " "), re.IGNORECASE
        )
        cycle = self.cycle or (int(in_name[1]) if in_name else out[0] if len(out) == 1 else None)
        if cycle not in out:
            raise DataError(
                self.source,
                "gives results by position, so it must say which dispatched batch it is: put "
                '"batch-2" or the like in its name, or pass --cycle.',
            )
        recalled = snapshot.batches[cycle].state == BatchState.RECALLED
        rows = [x for x in snapshot.by_cycle[cycle] if recalled or x.status != Status.REJECTED]
        return {sample.position: sample for sample in rows}

    def _by_position(self, entry: Entry) -> Sample | None:
        if not (sample := self._plate.get(entry.position)):
            self._empty_wells.append(entry.position)
        return sample

    def _match_unnamed(self, unnamed: dict[Candidate, list[Entry]], claimed: set[int]) -> None:
        known: dict[str, list[Sample]] = defaultdict(list)
        running: dict[str, list[Sample]] = defaultdict(list)
        for sample in self.history.snapshot.samples.values():
            waits = sample.status in (Status.APPROVED, Status.RUNNING)
            if sample.id not in claimed and (
                waits or sample.history or sample.status == Status.FAILED
            ):
                for key in {sample.planned_id, sample.actual_id}:
                    (running if waits else known)[key].append(sample)
        if any(x.conditions for entry in self.findings.entries for _, x in entry.measurements):
            unnamed = {key: [_merge(x, self.findings.problems)] for key, x in unnamed.items()}
        # A file that holds nothing but running candidates, some of them new, is the batch's
        # results, even where a retest came out exactly as before.
        is_batch = all(0 < len(x) <= len(running[c.id]) for c, x in unnamed.items()) and any(
            not known[candidate.id] for candidate in unnamed
        )
        for candidate, entries in unnamed.items():
            others = known[candidate.id]
            if others and not is_batch:
                entries, others = self._recognise(entries, others)
            self._place(candidate, entries, running[candidate.id], others)

    def _recognise(
        self, entries: list[Entry], samples: list[Sample]
    ) -> tuple[list[Entry], list[Sample]]:
        """Pair entries with the samples that they were recorded as; return the rest of both."""
        free = {sample.id: sample for sample in samples}
        index: dict[object, dict[int, Sample]] = defaultdict(dict)
        for sample in samples:
            for key in self._keys(
                [x.measurement for x in sample.history], sample.status == Status.FAILED
            ):
                index[key][sample.id] = sample
        for wholly in (True, False):
            left = []
            for entry in entries:
                needed = len(entry.measurements) if wholly else 1
                found = next(
                    (
                        sample
                        for key in self._keys(
                            [x for _, x in entry.measurements], bool(entry.failure)
                        )
                        for sample in index[key].values()
                        if entry.failure or _agreement(entry, sample) >= needed
                    ),
                    None,
                )
                if found:
                    self.pairs.append((entry, free.pop(found.id)))
                    for key in self._keys([x.measurement for x in found.history], True):
                        index[key].pop(found.id, None)
                else:
                    left.append(entry)
            entries = left
        return entries, list(free.values())

    @staticmethod
    def _keys(measurements: list[Measurement], failed: bool) -> Iterator[object]:
        yield from map(_bucket, measurements)
        if failed:
            yield "failed"

    def _place(
        self,
        candidate: Candidate,
        entries: list[Entry],
        running: list[Sample],
        others: list[Sample],
    ) -> None:
        """Place entries that are not on record. `others` are those that the file leaves out."""
        snapshot, problems = self.history.snapshot, self.findings.problems
        others = [sample for sample in others if sample.status == Status.MEASURED]
        if entries and len(running) > 1:
            names = shortened([snapshot.name(sample) for sample in running])
            problems.append(
                f"row {entries[0].row}: {candidate} is running as {names}. Add a sample_id column."
            )
            return
        if entries and running:
            self.pairs += [(entries[0], running[0]), *((entry, None) for entry in entries[1:])]
            return
        for entry in entries:
            only = others[0] if len(others) == len(entries) == 1 else None
            is_late = (
                only
                and entry.measurements
                and not _slots(only.measurements) & _slots([x for _, x in entry.measurements])
            )
            if only and (is_late or self.changed == "correction"):
                self.pairs.append((entry, only))
            elif not others or self.changed == "replicate":
                self.pairs.append((entry, None))
            else:
                stored = shortened(
                    [
                        f"{snapshot.name(x)} ({shortened(list(map(str, x.measurements)), 3)})"
                        for x in others[:4]
                    ],
                    3,
                )
                advice = (
                    "Add a sample_id column to say which is corrected."
                    if self.changed
                    else SAY_WHICH
                )
                problems.append(
                    f"row {entry.row}: {candidate} is already recorded with another "
                    f"result: {stored}. {advice}"
                )
