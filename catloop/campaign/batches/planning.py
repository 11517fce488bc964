"""Decide the rows of a batch. Nothing here writes to the store."""

import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from catloop.agents.agent import Agent, Request
from catloop.agents.forecasts import forecast
from catloop.agents.model import Start
from catloop.agents.selection.rule import OPEN_ENDED, budget_ahead
from catloop.arrays import Floats
from catloop.campaign.batches.references import references
from catloop.campaign.history import History
from catloop.canonical import Level
from catloop.spaces.candidate import Candidate
from catloop.store.states import Role
from catloop.store.transaction import NewSample


def request_for(history: History, cycle: int) -> Request:
    """Return what the agent must heed for this batch. Each refill of it draws afresh."""
    snapshot, spec = history.snapshot, history.setup.spec
    untested = history.taken - {sample.actual_id for sample in history.measured}
    shares_ahead = []
    if experiments := spec.stop.experiments:
        shares_ahead.append(budget_ahead(history.experiments_left - spec.batch.size, experiments))
    if cycles := spec.stop.cycles:
        shares_ahead.append(budget_ahead(cycles - len(history.counted_batches) - 1, cycles))
    return Request(
        excluded=[snapshot.candidate(each) for each in untested],
        can_make=history.setup.instrument.can_make,
        budget_ahead=min(shares_ahead, default=OPEN_ENDED),
        rng=np.random.default_rng([spec.seed, cycle, len(snapshot.by_cycle[cycle])]),
    )


def add_forecasts(history: History, agent: Agent, rows: list[NewSample]) -> None:
    """Give each row the agent's predictions, and the measured sample that is most like it."""
    forecasts = forecast(agent, history.setup.space, [row.candidate for row in rows])
    for row, found in zip(rows, forecasts, strict=True):
        row.predictions = found.predictions
        row.member_predictions = found.member_predictions
        if found.flag:
            row.reason += f"; {found.flag}"
        if found.starts:
            row.starts = _packed(found.starts)
        if found.nearest is not None:
            row.nearest_id = history.measured[found.nearest].id


def _packed(starts: Mapping[str, Start]) -> bytes:
    plain = {
        structure_id: {name: np.asarray(array).tolist() for name, array in start._asdict().items()}
        for structure_id, start in starts.items()
    }
    return json.dumps(plain).encode()


class Planner:
    """Plans one cycle's batch: the fitted agent's picks, and the repeats that [batch] asks for."""

    def __init__(self, history: History, agent: Agent, cycle: int) -> None:
        self._history = history
        self._agent = agent
        self._settings = history.setup.spec.batch
        self._request = request_for(history, cycle)
        self._shared: dict[str, Level] = {}  # the batch's values of the shared conditions
        self.note = ""  # of the last search

    def new_batch(self, size: int) -> list[NewSample]:
        """Return up to `size` rows, new candidates first.

        With no new candidate there is no batch.
        """
        self._share_conditions_of_first_pick()
        repeats = [*self._references(), *self._confirmations()]
        repeats += self._retests({row.candidate.id for row in repeats})
        repeats = repeats[: size - 1]
        replicate_count = min(self._settings.replicates, size - len(repeats) - 1)
        picks = self._picks(size - len(repeats) - replicate_count)
        if not picks:
            return []
        reason = "replicate, to measure the noise"
        replicates = [
            NewSample(picks[number % len(picks)].candidate, Role.REPLICATE, reason)
            for number in range(replicate_count)
        ]
        return self._with_forecasts(picks + replicates + repeats)

    def refill(self, kept: list[Candidate], count: int) -> list[NewSample]:
        """Return up to `count` new candidates for a batch that already holds `kept`."""
        if kept:
            self._share_conditions_of(kept[0])
        else:
            self._share_conditions_of_first_pick()
        return self._with_forecasts(self._picks(count))

    def _with_forecasts(self, rows: list[NewSample]) -> list[NewSample]:
        add_forecasts(self._history, self._agent, rows)
        return rows

    def _share_conditions_of_first_pick(self) -> None:
        if self._settings.shared and (first := self._picks(1)):
            self._share_conditions_of(first[0].candidate)

    def _share_conditions_of(self, candidate: Candidate) -> None:
        shared = self._settings.shared
        self._shared = {name: x for name, x in candidate.conditions.items() if name in shared}

    @property
    def _is_settled(self) -> bool:
        """Whether the shared conditions have their values, which the references need."""
        return len(self._shared) == len(set(self._settings.shared))

    def _picks(self, count: int) -> list[NewSample]:
        history = self._history
        if history.exhausted:
            return []
        space = history.allowed.pinned_to(self._shared)
        pending = [history.made(sample) for sample in history.pending]
        in_batch_anyway = [row.candidate for row in self._references()] if self._is_settled else []
        request = replace(self._request, excluded=[*self._request.excluded, *in_batch_anyway])
        proposal = self._agent.propose(space, pending, count, request)
        if not proposal.reasons:
            # If nothing can be made, a batch that names its problems says more than no batch.
            anything = replace(self._request, can_make=None)
            proposal = self._agent.propose(space, pending, count, anything)
        self.note = proposal.note
        return [
            NewSample(candidate, Role.NEW, reason)
            for candidate, reason in zip(
                proposal.points.candidates(), proposal.reasons, strict=True
            )
        ]

    def _references(self) -> list[NewSample]:
        setup = self._history.setup
        return [
            NewSample(candidate, Role.REFERENCE, "reference, to watch for drift")
            for candidate in references(setup.spec, setup.space, self._shared)
            if self._history.banned.isdisjoint(candidate.composition)
            and candidate.id not in self._history.infeasible
        ]

    def _confirmations(self) -> list[NewSample]:
        if not self._settings.confirmations:
            return []
        merits = self._repeatable(self._history.merits(self._agent.lead))
        best = sorted(merits, key=lambda candidate: -merits[candidate].mean())
        return [
            NewSample(candidate, Role.CONFIRMATION, "confirms one of the best so far")
            for candidate in best[: self._settings.confirmations]
        ]

    def _retests(self, already_chosen: set[str]) -> list[NewSample]:
        agent = self._agent
        if not (agent.surrogates and self._settings.retests):
            return []
        predicted = agent.surrogates[agent.lead].predict(agent.observations.points).mean
        residuals = self._repeatable(self._history.values[agent.lead] - predicted)

        def urgency(candidate: Candidate) -> tuple[bool, float]:
            # One that a repeat has already borne out would otherwise be retested for ever.
            was_repeated = len(residuals[candidate]) > 1
            return was_repeated, -abs(residuals[candidate].mean())

        worst = sorted((x for x in residuals if x.id not in already_chosen), key=urgency)
        return [
            NewSample(x, Role.RETEST, f"retest of a large residual ({residuals[x].mean():+.3g})")
            for x in worst[: self._settings.retests]
        ]

    def _repeatable(self, values: Floats) -> dict[Candidate, Floats]:
        """Return the measured candidates that this batch could hold, each with its `values`."""
        history = self._history
        barred = history.never_again | {sample.planned_id for sample in history.pending}
        rows_of = defaultdict(list)
        for row in np.flatnonzero(np.isfinite(values)):
            rows_of[history.measured[row].planned_id].append(row)
        found = {}
        for candidate_id in sorted(rows_of.keys() - barred):
            candidate = history.snapshot.candidate(candidate_id)
            if (
                candidate in history.allowed
                and self._shared.items() <= candidate.conditions.items()
            ):
                found[candidate] = values[rows_of[candidate_id]]
        return found
