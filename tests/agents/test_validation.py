from functools import partial

import numpy as np
import pytest

from catloop.agents.afe.model import AFEModel
from catloop.agents.evaluation.validate import validate
from catloop.agents.models.trees import TreesModel
from catloop.agents.surrogate import TrainingSet
from catloop.points import Points, Schema

MODELS = [
    partial(TreesModel, TreesModel.Options(30)),
    partial(AFEModel, AFEModel.Options(members=30)),
]


def points(count, rng):
    return Points(
        Schema.of(("Ni", "Fe", "Co", "La")), rng.dirichlet(np.ones(4), count), np.empty((count, 0))
    )


@pytest.mark.parametrize("new_model", MODELS)
def test_intervals_cover_nine_new_results_in_ten(new_model):
    rng = np.random.default_rng(0)
    everything = points(2200, rng)
    y = np.sin(5 * everything.amounts[:, 0]) + rng.normal(0, 0.3, 2200)
    found = TrainingSet(new_model, everything[:200], y[:200]).fit().predict(everything[200:])
    assert 0.85 < ((found.low <= y[200:]) & (y[200:] <= found.high)).mean() < 0.96


@pytest.mark.parametrize("new_model", MODELS)
def test_replicated_noise_is_not_mistaken_for_skill(new_model):
    rng = np.random.default_rng(1)
    once, y = points(50, rng), np.tile(rng.normal(size=50), 3)
    scores = validate(TrainingSet(new_model, Points.joined([once] * 3), y), 5)
    assert scores["mae"] > 0.9 * scores["median_mae"]
    assert scores["coverage"] > 0.8
