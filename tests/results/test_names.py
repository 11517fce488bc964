"""Levels, typed candidates and the columns of a table space."""

import pandas as pd
import pytest

from catloop.agents.models.transfer import Transfer
from catloop.errors import DataError, SpecError
from catloop.results.files import candidates_in
from catloop.results.source import read_source
from tests.reading import MIXTURES, SLOTS, problems, read, settings, source, workbook
from tests.support import start_batch

LEVELS = {"x": ["none", 0.5, 1.0, "-20C", "sol-gel", "Al2O3", "1:2", "1-2"]}


@pytest.mark.parametrize(
    ("cell", "level"),
    [
        *[("1", "1.0"), ("0,50", "0.5"), ("None", "none"), ("−20 C", "-20C")],
        *[("Sol gel", "sol-gel"), ("Al₂O₃", "Al2O3"), ("AL2O3", "Al2O3")],
    ],
)
def test_a_level_is_found_however_it_is_spelled(cell, level):
    assert read(f"Ni;x;y\n1;{cell};3\n", conditions=LEVELS) == [f"Ni1, x={level}: 3"]


@pytest.mark.parametrize(
    ("cell", "near"), [("20C", "-20C"), ("Al203", "Al2O3"), ("12", "1-2"), ("01:02:00", "1:2")]
)
def test_an_unknown_level_needs_the_users_word(cell, near):
    text = f"Ni,x,y\n1,{cell},3\n"
    found = problems(text, conditions=LEVELS)
    assert f'allow = ["{cell}"]' in found and near[0] in found
    assert read(text, conditions=LEVELS, allow=cell) == [f"Ni1, x={cell}: 3"]


@pytest.mark.parametrize("text", ["Ni,W\n1,1\n", "catalyst\nNi-W\n"])
def test_predictions_may_be_asked_for_an_element_outside_the_space(text):
    assert list(map(str, source(text).candidates(*settings()))) == ["Ni1 W1"]


@pytest.mark.parametrize(
    ("text", "space", "expected"),
    [
        ("Ni-Fe", SLOTS, "Ni1 Fe1"),
        ("Ni2", SLOTS, "Ni2"),
        ("Ni-Cd", SLOTS, "Ni1 Cd1"),
        ("Ni8Fe4 mmol/g", SLOTS, "Ni8 Fe4"),
        ("Ni0.3 (mmol/g)", SLOTS, "Ni0.3"),
        ("Ni5 wt%", SLOTS, "Ni0.8967"),
        ("Ni5 (wt%)", SLOTS, "Ni0.8967"),
        ("5 wt% Ni", SLOTS, "Ni0.8967"),
        ("Ni5; basis = wt%", SLOTS, "Ni0.8967"),
        ("Ni0.55Fe0.45", MIXTURES, "Ni0.55 Fe0.45"),
        ("Ni55Fe45 mol%", MIXTURES, "Ni0.55 Fe0.45"),
    ],
)
def test_typed_candidates(text, space, expected):
    assert list(map(str, candidates_in([text], *settings(space)))) == [expected]


@pytest.mark.parametrize(
    ("text", "space", "cause"),
    [
        ("Ni8Fe4", SLOTS, "need their unit"),
        ("Ni0.5", SLOTS, "need their unit"),
        ("Ni8Fe4", SLOTS | {"amount": 0.4}, "Write their unit"),
        ("Ni8Fe4", MIXTURES, "need their unit"),
        ("Ni8Fe4 wt%", MIXTURES, "total would be lost"),
        ("Ni; colour = red", SLOTS, "not an input"),
    ],
)
def test_typed_candidates_that_are_unclear(text, space, cause):
    with pytest.raises(DataError, match=cause):
        candidates_in([text], *settings(space))


def test_a_typed_condition_is_converted():
    heat = {"T": {"values": [300], "unit": "°C"}}
    [candidate] = candidates_in(["Ni; T = 573.15 K"], *settings(conditions=heat))
    assert candidate.conditions == {"T": 300}


@pytest.fixture
def pool(tmp_path):
    def build(content, conditions=None, **keys):
        (tmp_path / "pool").write_bytes(content.encode() if isinstance(content, str) else content)
        space = {"kind": "table", "file": "pool"} | keys
        return settings(space, conditions=conditions, folder=tmp_path)

    return build


def listed(spec_and_space):
    return list(map(str, spec_and_space[1].overview().candidates()))


@pytest.mark.parametrize(
    ("text", "keys", "expected"),
    [
        ("ID,T,Remarks\nc1,80,\nc2,90,cloudy\n", {}, ["T=80", "T=90"]),
        ("No.,T\n1,80\n2,90\n3,90\n", {}, ["T=80", "T=90"]),
        ("ID\nL1\nL2\n", {}, ["ID=L1", "ID=L2"]),
        ("ID,T\nL1,80\nL2,80\n", {"names": ["ID"]}, ["ID=L1, T=80", "ID=L2, T=80"]),
        ("s\nWater\nwater\nWater \nCO\nCo\n", {}, ["s=Water", "s=CO", "s=Co"]),
        ("s\nc1ccccc1\nC1CCCCC1\n", {}, ["s=c1ccccc1", "s=C1CCCCC1"]),
        ("g\n304\n316\n316L\n", {"names": ["g"]}, ["g=304", "g=316", "g=316L"]),
        ("g\n304\n316l\n", {"conditions": {"g": ["304", "316L"]}}, ["g=304", "g=316L"]),
        ("T (K)\n573.15\n", {"conditions": {"T": {"values": [300], "unit": "°C"}}}, ["T=300"]),
        ("m,T\nwet,80\nSD,80\nSD,90\n", {}, ["m=wet, T=80", "m=SD, T=80", "m=SD, T=90"]),
        ("m,T\nwet,80\ndry,90\nAverage,85\n", {}, ["m=wet, T=80", "m=dry, T=90"]),
        ("Ni (wt%)\n5\n", {"elements": ["Ni"], "basis": "mmol/g"}, ["Ni0.8967"]),
        ("T;p\n1,234;1\n", {"decimal": ","}, ["T=1.234, p=1"]),
        (",a,b\n0,wet,hot\n1,dry,hot\n", {}, ["a=wet, b=hot", "a=dry, b=hot"]),
        (workbook(A=[["T"], [1]], B=[["T"], [1.234]]), {"sheet": "B"}, ["T=1.234"]),
    ],
    ids=range(15),
)
def test_pools(pool, text, keys, expected):
    assert listed(pool(text, **keys)) == expected


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("g\n304\n316\n316L\n", r'names = \["g"\]'),
        ("ID,T\nL1,80\nL2,80\n", r'names = \["ID"\].*labels = \["ID"\]'),
        ("T;p\n1,234;1\n", r"\[space\] decimal"),
        ("T,p\n1,2\n\nMore\nT,p\n3,4\n", "could each be the table"),
    ],
)
def test_pools_that_are_unclear(pool, text, advice):
    with pytest.raises(DataError, match=advice):
        pool(text)


def test_labels_are_shown_and_never_modelled(pool):
    _, space = pool("supplier,T,Remarks\nAcme,80,cloudy\nBolt,90,\n", labels=["supplier"])
    assert list(space.schema.conditions) == ["T"]
    assert space.materials.labels == ("supplier", "Remarks")
    assert space.materials.labels_of(space.overview().candidates()[0]) == ["Acme", "cloudy"]


def test_results_meet_a_pool_whose_headings_hold_units(pool):
    [entry] = source("T (K),y\n353.15,3\n").results(*pool("T (°C)\n80\n90\n")).entries
    assert entry.conditions == {"T (°C)": 80}


def test_a_table_of_descriptors_that_nothing_would_use_is_refused(make, tmp_path):
    (tmp_path / "pool.csv").write_text("ligand,T\nL1,80\nL2,80\n")
    (tmp_path / "cones.csv").write_text("ligand,cone\nL1,110\nL2,150\n")
    agent = {"model": "afe", "afe": {"table": "../cones.csv"}}
    with pytest.raises(SpecError, match="would not be used"):
        make(space={"kind": "table", "file": "../pool.csv"}, agent=agent).step()


def test_a_pools_labels_go_onto_the_sample_sheet_which_comes_back_as_it_is(make, tmp_path):
    lines = "".join(f"P-{n},{300 + n},average\n" for n in range(6))
    (tmp_path / "pool.csv").write_text(f"ID,T,Remarks\n{lines}")
    campaign = make(space={"kind": "table", "file": "../pool.csv"})
    start_batch(campaign)
    sheet = pd.read_csv(*campaign.folder.glob("outbox/*.csv"))
    assert list(sheet["ID"]) == [f"P-{heat - 300}" for heat in sheet["T"]]
    assert campaign.ingest(sheet.assign(y=[1, 2, 3, 4])).updated == 4
    assert sorted(campaign.samples()["ID"]) == sorted(sheet["ID"])
    assert campaign.ingest(campaign.samples()).known == 4


def test_a_transfer_source_by_weight_becomes_mole_fractions(tmp_path):
    (tmp_path / "old.csv").write_text("Cu (wt%),Zr (wt%),gap\n6.3546,9.1224,2\n")
    points, _ = read_source(Transfer(file="old.csv", property="gap"), ("Cu", "Zr"), tmp_path)
    assert points.amounts[0] == pytest.approx([0.5, 0.5], abs=1e-4)
