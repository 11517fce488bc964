"""Replay measured results over many seeds, with chosen agents beside random picks."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from catloop.agents.evaluation.backtest import START, Backtest, Run
from catloop.agents.selection.rule import Rule
from catloop.arrays import Floats
from catloop.campaign.history import History
from catloop.campaign.plugins import Recipe, load_agent
from catloop.campaign.training import Training
from catloop.errors import DataError, StateError
from catloop.parallel import run_all
from catloop.points import Points
from catloop.results.files import Source

FEWEST_CANDIDATES = 20
MOST_EXPERIMENTS = 100  # by default
RANDOM_RUNS = 200
BAND = (0.1, 0.9)


def _measured(history: History, table: Source | None) -> tuple[Points, Floats]:
    """One row a candidate, with the mean of its results."""
    setup, lead = history.setup, history.setup.spec.lead
    if table is None:
        points, y = Training(history).points, history.values[lead]
    else:
        entries = table.whole_results(setup.spec, setup.space)
        if any(x.sample_id or x.position for x in entries) and not any(
            x.amounts or x.conditions for x in entries
        ):
            raise DataError(table.name, "must give each row's inputs.")
        estimate = setup.spec.objectives[lead].estimate
        found = [
            (x.candidate(), estimate(each))
            for x in entries
            for _, each in x.measurements
            if each.property == lead
        ]
        candidates = [candidate for candidate, _ in found]
        points, y = (
            Points.of(candidates, setup.space.schema.widened(candidates)),
            np.array([x for _, x in found], dtype=float),
        )
    points, y = points[~np.isnan(y)], y[~np.isnan(y)]
    groups = points.groups()
    if groups.max(initial=-1) + 1 < FEWEST_CANDIDATES:
        raise StateError(f"A backtest needs results for {FEWEST_CANDIDATES} different candidates.")
    return points[np.unique(groups, return_index=True)[1]], np.bincount(groups, y) / np.bincount(
        groups
    )


def backtest(
    history: History,
    table: Source | None,
    agents: Sequence[str],
    seeds: int,
    experiments: int | None,
    batch: int | None,
) -> dict[str, Any]:
    """An agent is "model" or "model/rule". By default it is the campaign's own."""
    setup, spec = history.setup, history.setup.spec
    points, y = _measured(history, table)
    total = min(experiments or min(MOST_EXPERIMENTS, max(len(y) // 2, START + 5)), len(y))
    if total <= START or seeds < 1 or (batch or 1) < 1:
        raise StateError(
            f"A backtest needs a seed, a batch, and more than the {START} starting experiments."
        )
    size = batch or min(spec.batch.size, max(1, (total - START) // 4))
    test = Backtest(
        points, y, setup.goals[spec.lead], size, total, spec.objectives[spec.lead].range
    )
    runs = {}
    for name in agents or [f"{setup.agent.recipes[spec.lead].name}/{spec.agent.select}"]:
        model, _, rule = name.partition("/")
        changes: dict[str, Any] = {
            "model": model,
            "select": rule or "auto",
            "threshold": None,
            "objectives": {},
        }
        chosen = (
            spec.model_copy(update={"agent": spec.agent.model_copy(update=changes)})
            if agents
            else spec
        )
        agent = load_agent(chosen, points.schema, setup.folder)
        runs[name] = run_all(
            partial(_run, test, agent.recipes[spec.lead], agent.rule),
            range(seeds),
            f"Replaying {name}",
            remote=True,
        )
    chance = _curves(test, [test.at_random(seed) for seed in range(RANDOM_RUNS)])
    return {
        "objective": spec.lead,
        "best_label": f"Best {spec.lead}" if test.goal.aim in ("max", "min") else "Nearest miss",
        "candidates": len(y),
        "hits_possible": int(test.is_hit.sum()),
        "start": START,
        "batch": size,
        "experiments": total,
        "seeds": seeds,
        "agents": {name: _curves(test, each) for name, each in runs.items()} | {"random": chance},
    }


def _run(test: Backtest, recipe: Recipe, rule: type[Rule], seed: int) -> Run:
    return test.run(replace(recipe, seed=seed), rule, seed)


def _curves(test: Backtest, runs: list[Run]) -> dict[str, Any]:
    picks = np.array([run.picks for run in runs])
    merit = test.goal.merit(test.y)
    hits = np.cumsum(test.is_hit[picks] * (np.arange(test.experiments) >= START), axis=1)
    best_merit = np.maximum.accumulate(merit[picks], axis=1)
    best = best_merit if test.goal.aim == "max" else -best_merit  # for a target, the distance to it
    # Random picks find the remaining hits at an even rate, which says how many they would need.
    rate = (test.is_hit.sum() - test.is_hit[picks[:, :START]].sum(axis=1)).mean() / (
        len(test.y) - START
    )
    found = float(hits[:, -1].mean())
    return {
        "hits": found,
        "hits_sd": float(hits[:, -1].std()),
        "best": float(np.median(best[:, -1])),
        "best_rank": float(np.median((merit > best_merit[:, -1:]).sum(axis=1) + 1)),
        "experiments_saved": round(found / rate - (test.experiments - START)) if rate else 0,
        "hits_curve": {
            "middle": hits.mean(axis=0).tolist(),
            "band": np.quantile(hits, BAND, axis=0).tolist(),
        },
        "best_curve": {
            "middle": np.median(best, axis=0).tolist(),
            "band": np.quantile(best, BAND, axis=0).tolist(),
        },
    }
