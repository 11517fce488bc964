import tempfile
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from catloop.errors import DataError
from tests.support import (
    ELEMENTS,
    catloop,
    earlier,
    open_campaign,
    rows,
    start_batch,
    text_file,
    truth,
)

TWO = {"y": {"goal": "max"}, "z": {"at_least": 1}}


@pytest.fixture
def make(make_on_each_store):
    return make_on_each_store


def test_a_resorted_file_doubles_nothing_and_equal_rows_are_replicates(make):
    campaign, frame = make(), pd.concat([earlier(5), earlier(2)])
    assert campaign.ingest(frame).earlier == 7
    assert campaign.ingest(frame[::-1]).known == 7
    assert campaign.status()["measured"] == 7


def test_a_growing_spreadsheet_adds_only_its_new_rows(make):
    campaign, frame = make(), earlier(6)
    campaign.ingest(frame[:4])
    report = campaign.ingest(pd.concat([frame, frame[:1].assign(y=99.0)]))
    assert (report.earlier, report.known) == (3, 4)


@pytest.mark.parametrize("by_id", [True, False])
def test_a_changed_value_waits_for_a_word_and_history_is_kept(make, by_id):
    campaign, wrong = make(), earlier(12)
    wrong.loc[0, "y"] = 85
    campaign.ingest(wrong)
    before = campaign.predict(wrong[:1])["y_pred"][0]
    right = (campaign.samples()[["sample_id"]] if by_id else wrong)[:1].assign(y=8.5)
    with pytest.raises(DataError, match=r"row 2: .*85.*--changed correction"):
        campaign.ingest(right)
    campaign.ingest(right, changed="correction", by="Lab A", reason="decimal point")
    assert campaign.ingest(wrong).known == 12
    assert campaign.samples()["y"][0] == 8.5
    assert [(x.measurement.value, x.active) for x in campaign.history().measured[0].history] == [
        (85, False),
        (8.5, True),
    ]
    assert ("correct", "Lab A", "decimal point") in [
        (x["action"], x["by"], x["reason"]) for x in campaign.log()
    ]
    assert campaign.predict(wrong[:1])["y_pred"][0] < before / 2


def test_a_changed_value_may_be_a_replicate_which_measures_the_noise(make):
    campaign = make()
    campaign.ingest(earlier(1).assign(y=5.0))
    for _ in range(2):
        campaign.ingest(earlier(1).assign(y=7.0), changed="replicate")
    assert list(campaign.samples()["y"]) == [5, 7]
    assert campaign.status()["noise"]["y"] == {"sd": pytest.approx(2**0.5), "replicates": 1}


def test_one_bad_row_stops_all_and_a_dry_run_lists_every_problem(make, tmp_path):
    campaign = make(objectives={"y": {"goal": "max", "range": [0, 100]}})
    path = text_file(tmp_path, "sample_id,Ni,Fe,y\n,1,0,5\n,0.5,0.5,high\n\nZZ-1,0,1,3\n,0,1,185\n")
    listing = catloop("ingest", campaign.folder, path, "--dry-run", expect=1).stderr.splitlines()[
        1:
    ]
    assert [line.split(":")[1].split(",")[0] for line in listing] == [" row 3", " row 5", " row 6"]
    with pytest.raises(DataError, match="outside the range"):
        campaign.ingest(path)
    assert campaign.ingest(earlier(3), dry_run=True).earlier == 3
    assert campaign.samples().empty


def test_the_original_file_is_kept(make, tmp_path):
    campaign, path = make(), text_file(tmp_path, "Title\nNi;y\n1;2,5\n", encoding="utf-16")
    campaign.ingest(path)
    with campaign.setup.store.read() as transaction:
        assert [transaction.file(x.file_hash) for x in transaction.ingests()] == [path.read_bytes()]


def test_rows_are_matched_by_id_and_never_by_float(make):
    campaign = make()
    running = start_batch(campaign)
    noisy = running[["sample_id"]].join(running[ELEMENTS] * (1 + 2e-16)).assign(y=1.0)
    noisy["sample_id"] = noisy["sample_id"].str.lower()
    assert campaign.ingest(noisy).updated == 4
    assert all(x.planned_id == x.actual_id for x in campaign.history().measured)


def test_what_was_made_trains_and_a_wild_amount_is_refused(make):
    campaign = make()
    campaign.step()
    campaign.amend(add=["Ni0.3Fe0.7"])
    name = start_batch(campaign)["sample_id"].iloc[-1]
    with pytest.raises(DataError, match=r'row 2, column "Ni": 30 is far from the 0.3 planned'):
        campaign.ingest(pd.DataFrame({"sample_id": [name], "Ni": 30, "y": 1}))
    campaign.ingest(pd.DataFrame({"sample_id": [name], "Ni": 0.28, "Fe": 0.72, "y": 1}))
    history = campaign.history()
    [sample] = history.measured
    assert history.snapshot.candidate(sample.planned_id).composition["Ni"] == 0.3
    assert history.made(sample).composition["Ni"] == rows(campaign, "measured")["Ni"][0] == 0.28


def test_missing_undetected_invalid_and_zero_stay_distinct(make):
    campaign = make(batch={"size": 5})
    names = start_batch(campaign)[["sample_id"]]
    campaign.ingest(names.assign(y=["", "n.d.", "<0.1", "inf", "0"]))
    samples = campaign.samples()
    assert list(samples["status"]) == ["running", "measured", "measured", "failed", "measured"]
    assert list(samples["y_qualifier"]) == ["", "n.d.", "<0.1", "invalid", ""]
    assert list(samples["y"].fillna(-1)) == [-1, -1, -1, -1, 0]
    assert list(campaign.history().values["y"]) == [0, 0.05, 0]
    assert campaign.ingest(samples).known == 4
    campaign.ingest(names.assign(y=["4", "n.d.", "<0.1", "5", "0"]))
    assert list(campaign.samples()["y"].fillna(-1)) == [4, -1, -1, 5, 0]


def test_undetected_is_never_the_best_of_a_minimised_objective(make):
    campaign = make(objectives={"y": {"goal": "min"}})
    campaign.ingest(earlier(2).assign(y=["n.d.", "250"]))
    assert [x["results"]["y"] for x in campaign.status()["best"]] == [250]


@pytest.mark.parametrize("by_id", [True, False])
def test_a_second_objective_may_come_late(make, by_id):
    campaign = make(objectives=TWO)
    named = start_batch(campaign)[["sample_id"] if by_id else ELEMENTS]
    campaign.ingest(named.assign(y=1.0))
    campaign.ingest(named.assign(z=2.0))
    assert campaign.samples()[["y", "z"]].to_numpy().tolist() == [[1, 2]] * 4


def test_a_leak_may_be_retried_and_a_melt_may_not(make):
    campaign = make(space={"kind": "mixtures", "elements": ELEMENTS, "components": 1})
    running = start_batch(campaign)
    results = running[["sample_id"]].assign(
        y=[0, 0, 1, 2], status=["failed", "Infeasible", "ok", ""]
    )
    campaign.ingest(results)
    assert campaign.ingest(results).known == 4
    assert list(campaign.history().values["y"]) == [1, 2]
    campaign.step()
    assert rows(campaign, "proposed")[ELEMENTS].equals(running[ELEMENTS][:1])


def test_a_row_without_an_id_answers_its_one_running_sample(make):
    campaign = make(batch={"size": 4, "retests": 1})
    campaign.ingest(earlier(12))
    running = start_batch(campaign)
    assert campaign.ingest(earlier(12)).known == 12  # the old file is not the retest's result
    assert campaign.ingest(running[ELEMENTS].assign(y=truth(running))).updated == 4
    assert campaign.status()["pending"] == 0


def test_replicates_in_a_batch_need_their_ids(make):
    campaign = make(batch={"size": 4, "replicates": 1})
    with pytest.raises(DataError, match=r"is running as .*Add a sample_id"):
        campaign.ingest(start_batch(campaign)[ELEMENTS].assign(y=1.0))


def test_a_retracted_result_stays_out_when_its_file_returns(make):
    campaign = make()
    campaign.ingest(earlier(3))
    campaign.retract("2", reason="wrong gas")
    campaign.ingest(earlier(3))
    assert list(campaign.samples()["status"]) == ["measured", "retracted", "measured"]


def test_many_conditions_are_reduced_by_the_stated_rule(make):
    campaign = make(
        objectives={"y": {"goal": "max", "reduce": "max"}}, results={"conditions": ["T"]}
    )
    name = start_batch(campaign)["sample_id"][0]
    campaign.ingest(pd.DataFrame({"sample_id": name, "T": [700, 750], "y": [3, 9]}))
    campaign.ingest(pd.DataFrame({"sample_id": name, "T": [750, 800], "y": [9, 5]}))
    assert campaign.samples()["y"][0] == 9
    assert len(campaign.history().measured[0].history) == 3
    assert campaign.ingest(campaign.samples()).known == 1


def test_a_grid_must_name_its_batch_once_there_are_two(make, tmp_path):
    campaign, grid = make(instrument={"layout": [2, 2]}), ",1,2\nA,1.5,2.5\nB,3.5,4.5\n"
    start_batch(campaign)
    campaign.ingest(text_file(tmp_path, grid))
    assert campaign.samples().sort_values("position")["y"].tolist() == [1.5, 2.5, 3.5, 4.5]
    start_batch(campaign)
    with pytest.raises(DataError, match="which dispatched batch"):
        campaign.ingest(text_file(tmp_path, grid))
    assert campaign.ingest(text_file(tmp_path, grid, "Batch_2.csv")).updated == 4


@settings(max_examples=15)
@given(
    st.lists(st.tuples(st.integers(0, 3), st.integers(0, 2)), min_size=1, max_size=10), st.randoms()
)
def test_any_order_of_growing_files_records_each_row_once(results, random):
    frame = pd.DataFrame([(ni / 4, 1 - ni / 4, y) for ni, y in results], columns=["Ni", "Fe", "y"])
    with tempfile.TemporaryDirectory() as folder:
        campaign = open_campaign(Path(folder))
        for length in random.sample(range(1, len(frame) + 1), len(frame)):
            campaign.ingest(frame[:length].sample(frac=1, random_state=length))
        assert sorted(campaign.samples()[["Ni", "y"]].values.tolist()) == sorted(
            frame[["Ni", "y"]].values.tolist()
        )
