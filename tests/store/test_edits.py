"""An edit of campaign.toml converts the record, or is refused with nothing changed."""

import json

import pandas as pd
import pytest

from catloop import Campaign
from catloop.errors import SpecError
from catloop.measurement import BELOW, Measurement
from catloop.spaces.candidate import Candidate
from catloop.store.transaction import NewMeasurement, NewSample
from tests.support import BASE, earlier, edit, finish_batch, rows, start_batch, text_file

CELSIUS = {"values": [300, 400], "unit": "°C"}
KELVIN = {"values": [573.15, 673.15], "unit": "K"}


def objective(name="y", **keys):
    return {"objectives": {name: {"goal": "max"} | keys}}


def conditions(**declared):
    return {"space": BASE["space"] | {"conditions": declared}}


@pytest.fixture
def campaign(make):
    campaign = make(**objective(unit="mmol/h"), **conditions(T=CELSIUS, gas=["air", "argon"]))
    campaign.ingest(earlier(12).assign(T=[300, 400] * 6, gas="air"))
    return campaign


def edited(campaign, **sections):
    edit(campaign, **sections)
    campaign.collect()  # records the settings
    return campaign.samples()


def stored(campaign, query):
    with campaign.setup.store.connect() as connection:
        return connection.exec_driver_sql(query).all()


def test_a_new_unit_converts_values_and_predictions_but_not_the_originals(make_on_each_store):
    campaign = make_on_each_store(**objective(unit="mmol/h"))
    campaign.ingest(earlier(12))
    finish_batch(campaign)
    columns = ["y", "y_pred", "y_std", "y_low", "y_high"]
    before, query = campaign.samples()[columns], "SELECT value, unit FROM measurement ORDER BY id"
    originals = stored(campaign, query)
    pd.testing.assert_frame_equal(
        edited(campaign, **objective(unit="umol/h"))[columns], before * 1000
    )
    campaign.ingest(pd.DataFrame({"Mn": [1.0], "y": [1500]}))
    assert list(edited(campaign, **objective(unit="mmol/h"))["y"]) == [*before["y"], 1.5]
    assert stored(campaign, query) == [*originals, (1500, "umol/h")]


def test_limits_take_an_offset_and_spreads_do_not(make):
    campaign = make(**objective(unit="°C"))
    sample = NewSample(Candidate.of({"Ni": 1}), "earlier", "", "measured")
    sample.predictions["y"], sample.member_predictions["y"] = (100, 10, 0, 200), {"gp": 50}
    with campaign.setup.store.write() as transaction:
        campaign.setup.record_settings(transaction)
        transaction.add_samples([sample])
        values = [Measurement("y", 100, BELOW, uncertainty=5), Measurement("y", None, BELOW)]
        transaction.add_measurements(NewMeasurement(1, each) for each in values)
    edit(campaign, **objective("t50", unit="°F", was="y"))
    found = campaign.history().snapshot.samples[1]
    limit, blank = Measurement("t50", 212, BELOW, uncertainty=9), Measurement("t50", None, BELOW)
    assert found.measurements == [limit, blank]
    assert found.predictions == {"t50": (212, 18, 32, 392)}
    assert found.member_predictions == {"t50": {"gp": 122}}


def test_a_first_unit_labels_and_a_second_converts(make):
    campaign = make(**conditions(T=[300, 400]))
    campaign.ingest(given := earlier(3).assign(T=300))
    labelled = edited(campaign, **objective(unit="V"), **conditions(T=CELSIUS))
    assert list(labelled["y"]) == list(given["y"]) and set(labelled["T"]) == {300}
    converted = edited(campaign, **objective(unit="mV"), **conditions(T=KELVIN))
    assert list(converted["y"]) == pytest.approx(list(given["y"] * 1000))
    assert set(converted["T"]) == {573.15}


def test_renames_chain_and_was_can_go(campaign):
    values = list(campaign.samples()["y"])
    for name, was in [("rate", "y"), ("speed", "rate"), ("flux", "y"), ("y", "flux"), ("z", "y")]:
        edit(campaign, **objective(name, unit="mmol/h", was=was))
        assert list(campaign.samples()[name]) == values
        edit(campaign, **objective(name, unit="mmol/h"))
        assert list(campaign.samples()[name]) == values
    campaign.step()
    assert rows(campaign, "proposed")["z_pred"].notna().all()


def test_an_old_name_used_again_is_a_new_objective(campaign):
    rate = objective("rate", unit="mmol/h", was="y")["objectives"]
    edited(campaign, objectives=rate)
    samples = edited(campaign, objectives=rate | {"y": {"goal": "min", "unit": "eV"}})
    assert samples["rate"].notna().all() and samples["y"].isna().all()


def test_was_also_joins_results_that_an_earlier_rename_split(campaign):
    edited(campaign, objectives={"y": {"goal": "max", "unit": "mmol/h"}, "z": {"goal": "max"}})
    edited(campaign, **objective("z"))
    both = {"z": {"goal": "max"}, "rate": {"goal": "max", "unit": "umol/h"}}
    edited(campaign, objectives=both)
    campaign.ingest(pd.DataFrame({"Mn": [1.0], "T": 300, "gas": "air", "rate": 7}))
    both["rate"]["was"] = "y"
    expected = [*(earlier(12)["y"] * 1000), 7]
    assert list(edited(campaign, objectives=both)["rate"]) == pytest.approx(expected)


def test_converted_candidates_are_those_of_the_space(make):
    campaign = make(**conditions(time={"values": [1 / 3, 1], "unit": "h"}))
    campaign.ingest(earlier(12).assign(time=1 / 3))
    edited(campaign, **conditions(hold={"values": [20, 60], "unit": "min", "was": "time"}))
    history = campaign.history()
    assert all(history.made(x) in campaign.setup.space for x in history.measured)
    assert campaign.ingest(earlier(12).assign(hold=20)).known == 12


def test_equal_numbers_in_two_units_stay_two_candidates(campaign):
    edited(campaign, **conditions(T=KELVIN, gas=["air"]))
    campaign.ingest(earlier(1).assign(T="300 K", gas="air"))
    samples = campaign.samples()
    assert (samples["T"].iloc[0], samples["T"].iloc[-1]) == (573.15, 300)
    units = stored(campaign, "SELECT actual_units FROM sample ORDER BY id")
    assert [json.loads(units[i][0])["conditions"] for i in (0, -1)] == [{"T": "°C"}, {"T": "K"}]


def test_inputs_corrected_after_an_edit_are_not_converted_twice(campaign):
    planned = finish_batch(campaign)["T"][0]
    sample = edited(campaign, **conditions(T=KELVIN, gas=["air"])).iloc[12]
    for more in (10, 20):
        correction = {"sample_id": [sample["sample_id"]], "T": sample["T"] + more, "y": sample["y"]}
        campaign.ingest(pd.DataFrame(correction), changed="correction")
    assert campaign.samples()["T"][12] == pytest.approx(planned + 293.15)
    assert edited(campaign, **conditions(T=CELSIUS, gas=["air"]))["T"][12] == planned + 20
    snapshot = campaign.history().snapshot
    assert snapshot.candidate(snapshot.samples[13].planned_id).conditions["T"] == planned


Y = {"goal": "max", "unit": "mmol/h"}
GAS = ["air", "argon"]


@pytest.mark.parametrize(
    ("sections", "advice"),
    [
        (objective(unit="eV"), "cannot be converted"),
        (objective(unit="furlongs a while"), "not a unit"),
        (objective(), 'unit = "mmol/h" again'),
        (objective("rate", unit="mmol/h"), 'was = "y"'),
        (objective("rate", unit="mmol/h", was="why"), 'was = "y"'),
        (objective("rate", unit="eV", was="y"), "cannot be converted"),
        ({"objectives": {"y": Y, "rate": Y | {"was": "y"}}}, "claims those results too"),
        ({"objectives": {"a": Y | {"was": "y"}, "b": Y | {"was": "y"}}}, "claims those"),
        (conditions(heat=CELSIUS, gas=GAS), 'was = "T"'),
        (conditions(T=CELSIUS | {"unit": "bar"}, gas=GAS), "cannot be converted"),
        (conditions(T=[300, 400], gas=GAS), 'unit = "°C" again'),
        (conditions(T=["hot", "cold"], gas=GAS), "recorded as numbers"),
        (conditions(T=CELSIUS, gas=[1, 2]), "recorded as names"),
        (conditions(gas=GAS), "would pass for replicates"),
        (conditions(T={"values": GAS, "was": "gas"}), "results of its own"),
        ({"space": {"kind": "combinations", "elements": ["Ni", "Fe"]}}, "kind was"),
    ],
)
def test_an_edit_that_changes_the_meaning_is_refused(campaign, sections, advice):
    paths = [campaign.folder / "campaign.toml", campaign.folder / "campaign.db"]
    settings, record = (path.read_bytes() for path in paths)
    edit(campaign, **sections)
    for attempt in (campaign.step, lambda: Campaign.open(campaign.folder)):
        with pytest.raises(SpecError, match=advice):
            attempt()
    assert paths[1].read_bytes() == record
    paths[0].write_bytes(settings)
    assert campaign.samples()["y"].notna().sum() == 12


@pytest.mark.parametrize("change", [{"basis": "mole fraction"}, {"amount": 0.4}])
def test_amounts_keep_their_meaning_once_a_batch_is_out(make, change):
    space = {"kind": "combinations", "elements": ["Ni", "Fe", "Co"], "slots": 2}
    campaign = make(space=space | change)
    campaign.step()
    edited(campaign, space=space)  # nothing has been made yet
    start_batch(campaign)
    with pytest.raises(SpecError, match=rf"\[space\] {next(iter(change))}"):
        edited(campaign, space=space | change)


def test_harmless_edits_pass(campaign):
    values = list(campaign.samples()["y"])
    for sections in (
        {"objectives": {"y": Y, "cost": {"goal": "min", "unit": "g"}}},
        objective("cost", unit="L"),  # which has no results
        objective(unit="mmol / h"),
        conditions(T=CELSIUS | {"values": [500]}, gas=["neon"], flow=[1, 2]),
        conditions(T=CELSIUS),  # all results had one gas
    ):
        samples = edited(campaign, **sections)
    assert list(samples["y"]) == values
    history = campaign.history()
    assert all(history.made(x) in campaign.setup.space for x in history.measured)
    assert set(edited(campaign, **conditions(T=CELSIUS, gas=GAS))["gas"]) == {"air"}


def test_a_tables_column_may_go_unless_it_tells_results_apart(make, tmp_path):
    pool = "size,dose,lot\n1,1,5\n1,2,6\n2,1,7\n"
    (tmp_path / "campaign").mkdir()
    text_file(tmp_path / "campaign", pool, "pool.csv")
    space = {"kind": "table", "file": "pool.csv"}
    campaign = make(space=space)
    campaign.ingest(pd.DataFrame({"size": 1, "dose": [1, 2], "lot": [5, 6], "y": [3, 4]}))
    edited(campaign, space=space | {"ignore": ["lot"]})
    assert len(campaign.history().taken) == 2 and not campaign.history().exhausted
    with pytest.raises(SpecError, match="pass for replicates"):
        edited(campaign, space=space | {"ignore": ["lot", "dose"]})
    edit(campaign, space=space | {"ignore": ["lot"]})
    text_file(campaign.folder, pool.replace("dose", "amount"), "pool.csv")
    with pytest.raises(SpecError, match="old heading"):
        Campaign.open(campaign.folder)


@pytest.mark.parametrize(
    "sections",
    [
        objective(unit="umol/h"),
        objective("rate", unit="mmol/h", was="y"),
        conditions(T=KELVIN, gas=GAS),
    ],
)
def test_names_and_units_stay_while_sheets_are_out(campaign, sections):
    running, path = start_batch(campaign), campaign.folder / "campaign.toml"
    settings = path.read_bytes()
    with pytest.raises(SpecError, match="while batch 1 is out"):
        edited(campaign, **sections)
    path.write_bytes(settings)
    campaign.ingest(running[["sample_id"]].assign(y=1))
    assert len(edited(campaign, **sections)) == 16


def test_a_replay_keeps_its_unit_and_its_answers_hidden(make, tmp_path):
    (tmp_path / "campaign").mkdir()
    earlier(12).to_csv(tmp_path / "campaign/pool.csv", index=False)
    campaign = make(
        **objective(unit="eV"),
        space={"kind": "table", "file": "pool.csv", "elements": BASE["space"]["elements"]},
        instrument={"kind": "replay"},
    )
    start_batch(campaign)
    campaign.collect()
    with pytest.raises(SpecError, match="instrument would go on"):
        edited(campaign, **objective(unit="meV"))
    with pytest.raises(SpecError, match="would now be an input"):
        edited(campaign, **objective("energy", unit="eV", was="y"))


def test_a_process_that_missed_an_edit_still_stores_its_own_unit(campaign):
    earlier_setup = campaign.setup
    edited(campaign, **objective(unit="umol/h"))
    with earlier_setup.store.write() as transaction:
        transaction.add_measurements([NewMeasurement(1, Measurement("y", 2))])
    assert campaign.history().snapshot.samples[1].measurements[-1].value == 2000
