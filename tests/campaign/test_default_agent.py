import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist

from catloop.agents.models.blend import BlendModel
from catloop.agents.models.warping import Warp
from catloop.errors import StateError
from tests.support import (
    ELEMENTS,
    catloop,
    earlier,
    edit,
    finish_batch,
    fitted,
    open_campaign,
    rows,
    start_batch,
)


def model_of(campaign):
    return fitted(campaign).surrogates["y"].model


@given(st.lists(st.sampled_from([0, 0, 0, 1, 2.5, 7, 1e6]), min_size=10, max_size=60))
def test_a_warp_keeps_the_order_and_can_be_undone(values):
    y = np.sort(np.array(values, dtype=float))
    warp = Warp.of(y)
    assert (np.diff(warp(y)) >= 0).all() and np.abs(warp(y)).max() < 3
    assert warp.undone(warp(y)) == pytest.approx(y, abs=1e-6)


def test_it_works_from_ten_results_and_says_what_it_relies_on(make):
    campaign = make(agent={})
    campaign.ingest(earlier(10))
    assert any("relies on" in line and "AFE" in line for line in campaign.step().events)
    assert rows(campaign, "proposed")["y_pred"].notna().all()
    assert campaign.predict(pd.DataFrame({"Ni": [0.5], "Cu": [0.5]}))["y_pred"].notna().all()


@pytest.mark.parametrize("elements", [[], ["water"]])
def test_it_works_without_chemistry(make, tmp_path, elements):
    pool = pd.DataFrame(np.random.default_rng(0).random((300, 2)).round(3), columns=["water", "b"])
    pool.assign(y=pool["water"] - (pool["b"] - 0.3) ** 2).to_csv(tmp_path / "pool.csv", index=False)
    campaign = make(agent={}, space={"kind": "table", "file": "../pool.csv", "elements": elements})
    campaign.ingest(pd.read_csv(tmp_path / "pool.csv")[:15])
    assert start_batch(campaign)["water"].min() > 0.7
    assert set(model_of(campaign).members) == {"GP", "trees"}


def test_weights_follow_held_out_and_frozen_errors(make):
    campaign = make(agent={})
    campaign.ingest(earlier(60))
    finish_batch(campaign)
    agent = fitted(campaign)
    task = agent.training_sets(agent.observations)["y"]
    assert {
        name: int(np.isfinite(x).sum()) for name, x in task.member_predictions.items()
    } == dict.fromkeys(model_of(campaign).members, 4)
    honest, model = model_of(campaign), BlendModel(BlendModel.Options())
    best = min(honest.errors, key=honest.errors.get)
    assert best == max(honest.weights, key=honest.weights.get)
    model.remember({name: task.y + 5 * (name == best) for name in honest.members})
    model.fit(task.points, task.y)
    assert model.weights[best] == 0


def test_the_same_data_gives_the_same_model_without_tuning_again(make, monkeypatch):
    campaign = make(agent={})
    campaign.ingest(earlier(30))
    finish_batch(campaign)
    campaign.ingest(earlier(5, seed=3))
    first, points = model_of(campaign), fitted(campaign).observations.points
    monkeypatch.delattr("catloop.agents.gp.process.minimize")
    monkeypatch.delattr("catloop.agents.afe.committee.Committee.fit")
    again = model_of(campaign)
    assert again.describe() == first.describe()
    assert np.array_equal(again.predict(points), first.predict(points))


def test_one_wild_result_does_not_mislead_it(make):
    campaign, frame = make(agent={}), earlier(50)
    wild = frame["y"].idxmin()
    campaign.ingest(frame.assign(y=frame["y"].mask(frame.index == wild, 1e5)))
    new = earlier(40, seed=5)
    assert (campaign.predict(new)["y_pred"] - new["y"]).abs().median() < 0.5


def test_a_heap_of_zeros_does_not_hide_the_active_corner(make):
    campaign = make(agent={})
    campaign.ingest(earlier(40).assign(y=lambda x: (x["Fe"] - 0.35).clip(0) * 20))
    assert start_batch(campaign)["Fe"].min() >= 0.5


def test_it_explores_and_says_so_when_the_results_are_noise(make):
    campaign = make(agent={})
    campaign.ingest(earlier(60).assign(y=np.random.default_rng(0).normal(size=60)))
    assert any("does not yet beat" in line for line in campaign.step().events)
    assert rows(campaign, "proposed")["reason"].str.startswith("explores").all()


def test_the_last_batch_of_a_budget_takes_fewer_chances(tmp_path):
    doubts = []
    for budget in (1000, 28):
        campaign = open_campaign(
            tmp_path / str(budget), agent={}, stop={"experiments": budget}, batch={"size": 8}
        )
        campaign.ingest(earlier())
        doubts.append(start_batch(campaign)["y_std"].mean())
    assert doubts[1] < doubts[0]


def test_it_learns_where_samples_fail(tmp_path):
    results, counts = earlier(40).assign(y=lambda x: 10 * x["Ni"]), []
    untried = earlier(200, seed=3).drop(columns="y").merge(results, how="left").query("y != y")
    melted = untried.query("Ni >= 0.4 and Fe >= 0.1")[::2].assign(y="infeasible")
    for name, failures in (("without", melted[:0]), ("with", melted)):
        campaign = open_campaign(tmp_path / name, agent={}, batch={"size": 8})
        campaign.ingest(pd.concat([results, failures]))
        counts.append((start_batch(campaign)["Fe"] > 0).sum())
    assert counts[0] >= 4 and counts[1] <= counts[0] / 2


def test_a_backtest_beats_random_picks_and_never_changes_the_campaign(make, tmp_path):
    campaign = make(agent={})
    with pytest.raises(StateError, match="20 different candidates"):
        campaign.backtest()
    earlier(150).to_csv(tmp_path / "table.csv", index=False)
    arguments = [
        "--table",
        tmp_path / "table.csv",
        "--seeds",
        2,
        "--experiments",
        30,
        "--agent",
        "auto",
        "--agent",
        "trees/greedy",
    ]
    found = json.loads(catloop("backtest", campaign.folder, *arguments, "--json").stdout)
    ours, chance = found["agents"]["auto"], found["agents"]["random"]
    assert list(found["agents"]) == ["auto", "trees/greedy", "random"] and campaign.samples().empty
    assert chance["hits"] == pytest.approx(20 * found["hits_possible"] / 150, rel=0.2)
    assert (
        ours["hits"] > 3 * chance["hits"]
        and ours["experiments_saved"] > 40
        and ours["best_rank"] == 1
    )
    assert len(ours["best_curve"]["middle"]) == 30 and (campaign.folder / "backtest.png").exists()


def test_a_backtest_of_a_campaigns_own_noise_finds_no_skill(make):
    campaign = make()
    campaign.ingest(earlier(120).assign(y=np.random.default_rng(0).normal(size=120)))
    edit(campaign, objectives={"y": {"goal": "min"}})
    shown = campaign.backtest(seeds=12)["agents"]
    assert shown["trees/auto"]["hits"] < 1.5 * shown["random"]["hits"]
    assert "Experiments saved" in catloop("backtest", campaign.folder, "--seeds", 1).stdout


def test_a_batch_on_a_fine_grid_holds_no_near_twins(make):
    campaign = make(
        agent={"scan_limit": 20_000},
        space={"kind": "mixtures", "elements": ELEMENTS, "step": 0.01},
        batch={"size": 10},
    )
    campaign.ingest(earlier(40))
    assert pdist(start_batch(campaign)[ELEMENTS], "chebyshev").min() > 0.049
    assert "not exhaustive" in campaign.status()["batches"][0]["note"]
