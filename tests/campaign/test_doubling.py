"""Honest slips that would give one result to two samples, or to the wrong one."""

import pandas as pd
import pytest

from catloop.errors import DataError
from tests.support import aged, edit, rows, start_batch

SPACE = {
    "kind": "combinations",
    "elements": ["Rh", "Ir", "Sn", "Ge"],
    "slots": 2,
    "conditions": {"T": {"values": [300, 350], "unit": "K"}},
}
INPUTS = [*SPACE["elements"], "T"]
BATCH = {"size": 6, "references": [{"Rh": 1, "Sn": 1, "T": 300}]}
TWO = {"y": {"goal": "max"}, "s": {"goal": "min"}}


@pytest.fixture
def campaign(make):
    return make(space=SPACE, batch=BATCH, objectives=TWO, agent={"model": "trees"})


@pytest.fixture
def sheet(campaign):
    """The first batch's sheet, filled in. Its last row is the reference."""
    running = start_batch(campaign)[["sample_id", "position", *INPUTS]]
    return running.assign(y=[21.3, 34.1, 47.9, 52.2, 68.5, 73.7], s=[1.1, 2.3, 3.6, 4.2, 5.8, 6.4])


@pytest.fixture
def put(campaign, tmp_path):
    def ingest(table, name="master.csv", **options):
        table.to_csv(tmp_path / name, index=False)
        return campaign.ingest(tmp_path / name, **options)

    return ingest


def changed(table, row, **cells):
    table = table.astype(object)
    table.loc[row, list(cells)] = list(cells.values())
    return table


def stored(campaign, column="y"):
    return campaign.samples()[column].fillna(0).tolist()


def bare(table):
    return table.drop(columns=["sample_id", "position"])


def test_a_result_that_moves_to_another_row_leaves_the_first(campaign, sheet, put):
    misplaced = changed(sheet, 1, y=47.9, s=3.6).drop(index=2)
    put(misplaced)
    moved = changed(sheet, 1, y=None, s=None)
    with pytest.raises(DataError, match="If it has moved"):
        put(moved)
    put(moved, changed="correction")
    assert not put(misplaced, "old copy.csv").changed_anything
    assert stored(campaign)[1:3] == [0, 47.9] and stored(campaign, "status")[1] == "running"
    put(sheet)
    assert stored(campaign) == list(sheet["y"])


def test_a_deleted_row_stays_and_is_named(campaign, sheet, put):
    put(sheet)
    report = put(sheet.drop(index=3), changed="correction")
    assert sheet["sample_id"][3] in report.notes[-1] and stored(campaign) == list(sheet["y"])


def test_a_shared_value_does_not_decide_which_replicate_is_corrected(campaign, sheet, put):
    put(sheet)
    put(pd.concat([sheet, changed(sheet, 0, y=225)[:1]]))
    with pytest.raises(DataError, match="could correct any"):
        put(changed(sheet, 0, y=22.5)[:1], "fix.csv", changed="correction")
    put(changed(sheet, 1, y=355)[1:2], "again.csv", changed="replicate")
    put(changed(sheet, 1, y=35.5)[1:2], "again.csv", changed="correction")
    assert stored(campaign)[1] == pytest.approx(34.8)


@pytest.mark.parametrize("form", [lambda table: table, bare])
def test_a_retracted_sample_outlasts_a_late_objective_and_a_recalibration(
    campaign, sheet, put, form
):
    put(form(sheet.drop(columns="y")))
    campaign.retract(sheet["sample_id"][4])
    put(form(sheet))
    with pytest.raises(DataError, match="retracted"):
        put(form(sheet.assign(s=sheet["s"] * 1.1)), changed="correction")
    assert stored(campaign, "status")[4] == "retracted"
    put(changed(sheet, 4, s=5.9)[4:5], "mended.csv")
    assert (stored(campaign)[4], stored(campaign, "s")[4]) == (68.5, 5.9)


def test_a_late_result_is_not_given_to_the_next_batch(campaign, sheet, put):
    put(bare(sheet[:5]))
    campaign.fail(sheet["sample_id"][5])
    start_batch(campaign)
    with pytest.raises(DataError, match="late result"):
        put(bare(sheet))
    put(bare(sheet), cycle=1)
    assert stored(campaign)[5] == 73.7 and len(rows(campaign, "running")) == 6


def test_a_batch_column_must_agree_with_the_files_name(campaign, sheet, put):
    campaign.fail(*sheet["sample_id"])
    start_batch(campaign)
    with pytest.raises(DataError, match="says batch 1"):
        put(sheet[["position", "y", "s"]].assign(Batch=1), "came with batch 2.csv")


def test_a_sheet_without_ids_is_read_by_its_positions(campaign, sheet, put):
    report = put(changed(sheet, 5, Rh=1.04).drop(columns="sample_id"))
    assert (report.updated, report.earlier) == (6, 0) and stored(campaign, "Rh")[5] == 1.04


@pytest.mark.parametrize("slip", [{"T": 350}, {"Rh": 1.03, "Sn": 0.98}])
def test_a_mistyped_input_does_not_become_a_sample_of_its_own(campaign, sheet, put, slip):
    mistyped = bare(changed(sheet, 5, **slip))
    with pytest.raises(DataError, match="still waits"):
        put(mistyped)
    assert put(mistyped, changed="replicate").earlier == 1


def test_a_result_that_came_before_its_approval_is_not_recorded_again(campaign, put):
    campaign.step()
    early = rows(campaign, "proposed")[:1][["sample_id", "position", *INPUTS]].assign(y=12.5, s=2.5)
    put(bare(early), "early.csv")
    start_batch(campaign)
    with pytest.raises(DataError, match="same candidate and result"):
        put(early)


def test_what_proves_infeasible_leaves_the_waiting_batch(campaign, sheet, put):
    put(sheet)
    campaign.step()
    put(sheet[5:][["sample_id"]].assign(y="infeasible"), "melted.csv", changed="correction")
    assert "reference" not in set(start_batch(campaign)["role"])


def test_a_bare_condition_far_outside_the_space_cannot_be_added(campaign):
    campaign.step()
    with pytest.raises(DataError, match="far outside"):
        campaign.amend(add=["Rh-Ge; T = 3000"])
    campaign.amend(add=["Rh-Ge; T = 900 K", "Ir-Ge; T = 375"])
    assert {900, 375} < set(rows(campaign, "proposed")["T"])


def test_a_copy_with_fewer_digits_is_not_recorded_again(campaign, put):
    exact = pd.DataFrame({"Rh": [2 / 3, 1 / 8], "Sn": [1 / 3, 7 / 8], "T": 300})
    exact = exact.assign(y=[12.345, 7.891], s=[1.234, 2.345])
    put(exact)
    with pytest.raises(DataError, match="fewer digits"):
        put(exact.round({"Rh": 2, "Sn": 2, "y": 1, "s": 1}), "as shown.csv")
    assert put(exact.round(2).assign(y=[14.1, 9.3]), "others.csv").earlier == 2


def test_old_names_keep_their_amounts_after_an_edit_unless_corrected(campaign, put):
    old = pd.DataFrame({"catalyst": ["Rh-Sn", "Ir", "Ir-Ge"], "T": 300, "y": [4.1, 5.2, 6.3]})
    put(old[:2])
    edit(campaign, space=SPACE | {"amount": 0.4})
    report = put(old, "grown.csv")
    assert (report.known, report.earlier) == (2, 1) and stored(campaign, "Ir") == [0, 1, 0.4]
    put(old, "grown.csv", changed="correction")
    assert stored(campaign, "Ir") == [0, 0.4, 0.4]


def test_a_reference_is_not_also_picked_as_new(sheet):
    assert not sheet.duplicated(INPUTS).any()


@pytest.fixture
def series(campaign, sheet):
    """Three times on stream for each of two samples."""
    edit(campaign, results={"conditions": ["hours"]}, objectives={"y": {"goal": "max"}})
    names = sheet["sample_id"][:2].repeat(3).tolist()
    values = [12.1, 95.0, 14.1, 30.5, 28.5, 26.5]
    return pd.DataFrame({"sample_id": names, "hours": [1 / 3, 5, 100] * 2, "y": values})


@pytest.mark.parametrize("cell", [None, "failed"])
def test_one_of_a_samples_values_is_withdrawn_by_a_correction_of_its_own(
    campaign, series, put, cell
):
    put(series)
    cleared = changed(series, 1, y=cell)
    if cell is None:
        assert "y = 95" in put(cleared).notes[-1]
    put(cleared, changed="correction")
    assert stored(campaign)[:2] == pytest.approx([13.1, 28.5])


@pytest.mark.parametrize(
    ("name", "mend"),
    [("master.csv", lambda x: changed(x, 2, hours=10)), ("copy.csv", lambda x: x.round(2))],
)
def test_a_mended_time_on_stream_does_not_double_its_value(campaign, series, put, name, mend):
    put(series)
    before = stored(campaign)
    with pytest.raises(DataError, match="--changed correction"):
        put(mend(series), name)
    assert put(mend(series), name, changed="correction").corrected
    assert stored(campaign) == pytest.approx(before)


def test_a_retracted_sample_can_be_measured_again_at_other_times(campaign, series, put):
    put(series)
    campaign.retract(series["sample_id"][0])
    put(pd.concat([series, changed(series, 0, hours=200)[:1]]))
    assert stored(campaign, "status")[0] == "retracted"
    put(series[:2].assign(hours=[1.1, 5.1], y=[44, 40]), "again.csv")
    assert stored(campaign)[0] == 42


def test_a_file_about_two_batches_must_name_the_reference(campaign, sheet, put):
    put(bare(sheet).drop(columns="s"))
    campaign.step(another=True)
    second = start_batch(campaign)[INPUTS].assign(y=[11.5, 12.5, 13.5, 14.5, 15.5, 16.5])
    with pytest.raises(DataError, match="late result"):
        put(pd.concat([bare(sheet).drop(columns="y"), second]), "week 2.csv")


def test_no_batch_goes_out_on_a_withdrawn_or_disputed_result(campaign, sheet, put):
    edit(campaign, batch={"size": 4, "confirmations": 1, "approval": "auto"})
    put(sheet)
    (campaign.folder / "inbox").mkdir(exist_ok=True)
    changed(sheet, 5, y=7.37).to_csv(path := campaign.folder / "inbox/master.csv", index=False)
    aged(path)
    campaign.step()
    assert "could not be recorded" in campaign.status()["message"]
    campaign.approve()
    campaign.retract(sheet["sample_id"][5])
    assert "has been withdrawn" in " ".join(campaign.step().warnings)
    assert rows(campaign, "running").empty


def test_an_older_file_withdraws_neither_a_later_replicate_nor_a_correction(campaign, sheet, put):
    put(sheet, "week 1.csv")
    put(pd.concat([sheet, changed(sheet, 0, y=23.3)[:1]]))
    put(changed(sheet, 1, y=35.1), "week 1.csv", changed="correction")
    put(sheet, "week 1.csv", changed="correction")
    assert stored(campaign)[:2] == pytest.approx([22.3, 35.1])


def test_a_corrected_value_may_equal_the_old_value_of_another_corrected_row(campaign, put):
    names = ["Rh", "Ir", "Sn", "Ge", "Rh-Ir", "Sn-Ge"]
    old = pd.DataFrame({"catalyst": names, "T": 300, "y": [1.5, 2.5, 3.6, 4.7, 5.8, 6.9]})
    put(old)
    put(old.assign(y=old["y"] + [1, 1, 0, 0, 0, 0]), changed="correction")
    assert stored(campaign)[:2] == [2.5, 3.5] and len(stored(campaign)) == 6


SEED = pd.DataFrame({"Rh": [1, 0.33, 2], "Sn": [1, 0.67, 0], "T": 300, "y": [18.4, 21.5, 24.9]})


def test_an_input_is_corrected_by_its_row_alone(campaign, put):
    put(SEED)
    put(changed(SEED, 1, T=350)[1:2], "fix.csv", changed="correction")
    assert stored(campaign, "T") == [300, 350, 300]


def test_a_mended_heading_corrects_the_whole_file(campaign, put):
    put(SEED)
    mended = SEED.rename(columns={"Rh": "Ir"})
    with pytest.raises(DataError, match="same result"):
        put(mended, "mended.csv")
    assert put(mended, "mended.csv", changed="correction").corrected == 3
    assert stored(campaign, "Ir") == [1, 0.33, 2]


def test_other_digits_do_not_revive_a_retracted_result(campaign, put):
    put(SEED)
    campaign.retract("2")
    with pytest.raises(DataError, match="other digits"):
        put(changed(SEED, 1, Rh=0.333, Sn=0.667)[1:2], "copy.csv")


def test_both_values_of_a_sample_are_known_in_a_file_without_ids(campaign, sheet, put):
    put(sheet, "week 1.csv")
    again = changed(sheet, 3, y=55.5, s=4.4)[3:4]
    put(again, "again.csv", changed="replicate")
    assert not put(bare(pd.concat([sheet, again]))).changed_anything


@pytest.mark.parametrize("form", [lambda table: table, bare])
def test_a_correction_added_below_the_wrong_value_is_no_replicate(campaign, sheet, put, form):
    put(form(sheet))
    with pytest.raises(DataError, match="corrects nothing"):
        put(form(pd.concat([sheet, changed(sheet, 0, y=12.3)[:1]])), changed="correction")


def test_a_condition_in_passing_must_not_contradict_the_plan(campaign, sheet, put):
    reference = sheet[5:]
    with pytest.raises(DataError, match="mentions 350"):
        put(reference[["sample_id", "y"]].rename(columns={"y": "y at 350 K"}))
    with pytest.raises(DataError, match="mentions 350"):
        put(reference.assign(note="ran at 350 K instead of 300 K"))
    with pytest.raises(DataError, match="mentions 350"):
        put(reference[["sample_id", "y"]].assign(**{"actual T (K)": 350}))
    with pytest.raises(DataError, match="mentions 350"):
        put(SEED[1:].assign(note="tested at 350 K"))
    put(reference[["sample_id", "y"]].rename(columns={"y": "y at 300 K"}))
    assert stored(campaign)[5] == 73.7


def test_an_old_spreadsheet_does_not_answer_a_running_sample_by_chance(campaign, sheet, put):
    old = SEED.assign(Rh=[1, 0.33, 1.7])
    with pytest.raises(DataError, match="--cycle 0"):
        put(old)
    assert put(old, cycle=0).earlier == 3 and not put(old).changed_anything
    assert len(rows(campaign, "running")) == 6
