"""A campaign: the loop's steps, a person's decisions and the models' answers, as plain methods."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from catloop.agents.evaluation.compare import ComparisonResult
from catloop.campaign import evaluation, predictions
from catloop.campaign.decisions import amendment, approval, withdrawal
from catloop.campaign.decisions.common import Who
from catloop.campaign.ingest import recording
from catloop.campaign.ingest.origins import Changed
from catloop.campaign.ingest.report import IngestReport
from catloop.campaign.read_only import ReadOnlyCampaign
from catloop.campaign.step import Stage, StageRunner, Step, StepReport, run_directly
from catloop.campaign.training import fit_agent, fit_or_refuse
from catloop.campaign.views.notices import Notice
from catloop.errors import StateError, counted
from catloop.parallel import connected_to
from catloop.results.files import Source, candidates_in

if TYPE_CHECKING:
    from pandas import DataFrame

    Rows = DataFrame | str | os.PathLike[str]


class Campaign(ReadOnlyCampaign):
    """Every command is a method here. The views, such as `status`, come from `ReadOnlyCampaign`.

    `by` defaults to the login name. `cycle` defaults to the oldest batch that the decision could
    apply to. `seen` is the code from `batch()`: a batch that has changed since is left alone.
    """

    # The loop.

    def ingest(
        self,
        results: Rows,
        *,
        changed: Literal["correction", "replicate"] | None = None,
        mapping: Mapping[str, Any] | None = None,
        cycle: int | None = None,
        skip_bad_rows: bool = False,
        dry_run: bool = False,
        by: str | None = None,
        reason: str = "",
    ) -> IngestReport:
        """Record all of a file or DataFrame, or raise a DataError that lists every problem.

        `changed` says what a known row with a new value is. `mapping` overrides keys of [results],
        and is remembered for files of the same layout. `cycle` is the batch that the rows are of,
        or 0 for none. With `skip_bad_rows`, the other rows are recorded, and the report names those
        left.
        """
        if changed not in (None, *Changed):
            raise StateError('changed must be "correction" or "replicate".')
        options = recording.IngestOptions(
            Changed(changed) if changed else None, mapping or {}, cycle, skip_bad_rows, dry_run
        )
        return recording.ingest(self.setup, Source.of(results), Who.of(by, reason), options)

    def step(
        self,
        another: bool = False,
        *,
        stages: Sequence[Stage] = tuple(Stage),
        runner: StageRunner = run_directly,
    ) -> StepReport:
        """Collect, retrain, propose if the last batch is done, and dispatch what is approved.

        `another` proposes even while a batch is open. A flow may run only some `stages`, and gives
        a `runner` that makes each a task.
        """
        step = Step(self.setup, another)
        return step.run(*(getattr(step, stage) for stage in stages), runner=runner)

    def collect(self) -> StepReport:
        """Do only the first stage of a step: record what has come in, and keep jobs going."""
        return self.step(stages=[Stage.COLLECT])

    def mark_told(self, recipient: str, notice: Notice) -> None:
        """Record that a notice was sent to the recipient."""
        with self.setup.store.write() as transaction:
            transaction.mark_notice_sent(notice.key_for(recipient))

    # Decisions.

    def approve(
        self,
        by: str | None = None,
        *,
        reason: str = "",
        cycle: int | None = None,
        seen: str | None = None,
    ) -> int:
        """Approve a batch, which the next step dispatches. Return its cycle.

        A batch that someone else has changed needs `seen`.
        """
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
        amendment.amend(
            setup,
            Who.of(by, reason),
            strike=[strike] if isinstance(strike, str) else strike,
            ban=[ban] if isinstance(ban, str) else ban,
            add=[] if add is None else candidates_in(add, setup.spec, setup.space),
            cycle=cycle,
            seen=seen,
        )
        step = Step(setup)
        return step.run(step.retrain, step.refill)

    def lift_ban(self, element: str, *others: str, by: str | None = None, reason: str = "") -> None:
        """Allow banned elements again: all of these, or none."""
        amendment.lift_bans(self.setup, Who.of(by, reason), [element, *others])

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
        return step.run(step.finish_recalls, step.stop_unwanted_jobs)

    def cancel(self, *sample_ids: str, by: str | None = None, reason: str = "") -> StepReport:
        """Stop these samples' jobs, or all. Results that have come in are collected first."""
        step = Step(self.setup)
        step.run(step.collect_finished_jobs)
        count = withdrawal.cancel(self.setup, Who.of(by, reason), sample_ids)
        report = step.run(step.stop_unwanted_jobs)
        report.events.insert(0, f"Cancelled {counted(count, 'sample')}.")
        return report

    # Questions for the models. Each of these fits them first, if they are out of date.

    def predict(self, candidates: Rows) -> DataFrame:
        """Return predictions with 90% intervals, one row for each row given."""
        from pandas import DataFrame

        history = self.history()
        source = Source.of(candidates)
        asked = source.candidates(history.setup.spec, history.setup.space)
        agent = fit_or_refuse(history)
        predictions.refuse_unknown_inputs(history, agent, asked, source.name)
        index = candidates.index if isinstance(candidates, DataFrame) else None
        return DataFrame(predictions.prediction_columns(history, agent, asked), index=index)

    def rank(self, top: int = 20, pareto: bool = False) -> DataFrame:
        """Return the untried candidates most likely to improve on the best, or their Pareto front.

        `attrs["note"]` says so if the space was too large to scan whole.
        """
        from pandas import DataFrame

        history = self.history()
        with connected_to(self.spec.compute.dask):
            columns, note = predictions.rank(history, fit_or_refuse(history), top, pareto)
        frame = DataFrame(columns)
        frame.attrs["note"] = note
        return frame

    def adsorption(self) -> DataFrame:
        """Predict each adsorption energy that is not computed, and return all, site by site."""
        from pandas import DataFrame

        if self.spec.space.kind != "adsorption":
            raise StateError('Adsorption energies need a [space] of kind = "adsorption".')
        history = self.history()
        return DataFrame(predictions.adsorption_rows(history, fit_agent(history).agent))

    def validate(self, folds: int = 5) -> dict[str, evaluation.ValidationView]:
        """Measure each objective's held-out error, with all fitting repeated inside each fold."""
        with connected_to(self.spec.compute.dask):
            return evaluation.validate(self.history(), folds)

    def compare(self, folds: int = 5, models: Sequence[str] = ()) -> dict[str, ComparisonResult]:
        """Rank models, descriptor sets and transfer methods by double cross-validation."""
        with connected_to(self.spec.compute.dask):
            return evaluation.compare(self.history(), folds, models)

    def backtest(
        self,
        table: Rows | None = None,
        *,
        agents: Sequence[str] = (),
        seeds: int = 10,
        experiments: int | None = None,
        batch: int | None = None,
    ) -> evaluation.BacktestView:
        """Replay this campaign's results, or a measured table, with each "model/rule" given."""
        source = None if table is None else Source.of(table)
        with connected_to(self.spec.compute.dask):
            return evaluation.backtest(self.history(), source, agents, seeds, experiments, batch)
