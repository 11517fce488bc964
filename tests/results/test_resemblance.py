"""No objective is lost under a longer heading, and no row is read in a unit that it denies."""

import pytest

from catloop.chemistry.units import converts
from catloop.errors import DataError
from tests.reading import findings, problems, read, workbook

TWO = {"T90": {"goal": "min", "unit": "°C"}, "conversion": {"at_least": 60, "unit": "%"}}
ACTIVITY = {"mass_activity": {"goal": "max", "unit": "A/g"}}


@pytest.mark.parametrize("heading", ["T90 aged (K)", "T90_fresh", "initial T 90", "T90 loss (°C)"])
def test_a_heading_like_an_objective_needs_a_word(heading):
    text = f"Ni,conversion,{heading}\n1,70,300\n"
    with pytest.raises(DataError, match=r"T90 has no column.*columns.*ignore"):
        findings(text, objectives=TWO)
    assert read(text, objectives=TWO, ignore=[heading]) == ["Ni1: 70"]
    assert len(read(text, objectives=TWO, columns={"T90": heading})[0].split()) == 3


@pytest.mark.parametrize("heading", ["Conv.", "convertion", "CO conversion (%)"])
def test_so_does_an_abbreviation_or_a_product(heading):
    with pytest.raises(DataError, match="conversion has no column"):
        findings(f"Ni,T90,{heading}\n1,300,70\n", objectives=TWO)


@pytest.mark.parametrize("heading", ["T50 (°C)", "T90 predicted", "T90 shift (%)", "T900"])
def test_a_file_may_lack_an_objective(heading):
    assert read(f"Ni,conversion,{heading}\n1,70,3\n", objectives=TWO) == ["Ni1: 70"]


def test_harmless_words_are_passed_over_aloud():
    text = "Ni,Drying temperature (K),Drying time (h),OER mass activity (A/mg)\n1,373.15,2,3\n"
    drying = {"drying": {"from": 50, "to": 150, "unit": "°C"}}
    found = findings(text, objectives=ACTIVITY, conditions=drying)
    assert found.entries[0].measurements[0][1].value == 3000
    assert "100" in str(found.entries[0].candidate())
    assert "Drying temperature (K) as drying" in " ".join(found.notes)
    assert read("Ni,T90% (°C),conversion\n1,300,70\n", objectives=TWO) == ["Ni1: 300 70"]


def test_advice_names_only_a_column_that_fits():
    text = "Ni,mass activity (SD),mass activity loss (%),j (A/mg)\n1,1,2,3\n"
    with pytest.raises(DataError, match=r'If "j \(A/mg\)" is that') as error:
        findings(text, objectives=ACTIVITY)
    assert "loss" not in str(error.value)


@pytest.mark.parametrize("note", ["mV", "value in mV", "310 mV", "repeat (mV)"])
def test_a_unit_in_a_note_is_a_problem_of_its_row(note):
    text = f"Ni,y (V),Comment\n1,0.3,held at 50 mV\n2,310,{note}\n3,320 mV,{note}\n"
    [problem] = findings(text, unit="V").problems
    assert problem.row == 3
    assert '"310 mV"' in problem.cause


def test_a_fraction_among_percentages():
    def as_percent(book):
        book["a"]["B2"].number_format = "0%"

    book = workbook(as_percent, a=[["Ni", "y (%)"], [1, 0.7], [2, 0.65]])
    assert '"65%"' in problems(book, unit="%")
    assert '"65%"' in problems("Ni,y\n1,70%\n2,0.65\n", unit="%")
    assert read("Ni,y\n1,0.7%\n2,0.65\n", unit="%") == ["Ni1: 0.7", "Ni2: 0.65"]


def test_a_column_of_fractions_needs_a_word():
    text = "Ni,conversion\n1,0.7\n"
    with pytest.raises(DataError, match='"fraction"'):
        findings(text, objectives=TWO)
    assert read(text, objectives=TWO, units={"conversion": "fraction"}) == ["Ni1: 70"]
    assert read(text, objectives=TWO, units={"conversion": "%"}) == ["Ni1: 0.7"]
    assert read("Ni,conversion (fraction)\n1,0.7\n", objectives=TWO) == ["Ni1: 70"]


@pytest.mark.parametrize(
    "heading", ["y (A/mgIr)", "y (A mgIr-1)", "y (A/mg_Ir)", "y (A mg⁻¹ Ir)", "y_A_mg_Ir"]
)
def test_a_unit_may_say_what_is_weighed(heading):
    assert read(f"Ni,{heading}\n1,2\n", unit="A/g") == ["Ni1: 2000"]


@pytest.mark.parametrize(
    ("unit", "wanted"),
    [("A/mgIr", "A/gRu"), ("A/mgIr", "A/gcat"), ("mol/gNi/h", "mol/g/h"), ("J/g K", "J/g")],
)
def test_but_not_another_thing(unit, wanted):
    assert not converts(unit, wanted)
    assert not converts(wanted, unit)


@pytest.mark.parametrize("heading", ["y (0.5C; Ah/g)", "y (Ah/g, C/20)", "y at 1C (Ah/g)"])
def test_a_c_rate_is_a_condition(heading):
    assert read(f"Ni\t{heading}\n1\t2\n", unit="mAh/g") == ["Ni1: 2000"]


def test_ppm_beside_weight_percent_is_by_mass():
    space = {"kind": "combinations", "elements": ["Ni", "K"], "slots": 2}
    expected = read("Ni (wt%),K (wt%),y\n5,0.02,3\n", space=space)
    assert read("Ni (wt%),K (ppm),y\n5,200,3\n", space=space) == expected
    with pytest.raises(DataError, match="ppm of weight or of moles"):
        findings("Ni,K (ppm),y\n5,200,3\n", space=space)
