"""A unit counts wherever it stands, and numbers that betray another are not taken as they are."""

import pytest

from catloop.errors import DataError
from tests.reading import findings, problems, read, workbook

HEAT = {"heat": {"from": 300, "to": 450, "unit": "°C"}}
PRESSURE = {"p": {"values": [10, 20, 40], "unit": "bar"}}


@pytest.mark.parametrize(
    ("heading", "unit", "expected"),
    [
        ("y (gEtOH/gcat/h)", "g/kg/h", 2000),
        ("y (g_EtOH kg_cat-1 h-1)", "g/g/h", 0.002),
        ("y (mmol CO2/g/min)", "mmol/g/h", 120),
        ("y @ 50 mA/cm2 (V)", "mV", 2000),
        ("y at 50 mA cm-2 [V]", "mV", 2000),
        ("y (50 mA cm⁻²)", "mV", 2),
        ("y (V, at 50 mA)", "mV", 2000),
        ("y (V) at 50 mA", "mV", 2000),
        ("y_mol_kgcat_h", "mmol/g/min", 0.0333333),
        ("y (barg)", "bar", 3.01325),
        ("y (psig)", "psia", 16.6959),
    ],
)
def test_usual_headings_are_converted(heading, unit, expected):
    [(_, measurement)] = findings(f"Ni;{heading}\n1;2\n", unit=unit).entries[0].measurements
    assert measurement.value == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("heading", "unit", "expected"),
    [
        ("r_mol_gcat_h", "mmol/g/h", 2000),
        ("r_mol_g-1_h-1", "mmol/g/h", 2000),
        ("r_mol_per_g_per_h", "mmol/g/h", 2000),
        ("r_g_EtOH_g_cat_h", "g/kg/h", 2000),
        ("E (V) in KOH", "mV", 2000),
        ("E_V_corrected", "mV", 2000),
        ("E_at_10mA_V", "mV", 2000),
        ("E_V (run 2)", "mV", 2000),
        ("E at 10 mA", "mV", 2),
        ("E (corrected)", "mV", 2),
        ("X at 300 °C", "%", 2),
    ],
)
def test_a_mapped_heading_keeps_its_unit(heading, unit, expected):
    text = f"Ni;{heading}\n1;2\n"
    assert read(text, unit=unit, columns={"y": heading}) == [f"Ni1: {expected}"]


@pytest.mark.parametrize(
    "heading",
    ["r_mmol_g_h", "r (gEtOH/gCu/h)", "r (10 g/kg/h)", "r_mmol", "r x 10^3 (g/g/h)", "r (x1000)"],
)
def test_advice_on_an_unconvertible_unit_cannot_be_pasted(heading):
    text, options = f"Ni;{heading}\n1;2\n", {"unit": "g/kg/h", "columns": {"y": heading}}
    with pytest.raises(DataError, match='"y" = "<unit of the file>"'):
        findings(text, **options)
    with pytest.raises(DataError, match="is not a kind of"):
        findings(text, **options, units={"y": "<unit of the file>"})


def test_other_words_before_a_unit_are_not_passed_over():
    with pytest.raises(DataError, match="cannot be converted"):
        findings("Ni,y per Cu (g/g/h)\n1,2\n", unit="g/kg/h")


def test_a_unit_in_capitals_is_not_taken_for_mega():
    with pytest.raises(DataError, match="may stand for mV"):
        findings("Ni,y (MV)\n1,2\n", unit="mV")


def test_rates_of_two_products_are_not_converted():
    with pytest.raises(DataError, match="cannot be converted"):
        findings("Ni,y (gCO2/g/h)\n1,2\n", unit="gCH4/kg/h")


@pytest.mark.parametrize(
    ("given", "name"),
    [
        ("All in V.\nNi,y\n1,2\n", "a.csv"),
        ("Ni,y\n1,2\n\nValues are in V\n", "a.csv"),
        ("Einheit:,V\n\nNi,Fe,y\n1,0,2\n", "a.csv"),
        ("Potential, V\nNi;y\n1;2\n", "a.csv"),
        ("Potential (V vs RHE)\nNi,y\n1,2\n", "a.csv"),
        ("# y: V\nNi,y\n1,2\n", "a.csv"),
        ("Screening of y/V\nNi,y\n1,2\n", "a.csv"),
        ("Ni,y,comment\n1,2,read in V\n", "a.csv"),
        ("Ni,y,scale\n1,2,V\n", "a.csv"),
        ("Ni,y\n1,2\n", "y_in_V.csv"),
        (workbook(**{"y (V)": [["Ni", "y"], [1, 2]]}), "a.xlsx"),
    ],
)
def test_another_unit_that_the_file_mentions_needs_a_word(given, name):
    with pytest.raises(DataError, match=r'units = { "y" = "V" }'):
        findings(given, name, unit="mV")
    assert read(given, name=name, unit="mV", units={"y": "V"}) == ["Ni1: 2000"]


@pytest.mark.parametrize(
    "title", ["V series", "Cycled at 1.6 V in KOH", "Dopant: V", "Values in mV", "Table (a)"]
)
def test_a_title_that_states_no_other_unit_does_no_harm(title):
    assert read(f"{title}\nNi,y\n1,2\n", unit="mV") == ["Ni1: 2"]


@pytest.mark.parametrize("header", ["y,Unité", "y,", "y,U.O.M. (uom)"])
def test_a_column_of_units_is_known_by_its_cells(header):
    assert read(f"Ni,{header}\n1,2,V\n2,5,mV\n", unit="mV") == ["Ni1: 2000", "Ni2: 5"]


def test_an_unconvertible_unit_counts_in_a_title_or_a_column_of_units():
    with pytest.raises(DataError, match="mmol/g/h cannot be converted"):
        findings("y in mmol/g/h\nNi,y\n1,2\n", unit="g/kg/h")
    assert "cannot be converted" in problems("Ni,y,UoM\n1,2,mmol/g/h\n", unit="g/kg/h")


def test_a_promoter_is_no_unit():
    assert read("Ni,y,promoter\n1,2,V\n", unit="mV") == ["Ni1: 2"]


def test_a_unit_given_in_the_first_row_only_needs_a_word():
    with pytest.raises(DataError, match="could be in V"):
        findings("Ni,y,unit\n1,2,V\n2,3,\n", unit="mV")


def test_a_mention_is_ruled_out_by_values_that_fit_only_as_they_are():
    assert read("Calcined (K)\nNi,heat,y\n1,350,2\n", conditions=HEAT) == ["Ni1, heat=350: 2"]


def test_the_likely_column_of_a_condition_is_named():
    with pytest.raises(DataError, match=r'columns = { "heat" = "T \(K\)" }'):
        findings("Ni,run,T (K),y\n1,1,623,2\n", conditions=HEAT)


@pytest.mark.parametrize(
    ("conditions", "values", "unit"),
    [(HEAT, [673], "K"), (HEAT, [350, 400, 700], "K"), (PRESSURE, [2, 4], "MPa")],
)
def test_a_condition_that_would_fit_in_another_unit_needs_a_word(conditions, values, unit):
    [name] = conditions
    text = f"Ni,{name},y\n" + "".join(f"1,{value},2\n" for value in values)
    with pytest.raises(DataError, match=f'units = {{ "{name}" = "{unit}" }}'):
        findings(text, conditions=conditions)
    assert len(read(text, conditions=conditions, units={name: unit})) == len(values)


@pytest.mark.parametrize("values", [[520], [25], [400, 500, 600, 700]])
def test_conditions_may_lie_outside_the_space(values):
    text = "Ni,heat,y\n" + "".join(f"1,{value},2\n" for value in values)
    assert len(read(text, conditions=HEAT)) == len(values)


@pytest.mark.parametrize(
    "values", [[-9999], [3, -999], [280, 300, 350, 999], [-2, 1, -999.25], [40, 9999]]
)
def test_a_code_for_no_value_is_no_result(values):
    text = "Ni;y\n" + "".join(f"1;{value}\n" for value in values)
    assert problems(text).count("looks like a code") == 1
    wide = {"y": {"goal": "max", "range": [-1e4, 1e4]}}
    assert len(read(text, objectives=wide)) == len(values)


@pytest.mark.parametrize("values", [[999], [450, 999], [5, 120, 700, 999], [0.999, 0.001]])
def test_nines_among_like_values_are_results(values):
    assert len(read("Ni,y\n" + "".join(f"1,{value}\n" for value in values))) == len(values)


def test_a_code_for_no_value_is_no_condition():
    with pytest.raises(DataError, match="looks like a code"):
        findings("Ni,heat,y\n1,-999,2\n", conditions=HEAT)


@pytest.mark.parametrize("cell", ["2×10⁻³", "2 x 10^-3", "20·10⁻⁴ mV", "2×10⁻⁶ V"])
def test_powers_of_ten_are_read(cell):
    assert read(f"Ni,y\n1,{cell}\n", unit="mV") == ["Ni1: 0.002"]


@pytest.mark.parametrize("unit", ["", "mV"])
@pytest.mark.parametrize("cell", ["31²", "10³", "31¹ mV", "<31²"])
def test_a_superscript_never_joins_a_number(cell, unit):
    assert "superscript" in problems(f"Ni,y\n1,{cell}\n", unit=unit)


def test_a_footnote_on_a_name_is_no_amount():
    assert "NiFe²" in problems("catalyst,y\nNiCo,1\nNiFe²,2\n")


def test_a_unit_settled_for_one_file_does_not_overrule_the_title_of_the_next():
    options = {"unit": "mV", "units": {"y": "V"}}
    assert read("Potentials in V\nNi,y\n1,0.3\n", **options) == ["Ni1: 300"]
    with pytest.raises(DataError, match="this file shows mV"):
        read("Potentials in mV\nNi,y\n1,300\n", **options)
