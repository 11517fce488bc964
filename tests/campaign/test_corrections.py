"""Corrections, replicates and files that come again."""

import pandas as pd
import pytest

from catloop.errors import DataError, StateError
from tests.support import aged, catloop, edit, rows, start_batch, text_file

SLOTS = {"kind": "combinations", "elements": ["Ni", "Fe", "Co", "Cu"], "slots": 2}
TWO = {"y": {"goal": "max"}, "s": {"at_least": 1}}
OLD = "catalyst,y\nNi,3.1\nFe,4.2\nCo,80\nCu,2.3\n"


@pytest.fixture
def put(tmp_path):
    """Ingest text under a file name, with keywords for `ingest`."""
    return lambda campaign, text, name="results.csv", **options: campaign.ingest(
        text_file(tmp_path, text, name), **options
    )


def values(campaign, name="y"):
    return list(rows(campaign, "measured")[name])


def by_id(names, **columns):
    return pd.DataFrame({"sample_id": list(names)} | columns)


@pytest.mark.parametrize("text", [OLD.replace("80", "8"), "catalyst,y\nCo,8\n"])
def test_a_corrected_typo_is_never_the_result_of_its_running_retest(make, put, text):
    campaign = make(space=SLOTS, batch={"size": 3, "confirmations": 1})
    put(campaign, OLD, "old.csv")
    start_batch(campaign)
    with pytest.raises(DataError, match="which is running"):
        put(campaign, text)
    report = put(campaign, text, changed="correction")
    assert "y from 80 to 8" in report.notes[0]
    assert values(campaign) == [3.1, 4.2, 8, 2.3] and campaign.status()["pending"] == 3
    put(campaign, "catalyst,y\nCo,7.7\n", "retest.csv", changed="replicate")
    assert rows(campaign, "measured").iloc[-1][["role", "y"]].tolist() == ["confirmation", 7.7]


def test_a_withdrawn_value_comes_back_only_by_a_correction_of_its_own(make, put):
    campaign = make(space=SLOTS)
    put(campaign, OLD)
    campaign.retract("3")
    put(campaign, "catalyst,y\nCu,2.9\n", "fix.csv", changed="correction")
    report = put(campaign, OLD.replace("3.1", "3.3"), changed="correction")
    assert values(campaign) == [3.3, 4.2, 2.9] and "corrected or retracted" in report.notes[1]
    put(campaign, "catalyst,y\nCo,80\nCu,2.3\n", "back.csv", changed="correction")
    assert values(campaign) == [3.3, 4.2, 80, 2.3]


def test_an_old_failure_does_not_wipe_a_late_result(make):
    campaign = make()
    names = start_batch(campaign)["sample_id"]
    campaign.ingest(by_id(names, y=["failed", 2, 3, 4]))
    campaign.ingest(by_id(names[:1], y=[1.5]))
    campaign.ingest(by_id(names, y=["failed", 2, 3, 4.4]), changed="correction")
    assert values(campaign) == [1.5, 2, 3, 4.4]


def test_a_correction_spares_the_other_replicates_or_asks(make):
    campaign = make()
    first, second = start_batch(campaign)["sample_id"][:2]
    campaign.ingest(by_id([first, second], y=[10, 81.2]))
    campaign.ingest(by_id([first, second], y=[14, 13]), changed="replicate")
    campaign.ingest(by_id([first], y=[10.4]), changed="correction")
    with pytest.raises(DataError, match="could correct any"):  # 13 is nearer, but 81.2 is meant
        campaign.ingest(by_id([second], y=[13.4]), changed="correction")
    campaign.ingest(by_id([second] * 2, y=[13.4, 13]), changed="correction")
    assert values(campaign) == pytest.approx([12.2, 13.2])


def test_small_corrections_and_a_return_to_the_plan_apply(make):
    campaign = make()
    row = start_batch(campaign).iloc[0]
    element = row[["Ni", "Fe", "Co", "Mn"]].astype(float).idxmax()
    name, planned = [row["sample_id"]], row[element]
    campaign.ingest(by_id(name, y=[-9876.5432], **{element: [planned * 0.9]}))
    assert campaign.ingest(by_id(name, y=[-9876.543])).known == 1  # as a spreadsheet saved it
    campaign.ingest(by_id(name, y=[-9876.5423], **{element: [planned]}), changed="correction")
    assert rows(campaign, "measured")[[element, "y"]].values.tolist() == [[planned, -9876.5423]]


def test_a_correction_must_give_the_conditions_that_its_value_was_measured_under(make):
    campaign = make(
        objectives={"y": {"goal": "max", "reduce": "max"}}, results={"conditions": ["T"]}
    )
    name = start_batch(campaign)["sample_id"][0]
    campaign.ingest(by_id([name] * 2, T=[700, 750], y=[3, 90]))
    with pytest.raises(DataError, match="no such conditions"):
        campaign.ingest(by_id([name], y=[9]), changed="correction")
    campaign.ingest(by_id([name], T=[750], y=[9]), changed="correction")
    assert values(campaign) == [9]


def test_equal_replicates_can_be_recorded_and_a_repeat_doubles_none(make, put):
    campaign = make(space=SLOTS)
    put(campaign, "catalyst,y\nNi,0\nFe,5\n", "monday.csv")
    for _ in range(2):
        put(campaign, "catalyst,y\nNi,0\nFe,7\n", "friday.csv", changed="replicate")
    assert values(campaign) == [0, 5, 0, 7]
    first = campaign.samples()["sample_id"][1:2]
    for value in (9, 7):  # the last equals the mean of the others
        campaign.ingest(by_id(first, y=[value]), changed="replicate")
    assert len(campaign.history().measured[1].measurements) == 3
    assert campaign.ingest(campaign.samples(), changed="replicate").known == 4


@pytest.mark.parametrize("order", [1, -1])
def test_a_mended_name_moves_its_result_and_doubles_nothing(make, put, order):
    campaign = make(space=SLOTS)
    put(campaign, OLD)
    header, *lines = OLD.replace("Fe,", "Fe-Co,").splitlines()
    mended = "\n".join([header, *lines[::order], ""])
    with pytest.raises(DataError, match="same result"):
        put(campaign, mended, "v2.csv")
    assert put(campaign, mended, "v2.csv", changed="correction").corrected == 1
    assert put(campaign, OLD).known == 4
    assert campaign.samples()[["Fe", "Co"]].values.tolist() == [[0, 0], [1, 1], [0, 1], [0, 0]]


def test_a_file_read_again_on_another_basis_corrects_its_samples(make, put):
    campaign, text = make(space=SLOTS), "Ni,Fe,y\n2,0,3.5\n0,2,4.5\n"
    put(campaign, text)
    with pytest.raises(DataError, match="--changed correction"):
        put(campaign, text, mapping={"basis": "wt%"})
    put(campaign, text, mapping={"basis": "wt%"}, changed="correction")
    assert list(campaign.samples()["Ni"]) == pytest.approx([0.3477, 0], abs=1e-4)


@pytest.mark.parametrize("with_ids", [True, False])
def test_a_new_condition_can_be_filled_in(make, put, with_ids):
    campaign = make(space=SLOTS)
    put(campaign, OLD + "Ni,3.7\n")
    edit(campaign, space=SLOTS | {"conditions": {"T": [300, 400]}})
    filled = campaign.samples().assign(T=[300, 400, 400, 400, 400])
    campaign.ingest(filled if with_ids else filled[["Ni", "Fe", "Co", "Cu", "T", "y"]])
    assert list(campaign.samples()["T"]) == [300, 400, 400, 400, 400]
    assert campaign.status()["noise"]["y"] is None  # the two nickels are no longer replicates


def test_a_second_objective_is_waited_for_and_erases_nothing(make):
    campaign = make(objectives=TWO)
    names = start_batch(campaign)["sample_id"]
    campaign.ingest(by_id(names, y=[1, 2, 3, 4], note=["cracked pellet", "", "", ""]))
    assert not campaign.step().proposed
    status = campaign.status()
    assert (status["waiting_on"], status["awaited"]) == ("results", {"s": 4})
    campaign.ingest(by_id(names[:3], s=[70, "failed", 60]))
    campaign.fail(names[3])
    assert campaign.step().proposed and values(campaign) == [1, 2, 3, 4]
    assert campaign.samples()["note"][0] == "cracked pellet"
    with pytest.raises(StateError, match="retract"):
        campaign.fail(names[0])


def test_a_half_sorted_sheet_is_refused(make):
    campaign = make()
    running = start_batch(campaign)
    sheet = by_id(running["sample_id"], position=list(running["position"][::-1]), y=[1, 2, 3, 4])
    with pytest.raises(DataError, match="stands at"):
        campaign.ingest(sheet)


@pytest.mark.parametrize(
    "name", ["batch_01-02-2025.csv", "cycle 1.2.25.csv", "batch_01_02_2025.csv"]
)
def test_a_date_in_a_files_name_is_no_batch(make, put, name):
    campaign = make()
    campaign.ingest(start_batch(campaign)[["sample_id"]].assign(y=1.0))
    start_batch(campaign)
    with pytest.raises(DataError, match="which dispatched batch"):
        put(campaign, "position,y\n1,5\n", name)
    assert put(campaign, "position,y\n1,5\n", "2025-02-01 batch-2_final.csv").updated == 1


def test_bad_rows_can_be_skipped_and_are_named(make, put, tmp_path):
    campaign = make(space=SLOTS)
    put(campaign, "catalyst,y\nCu,1\n", "before.csv")
    path = text_file(tmp_path, OLD.replace("4.2", "4.2.1"))
    assert "--skip-bad-rows" in catloop("ingest", campaign.folder, path, expect=1).stderr
    printed = catloop("ingest", campaign.folder, path, "--skip-bad-rows").stdout
    assert "Left out: row 3" in printed and "Left out: row 5" in printed
    assert values(campaign) == [1, 3.1, 80]


def test_a_settled_layout_is_not_asked_about_again_and_its_plan_is_kept(make, put):
    campaign = make(space=SLOTS)
    put(campaign, "catalyst,Ausbeute\nNi,3\n", mapping={"columns": {"y": "Ausbeute"}})
    aged(text_file(campaign.folder / "inbox", "catalyst,Ausbeute\nFe,4\nCo,5\n"))
    assert campaign.collect().warnings == [] and values(campaign) == [3, 4, 5]
    with campaign.setup.store.read() as transaction:
        assert "Ausbeute" in str(transaction.ingests()[-1].reading_plan["plan"])


def test_files_in_different_units_do_not_mix_where_none_is_declared(make, put):
    campaign = make(space=SLOTS)
    put(campaign, "catalyst,y (mmol/h)\nNi,9\n")
    with pytest.raises(DataError, match='unit = "mmol/h"'):
        put(campaign, "catalyst,y (umol/h)\nFe,1500\n")
    edit(campaign, objectives={"y": {"goal": "max", "unit": "mmol/h"}})
    put(campaign, "catalyst,y (umol/h)\nFe,1500\n")
    assert values(campaign) == [9, 1.5]


def test_the_inbox_is_read_again_for_a_new_objective_and_skips_hidden_folders(make):
    campaign = make(space=SLOTS)
    inbox = campaign.folder / "inbox"
    (inbox / ".ipynb_checkpoints").mkdir()
    aged(text_file(inbox, "catalyst,y,s\nNi,3,30\n"))
    aged(text_file(inbox / ".ipynb_checkpoints", "catalyst,y,s\nFe,4,40\n"))
    campaign.collect()
    edit(campaign, objectives=TWO)
    campaign.collect()
    assert values(campaign, "s") == [30]
    edit(campaign, space=SLOTS | {"conditions": {"T": [300, 400]}})
    assert campaign.collect().warnings == [] and len(campaign.samples()) == 1
    assert [x["action"] for x in campaign.log()].count("ingest") == 2
