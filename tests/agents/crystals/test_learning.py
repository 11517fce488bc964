import io
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from catloop import Campaign, templates
from catloop.agents.crystals import learning
from catloop.agents.crystals.correction import Correction
from catloop.agents.crystals.learning import TURNS, Examples, Strategy
from catloop.agents.crystals.predictor import NETWORKS, SHIPPED, Predictor
from catloop.atomistic.files import read_structures
from catloop.atomistic.labels import values_of
from catloop.atomistic.soap import most_similar
from catloop.atomistic.structure import Structure
from tests.structures import alloys, finish, saved
from tests.support import catloop, edit, open_campaign, rows, shared, text_file

QUICK = replace(learning.PRETRAINING, epochs=12, batch=16, optimizer="adamw", rate=1e-2)


def gold_share(count, seed=0):
    structures = alloys(count, seed)
    return Examples(structures, np.array([100 + 8 * (x.numbers == 79).mean() for x in structures]))


def error(predictor, examples):
    return np.abs(predictor.predict(examples.structures) - examples.values).mean()


@pytest.fixture(scope="module")
def porphyrins():
    collection = read_structures(shared("qmof/porphyrins.jsonl.gz")).whole()
    return Examples(collection.structures, values_of(collection, "Band gap (eV)"))


@pytest.mark.parametrize("name", NETWORKS)
def test_each_network_learns_and_is_saved_whole(name, tmp_path):
    trained = learning.train(gold_share(64), "y", name, QUICK, width=16, depth=2)
    test = gold_share(30, seed=1)
    assert error(trained, test) < 0.4 * test.values.std()
    trained.save(tmp_path / "y.safetensors")
    assert error(Predictor.load(tmp_path / "y.safetensors"), test) == pytest.approx(
        error(trained, test)
    )


def test_the_shipped_model_is_small_and_beats_the_published_cgcnn():
    found = json.loads(
        catloop("crystals", "evaluate", shared("qmof/test.jsonl.gz"), "--json").stdout
    )
    assert found["structures"] == 1476 and found["mae"] < 0.2 and SHIPPED.stat().st_size < 15e6


def test_fine_tuning_helps_on_a_new_family_and_leaves_the_start_alone(porphyrins):
    start, test = Predictor.load(), porphyrins.at(np.arange(0, 56, 2))
    before = error(start, test)
    tuned = learning.finetune(start, porphyrins.at(np.arange(1, 56, 2)))
    assert error(tuned, test) < before == error(start, test)


def test_fine_tuning_reaches_another_property_in_another_unit():
    schedule = learning.FOR_ANOTHER_PROPERTY
    tuned, test = (
        learning.finetune(Predictor.load(), gold_share(60), "y", schedule),
        gold_share(30, 1),
    )
    assert error(tuned, test) < 0.5 * test.values.std()


def test_copies_never_straddle_the_split():
    originals = gold_share(100)
    turned = [x.turned(turn) for x in originals.structures for turn in TURNS]
    shown, held = learning._split(Examples(turned, np.repeat(originals.values, 6)), 0.2, 0)
    assert len(held.values) > 50
    assert {x.name for x in shown.structures}.isdisjoint(x.name for x in held.structures)


def test_the_most_similar_structures_are_fused_in(porphyrins):
    pool = gold_share(10).joined(porphyrins.at(np.arange(10)))
    assert min(most_similar(pool.structures, porphyrins.structures[50:], 10)) == 10
    strategy = Strategy(augment=True, pool=pool, fuse=3)
    schedule = replace(learning.FINE_TUNING, epochs=1)
    tuned = learning.finetune(
        Predictor.load(), porphyrins.at(np.arange(50, 56)), None, schedule, strategy
    )
    assert tuned.card.training[-1]["structures"] == 9


def test_a_corrections_error_is_that_of_left_out_pairs():
    computed, measured = np.array([1.0, 2, 3, 5]), np.array([2.1, 3.2, 4.9, 7.4])
    misses = [
        np.polyval(np.polyfit(np.delete(computed, i), np.delete(measured, i), 1), computed[i])
        - measured[i]
        for i in range(4)
    ]
    assert Correction.fit(computed, measured).mae == pytest.approx(np.abs(misses).mean())


def test_the_commands(tmp_path):
    structures, values = gold_share(20)
    file, out = saved(tmp_path / "pool.extxyz", structures), tmp_path / "own.safetensors"
    table = "Name;Y\n" + "".join(f"{x.name};{y}\n" for x, y in zip(structures, values, strict=True))
    labels = ["--labels", text_file(tmp_path, table), "--epochs", 1, "--out", out]
    catloop("crystals", "train", file, "--property", "y", "--network", "gcn", *labels)
    catloop("crystals", "finetune", file, "--model", out, *labels)
    assert [x.name for x in tmp_path.glob("own*")] == [out.name]
    pairs = text_file(tmp_path, "computed,measured\n1,2\n2,4\n3,6\n")
    helium = Structure.of([2], [0, 0, 0], 3 * np.eye(3), name="=He")
    done = catloop(
        "crystals", "predict", saved(file, [*structures, helium]), "--correct-with", pairs
    )
    found = pd.read_csv(io.StringIO(done.stdout))
    assert list(found) == ["id", "band_gap_eV", "corrected_band_gap_eV"]
    assert (
        list(found["id"]) == [*(x.name for x in structures), "'=He"]
        and "never saw He" in done.stderr
    )
    assert np.allclose(found["corrected_band_gap_eV"], 2 * found["band_gap_eV"], atol=1e-3)


@pytest.mark.parametrize("rule", ["auto", "fps"])
def test_a_replayed_campaign_seeks_a_gap(tmp_path, porphyrins, rule):
    campaign = open_campaign(
        tmp_path,
        objectives={"band_gap": {"goal": 1.7}},
        space={"kind": "structures", "file": str(shared("qmof/porphyrins.jsonl.gz"))},
        agent={"select": rule, "crystals": {"epochs": 1}},
        batch={"size": 10, "approval": "auto"},
        instrument={"kind": "replay"},
        stop={"cycles": 2},
    )
    finish(campaign)
    picks = rows(campaign, "measured").query("cycle == 2")
    assert len(picks) == 10 and (picks["band_gap_std"] > 0).all()
    typical = np.abs(porphyrins.values - 1.7).mean()
    assert rule == "fps" or (picks["band_gap"] - 1.7).abs().mean() < 0.6 * typical
    assert campaign.predict(shared("qmof/example_cifs"))["structure"][0] == "qmof-0000295"


def test_the_mof_template_runs_with_real_gaps(tmp_path):
    templates.write("mof", tmp_path)
    parents = read_structures(tmp_path / "parents.extxyz").structures
    saved(tmp_path / "parents.extxyz", parents[:2])
    campaign = Campaign.open(tmp_path)
    edit(campaign, stop={"experiments": 12}, agent={"crystals": {"epochs": 1}})
    finish(campaign)
    measured = rows(campaign, "measured")
    assert len(measured) == 12 and measured["band_gap_pred"].notna().sum() == 2
    assert 0.5 < measured["band_gap"].max() < 3
