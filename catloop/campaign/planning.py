"""Decide the rows of a batch. Nothing here writes to the store."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from catloop.agents.learner import Learner
from catloop.agents.model import Blends, Flags, Relaxes
from catloop.agents.selection.distances import neutral_coordinates, squared_distances
from catloop.agents.selection.farthest import SpaceFilling
from catloop.agents.selection.rule import OPEN_ENDED, Belief, Random, Rule, Situation, budget_ahead
from catloop.agents.selection.search import Leaders, Scan
from catloop.arrays import Bools, Floats
from catloop.campaign.history import History
from catloop.campaign.references import references
from catloop.campaign.training import Models, Training, overview_of
from catloop.canonical import Level
from catloop.points import Points
from catloop.spaces.candidate import Candidate
from catloop.store.states import Role
from catloop.store.transaction import NewSample


class Planner:
    def __init__(self, history: History, models: Models | None, cycle: int) -> None:
        self.history, self.models = history, models
        self.setup, self.spec = history.setup, history.setup.spec
        self.rng = np.random.default_rng(
            [self.spec.seed, cycle, len(history.snapshot.by_cycle[cycle])]
        )
        self.schema = models.schema if models else Training(history).points.schema
        self.tested = self._points(map(history.made, history.measured))
        self.overview = overview_of(self.setup).under(self.schema)
        self.shared: dict[str, Level] = {}
        self.note = ""

    def _points(self, candidates: Iterable[Candidate]) -> Points:
        """Components that the models' schema lacks are left out: they can only be compared."""
        known = set(self.schema.components)
        cut = [
            each
            if known >= each.composition.keys()
            else replace(
                each, composition={x: a for x, a in each.composition.items() if x in known}
            )
            for each in candidates
        ]
        return Points.of(cut, self.schema)

    def batch(self, size: int) -> list[NewSample]:
        """New candidates first. A batch with none is no batch."""
        settings = self.spec.batch
        if settings.shared and (first := self.new(1)):
            self.share_conditions_of(first[0].candidate)
        repeats = [*self._references(), *self._confirmations()]
        repeats = (repeats + self._retests({row.candidate.id for row in repeats}))[: size - 1]
        replicates = min(settings.replicates, size - len(repeats) - 1)
        new = self.new(size - len(repeats) - replicates)
        twins = [
            NewSample(
                new[i % len(new)].candidate, Role.REPLICATE, "replicate, to measure the noise"
            )
            for i in range(replicates if new else 0)
        ]
        return new and new + twins + repeats

    def share_conditions_of(self, candidate: Candidate) -> None:
        self.shared = {
            x: candidate.conditions[x] for x in self.spec.batch.shared if x in candidate.conditions
        }

    def search(self, kind: type[Rule], top: int) -> tuple[Rule, Leaders, Points]:
        """Scan the untried candidates. Return the rule, its `top` leaders and a shortlist."""
        history = self.history
        pending = self._points(map(history.made, history.pending))
        situation = Situation(
            self._beliefs(),
            self.tested,
            pending,
            self.overview,
            self.rng,
            self.spec.agent.threshold,
            self._budget_ahead(),
            self._points(map(history.made, history.failed)),
        )
        rule = kind(situation) if self.models or kind is Random else SpaceFilling(situation)
        taken = [x for x in map(history.snapshot.candidate, history.taken) if x in history.allowed]
        taken_keys = self._points(taken).keys()
        wanted = self._points([Candidate({}, self.shared)]).conditions[0]

        def eligible(points: Points) -> Bools:
            fits = (np.isnan(wanted) | (points.conditions == wanted)).all(axis=1)
            return np.asarray(fits & ~np.isin(points.keys(), taken_keys))

        scan = Scan(history.allowed, self.schema, rule, eligible, self.spec.agent.scan_limit)
        leaders, shortlist = scan.run(self.rng, top)
        if not scan.exhaustive:
            self.note = (
                f"The search was not exhaustive: it scored {scan.scored:,} of "
                f"{history.allowed.size:,} candidates."
            )
        return rule, leaders, shortlist

    def new(self, count: int) -> list[NewSample]:
        if self.history.exhausted:
            return []
        rule, _, shortlist = self.search(self.setup.agent.rule, count)
        picks = rule.choose(shortlist, min(count, len(shortlist))) if len(shortlist) else []
        candidates = shortlist[[pick.row for pick in picks]].candidates()
        return [
            NewSample(x, Role.NEW, pick.reason) for x, pick in zip(candidates, picks, strict=True)
        ]

    def _budget_ahead(self) -> float:
        stop, history = self.spec.stop, self.history
        shares = (
            [budget_ahead(history.budget_left - self.spec.batch.size, stop.experiments)]
            if stop.experiments
            else []
        )
        shares += (
            [budget_ahead(stop.cycles - len(history.counted_batches) - 1, stop.cycles)]
            if stop.cycles
            else []
        )
        return min(shares, default=OPEN_ENDED)

    def _beliefs(self) -> list[Belief]:
        history, learners = self.history, self.models.learners if self.models else {}
        return [
            Belief.of(self.setup.goals[name], learner, history.values[name], history.meets_limits)
            for name, learner in learners.items()
        ]

    def _references(self) -> list[NewSample]:
        return [
            NewSample(candidate, Role.REFERENCE, "reference, to watch for drift")
            for candidate in references(self.spec, self.setup.space, self.shared)
            if not self.history.snapshot.banned & candidate.composition.keys()
        ]

    def _repeatable(self, values: Floats) -> dict[Candidate, list[int]]:
        """Measured candidates that could be made in this batch, each with its rows."""
        history, rows = self.history, defaultdict(list)
        barred = history.refused | {sample.planned_id for sample in history.pending}
        for row in np.flatnonzero(np.isfinite(values)):
            if (planned := history.measured[row].planned_id) not in barred:
                rows[planned].append(int(row))
        found = {history.snapshot.candidate(key): rows[key] for key in sorted(rows)}
        return {
            x: found[x]
            for x in found
            if x in history.allowed and self.shared.items() <= x.conditions.items()
        }

    def _confirmations(self) -> list[NewSample]:
        if not self.spec.batch.confirmations:
            return []
        merits = self.history.merits(self.spec.lead)
        found = self._repeatable(merits)
        best = sorted(found, key=lambda candidate: -merits[found[candidate]].mean())
        reason = "confirms one of the best so far"
        return [
            NewSample(x, Role.CONFIRMATION, reason) for x in best[: self.spec.batch.confirmations]
        ]

    def _retests(self, chosen: set[str]) -> list[NewSample]:
        if not (self.models and self.spec.batch.retests):
            return []
        lead = self.spec.lead
        residuals = self.history.values[lead] - self.models.learners[lead].predict(self.tested).mean
        found = {
            x: residuals[rows]
            for x, rows in self._repeatable(residuals).items()
            if x.id not in chosen
        }
        # One that a repeat has already borne out would otherwise be retested for ever.
        worst = sorted(found, key=lambda x: (len(found[x]) > 1, -abs(found[x].mean())))
        return [
            NewSample(x, Role.RETEST, f"retest of a large residual ({found[x].mean():+.3g})")
            for x in worst[: self.spec.batch.retests]
        ]

    def annotate(self, rows: list[NewSample]) -> list[NewSample]:
        """Freeze each row's predictions, and find the measured sample that is most like it."""
        known = set(self.schema.components)
        points = self._points(row.candidate for row in rows)
        learners: Mapping[str, Learner] = self.models.learners if self.models and rows else {}
        for name, learner in learners.items():
            for row, values in zip(rows, np.array(learner.predict(points)).T.tolist(), strict=True):
                if known >= row.candidate.composition.keys():
                    row.predictions[name] = tuple(values)
            means = learner.model.member_means(points) if isinstance(learner.model, Blends) else {}
            for number, row in enumerate(rows):
                if means and name in row.predictions:
                    row.member_predictions[name] = {
                        x: float(each[number]) for x, each in means.items()
                    }
        self._add_flags_and_starts(rows, points)
        if len(self.tested):
            anchors = neutral_coordinates(self.tested, self.overview)
            for row, own in zip(rows, neutral_coordinates(points, self.overview), strict=True):
                row.nearest_id = self.history.measured[
                    int(squared_distances(own[None], anchors).argmin())
                ].id
        return rows

    def _add_flags_and_starts(self, rows: list[NewSample], points: Points) -> None:
        """A pretrained model has something to say even before the first result."""
        if not rows:
            return
        models, lead = self.models, self.spec.lead
        model = models.learners[lead].model if models else Training(self.history).early_model()
        if isinstance(model, Flags):
            for row, flag in zip(rows, model.flags(points), strict=True):
                row.reason += flag and f"; {flag}"
        if isinstance(model, Relaxes):
            for row, structure in zip(rows, points.structures(), strict=True):
                starts = {
                    key: {name: np.asarray(x).tolist() for name, x in start._asdict().items()}
                    for key, start in model.relaxed(structure).items()
                }
                row.starts = json.dumps(starts).encode() if starts else None
