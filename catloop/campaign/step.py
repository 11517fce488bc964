"""One step of the loop: collect, retrain, propose, dispatch. It may be killed at any point."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any

from catloop.campaign import calculations, outcomes
from catloop.campaign.batches import proposal
from catloop.campaign.batches.stopping import batch_is_due, gaps, needs_picks
from catloop.campaign.decisions import approval
from catloop.campaign.decisions.amendment import replace_outdated_rows
from catloop.campaign.history import History
from catloop.campaign.ingest.inbox import collect_inbox
from catloop.campaign.setup import Setup
from catloop.campaign.stale_sheets import set_aside_stale_sheets
from catloop.campaign.training import Fitted, fit_agent
from catloop.errors import StateError
from catloop.instruments.capabilities import Progress
from catloop.instruments.instrument import Shipment
from catloop.parallel import connected_to
from catloop.store.schema import Batch
from catloop.store.states import UNDISPATCHED, BatchState, DecisionKind, Status


class Stage(StrEnum):
    """The stages of a step, in order. Each is the method of `Step` with that name."""

    COLLECT = "collect"
    RETRAIN = "retrain"
    PROPOSE = "propose"
    DISPATCH = "dispatch"


StageRunner = Callable[[str, Callable[[], None]], Any]  # is given a stage's name, and calls it


def run_directly(name: str, stage: Callable[[], None]) -> None:
    """Run a stage as a plain call. A flow runs it as a task instead."""
    stage()


@dataclass
class StepReport:
    """What a step did, in sentences, and the files that it wrote."""

    events: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)
    proposed: bool = False
    advanced: bool = False  # whether anything was collected, proposed or dispatched
    busy: bool = False  # another step held the lease, so this one did nothing

    def add(self, events: Sequence[str], warnings: Sequence[str] = ()) -> None:
        """Note what has happened. Any event means that the campaign has advanced."""
        self.events += events
        self.warnings += warnings
        self.advanced |= bool(events)


class Step:
    """The stages as methods, each safe to repeat.

    With `another`, open batches are not waited for.
    """

    def __init__(self, setup: Setup, another: bool = False) -> None:
        self._setup = setup
        self._another = another
        self._report = StepReport()
        self._trained: tuple[History, Fitted] | None = None  # if picks are needed

    def run(self, *stages: Callable[[], None], runner: StageRunner = run_directly) -> StepReport:
        """Run these methods under the campaign's lease, or do nothing if another step holds it."""
        with self._setup.store.lease() as held:
            if not held:
                return StepReport(["Another step is running on this campaign."], busy=True)
            for stage in stages:
                runner(stage.__name__, stage)
        return self._report

    def collect(self) -> None:
        """Record the inbox and the instrument's outcomes, and judge waiting batches anew."""
        setup = self._setup
        with setup.store.write() as transaction:
            setup.record_settings(transaction)
        self._report.add(*collect_inbox(setup))
        history = History.load(setup)
        outcomes.require_comparable(history)
        self._note(calculations.advance(history, poll=True))
        self._report.add(outcomes.collect(history))
        if history.snapshot.in_state(*UNDISPATCHED):
            self._report.add([], replace_outdated_rows(setup))

    def collect_finished_jobs(self) -> None:
        """Record the outcomes of samples whose jobs have ended, and start nothing."""
        history = History.load(self._setup)
        if not calculations.has_queue(self._setup):
            return
        with suppress(StateError):  # under changed settings, cancelling is the way out
            outcomes.require_comparable(history)
            self._note(calculations.poll_only(history))
            self._report.add(outcomes.collect(history))

    def stop_unwanted_jobs(self) -> None:
        """Stop the jobs of samples that no longer run."""
        self._note(calculations.advance(History.load(self._setup), poll=True))

    def retrain(self) -> None:
        """Fit the agent, if picks are needed. No transaction is open meanwhile."""
        history = History.load(self._setup)
        if needs_picks(history, self._another):
            with connected_to(self._setup.spec.compute.dask):
                self._trained = history, fit_agent(history)

    def refill(self) -> None:
        """Fill the gaps in batches that await approval. It follows `retrain`."""
        if not self._trained:
            return
        history, fitted = self._trained
        for cycle in gaps(history):
            if cycle not in gaps(history):
                continue
            self._report.add(proposal.refill(history, fitted, cycle))
            self._report.proposed = True
            history = History.load(self._setup)
            if not history.has_same_results(self._trained[0]):
                fitted = fit_agent(history)  # results came in, or were retracted, meanwhile
            self._trained = history, fitted

    def propose(self) -> None:
        """Refill, and then propose a new batch if one is due. It follows `retrain`."""
        with connected_to(self._setup.spec.compute.dask if self._trained else None):
            self.refill()
            if self._trained and batch_is_due(self._trained[0], self._another):
                events = proposal.propose(*self._trained)
                self._report.add(events, [] if events else ["No untried candidate was found."])
                self._report.proposed |= bool(events)

    def dispatch(self) -> None:
        """Approve what needs no person, hand approved batches to the instrument, finish recalls."""
        setup = self._setup
        if setup.spec.batch.approval == "auto":
            while cycle := approval.approve_automatically(setup):
                self._report.add([f"Approved batch {cycle} automatically."])
        # The intent is stored first. Whoever is killed after that leaves the rest to the next step.
        with setup.store.write() as transaction:
            history = History(setup, transaction.snapshot)
            for batch in history.snapshot.in_state(BatchState.APPROVED):
                if not approval.problems(history, batch):
                    transaction.change(history.rows(batch, Status.APPROVED), status=Status.RUNNING)
                    transaction.set_state(batch, BatchState.DISPATCHING)
        self._report.add([], set_aside_stale_sheets(setup.folder, history.snapshot))
        dispatching = history.snapshot.in_state(BatchState.DISPATCHING)
        for batch in dispatching:
            if history.rows(batch, Status.RUNNING):
                self._report.files += setup.instrument.dispatch(_shipment(history, batch))
                self._report.add([f"Dispatched batch {batch.cycle}."])
            self._complete(batch, BatchState.DISPATCHED)
        if dispatching:
            self._note(calculations.advance(History.load(setup), poll=False))
        self.finish_recalls()

    def finish_recalls(self) -> None:
        """Have the instrument take back each batch that a person has recalled."""
        history = History.load(self._setup)
        for batch in history.snapshot.in_state(BatchState.RECALLING):
            self._setup.instrument.recall(_shipment(history, batch))
            self._complete(batch, BatchState.RECALLED)
            self._report.add([f"Recalled batch {batch.cycle}."])

    def _note(self, progress: Progress) -> None:
        self._report.add(progress.events, progress.warnings)

    def _complete(self, batch: Batch, state: BatchState) -> None:
        with self._setup.store.write() as transaction:
            current = transaction.batch(batch.cycle)
            if current.state == batch.state:  # it may have been recalled meanwhile
                transaction.set_state(current, state)


def _shipment(history: History, batch: Batch) -> Shipment:
    """Return the rows that were last approved."""
    snapshot = history.snapshot
    approvals = [
        decision
        for decision in snapshot.decisions
        if decision.kind == DecisionKind.APPROVE and decision.cycle == batch.cycle
    ]
    rows = [snapshot.samples[number] for number in approvals[-1].detail["samples"]]
    if batch.state == BatchState.DISPATCHING:
        rows = [row for row in rows if row.status == Status.RUNNING]
    return Shipment.of(batch.code, batch.cycle, history.orders(rows))
