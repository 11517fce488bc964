"""Replay a measured pool with an agent, which sees a result only once it has picked its row."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypedDict

import numpy as np

from catloop.agents.agent import Agent, Request
from catloop.agents.goals import Goal
from catloop.agents.observations import Observations
from catloop.agents.selection.rule import budget_ahead
from catloop.arrays import Bools, Floats, Ints
from catloop.points import Points
from catloop.spaces.materials import ListedMaterials
from catloop.spaces.space import Space

START = 10  # random rows that each run begins with
HIT_SHARE = 0.05  # a hit is a row among this best share of the pool
BAND = (0.1, 0.9)  # the quantiles over runs that a curve's band shows


class Run(NamedTuple):
    """One replay. Coverages are shares of 90% intervals that held."""

    picks: Ints  # rows of the pool in the order measured, the starting ones first
    coverage: float = math.nan  # of the intervals given for the picks before they were measured
    coverage_elsewhere: float = math.nan  # of the last model's, on the rows never picked


class Curve(TypedDict):
    """One value for each experiment: the middle over runs, and the low and high edge of a band."""

    middle: list[float]
    band: list[list[float]]


class RunsSummary(TypedDict):
    """How an agent did over many runs."""

    hits: float
    hits_sd: float
    best: float  # for a goal that is a number, the distance to it
    best_rank: float
    experiments_saved: int  # how many more random picks would need for as many hits
    hits_curve: Curve
    best_curve: Curve


@dataclass(frozen=True)
class Backtest:
    """A pool of distinct `points` with their results `y`, and how it is to be replayed."""

    points: Points
    y: Floats
    goal: Goal
    batch: int
    experiments: int  # including the start

    @cached_property
    def is_hit(self) -> Bools:
        """Which rows are among the best."""
        merit = self.goal.merit(self.y)
        return merit >= np.sort(merit)[-math.ceil(HIT_SHARE * len(merit))]

    def _start(self, rng: np.random.Generator) -> Ints:
        return rng.choice(len(self.y), START, replace=False)

    def at_random(self, seed: int) -> Run:
        """Pick at random, from the same start as an agent with this seed."""
        rng = np.random.default_rng(seed)
        start = self._start(rng)
        others = rng.permutation(np.delete(np.arange(len(self.y)), start))
        return Run(np.r_[start, others][: self.experiments])

    def run(self, agent: Agent) -> Run:
        """Let an agent of one objective fit and propose, as in a campaign.

        Its seed sets the start.
        """
        rng = np.random.default_rng(agent.seed)
        picks = self._start(rng)
        space = Space(ListedMaterials(self.points))
        row_of = {key: row for row, key in enumerate(self.points.keys().tolist())}
        member_predictions: dict[str, Floats] = {}
        covered = np.zeros(len(self.y), dtype=bool)
        while count := min(self.batch, self.experiments - len(picks)):
            frozen = {member: means[picks] for member, means in member_predictions.items()}
            agent.fit(
                Observations(
                    self.points[picks],
                    {agent.lead: self.y[picks]},
                    member_predictions={agent.lead: frozen},
                )
            )
            ahead = budget_ahead(self.experiments - len(picks) - count, self.experiments)
            proposal = agent.propose(space, [], count, Request(budget_ahead=ahead, rng=rng))
            new = np.array([row_of[key] for key in proposal.points.keys().tolist()])
            model = agent.surrogates[agent.lead].model
            for member, means in model.member_means(proposal.points).items():
                member_predictions.setdefault(member, np.full(len(self.y), np.nan))[new] = means
            covered[new] = self._is_covered(agent, new)
            picks = np.r_[picks, new]
        rest = np.delete(np.arange(len(self.y)), picks)
        elsewhere = self._is_covered(agent, rest).mean() if len(rest) else math.nan
        return Run(picks, covered[picks[START:]].mean(), elsewhere)

    def _is_covered(self, agent: Agent, rows: Ints) -> Bools:
        found = agent.surrogates[agent.lead].predict(self.points[rows])
        return (found.low <= self.y[rows]) & (self.y[rows] <= found.high)

    def summary(self, runs: Sequence[Run]) -> RunsSummary:
        """Sum up runs. Hits among the starting rows do not count."""
        picks = np.array([run.picks for run in runs])  # shape (runs, experiments)
        was_chosen = np.arange(self.experiments) >= START
        hits = np.cumsum(self.is_hit[picks] & was_chosen, axis=1)
        merit = self.goal.merit(self.y)
        best_merit = np.maximum.accumulate(merit[picks], axis=1)
        best = self.goal.level_of_merit(best_merit)
        found = float(hits[:, -1].mean())
        # Random picks find the remaining hits at an even rate, which says how many they would need.
        hits_left = self.is_hit.sum() - self.is_hit[picks[:, :START]].sum(axis=1).mean()
        rate = hits_left / (len(self.y) - START)
        return RunsSummary(
            hits=found,
            hits_sd=float(hits[:, -1].std()),
            best=float(np.median(best[:, -1])),
            best_rank=float(np.median((merit > best_merit[:, -1:]).sum(axis=1) + 1)),
            experiments_saved=round(found / rate - (self.experiments - START)) if rate else 0,
            hits_curve=_curve(hits.mean(axis=0), hits),
            best_curve=_curve(np.median(best, axis=0), best),
        )


def _curve(middle: Floats, by_run: Floats | Ints) -> Curve:
    return Curve(middle=middle.tolist(), band=np.quantile(by_run, BAND, axis=0).tolist())
