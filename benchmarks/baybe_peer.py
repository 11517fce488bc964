"""BayBE's default recommender on one pool. Runs in an environment of its own (baybe 0.15).

Arguments: the pool, its goal and the seeds. Prints each seed's picks and CPU seconds as JSON.
"""

import json
import sys
import time
import warnings

import numpy as np
import pandas as pd
from baybe import Campaign
from baybe.parameters import CategoricalParameter, NumericalDiscreteParameter
from baybe.searchspace import SearchSpace
from baybe.targets import NumericalTarget
from baybe.utils.random import set_random_seed


def replay(pool, goal, seed):
    *inputs, objective = pool
    parameters = [
        (
            NumericalDiscreteParameter
            if pd.api.types.is_numeric_dtype(pool[name])
            else CategoricalParameter
        )(name, pool[name].unique().tolist())
        for name in inputs
    ]
    set_random_seed(seed)
    target = NumericalTarget(objective, minimize=goal == "min")
    campaign = Campaign(SearchSpace.from_dataframe(pool[inputs], parameters), target.to_objective())
    campaign.allow_recommending_already_measured = False
    picks, seconds = np.random.default_rng(seed).choice(len(pool), 10, replace=False).tolist(), []
    for _ in range(9):
        campaign.add_measurements(pool.loc[picks[-10:]])
        start = time.process_time()
        picks += campaign.recommend(10).index.tolist()
        seconds.append(time.process_time() - start)
    return {"seed": seed, "picks": picks, "seconds": seconds}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    path, goal, *seeds = sys.argv[1:]
    for seed in seeds:
        print(json.dumps(replay(pd.read_csv(path), goal, int(seed))), flush=True)
