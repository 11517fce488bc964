"""One model's selection score, and a genetic search given the same scorer, cores and time."""

import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from benchmarks.afe_scoring import scikit_learn_score
from benchmarks.common import afe_data, header, row, timed
from catloop import AFERegressor
from catloop.agents.afe.scoring import leave_one_out_mae, prepare
from catloop.chemistry.elements import builtin_elements
from catloop.chemistry.engineered import FeatureLibrary, first_order
from catloop.points import Points, Schema

PAPER = {"OCM 95": 1.73, "ETB": 3.93, "TWC": 11.9}
POPULATION = 400


def genetic_search(name, seconds, seed):
    x, y = afe_data(name)
    points, rng = (
        Points(Schema.of(tuple(x)), x.to_numpy(float), np.empty((len(y), 0))),
        np.random.default_rng(seed),
    )
    library = FeatureLibrary.fit(points, builtin_elements())
    values = first_order(library.primary(points, builtin_elements()), np.arange(len(library)))
    target, scores = prepare(y, points.groups(), 1.0), {}
    subsets, end = rng.integers(len(library), size=(POPULATION, 8)), time.perf_counter() + seconds
    while time.perf_counter() < end:
        for subset in {tuple(sorted(each)) for each in subsets.tolist()} - scores.keys():
            scores[subset] = leave_one_out_mae(values[list(subset)].T, target)
        scores = dict(sorted(scores.items(), key=lambda item: item[1])[: POPULATION // 2])
        mothers, fathers = (rng.choice(list(scores), POPULATION) for _ in range(2))
        subsets = np.where(rng.random(mothers.shape) < 0.8, mothers, fathers)
        subsets = np.where(
            rng.random(subsets.shape) < 0.1, rng.integers(len(library), size=subsets.shape), subsets
        )
    return min(scores.values())


if __name__ == "__main__":
    AFERegressor(members=2).fit(*afe_data("TWC"))  # compiles
    header(
        "Data",
        "Order",
        "Seconds",
        "Exact score",
        "Rescored by scikit-learn",
        "Paper",
        "Genetic search",
    )
    for name, paper in PAPER.items():
        x, y = afe_data(name)
        for order in (1, 2):
            seconds, model = timed(AFERegressor(members=1, order=order, random_state=0).fit, x, y)
            with ProcessPoolExecutor(2) as pool:
                genetic = (
                    min(pool.map(genetic_search, [name] * 2, [seconds] * 2, [0, 1]))
                    if order == 1
                    else ""
                )
            rescored = scikit_learn_score(model.transform(x), y)
            row(
                name,
                order,
                seconds,
                model.selection_score_,
                rescored,
                paper if order == 1 else "",
                genetic,
            )
