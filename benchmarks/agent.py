"""The default agent against BayBE's default recommender, and its held-out error.

    python -m benchmarks.agent BAYBE_PYTHON [FOLDER]

BAYBE_PYTHON is the interpreter of an environment with baybe 0.15. Its runs take most of an hour,
so they are kept in FOLDER, and any found there are used again. Both sides get one thread.
"""

import json
import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
from scipy.stats import gmean
from sklearn.model_selection import KFold

from benchmarks.common import DATA, afe_data, agent_for, header, row
from benchmarks.pools import GIVEN, OWN, backtest_of, points_of
from catloop.agents.calibration import held_out_posterior
from catloop.agents.observations import Observations
from catloop.parallel import run_all

SEEDS = range(10)


def baybe_runs(python, folder, name):
    path = folder / f"{name}.jsonl"
    if not path.exists():
        script, pool = Path(__file__).with_name("baybe_peer.py"), DATA / f"pools/{name}.csv"
        command = [python, script, pool, GIVEN[name], *map(str, SEEDS)]
        path.write_bytes(
            subprocess.check_output(command, env=os.environ | {"OMP_NUM_THREADS": "1"})
        )
    return [json.loads(line) for line in path.read_text().splitlines()]


def our_run(test, goal, seed):
    """With the CPU seconds of one proposal."""
    start = time.thread_time()
    run = test.run(agent_for(test.points.schema, goal, seed))
    return run, (time.thread_time() - start) / 9


def hits_and_rank(test, picks):
    merit = test.goal.merit(test.y)
    hits = [test.is_hit[each[10:]].sum() for each in picks]
    return (
        np.mean(hits),
        np.std(hits),
        np.median([(merit > merit[each].max()).sum() + 1 for each in picks]),
    )


def pools(python, folder):
    header(
        "Pool",
        "Hits",
        "BayBE",
        "Random",
        "Best's rank",
        "BayBE",
        "CPU s",
        "BayBE",
        "Coverage",
        "On the picks",
    )
    ratios = []
    for name in [*GIVEN, *OWN]:
        test = backtest_of(name)
        warm_up = Observations(test.points[:30], {"y": test.y[:30]})
        agent_for(test.points.schema, "max", 0).fit(warm_up)
        runs, seconds = zip(
            *run_all(partial(our_run, test, GIVEN.get(name) or OWN[name][1]), SEEDS), strict=True
        )
        hits, spread, rank = hits_and_rank(test, [run.picks for run in runs])
        peer = ["", "", ""]
        if name in GIVEN:
            theirs = baybe_runs(python, folder, name)
            their_hits, their_spread, their_rank = hits_and_rank(test, [x["picks"] for x in theirs])
            their_seconds = float(np.median([x["seconds"] for x in theirs]))
            peer = [f"{their_hits:.1f} ± {their_spread:.0f}", their_rank, their_seconds]
            ratios.append((hits / their_hits, their_seconds / np.mean(seconds)))
        chance = hits_and_rank(test, [test.at_random(seed).picks for seed in range(200)])[0]
        coverages = [
            f"{np.mean([getattr(run, x) for run in runs]):.0%}"
            for x in ("coverage_elsewhere", "coverage")
        ]
        row(
            name,
            f"{hits:.1f} ± {spread:.0f}",
            peer[0],
            f"{chance:.1f}",
            rank,
            peer[1],
            np.mean(seconds),
            peer[2],
            *coverages,
        )
    print(
        "\nGeometric means against BayBE: {:.2f}× the hits, {:.1f}× as fast".format(*gmean(ratios))
    )


def accuracy():
    header("Data", "Held-out MAE, mean of 3 seeds", "Worst seed")
    for name in ("OCM 95", "OCM 171", "ETB", "TWC"):
        x, y = afe_data(name)
        folds = [test for _, test in KFold(5, shuffle=True, random_state=0).split(y)]
        schema = points_of(x).schema
        models = [agent_for(schema, "max", seed).objectives["y"].new_model for seed in range(3)]
        errors = [
            np.abs(held_out_posterior(each, points_of(x), y, folds).mean - y).mean()
            for each in models
        ]
        row(name, np.mean(errors), max(errors))


if __name__ == "__main__":
    accuracy()
    pools(sys.argv[1], Path(sys.argv[2] if len(sys.argv) > 2 else mkdtemp()))
