import shutil
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist

from catloop import Campaign, templates
from catloop.agents.afe.model import AFEModel
from catloop.campaign.training import archive_of
from catloop.chemistry.elements import builtin_elements
from catloop.errors import DataError, StateError
from tests.support import (
    ELEMENTS,
    earlier,
    edit,
    finish_batch,
    open_campaign,
    rows,
    shared,
    start_batch,
    truth,
)

AFE = {"model": "afe", "afe": {"members": 25}}
MANY = list(builtin_elements().components[20:80])


def test_the_papers_cycle(tmp_path):
    templates.write("ocm", tmp_path)
    campaign, data = Campaign.open(tmp_path), pd.read_csv(shared("afe/OCM_dataset.csv"))[:95]
    elements = list(data)[1:-1]
    campaign.ingest(data)
    batch = start_batch(campaign)
    assert campaign.status()["candidates"] == 4060
    assert list(batch["role"]) == ["new"] * 18 + ["retest"] * 2
    assert batch[:18].merge(data[elements]).empty and not batch.duplicated(elements).any()
    residuals = (data["C2y"] - campaign.predict(data)["C2y_pred"]).abs()
    assert batch[18:][elements].to_numpy() == pytest.approx(
        data.loc[residuals.nlargest(2).index, elements].to_numpy()
    )
    assert (batch[:18][elements] > 0).mean().max() <= 0.6  # no one blown-up feature took every pick
    campaign.ingest(batch[["sample_id"]].assign(C2y=batch["C2y_pred"]))
    edit(campaign, agent={"select": "fps", "threshold": 15})
    assert start_batch(campaign)[:18]["C2y_pred"].min() >= 15
    assert 0.8 < campaign.status()["batches"][1]["agreement"] < 1


def test_the_first_batch_fills_the_space(make):
    campaign = make(batch={"size": 9})
    campaign.step()
    space = campaign.setup.space
    chance = [
        pdist(space.sample(9, np.random.default_rng(seed)).amounts).min() for seed in range(100)
    ]
    assert pdist(rows(campaign, "proposed")[ELEMENTS]).min() > np.quantile(chance, 0.95)
    with pytest.raises(StateError, match="needs 10 results"):
        campaign.predict(earlier(1))


@pytest.mark.parametrize("select", ["auto", "fps", "random"])
def test_the_same_data_and_seed_give_the_same_proposals(tmp_path, select):
    found = []
    for name, seed, frame in (("a", 1, earlier()), ("b", 1, earlier()[::-1]), ("c", 2, earlier())):
        campaign = open_campaign(tmp_path / name, seed=seed, agent=AFE | {"select": select})
        campaign.ingest(frame)
        campaign.step()
        found.append(rows(campaign, "proposed")[[*ELEMENTS, "position", "y_pred"]])
    assert found[0].equals(found[1]) and not found[0].equals(found[2])


def test_a_saved_model_is_used_and_proposes_as_a_fresh_one(make, tmp_path, monkeypatch):
    campaign = make(agent=AFE)
    campaign.ingest(earlier())
    fresh = Campaign.open(shutil.copytree(campaign.folder, tmp_path / "copy"))
    fresh.step()
    campaign.predict(earlier(2))
    monkeypatch.delattr(AFEModel, "fit")
    campaign.step()
    first, second = (x.samples().drop(columns="sample_id") for x in (campaign, fresh))
    assert first.equals(second)


def test_a_proposal_records_its_data_settings_and_model_and_stays_frozen(make):
    campaign = make()
    campaign.ingest(earlier(12))
    batch = finish_batch(campaign)
    edit(campaign, batch={"size": 3})
    finish_batch(campaign)
    first, second = campaign.history().snapshot.batches.values()
    assert [len(archive_of(campaign.setup, x.fit_id)["measurements"]) for x in (first, second)] == [
        12,
        16,
    ]
    assert list(campaign.samples()["y_pred"][12:16]) == list(batch["y_pred"])
    assert [x["what"] for x in campaign.log() if x["action"] in ("propose", "edit")] == [
        "trees fit 1 on 12 results for y; settings 1",
        "settings 2: batch.size from 4 to 3",
        "trees fit 2 on 16 results for y; settings 2",
    ]


@pytest.mark.parametrize("count", [0, 20])
def test_another_batch_repeats_nothing_pending(make, count):
    campaign = make()
    campaign.ingest(earlier(20)[:count])
    assert [campaign.step(another).proposed for another in (False, False, True)] == [
        True,
        False,
        True,
    ]
    assert campaign.status()["pending"] == 8 and not campaign.samples().duplicated(ELEMENTS).any()


def test_the_loop_beats_random_picks(tmp_path):
    means = []
    for select in ("auto", "random"):
        campaign = open_campaign(tmp_path / select, agent=AFE | {"select": select})
        campaign.ingest(earlier(12))
        means.append(truth(pd.concat([finish_batch(campaign) for _ in range(3)])).mean())
    assert means[0] > 1.4 * means[1]


def test_results_from_outside_the_space_train_but_are_not_repeated(make):
    campaign = make(agent=AFE, batch={"size": 4, "retests": 2})
    campaign.ingest(
        earlier().rename(columns={"Mn": "Cd"}).query("Cd > 0"), mapping={"allow": ["Cd"]}
    )
    batch = start_batch(campaign)
    assert batch["y_pred"].notna().all() and not batch["Cd"].any() and len(batch) == 4


def test_predictions_keep_their_rows_and_refuse_what_the_model_cannot_know(make):
    campaign = make(objectives={"y": {"goal": "max", "range": [0, 9]}})
    campaign.ingest(earlier().query("y < 9"))
    frame = earlier(3).set_axis(["x", "y", "z"]).drop(columns="y")
    found = campaign.predict(frame)
    assert list(found.index) == list("xyz")
    assert (
        (found.y_low >= 0)
        & (found.y_low < found.y_pred)
        & (found.y_pred < found.y_high)
        & (found.y_high <= 9)
    ).all()
    with pytest.raises(DataError, match="knows nothing of Cd"):
        campaign.predict(frame.rename(columns={"Fe": "Cd"}))
    edit(campaign, agent=AFE)
    assert campaign.predict(frame.rename(columns={"Fe": "Cd"}))["y_pred"].notna().all()


def test_a_batch_holds_its_controls_and_one_shared_temperature(make):
    campaign = make(
        space={"kind": "mixtures", "elements": ELEMENTS, "conditions": {"heat": [500, 600, 700]}},
        batch={
            "size": 12,
            "shared": ["heat"],
            "replicates": 2,
            "confirmations": 1,
            "references": [{"Ni": 1}],
        },
    )
    for _ in range(4):
        campaign.step()
        campaign.amend(strike=[campaign.batch()["rows"][3]["sample_id"]])
        batch = finish_batch(campaign)
        assert len(batch) == 12 and batch["heat"].nunique() == 1
        assert (batch["role"].value_counts()[["replicate", "reference"]] == [2, 1]).all()
    assert "confirmation" in set(campaign.samples()["role"])
    assert list(batch["position"].astype(int)) != sorted(batch["position"].astype(int))


def test_the_space_can_be_edited_mid_campaign(make):
    campaign = make(agent=AFE)
    campaign.ingest(earlier())
    finish_batch(campaign)
    edit(
        campaign,
        space={
            "kind": "mixtures",
            "elements": ["Ni", "Fe", "Cu"],
            "conditions": {"gas": ["air", "argon"]},
        },
    )
    batch = start_batch(campaign)
    assert batch["y_pred"].notna().all() and batch["gas"].notna().all() and not batch["Mn"].any()


@pytest.mark.parametrize(
    ("space", "size"),
    [
        (
            {"elements": MANY, "components": 3, "conditions": {"support": list("abcdefghij")}},
            12_319_200,
        ),
        ({"elements": MANY[:50], "components": [1, 5], "step": 0.01}, 8_012_026_819_385),
    ],
)
def test_a_huge_space_is_searched_in_bounded_memory_and_says_so(make, space, size):
    campaign = make(
        space={"kind": "mixtures"} | space,
        batch={"size": 20},
        agent={"model": "trees", "select": "greedy", "scan_limit": 30_000},
    )
    assert campaign.status()["candidates"] == size
    first = start_batch(campaign)
    assert (first[space["elements"]] > 0).any().mean() >= 0.9  # chance gives 0.64 and 0.88
    campaign.ingest(first[["sample_id"]].assign(y=np.arange(20.0)))
    tracemalloc.start()
    report = campaign.step()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    history = campaign.history()
    assert peak < 200e6 and any("not exhaustive" in line for line in report.events)
    assert len({x.planned_id for x in history.pending}) == 20
    assert all(history.made(x) in history.allowed for x in history.pending)


@pytest.mark.parametrize(
    ("sections", "measured", "reason"),
    [
        ({"stop": {"cycles": 2}}, 20, "all 2 cycles"),
        ({"stop": {"experiments": 22}}, 22, "budget of 22"),
        ({"stop": {"target": 3}}, 12, "reached its target"),
        (
            {"stop": {"patience": 2}, "objectives": {"y": {"goal": float(earlier()["y"][0])}}},
            20,
            "no gain",
        ),
        ({"space": {"kind": "mixtures", "elements": ELEMENTS, "step": 0.5}}, 22, "exhausted"),
    ],
)
def test_stop_rules(make, sections, measured, reason):
    campaign = make(**sections)
    campaign.ingest(earlier(12))
    while campaign.step().proposed:
        finish_batch(campaign)
    status = campaign.status()
    assert (status["measured"], status["waiting_on"]) == (measured, "nothing")
    assert reason in status["stop_reason"] and status["exhausted"] == (reason == "exhausted")


@pytest.mark.parametrize(
    ("series", "flag"),
    [
        ([10, 10.2, 9.9, 10.1, 9.9], None),
        ([10, 10.2, 9.9, 10.1, 6], "jumped"),
        ([10, 9.4, 9.1, 8.4, 8], "drifting"),
    ],
)
def test_a_drifting_reference_is_flagged(make, series, flag):
    campaign = make(batch={"size": 2, "references": [{"Ni": 0.55, "Fe": 0.45}]})
    for value in series:
        campaign.ingest(start_batch(campaign)[["sample_id"]].assign(y=[1, value]))
    assert [flag in line for line in campaign.status()["drift"]] == ([True] if flag else [])


def test_a_result_far_from_its_prediction_is_named_until_it_is_corrected(make):
    campaign = make()
    campaign.ingest(earlier(30))
    running = start_batch(campaign)
    right = running[["sample_id"]].assign(y=truth(running))
    slipped = right.assign(y=right["y"] * [1, 10, 1, 1])
    [note] = campaign.ingest(slipped, dry_run=True).notes
    assert note.startswith(f"{right['sample_id'][1]}: y is") and "correct or retract" in note
    campaign.ingest(slipped)
    assert campaign.status()["surprises"] == [note]
    [note] = campaign.ingest(right, changed="correction").notes
    assert note.startswith(f"Corrected {right['sample_id'][1]}")
    assert campaign.status()["surprises"] == []
