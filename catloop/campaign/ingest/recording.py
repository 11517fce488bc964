"""Record a file of results: all of it or none, and only what is new."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from catloop.campaign.decisions.common import Who
from catloop.campaign.history import History
from catloop.campaign.ingest.matching import SAY_WHICH, Changed, Matcher
from catloop.campaign.setup import Setup
from catloop.campaign.views.quality import surprise
from catloop.canonical import spelled
from catloop.errors import DataError, counted, shortened
from catloop.measurement import EXACT, INVALID, Measurement
from catloop.results.entries import INFEASIBLE, Entry, Findings
from catloop.results.files import Source
from catloop.spaces.candidate import Candidate
from catloop.spec import Spec
from catloop.store.snapshot import Sample, StoredMeasurement
from catloop.store.states import Role, Status
from catloop.store.transaction import NewMeasurement, NewSample, Transaction

WEIGHING_SLACK = 0.02  # of a sample's total, allowed however small the planned amount
ROUNDING = 1e-4  # a spreadsheet may show, and save, fewer digits than the plan has


@dataclass
class IngestReport:
    earlier: int = 0  # new samples, from rows that belong to no batch
    updated: int = 0  # samples that gained a result or failed
    corrected: int = 0
    known: int = 0  # already on record
    notes: list[str] = field(default_factory=list)

    def lines(self) -> list[str]:
        counts = {
            f"{counted(self.earlier, 'earlier result')} added": self.earlier,
            f"{counted(self.updated, 'sample')} updated": self.updated,
            f"{self.corrected:,} corrected": self.corrected,
            f"{self.known:,} already recorded": self.known,
        }
        summary = ", ".join(text for text, count in counts.items() if count)
        return [f"{summary or 'no results'}.", *self.notes]


def ingest(
    setup: Setup,
    source: Source,
    who: Who,
    *,
    spec: Spec | None = None,
    changed: Changed | None = None,
    cycle: int | None = None,
    dry_run: bool = False,
) -> IngestReport:
    """`spec` may hold another mapping for this one file."""
    findings = source.results(spec or setup.spec, setup.space)
    with setup.store.read() if dry_run else setup.store.write() as transaction:
        history = History(setup, transaction.snapshot)
        plan = Plan(history, findings, changed)
        for entry, sample in Matcher(history, findings, source.name, changed, cycle).match():
            plan.update(entry, sample) if sample else plan.add(entry)
        if findings.problems:
            raise DataError(source.name, sorted(findings.problems, key=_row_number))
        if not dry_run:
            plan.apply(transaction, source, who)
    return plan.report()


def _row_number(problem: object) -> int:
    found = re.match(r"row (\d+)", str(problem))
    return int(found[1]) if found else 0


def _outcome(measurements: list[Measurement], entry: Entry) -> dict[str, Any]:
    if any(measurement.qualifier != INVALID for measurement in measurements):
        return {"status": Status.MEASURED, "note": entry.note, "never_again": False}
    note = entry.note or entry.failure or "the reading was invalid"
    return {"status": Status.FAILED, "note": note, "never_again": entry.failure == INFEASIBLE}


@dataclass
class Plan:
    history: History
    findings: Findings
    changed: Changed | None
    earlier: list[Entry] = field(default_factory=list)
    columns: dict[int, dict[str, Any]] = field(default_factory=dict)
    measurements: list[NewMeasurement] = field(default_factory=list)
    corrections: dict[int, list[int]] = field(default_factory=dict)  # sample: measurements
    actual: dict[int, Candidate] = field(default_factory=dict)
    known: int = 0

    def add(self, entry: Entry) -> None:
        self.earlier.append(entry)

    def update(self, entry: Entry, sample: Sample) -> None:
        actual = self._actual(entry, sample) if entry.sample_id or entry.position else None
        new: list[tuple[int, Measurement]]
        if entry.failure:
            new, replaced = [], [each for each in sample.history if each.active]
            if sample.status == Status.FAILED and (
                sample.never_again or entry.failure != INFEASIBLE
            ):
                self.known += 1
                return
        else:
            new, replaced = self._differences(entry, sample)
            if not (new or actual):
                self.known += 1
                return
        contradicted = [each for each in replaced if each.measurement.qualifier != INVALID]
        if (contradicted or (actual and sample.measurements)) and self.changed != "correction":
            if self.changed is None or entry.failure or (actual and sample.measurements):
                self._refuse_change(entry, sample, contradicted, new)
                return
            replaced = contradicted = []
        if replaced or (actual and sample.measurements):
            self.corrections[sample.id] = [each.id for each in replaced]
        kept = [each.measurement for each in sample.history if each.active and each not in replaced]
        self.measurements += [
            NewMeasurement(sample.id, measurement, row) for row, measurement in new
        ]
        self.columns[sample.id] = (
            _outcome(kept + [x for _, x in new], entry) if new or entry.failure else {}
        )
        if actual:
            self.actual[sample.id] = actual
            self.columns[sample.id]["actual_id"] = actual.id

    def _refuse_change(
        self,
        entry: Entry,
        sample: Sample,
        old: list[StoredMeasurement],
        new: list[tuple[int, Measurement]],
    ) -> None:
        name, advice = (
            self.history.snapshot.name(sample),
            "If the file is right, pass --changed correction.",
        )
        if not old:
            cause = (
                f"{name} is recorded as {self.history.made(sample)}, and the file gives other "
                "inputs."
            )
        else:
            stored = old[0].measurement
            given = [
                (row, x)
                for row, x in new
                if (x.property, x.conditions) == (stored.property, stored.conditions)
            ]
            entry.row, said = given[0] if given else (entry.row, entry.failure)
            cause = (
                f"{name} is recorded with {stored.property} = {stored}, and the file says {said}."
            )
            advice = SAY_WHICH if given else advice
        self.findings.problems.append(f"row {entry.row}: {cause} {advice}")

    def _differences(
        self, entry: Entry, sample: Sample
    ) -> tuple[list[tuple[int, Measurement]], list[StoredMeasurement]]:
        """The readings that are new, and the stored ones that they stand in the place of."""
        unmatched: dict[tuple[str, str], list[StoredMeasurement]] = defaultdict(list)
        # A value that was superseded is old news, unless it comes as a correction.
        for each in sorted(sample.history, key=lambda each: not each.active):
            if each.active or self.changed != "correction":
                unmatched[each.measurement.property, each.measurement.conditions].append(each)
        new = []
        for row, measurement in entry.measurements:
            stored = unmatched[measurement.property, measurement.conditions]
            if twin := next(
                (each for each in stored if each.measurement.same_as(measurement)), None
            ):
                stored.remove(twin)
            elif not self._is_exported_value(measurement, sample):
                new.append((row, measurement))
        slots = dict.fromkeys(
            (measurement.property, measurement.conditions) for _, measurement in new
        )
        return new, [each for slot in slots for each in unmatched[slot] if each.active]

    def _is_exported_value(self, measurement: Measurement, sample: Sample) -> bool:
        """An export gives one value for a sample that was measured several times."""
        several = sum(x.property == measurement.property for x in sample.measurements) > 1
        reduced = (
            Measurement(measurement.property, self.history.value(sample, measurement.property))
            if several
            else None
        )
        return bool(reduced and reduced.same_as(measurement) and self.changed is None)

    def _actual(self, entry: Entry, sample: Sample) -> Candidate | None:
        """What was really made, if the file says something other than the plan and the record."""
        planned, tolerance = (
            self.history.snapshot.candidate(sample.planned_id),
            self.history.setup.spec.results.tolerance,
        )
        amounts, conditions = dict(planned.composition), dict(planned.conditions)
        slack = WEIGHING_SLACK * sum(amounts.values())
        for inputs, given, floor in (
            (amounts, entry.amounts, slack),
            (conditions, entry.conditions, 0.0),
        ):
            for name, value in given.items():
                plan = inputs.get(name, 0.0 if inputs is amounts else value)
                if isinstance(value, str) or isinstance(plan, str):
                    gap, allowed, plan_size = float(value != plan), 0.0, 0.0
                else:
                    gap, plan_size = abs(value - plan), abs(plan)
                    allowed = max(tolerance * plan_size, floor if plan else 0.0)
                if gap > allowed * (1 + 1e-9):
                    self.findings.problems.append(
                        f'row {entry.row}, column "{name}": {spelled(value)} is far from the '
                        f"{spelled(plan)} planned for {self.history.snapshot.name(sample)}. If "
                        "that was really made, clear the row's sample_id to record it as a "
                        "sample of its own."
                    )
                    return None
                if gap > ROUNDING * plan_size:
                    inputs[name] = value  # type: ignore[assignment]
        actual = Candidate.of(amounts, conditions)
        return None if actual.id in (sample.planned_id, sample.actual_id) else actual

    def apply(self, transaction: Transaction, source: Source, who: Who) -> None:
        self.history.setup.record_settings(transaction)
        ingest_id = transaction.add_ingest(source.content, source.name, who.by)
        samples = [
            NewSample(
                x.candidate(),
                Role.EARLIER,
                "earlier result",
                **_outcome([r for _, r in x.measurements], x),
            )
            for x in self.earlier
        ]
        for number, entry in zip(transaction.add_samples(samples), self.earlier, strict=True):
            self.measurements += [
                NewMeasurement(number, measurement, row) for row, measurement in entry.measurements
            ]
        transaction.add_candidates(self.actual.values())
        for number, superseded in self.corrections.items():
            sample = self.history.snapshot.samples[number]
            was = {"actual_before": sample.actual_id} if number in self.actual else {}
            decision = transaction.decide(
                "correct", *who, sample.cycle, samples=[number], file=source.name, **was
            )
            transaction.supersede(superseded, decision)
        transaction.change_each(
            (self.history.snapshot.samples[x], self.columns[x]) for x in self.columns
        )
        transaction.add_measurements(self.measurements, ingest_id=ingest_id)

    def report(self) -> IngestReport:
        snapshot = self.history.snapshot
        invalid = [
            row
            for x in self.findings.entries
            for row, each in x.measurements
            if each.qualifier == INVALID
        ]
        listed = {
            "Rows with an invalid reading, which will not train": list(
                map(str, dict.fromkeys(invalid))
            ),
            "Made differently from the plan, and trained as made": [
                snapshot.name(snapshot.samples[x]) for x in self.actual
            ],
        }
        notes = self.findings.notes + [
            f"{label}: {shortened(names)}." for label, names in listed.items() if names
        ]
        surprises = (
            surprise(self.history, snapshot.samples[sample], x.property, x.value)
            for sample, x, _ in self.measurements
            if x.qualifier == EXACT
            and x.value is not None
            and not x.conditions
            and sample in snapshot.samples
        )
        notes += [str(x) for x in surprises if x]
        corrected = len(self.corrections)
        return IngestReport(
            len(self.earlier), len(self.columns) - corrected, corrected, self.known, notes
        )
