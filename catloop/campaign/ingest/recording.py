"""Record a file of results: all of it or none, and only what is new."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from catloop.campaign import outcomes
from catloop.campaign.decisions.common import Who
from catloop.campaign.history import History
from catloop.campaign.ingest import doubling
from catloop.campaign.ingest import origins as earlier_ingests
from catloop.campaign.ingest.classification import Classifier
from catloop.campaign.ingest.inputs import with_conditions_of
from catloop.campaign.ingest.matching import Matcher
from catloop.campaign.ingest.omissions import Omissions
from catloop.campaign.ingest.origins import Changed, IngestDetails, Origins
from catloop.campaign.ingest.report import IngestReport, changes_of, report_on
from catloop.campaign.ingest.verdicts import Kind, Verdict
from catloop.campaign.setup import Setup
from catloop.errors import DataError
from catloop.measurement import INVALID
from catloop.results.entries import INFEASIBLE, Findings
from catloop.results.files import Source
from catloop.spec import with_mapping
from catloop.store.schema import Ingest
from catloop.store.snapshot import Sample
from catloop.store.states import BatchState, DecisionKind, Role, Status
from catloop.store.transaction import NewMeasurement, NewSample, Transaction


@dataclass(frozen=True)
class IngestOptions:
    """The user's word on one file. `Campaign.ingest` describes each."""

    changed: Changed | None = None
    mapping: Mapping[str, Any] = field(default_factory=dict)
    cycle: int | None = None
    skip_bad_rows: bool = False
    dry_run: bool = False
    is_rereading: bool = False  # the inbox has recorded this file before, under other settings


def ingest(setup: Setup, source: Source, who: Who, options: IngestOptions) -> IngestReport:
    """Read, match, classify and record a file, or raise a DataError and record nothing."""
    layout = source.layout()
    with setup.store.read() as transaction:
        settled = earlier_ingests.settled_mapping(transaction, layout, setup.spec, options.mapping)
    mapping = json.loads(json.dumps({**settled, **options.mapping}, default=list))
    spec = with_mapping(setup.spec, mapping) if mapping else setup.spec
    findings = source.results(spec, setup.space)  # slow, so no other writer waits for it
    if settled:
        keys = ", ".join(
            f"{key} = {json.dumps(x, ensure_ascii=False)}" for key, x in settled.items()
        )
        findings.notes.append(f"Read as the last file of this layout was: {keys}.")

    with setup.store.read() if options.dry_run else setup.store.write() as transaction:
        history = History(setup, transaction.snapshot)
        ingests = transaction.ingests()
        earlier_ingests.require_same_units(ingests, findings.plan.units, spec, source.name)
        origins = Origins(source, ingests)
        verdicts = _classified(history, findings, origins, mapping, options)
        _require_not_computed(history, verdicts, source.name)
        report = report_on(history, findings, verdicts)
        if not options.dry_run:
            details = IngestDetails(
                plan=findings.plan.content(),
                layout=layout,
                mapping=mapping,
                changed=options.changed,
                versions=sorted(origins.versions),
                is_rereading=options.is_rereading and not report.changed_anything,
            )
            setup.record_settings(transaction)
            _record(transaction, history, verdicts, source, who, details)
    return report


def _classified(
    history: History,
    findings: Findings,
    origins: Origins,
    mapping: Mapping[str, Any],
    options: IngestOptions,
) -> list[Verdict]:
    """Return the verdicts that can be recorded. Conflicts join the problems of `findings`."""
    reread = _read_otherwise(history, origins, mapping)
    matches = Matcher(history, findings, origins, options.changed, options.cycle, reread).match()
    verdicts = Classifier(history, origins, options.changed, findings.plan.is_export).classify(
        matches
    )
    omissions = Omissions(history, origins, verdicts)
    omissions.settle_moves(options.changed)
    omissions.settle_deletions(options.changed)
    findings.notes += omissions.notes()
    findings.problems += doubling.refuse_doubles(history, verdicts, options.changed)
    findings.problems += [verdict.problem for verdict in verdicts if verdict.problem]
    findings.problems.sort(key=lambda problem: (problem.sheet or "", problem.row or 0))
    can_skip = options.skip_bad_rows and all(problem.row for problem in findings.problems)
    if findings.problems and not can_skip:
        raise DataError(origins.source.name, findings.problems, findings.plan.lines())
    return [verdict for verdict in verdicts if verdict.kind != Kind.CONFLICT]


def _read_otherwise(
    history: History, origins: Origins, mapping: Mapping[str, Any]
) -> set[int | None]:
    """Return the ingests of this same file whose rows may have been read as other candidates."""
    now = history.setup.spec.recorded().get("results", {}) | dict(mapping)

    def mapping_differs(ingest: Ingest) -> bool:
        details = earlier_ingests.details_of(ingest)
        then = earlier_ingests.settings_at(ingest, history.snapshot.settings).get("results", {})
        return not details or then | details["mapping"] != now

    return {
        ingest.id
        for ingest in origins.ingests
        if origins.has_same_content(ingest)
        or (origins.has_same_name(ingest) and mapping_differs(ingest))
    }


def _require_not_computed(history: History, verdicts: Sequence[Verdict], source: str) -> None:
    """Values from elsewhere may differ from computed ones by a whole offset."""
    if history.setup.spec.instrument.accept_ingested:
        return
    computed = outcomes.computed_objectives(history)
    if history.setup.instrument.settings_hash and history.running:
        computed |= history.setup.spec.objectives.keys()
    if mixed := computed & {each.property for verdict in verdicts for _, each in verdict.added}:
        raise DataError(
            source,
            f"{min(mixed)} is computed in this campaign, and these values would be mixed with the "
            f"computed ones. {outcomes.ACCEPT_INGESTED}",
        )


def _record(
    transaction: Transaction,
    history: History,
    verdicts: Sequence[Verdict],
    source: Source,
    who: Who,
    details: IngestDetails,
) -> None:
    earlier = [verdict for verdict in verdicts if verdict.sample is None]
    numbers = transaction.add_samples(
        [
            NewSample(x.entry.candidate(), Role.EARLIER, "earlier result", **_outcome(x))
            for x in earlier
        ]
    )
    numbered = list(zip(numbers, earlier, strict=True))
    changes = []
    for verdict in verdicts:
        if sample := verdict.sample:
            numbered.append((sample.id, verdict))
            _supersede(transaction, history, verdict, sample, source, who)
            changes.append((sample, _new_columns(history, verdict, sample)))
    transaction.change_each(changes)
    details["made"] = [number for number, verdict in numbered if verdict.made]
    details["failed"] = [number for number, verdict in numbered if verdict.fails]
    ingest_id = transaction.add_ingest(source.content, source.name, who.by, dict(details))
    measurements = (
        NewMeasurement(number, measurement, row)
        for number, verdict in numbered
        for row, measurement in verdict.added
    )
    transaction.add_measurements(measurements, ingest_id=ingest_id)


def _supersede(
    transaction: Transaction,
    history: History,
    verdict: Verdict,
    sample: Sample,
    source: Source,
    who: Who,
) -> None:
    if verdict.kind != Kind.CORRECTION and not verdict.superseded:
        return
    decision = transaction.decide(
        DecisionKind.CORRECT,
        who.by,
        who.reason,
        sample.cycle,
        samples=[sample.id],
        file=source.name,
        changes=changes_of(history, verdict),
        actual_before=sample.actual_id if verdict.made else None,
    )
    transaction.supersede([stored.id for stored in verdict.superseded], decision)


def _new_columns(history: History, verdict: Verdict, sample: Sample) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    if verdict.added or verdict.fails:
        columns |= _outcome(verdict)
    elif verdict.superseded and len(verdict.superseded) == len(sample.measurements):
        columns["status"] = _status_without_results(history, sample)
    elif sample.status == Status.MEASURED and not verdict.repeats_withdrawn:
        note = _with_note(sample.note, verdict.entry.note)
        if note != sample.note:
            columns["note"] = note
    if made := verdict.made:
        snapshot = history.snapshot
        # An earlier result has no plan but what it was.
        planned = (
            with_conditions_of(snapshot.candidate(sample.planned_id), made)
            if sample.cycle
            else made
        )
        columns["actual_id"] = snapshot.remember(made)
        columns["planned_id"] = snapshot.remember(planned)
    return columns


def _status_without_results(history: History, sample: Sample) -> Status:
    """A sample whose result turns out to be another's waits again, if its batch is out."""
    batch = history.snapshot.batches.get(sample.cycle or 0)
    return Status.RUNNING if batch and batch.state == BatchState.DISPATCHED else Status.RETRACTED


def _outcome(verdict: Verdict) -> dict[str, Any]:
    """Return a sample's status and note, once the verdict is recorded."""
    entry, sample = verdict.entry, verdict.sample
    measurements = [measurement for _, measurement in verdict.added]
    if sample:
        superseded = {stored.id for stored in verdict.superseded}
        measurements += [
            x.measurement for x in sample.history if x.active and x.id not in superseded
        ]
    if any(measurement.qualifier != INVALID for measurement in measurements):
        kept_note = sample.note if sample and sample.status == Status.MEASURED else ""
        note = _with_note(kept_note, entry.note)
        return {"status": Status.MEASURED, "note": note, "never_again": False}
    note = entry.note or entry.failure or "the value was invalid"
    return {"status": Status.FAILED, "note": note, "never_again": entry.failure == INFEASIBLE}


def _with_note(recorded: str, given: str) -> str:
    """A later file adds to a note, and never erases one."""
    if given in recorded:
        return recorded
    return given if recorded in given else f"{recorded}; {given}"
