"""Columns and rows that change what a result means, although no setting names them."""

import pytest

from catloop.errors import DataError
from tests.reading import MIXTURES, findings, problems, read, settings

GRID = ",1,2,3\nA,0.11,0.52,0.33\nB,0.24,0.15,0.66\n"


def replicates(heading, *cells):
    return f"Ni;{heading};y\n" + "".join(f"1;{cell};{y}\n" for y, cell in enumerate(cells, 3))


@pytest.mark.parametrize(
    "text",
    [
        "Ni (wt%),Fe2O3 (wt%),y\n5,2,3\n",
        "Ni,Co3O4,y\n1,1,3\n",
        "Ni,CuO loading,y\n1,1,3\n",
        "Ni,Fe,γ-Fe₂O₃,y\n1,1,0,3\n1,0,1,4\n",
        "catalyst,MnO2 (wt%),y\nNi-Fe,4,3\n",
    ],
)
def test_a_compound_of_an_element_is_not_dropped(text):
    with pytest.raises(DataError, match="would be recorded with no"):
        findings(text)


def test_products_supports_and_phases_are_harmless():
    assert read("catalyst,CO2 (%),CH4,y\nNi-Fe,4,5,3\n") == ["Ni1 Fe1: 3"]
    assert read("Ni,Al2O3 (wt%),NiO (%),CuO size (nm),y\n1,95,40,7,3\n") == ["Ni1: 3"]


@pytest.mark.parametrize(
    "column",
    [
        ("species", "EtOH", "CO", "C2H4"),
        ("analyte", "CO", "CO2"),
        ("j (mA/cm2)", "20", "500"),
        ("Ru (mol%) added", "1", "2"),
        ("equiv", "1", "2"),
        ("Dauer", "30", "120", "240"),
        ("stirring", "730", "730", "1460", "1460"),
        ("additive", "", "LiCl"),
        ("substrate", "1a", "1b"),
        ("Lampe", "none", "UV"),
        ("sample state", "fresh", "spent"),
        ("scan rate (mV/s)", "5", "50"),
        ("Temp", "", "300", "400"),
    ],
)
def test_rows_that_differ_in_a_setting_are_no_replicates(column):
    with pytest.raises(DataError, match="may not be replicates"):
        findings(replicates(*column))
    assert len(read(replicates(*column), ignore=column[0])) == len(column) - 1


@pytest.mark.parametrize(
    "column",
    [
        ("Messung", "1", "2", "3"),
        ("run", "10", "20"),
        ("Tag", "03.02.2026", "04.02.2026"),
        ("operator", "Ana", "Bo"),
        ("BET area (m2/g)", "100", "150"),
        ("mass (mg)", "50.2", "49.7"),
        ("d (nm)", "4", "5", "6", "7", "8", "5"),
        ("Kennung", "KM-101", "KM-107"),
        ("name", "NiFe-a", "NiFe-b"),
        ("spot", "A1", "B7"),
        ("what happened", "the pump stalled for a while", "fine"),
        ("QC", "pass", "ok"),
    ],
)
def test_replicates_may_differ_in_labels_and_readings(column):
    text = replicates(*column).replace("Ni;", "Cu;", 1)
    assert len(read(text, decimal=".")) == len(column) - 1


@pytest.mark.parametrize(
    "summary",
    [
        "Mittelwert;1;12\nStabw;1;2,65\n",
        "moyenne;1;12\nécart-type;0;2,16\nplus petit;1;10\nerreur;;1,53\n",
        "Spridning;1;2,65\nmean;1;12\n",
        "keskiarvo;1;12\nhajonta;1;2,65\nVK;1;22,0\n",
    ],
)
def test_statistics_are_summaries_in_any_language(summary):
    text = f"run;Ni;y\n1;1;10\n2;1;11\n3;1;15\n{summary}4;2;7\n"
    assert read(text) == ["Ni1: 10", "Ni1: 11", "Ni1: 15", "Ni2: 7"]


def test_a_replicate_that_equals_a_statistic_stays():
    assert len(read("run;Ni;y\n1;1;10\n2;1;14\nagain;1;14\nmean;1;12,67\n")) == 3


@pytest.mark.parametrize("name", ["NiFeCo811", "CuNi30", "(NiFe)0.9Co0.1", "Mn(NiFe)2"])
def test_shorthand_is_refused(name):
    assert "Give every element" in problems(f"catalyst,y\n{name},3\n", space=MIXTURES)


@pytest.mark.parametrize("name", ["NiO/CuO 70/30", "Ni/Fe2O3", "Ni/SiO2 10/90", "NiFe 70"])
def test_leaving_out_elements_or_numbers_is_never_advised(name):
    found = problems(f"catalyst,y\n{name},3\n", space=MIXTURES)
    assert found
    assert "leave_out" not in found


@pytest.mark.parametrize(
    "name", ["NiFe 75:25", "Ni:Fe = 3:1", "Ni-Fe (3:1)", "Ni3Fe/TiO2", "(Ni0.75Fe0.25)0.9"]
)
def test_plain_ratios_and_stated_supports_are_read(name):
    text = f"catalyst,support,y\n{name},TiO2,3\n"
    [entry] = findings(text, space=MIXTURES, conditions={"support": ["TiO2", "C"]}).entries
    assert entry.amounts == pytest.approx({"Ni": 0.75, "Fe": 0.25})


def test_a_ratio_gives_no_loadings():
    assert "ratio" in problems("catalyst,y\nNiFe 75:25,3\n")


@pytest.mark.parametrize(
    ("heading", "bad", "good"),
    [
        ("is_valid", "FALSE", "TRUE"),
        ("Outlier?", "1", "0"),
        ("excluded", "leak", ""),
        ("use", "", "x"),
        ("Befund", "verworfen", "gut"),
        ("notes", "do not use: leak", "fine"),
    ],
)
def test_a_rejected_row_needs_the_users_word(heading, bad, good):
    text = f"Ni,{heading},y\n1,{bad},3\n2,{good},4\n"
    found = findings(text)
    assert [problem.row for problem in found.problems] == [2]
    assert [entry.row for entry in found.entries] == [3]
    assert len(read(text, ignore=heading)) == 2


@pytest.mark.parametrize("header", ["Ni,,y", "Ni,sign,y", "Ni,y_qualifier,y"])
def test_a_sign_in_its_own_column_makes_a_limit(header):
    assert read(f"{header}\n1,<,3\n2,,4\n3,>,5\n") == ["Ni1: <3", "Ni2: 4", "Ni3: >5"]


def test_a_sign_between_two_values_is_refused():
    with pytest.raises(DataError, match="y_qualifier"):
        findings("Ni,y,sign,leaching\n1,3,<,0.1\n")


def test_a_pools_repeated_header_is_no_candidate(tmp_path):
    pool = {"kind": "table", "file": "pool.csv"}
    (tmp_path / "pool.csv").write_text("acid,salt\nHCl,KBr\nAcid,Salt\nHBr,KI\n")
    conditions = settings(pool, folder=tmp_path)[1].schema.conditions
    assert conditions["acid"].named_values == ("HBr", "HCl")
    (tmp_path / "pool.csv").write_text("acid,salt\nHCl,KBr\nsalt,acid\nKI,HBr\n")
    with pytest.raises(DataError, match="could each be the table"):
        settings(pool, folder=tmp_path)


def test_a_signal_is_only_the_objective_that_is_named_so():
    for name in ("y", "fluorescence"):
        with pytest.raises(DataError, match="grid = "):
            findings(f"Absorbance 450 nm\n{GRID}", objectives={name: {"goal": "max"}})
    assert len(read(f"Absorbance 450 nm\n{GRID}", objectives={"OD": {"goal": "max"}})) == 6
