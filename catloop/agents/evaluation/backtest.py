"""Replay a measured pool: an agent sees a result only once it has picked its row."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from catloop.agents.goals import Goal
from catloop.agents.learner import Task
from catloop.agents.model import Blends, Model
from catloop.agents.selection.rule import Belief, Rule, Situation, budget_ahead
from catloop.arrays import Floats, Ints
from catloop.points import Points

START = 10
HIT_SHARE = 0.05


class Run(NamedTuple):
    picks: Ints  # the starting rows first
    seconds: float = 0.0  # of one proposal
    coverage: float = math.nan  # of the intervals frozen for the picks
    coverage_elsewhere: float = math.nan  # of the last model's, on the rows never picked


@dataclass(frozen=True)
class Backtest:
    points: Points
    y: Floats
    goal: Goal
    batch: int
    experiments: int  # including the start
    bounds: tuple[float, float] = (-math.inf, math.inf)

    @property
    def is_hit(self) -> Floats:
        merit = self.goal.merit(self.y)
        return (merit >= np.sort(merit)[-math.ceil(HIT_SHARE * len(merit))]).astype(float)

    def _start(self, seed: int) -> tuple[np.random.Generator, Ints]:
        rng = np.random.default_rng(seed)
        return rng, rng.choice(len(self.y), START, replace=False)

    def at_random(self, seed: int) -> Run:
        rng, picks = self._start(seed)
        others = rng.permutation(np.delete(np.arange(len(self.y)), picks))
        return Run(np.r_[picks, others][: self.experiments])

    def run(self, new_model: Callable[[], Model], kind: type[Rule], seed: int) -> Run:
        (rng, picks), covered, seconds = self._start(seed), np.zeros(len(self.y), dtype=bool), []
        frozen: dict[str, Floats] = {}
        while count := min(self.batch, self.experiments - len(picks)):
            began, tested, y = time.perf_counter(), self.points[picks], self.y[picks]
            learner = Task(
                new_model, tested, y, self.bounds, seed, {x: frozen[x][picks] for x in frozen}
            ).learn()
            belief = Belief.of(self.goal, learner, y, np.ones(len(y), dtype=bool))
            ahead = budget_ahead(self.experiments - len(picks) - count, self.experiments)
            rule = kind(
                Situation([belief], tested, tested[:0], self.points, rng, budget_ahead=ahead)
            )
            left = np.delete(np.arange(len(self.y)), picks)
            ranked = left[
                np.argsort(-rule.score(self.points[left]), kind="stable")[: rule.shortlist]
            ]
            new = ranked[[pick.row for pick in rule.choose(self.points[ranked], count)]]
            members = (
                learner.model.member_means(self.points[new])
                if isinstance(learner.model, Blends)
                else {}
            )
            for name, means in members.items():
                frozen.setdefault(name, np.full(len(self.y), np.nan))[new] = means
            seconds.append(time.perf_counter() - began)
            picks = np.r_[picks, new]
            judged = left if len(picks) == self.experiments else new
            found = learner.predict(self.points[judged])
            covered[judged] = (found.low <= self.y[judged]) & (self.y[judged] <= found.high)
        elsewhere = np.delete(covered, picks)
        return Run(
            picks,
            float(np.mean(seconds)),
            covered[picks[START:]].mean(),
            elsewhere.mean() if len(elsewhere) else math.nan,
        )
