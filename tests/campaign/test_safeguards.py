"""What must not count, go out or be approved."""

import pandas as pd
import pytest

from catloop.errors import DataError, StateError
from catloop.instruments.instrument import Outcome
from catloop.instruments.replay import ReplayInstrument
from catloop.spaces.candidate import Candidate
from tests.support import (
    BASE,
    ELEMENTS,
    catloop,
    earlier,
    edit,
    rows,
    start_batch,
    text_file,
    truth,
)

ALLOYS = {"kind": "mixtures", "elements": ["Cu", "Ag"], "step": 0.125}
EMT = {"kind": "ase", "property": "mixing_energy", "fmax": 0.5}


@pytest.mark.parametrize(
    ("objective", "target", "results", "best", "has_stopped"),
    [
        ({"goal": "max"}, -1, ["-3", "n.d.", "<5"], [-3], False),
        ({"goal": "min", "range": [-100, 100]}, -30, ["-20", "<5", ">-90"], [-20, "<5"], False),
        ({"goal": "min"}, 0.06, ["<0.1", "0.08"], [0.08, "<0.1"], False),
        ({"goal": "min"}, 0.1, ["<0.1", "0.2"], ["<0.1", 0.2], True),
        ({"goal": "max"}, 400, [">500", "450"], [">500", 450], True),
        ({"goal": "max", "at_most": 500}, 480, [">500", "450"], [450], False),
        ({"goal": 0.06}, 0.02, ["<0.1", "0.09"], [0.09, "<0.1"], False),
    ],
)
def test_a_limit_counts_only_for_what_it_promises(
    make, objective, target, results, best, has_stopped
):
    campaign = make(objectives={"y": objective}, stop={"target": target})
    campaign.ingest(earlier(len(results)).assign(y=results))
    status = campaign.status()
    assert [x["results"]["y"] for x in status["best"]][: len(best)] == best
    assert bool(status["stop_reason"]) == has_stopped
    assert "n.d." not in [x["results"]["y"] for x in status["best"]]


def test_undetected_trains_no_higher_than_the_worst_result(make):
    campaign = make()
    campaign.ingest(earlier(3).assign(y=["-3", "n.d.", "-1"]))
    assert list(campaign.history().values["y"]) == [-3, -3, -1]


@pytest.fixture
def held(make):
    """An automatic campaign, in which the first result of batch 1 was typed a hundredfold."""
    campaign = make(batch={"size": 4, "approval": "auto"})
    campaign.ingest(earlier(30))
    campaign.step()
    running = rows(campaign, "running")
    results = running[["sample_id"]].assign(y=truth(running))
    campaign.ingest(results.assign(y=results["y"] * [100, 1, 1, 1]))
    campaign.step()
    status = campaign.status()
    assert status["waiting_on"] == "approval" and running["sample_id"][0] in status["message"]
    return campaign, results


def test_a_wild_result_holds_automatic_approval_until_it_is_corrected(held):
    campaign, results = held
    misled = rows(campaign, "proposed")
    campaign.ingest(results, changed="correction")
    campaign.step()
    running = rows(campaign, "running")
    assert len(running) == 4 and set(running["sample_id"]).isdisjoint(misled["sample_id"])
    assert running["y_high"].max() < 50


def test_a_person_can_accept_a_wild_result_for_good(held):
    campaign, _ = held
    campaign.approve(by="tester")
    campaign.step()
    running = rows(campaign, "running")
    campaign.ingest(running[["sample_id"]].assign(y=running["y_pred"]))
    campaign.step()
    assert set(rows(campaign, "running")["cycle"]) == {3}


@pytest.fixture
def replayed(make, tmp_path):
    earlier(40).to_csv(tmp_path / "pool.csv", index=False)
    return make(
        objectives={"y": {"goal": "max", "range": [0, 1e4]}},
        space={"kind": "table", "file": "../pool.csv", "elements": ELEMENTS},
        instrument={"kind": "replay"},
        batch={"size": 4, "approval": "auto"},
    )


def test_an_instruments_results_are_checked_and_never_held(replayed, monkeypatch):
    replayed.ingest(earlier(15))
    replayed.step()
    answers = iter([9000, -1, float("nan"), 5])
    monkeypatch.setattr(ReplayInstrument, "collect", lambda *_: Outcome({"y": next(answers)}))
    replayed.step()
    first = replayed.samples().query("cycle == 1")
    assert list(first["status"]) == ["measured", "failed", "failed", "measured"]
    assert "outside its range" in first["note"].iloc[1]
    assert set(rows(replayed, "running")["cycle"]) == {2}


def test_an_open_campaign_sees_an_edit_to_a_file_that_its_settings_name(replayed, tmp_path):
    assert replayed.status()["candidates"] == 40
    earlier(25).to_csv(tmp_path / "pool.csv", index=False)
    assert replayed.status()["candidates"] == 25


@pytest.mark.parametrize(
    "space", [{"constraints": {"ban": ["Ni", "Co"]}}, {"elements": ["Fe", "Mn"]}]
)
def test_an_approved_batch_is_judged_again_after_an_edit(make, space):
    campaign = make()
    campaign.step()
    campaign.approve(by="tester")
    edit(campaign, space=BASE["space"] | space)
    report = campaign.step()
    assert not report.files and "needs approval anew" in report.warnings[0]
    waiting = rows(campaign, "proposed")
    assert len(waiting) == 4 and not waiting[["Ni", "Co"]].any(axis=None)
    with pytest.raises(StateError, match="was changed by catloop"):
        campaign.approve(by="tester")


def test_a_script_cannot_approve_what_someone_else_has_changed(make):
    campaign = make()
    campaign.step()
    campaign.amend(strike=["0002"], by="script")
    campaign.amend(ban=["Mn"], by="colleague")
    with pytest.raises(StateError, match="changed by colleague"):
        campaign.approve(by="script")
    assert campaign.approve(by="script", seen=campaign.batch()["seen"]) == 1


def test_a_number_that_could_be_the_batch_strikes_nothing(make):
    campaign = make()
    campaign.step()
    assert "--cycle 1" in catloop("reject", campaign.folder, 1, expect=1).stderr
    assert len(rows(campaign, "proposed")) == 4 and rows(campaign, "rejected").empty


def test_bans_are_lifted_together_or_not_at_all(make):
    campaign = make()
    campaign.amend(ban=["Ni"])
    with pytest.raises(StateError, match='"Fe" is not banned'):
        campaign.lift_ban("Ni", "Fe")
    assert campaign.status()["banned"] == ["Ni"]


def test_ingested_values_do_not_join_computed_ones_unasked(make):
    campaign = make(space=ALLOYS, instrument=EMT, batch={"size": 2, "approval": "auto"})
    campaign.step()
    campaign.collect()
    measured = pd.DataFrame({"Cu": [0.3], "Ag": [0.7], "y": [5.0]})
    with pytest.raises(DataError, match="accept_ingested"):
        campaign.ingest(measured)
    edit(campaign, instrument={})
    with pytest.raises(StateError, match="were computed"):
        campaign.step()
    edit(campaign, instrument=EMT | {"accept_ingested": True})
    assert campaign.ingest(measured).earlier == 1


def test_a_lab_campaign_does_not_go_on_by_computing(make):
    campaign = make(space=ALLOYS)
    campaign.ingest(start_batch(campaign)[["sample_id"]].assign(y=1.0))
    edit(campaign, instrument=EMT)
    with pytest.raises(StateError, match="were not computed"):
        campaign.step()


def test_computed_energies_are_not_labelled_with_another_unit(make):
    campaign = make(space=ALLOYS, instrument=EMT, objectives={"y": {"goal": "min", "unit": "meV"}})
    with pytest.raises(StateError, match="in eV, not meV"):
        campaign.step()


def test_a_result_by_sample_id_keeps_its_structure(make, tmp_path):
    atoms = '2\nLattice="3 0 0 0 3 0 0 0 3" name={0}O\n{0} 0 0 0\nO 1.5 1.5 1.5\n'
    text_file(tmp_path, "".join(map(atoms.format, ["Mg", "Zn", "Ni"])), "oxides.extxyz")
    campaign = make(space={"kind": "structures", "file": "../oxides.extxyz"}, batch={"size": 2})
    campaign.ingest(start_batch(campaign)[["sample_id"]].assign(y=[1.5, 2.5]))
    history = campaign.history()
    assert [bool(history.made(sample).structure) for sample in history.measured] == [True, True]

    sample = history.measured[0]  # release 0.1.0 kept only its composition
    with campaign.setup.store.write() as transaction:
        stripped = transaction.snapshot.remember(Candidate.of(history.made(sample).composition))
        transaction.change([transaction.snapshot.samples[sample.id]], actual_id=stripped)
    campaign.ingest(rows(campaign, "measured")[["sample_id", "y"]], changed="correction")
    assert campaign.history().measured[0].actual_id == sample.actual_id


def test_what_cannot_be_made_is_not_proposed(make, tmp_path):
    text_file(tmp_path, "element,formula\nNi,Ni(NO3)2*6H2O\nFe,Fe(NO3)3*9H2O\n", "salts.csv")
    recipe = {"precursors": "../salts.csv", "total_mmol": 0.5, "volume_ul": 1000}
    campaign = make(instrument={"recipe": recipe})
    assert not start_batch(campaign)[["Co", "Mn"]].any(axis=None)
