"""One step of the loop. It can be killed, or repeated, at any point."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from catloop.campaign import calculations, proposal
from catloop.campaign.decisions import approval
from catloop.campaign.history import History
from catloop.campaign.ingest.inbox import collect_inbox
from catloop.campaign.setup import Setup
from catloop.campaign.stale_sheets import set_aside_stale_sheets
from catloop.campaign.training import Models, Training
from catloop.errors import StateError, counted
from catloop.instruments.instrument import Outcome, Shipment
from catloop.measurement import Measurement
from catloop.parallel import connected_to
from catloop.progress import track
from catloop.store.schema import Batch
from catloop.store.snapshot import Sample
from catloop.store.states import BatchState, Status
from catloop.store.transaction import NewMeasurement

StageRunner = Callable[[str, Callable[[], None]], Any]  # the stage's name, and the stage


def run_directly(name: str, stage: Callable[[], None]) -> None:
    stage()


@dataclass
class StepReport:
    events: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)
    proposed: bool = False
    advanced: bool = False  # whether anything was collected, proposed or dispatched
    busy: bool = False  # another step held the lease, so this one did nothing

    def add(self, events: list[str]) -> None:
        self.events += events
        self.advanced |= bool(events)


class Step:
    def __init__(self, setup: Setup, another: bool = False) -> None:
        self.setup, self.another, self.report = setup, another, StepReport()
        self._history: History | None = None
        self._models: Models | None = None

    def run(self, *stages: Callable[[], None], runner: StageRunner = run_directly) -> StepReport:
        with self.setup.store.lease() as held:
            if not held:
                return StepReport(["Another step is running on this campaign."], busy=True)
            for stage in stages or (self.collect, self.retrain, self.propose, self.dispatch):
                runner(stage.__name__, stage)
        return self.report

    def collect(self) -> None:
        setup = self.setup
        with setup.store.write() as transaction:
            setup.record_settings(transaction)
        events, warnings = collect_inbox(setup)
        self.report.warnings += warnings
        self.report.add(events)
        history = History.load(setup)
        hashes = {
            x.settings_hash for sample in history.measured for x in sample.history if x.active
        }
        if setup.instrument.settings_hash and hashes - {None, setup.instrument.settings_hash}:
            raise StateError(
                "The [instrument] settings differ from those that computed the stored results, "
                "which cannot be mixed with new ones. Restore them, or start another campaign."
            )
        self._work(history, ask=True)
        for batch in history.snapshot.in_state(BatchState.DISPATCHED):
            self._collect_batch(history, batch)

    def _work(self, history: History, ask: bool) -> None:
        progress = calculations.advance(history, ask)
        self.report.add(progress.events)
        self.report.warnings += progress.warnings

    def tend_jobs(self) -> None:
        """Stop the jobs of samples that no longer run."""
        self._work(History.load(self.setup), ask=True)

    def _collect_batch(self, history: History, batch: Batch) -> None:
        running, outcomes = history.rows(batch, Status.RUNNING), []
        work = list(zip(running, history.orders(running), strict=True))
        for sample, order in (
            track(work, len(work), f"Measuring batch {batch.cycle}") if work else ()
        ):
            if outcome := calculations.outcome_of(self.setup, sample, order):
                self._record(sample, outcome)
                outcomes.append(outcome)
        if outcomes:
            failed = sum(bool(outcome.failure) for outcome in outcomes)
            text = f"Collected {counted(len(outcomes) - failed, 'result')} of batch {batch.cycle}"
            self.report.add([f"{text}; {failed} failed." if failed else f"{text}."])

    def _record(self, sample: Sample, outcome: Outcome) -> None:
        with self.setup.store.write() as transaction:
            if transaction.status_of(sample) != Status.RUNNING:  # a person got there first
                return
            if outcome.failure:
                transaction.change(
                    [sample],
                    status=Status.FAILED,
                    note=outcome.failure,
                    never_again=not outcome.may_retry,
                )
                return
            transaction.change([sample], status=Status.MEASURED, note=outcome.note)
            measurements = [
                NewMeasurement(sample.id, Measurement.of(*item)) for item in outcome.values.items()
            ]
            transaction.add_measurements(
                measurements, settings_hash=self.setup.instrument.settings_hash
            )

    def retrain(self) -> None:
        history = History.load(self.setup)
        if proposal.is_needed(history, self.another):
            training, self._history = Training(history), history
            with connected_to(self.setup.spec.compute.dask):
                self._models = training.models() if training.is_possible else None

    def refill(self) -> None:
        for cycle in proposal.gaps(self._history) if self._history else ():
            history = History.load(self.setup)
            if cycle in proposal.gaps(history):
                self.report.add(proposal.refill(history, self._models, cycle))
                self._history, self.report.proposed = History.load(self.setup), True

    def propose(self) -> None:
        self.refill()
        if self._history and proposal.batch_is_due(self._history, self.another):
            with connected_to(self.setup.spec.compute.dask):
                events = proposal.propose(self._history, self._models)
            self.report.add(events)
            self.report.proposed |= bool(events)
            self.report.warnings += [] if events else ["No untried candidate was found."]

    def dispatch(self) -> None:
        if self.setup.spec.batch.approval == "auto":
            while cycle := approval.approve_automatically(self.setup):
                self.report.add([f"Approved batch {cycle} automatically."])
        # The intent is stored first. Whoever is killed after that leaves the rest to the next step.
        with self.setup.store.write() as transaction:
            history = History(self.setup, transaction.snapshot)
            for batch in history.snapshot.in_state(BatchState.APPROVED):
                if not approval.problems(history, batch):
                    transaction.change(history.rows(batch, Status.APPROVED), status=Status.RUNNING)
                    transaction.set_state(batch, BatchState.DISPATCHING)
        self.report.warnings += set_aside_stale_sheets(self.setup.folder, history.snapshot)
        for batch in (dispatching := history.snapshot.in_state(BatchState.DISPATCHING)):
            if history.rows(batch, Status.RUNNING):
                self.report.files += self.setup.instrument.dispatch(_shipment(history, batch))
                self.report.add([f"Dispatched batch {batch.cycle}."])
            self._complete(batch, BatchState.DISPATCHED)
        if dispatching:
            self._work(History.load(self.setup), ask=False)
        self.finish_recalls()

    def finish_recalls(self) -> None:
        history = History.load(self.setup)
        for batch in history.snapshot.in_state(BatchState.RECALLING):
            self.setup.instrument.recall(_shipment(history, batch))
            self._complete(batch, BatchState.RECALLED)
            self.report.add([f"Recalled batch {batch.cycle}."])

    def _complete(self, batch: Batch, state: BatchState) -> None:
        with self.setup.store.write() as transaction:
            current = transaction.batch(batch.cycle)
            if current.state == batch.state:  # it may have been recalled meanwhile
                transaction.set_state(current, state)


def _shipment(history: History, batch: Batch) -> Shipment:
    """The rows that were last approved."""
    approvals = [
        x for x in history.snapshot.decisions if x.kind == "approve" and x.cycle == batch.cycle
    ]
    rows = [history.snapshot.samples[number] for number in approvals[-1].detail["samples"]]
    if batch.state == BatchState.DISPATCHING:
        rows = [row for row in rows if row.status == Status.RUNNING]
    return Shipment.of(batch.code, batch.cycle, history.orders(rows))
