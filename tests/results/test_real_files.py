"""Public files from laboratories: each is read rightly, or refused with its cause."""

import pandas as pd
import pytest

from catloop.errors import DataError
from tests.support import open_campaign, rows, shared, start_batch


@pytest.fixture(scope="module")
def plate(tmp_path_factory):
    campaign = open_campaign(
        tmp_path_factory.mktemp("plate"), batch={"size": 96}, instrument={"layout": 96}
    )
    start_batch(campaign)
    return campaign


@pytest.mark.parametrize(
    ("name", "mapping", "expected"),
    [
        ("bmg_mars_384_abs.csv", {"grid": "y"}, {"A1": 0.031, "C2": 2.496, "H6": 0.106}),
        ("envision_A450.csv", {"read": 2}, {"A1": 0.3, "H12": 0.13}),
        ("gen5_abs450_overflow.txt", {"grid": "y"}, {"A1": 2.1, "H12": 2.5}),
        ("gen5_stdcurve.txt", {"read": 4}, {"A1": 3.336, "C12": 0.754}),
        (
            "tecan_magellan_OD.xlsx",
            {"columns": {"position": "Well positions", "y": "Raw data"}},
            {"A1": 0.1462, "H12": 0.0461},
        ),
    ],
)
def test_plate_readers(plate, tmp_path, name, mapping, expected):
    plate.backup(tmp_path / "copy")
    campaign = type(plate).open(tmp_path / "copy")
    campaign.ingest(shared(f"lab_files/plate_reader/{name}"), mapping=mapping)
    found = campaign.samples().set_index("position")
    assert found.loc[list(expected), "y"].to_dict() == expected
    if "overflow" in name:
        assert tuple(found.loc["A8", ["status", "y_qualifier"]]) == ("failed", "invalid")
        assert found.loc["D12", "status"] == "running"


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("plate_reader/envision_A450.csv", "holds 4 grids"),
        ("plate_reader/gen5_stdcurve.txt", "holds 5 grids.*Blank 630nmAbsRead"),
        ("plate_reader/softmax_endpoint.txt", 'no column "y"'),
        ("gc/inficon_fusion_export.csv", 'no column "y"'),
        ("hplc/agilent_sequence_report.csv", 'no column "y"'),
        ("hplc/agilent_sequence_report.xlsx", 'no column "y"'),
        ("liquid_handler/echo_picklist.csv", 'no column "y"'),
        ("liquid_handler/echo_partial_transfer_report.csv", 'no column "y"'),
    ],
)
def test_other_files_are_refused(plate, name, cause):
    with pytest.raises(DataError, match=cause):
        plate.ingest(shared(f"lab_files/{name}"))
    assert plate.status()["measured"] == 0


def test_each_catalyst_counts_with_its_best_of_216_conditions(make):
    path = shared("ocm_nguyen2020/ocm_htp.csv")
    frame = pd.read_csv(path)
    campaign = make(
        objectives={"C2y": {"goal": "max", "reduce": "max"}},
        space={
            "kind": "mixtures",
            "elements": ["Mn", "Na", "W"],
            "conditions": {"Support": sorted(set(frame["Support "].dropna()))},
        },
        results={
            "slots": ["M1", "M2", "M3"],
            "amounts": ["M1_mol%", "M2_mol%", "M3_mol%"],
            "basis": "mol%",
            "allow": sorted(set(frame[["M1", "M2", "M3"]].stack().dropna())),
            "conditions": ["Temp", "Total_flow", "Ar_flow", "CH4/O2"],
        },
    )
    campaign.ingest(path)
    best = frame.groupby(["Name", "M1_mol%"])["C2y"].max()  # six names have two compositions
    assert sorted(rows(campaign, "measured")["C2y"]) == sorted(best)
    assert campaign.ingest(frame.sample(frac=1, random_state=0)).known == 65


@pytest.mark.parametrize(("name", "count"), [("OCM", 171), ("ETB", 177), ("TWC", 51)])
def test_the_papers_files_are_read_as_they_stand(make, name, count):
    path = shared(f"afe/{name}_dataset.csv")
    frame = pd.read_csv(path)
    _, *elements, objective = frame
    campaign = make(
        objectives={objective: {"goal": "max"}},
        space={"kind": "combinations", "elements": elements},
    )
    assert campaign.ingest(path).earlier == count
    assert campaign.samples()[[*elements, objective]].to_numpy() == pytest.approx(
        frame.iloc[:, 1:].to_numpy()
    )
