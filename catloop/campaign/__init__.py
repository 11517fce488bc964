"""A campaign: the loop's steps and a person's decisions, as plain methods."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from catloop.atomistic.structure import Frame
from catloop.campaign import backtesting, backup, calculations, comparing, predicting
from catloop.campaign.decisions import approval, withdrawal
from catloop.campaign.decisions.approval import Who
from catloop.campaign.history import History
from catloop.campaign.ingest import recording
from catloop.campaign.ingest.matching import Changed
from catloop.campaign.ingest.recording import IngestReport
from catloop.campaign.originals import write_originals
from catloop.campaign.setup import Setup
from catloop.campaign.step import Step, StepReport
from catloop.campaign.views import adsorption, log
from catloop.campaign.views import status as views
from catloop.errors import StateError, counted
from catloop.parallel import connected_to
from catloop.results.files import Source, candidates_in
from catloop.spec import FILE_NAME, Spec, with_mapping
from catloop.store.states import UNDISPATCHED

if TYPE_CHECKING:
    from pandas import DataFrame

    Rows = DataFrame | str | os.PathLike[str]

__all__ = ["Campaign", "IngestReport", "StepReport"]


class Campaign:
    """All state lives in the store, so any number of these may be open on one folder.

    `by` defaults to the login name. `cycle` defaults to the oldest batch that the decision could
    apply to. `seen` is the code from `batch()`: a batch that has changed since is left alone.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._opened = Setup.open(folder)
        self._settings = self._settings_now()

    @classmethod
    def open(cls, folder: str | os.PathLike[str]) -> Campaign:
        return cls(Path(folder).resolve())

    def _settings_now(self) -> bytes:
        return (self.folder / FILE_NAME).read_bytes()

    @property
    def setup(self) -> Setup:
        """The folder as it is now: an edit to campaign.toml applies from the next call."""
        if (settings := self._settings_now()) != self._settings:
            self._opened, self._settings = Setup.open(self.folder), settings
        return self._opened

    @property
    def spec(self) -> Spec:
        return self.setup.spec

    @property
    def code(self) -> str:
        """The letters that name this campaign's jobs and deployments."""
        return self.setup.store.code

    def history(self) -> History:
        return History.load(self.setup)

    def ingest(
        self,
        results: Rows,
        *,
        changed: Changed | None = None,
        mapping: Mapping[str, Any] | None = None,
        cycle: int | None = None,
        dry_run: bool = False,
        by: str | None = None,
        reason: str = "",
    ) -> IngestReport:
        """Record all of a file or DataFrame, or raise a DataError that lists every problem.

        `changed` says what a known row with a new value is. `mapping` overrides keys of [results].
        """
        if changed not in (None, "correction", "replicate"):
            raise StateError('changed must be "correction" or "replicate".')
        setup = self.setup
        mapped = with_mapping(setup.spec, mapping) if mapping else setup.spec
        source, who = Source.of(results), Who.of(by, reason)
        return recording.ingest(
            setup, source, who, spec=mapped, changed=changed, cycle=cycle, dry_run=dry_run
        )

    def step(self, another: bool = False) -> StepReport:
        """Collect, retrain, propose if the last batch is done, and dispatch what is approved."""
        return Step(self.setup, another).run()

    def collect(self) -> StepReport:
        """Only the first stage of a step: record what has come in, and keep jobs going."""
        step = Step(self.setup)
        return step.run(step.collect)

    def batch(self, cycle: int | None = None) -> dict[str, Any]:
        """The batch that waits for a decision, as a person should see it."""
        history = self.history()
        return views.batch_view(history, approval.find_batch(history, cycle, *UNDISPATCHED))

    def approve(
        self,
        by: str | None = None,
        *,
        reason: str = "",
        cycle: int | None = None,
        seen: str | None = None,
    ) -> int:
        """Approve a batch, which the next step dispatches. Return its cycle."""
        return approval.approve(self.setup, Who.of(by, reason), cycle, seen)

    def reject(
        self,
        by: str | None = None,
        *,
        reason: str = "",
        cycle: int | None = None,
        seen: str | None = None,
    ) -> int:
        """Turn a whole batch down. Return its cycle."""
        return approval.reject(self.setup, Who.of(by, reason), cycle, seen)

    def amend(
        self,
        *,
        strike: Sequence[str] = (),
        ban: Sequence[str] = (),
        add: Rows | Sequence[str] | None = None,
        by: str | None = None,
        reason: str = "",
        cycle: int | None = None,
        seen: str | None = None,
    ) -> StepReport:
        """Strike rows, ban elements and add rows of your own; then refill the gaps.

        `add` is a table, or a list of texts such as "Li-Mg-Zr; temperature = 700".
        """
        setup = self.setup
        strike, ban = ([x] if isinstance(x, str) else x for x in (strike, ban))
        added = [] if add is None else candidates_in(add, setup.spec, setup.space)
        approval.amend(
            setup, Who.of(by, reason), strike=strike, ban=ban, add=added, cycle=cycle, seen=seen
        )
        step = Step(setup)
        return step.run(step.retrain, step.refill)

    def lift_ban(self, element: str, *, by: str | None = None, reason: str = "") -> None:
        approval.lift_ban(self.setup, Who.of(by, reason), element)

    def retract(self, *sample_ids: str, by: str | None = None, reason: str = "") -> None:
        """Withdraw these samples' results from training. Their history is kept."""
        withdrawal.retract(self.setup, Who.of(by, reason), sample_ids)

    def fail(
        self, *sample_ids: str, never_again: bool = False, by: str | None = None, reason: str = ""
    ) -> None:
        """Give these samples up. Their candidates may be proposed again, unless `never_again`."""
        withdrawal.fail(self.setup, Who.of(by, reason), sample_ids, never_again)

    def recall(
        self, cycle: int | None = None, *, by: str | None = None, reason: str = ""
    ) -> StepReport:
        """Take a dispatched batch back."""
        withdrawal.recall(self.setup, Who.of(by, reason), cycle)
        step = Step(self.setup)
        return step.run(step.finish_recalls, step.tend_jobs)

    def cancel(self, *sample_ids: str, by: str | None = None, reason: str = "") -> StepReport:
        """Stop these samples' jobs, or all. Jobs that have finished are kept, and never rerun."""
        count = withdrawal.cancel(self.setup, Who.of(by, reason), sample_ids)
        step = Step(self.setup)
        report = step.run(step.tend_jobs)
        report.events.insert(0, f"Cancelled {counted(count, 'sample')}.")
        return report

    def jobs(self) -> list[calculations.JobRow]:
        """One entry for each attempt at a job, and for each job that waits for its first."""
        return calculations.listing(self.setup)

    def dry_run(self) -> dict[str, dict[str, str]]:
        """By folder and name, the inputs and scripts that the open batches would submit next."""
        return calculations.preview(self.history())

    def frames(self) -> list[Frame]:
        """The converged frames of all jobs, even of those that failed."""
        return calculations.all_frames(self.setup)

    def adsorption(self) -> DataFrame:
        """Each candidate's adsorption energy, computed or predicted, and which site is lowest."""
        from pandas import DataFrame

        return DataFrame(adsorption.table(self.history()))

    def status(self) -> dict[str, Any]:
        return views.status(self.history())

    def samples(self) -> DataFrame:
        """One row a sample, in the order proposed."""
        from pandas import DataFrame

        header, *rows = views.sample_rows(self.history())
        return DataFrame(rows, columns=header)

    def predict(self, candidates: Rows) -> DataFrame:
        """One row an input row. Fits first if the model is out of date."""
        from pandas import DataFrame

        columns = predicting.predict(self.history(), Source.of(candidates))
        return DataFrame(
            columns, index=candidates.index if isinstance(candidates, DataFrame) else None
        )

    def validate(self, folds: int = 5) -> dict[str, dict[str, Any]]:
        """Each objective's held-out error, with all fitting repeated inside each fold."""
        with connected_to(self.spec.compute.dask):
            return predicting.validate(self.history(), folds)

    def compare(self, folds: int = 5, models: Sequence[str] = ()) -> dict[str, dict[str, Any]]:
        """Rank models, descriptor sets and transfer methods by double cross-validation."""
        with connected_to(self.spec.compute.dask):
            return comparing.compare(self.history(), folds, models)

    def backtest(
        self,
        table: Rows | None = None,
        *,
        agents: Sequence[str] = (),
        seeds: int = 10,
        experiments: int | None = None,
        batch: int | None = None,
    ) -> dict[str, Any]:
        """Replay this campaign's results, or a measured table, with each "model/rule" given."""
        source = None if table is None else Source.of(table)
        with connected_to(self.spec.compute.dask):
            return backtesting.backtest(self.history(), source, agents, seeds, experiments, batch)

    def rank(self, top: int = 20, pareto: bool = False) -> DataFrame:
        """The untried candidates most likely to improve on the best, or their Pareto front.

        `attrs["note"]` says so if the space was too large to scan whole.
        """
        from pandas import DataFrame

        with connected_to(self.spec.compute.dask):
            columns, note = predicting.rank(self.history(), top, pareto)
        frame = DataFrame(columns)
        frame.attrs["note"] = note
        return frame

    def log(self) -> list[dict[str, Any]]:
        return log.log(self.setup)

    def backup(self, target: str | os.PathLike[str]) -> None:
        backup.backup(self.setup, Path(target))

    def originals(self, target: str | os.PathLike[str] | None = None) -> list[Path]:
        """Write out the ingested files and the jobs' outputs, by default to originals/."""
        return write_originals(self.setup, Path(target or self.folder / "originals"))
