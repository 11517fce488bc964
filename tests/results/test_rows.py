"""No number is misread, no row vanishes or appears, and the plan accounts for all of them."""

import json

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from catloop.errors import DataError
from tests.reading import findings, problems, read, source, workbook

TWO = {"y": {"goal": "max"}, "z": {"goal": "max"}}
ROWS = "run,Ni,Fe,y\n1,1,1,4\n2,2,0,6\n3,0,2,11\n"
THREE = ["Ni1 Fe1: 4", "Ni2: 6", "Fe2: 11"]
STACKED = "May\nNi,y\n1,4\n\nJune\nFe,Ni,y\n1,0,5\n"


@pytest.mark.parametrize(
    ("text", "options", "value"),
    [
        ('Ni,y,runs\n1,1.234,"1,2"\n', {}, 1.234),
        ("Ni;y\n0,5;1,234\n", {}, 1.234),
        ("Ni;y\n0.5;1.234\n", {}, 1.234),
        ("Ni;y\n0.5;1.234\n", {"decimal": ","}, 1.234),
        ("Ni;y\n0.5;1,234\n", {"decimal": ","}, 1.234),
        ("Ni;y\n0.5;1,234\n", {"decimal": "."}, 1234),
        ("Ni;y\n1;1.234\n2;2.500,5\n", {}, 1234),
        ("Ni,y\n1,1 234.5\n", {}, 1234.5),
        (workbook(Data=[["Ni", "y"], [1, 1.234], [2, "<0,5"]]), {"decimal": ","}, 1.234),
        (pd.DataFrame({"Ni": [1, 2], "y": [1.234, "0,5"]}), {"decimal": ","}, 1.234),
        (pd.DataFrame({"Ni": [1], "y": [0.1 + 0.2]}), {}, 0.1 + 0.2),
    ],
    ids=range(11),
)
def test_thousands_are_never_guessed(text, options, value):
    assert findings(text, **options).entries[0].measurements[0][1].value == value


@pytest.mark.parametrize(
    "text",
    [
        "Ni;y\n0.5;1,234\n",
        "Ni;y\n0,5;1.234\n",
        "Ni;y\n1;1.234\n2;0,5\n",
        'Ni,y\n1,"1,234"\n2,12.5\n',
        "Ni;y\n1;1.234\n2;987\n",
    ],
)
def test_a_number_with_two_readings_stops_the_file(text):
    with pytest.raises(DataError, match=r"could be 1234 or 1.234. Set \[results\] decimal"):
        findings(text)


@pytest.mark.parametrize(
    "text",
    [
        "sample_id,y,z,status,note\nA-1,12,5,,,\n",
        "sample_id,y,z\nA-1,12,5,\nA-2,3,4\n",
        "sample_id,z,y,\nA-1,3,12,5\n",
    ],
)
def test_a_decimal_comma_typed_into_a_csv_file_fills_no_second_column(text):
    with pytest.raises(DataError, match='"12,5" could be one number'):
        findings(text, objectives=TWO)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Ni,y,note\n1,12.5,a\n2,1", "row 3: looks cut off"),
        ("Ni,y\n1,12.5\n2,13.", "row 3: looks cut off"),
        ("Ni,y\n1,12.51\n2,13.22\n3,9.10\n4,11.4", "row 5: looks cut off"),
        ("Ni,y\n1,2\n2,1,5\n", "row 3: has 3 cells"),
        ("Ni,y\n1,2\n2,2027-01-05\n", "is a date or time"),
        ("Ni,Fe,y\n1,0,2\nn/a,1,3\n", "may be unknown or 0"),
        ("Ni,y\n1,2\n2,5 or 6\n", "is not a number"),
        ("catalyst,y\nNi,2\nNi-Fee,3\nFe,4\n", '"Fee" is not an element'),
        ("catalyst,y\nNi,2\nNi-Cd,3\n", 'allow = ["Cd"]'),
    ],
)
def test_a_bad_row_is_a_problem_of_its_own(text, cause):
    found = findings(text)
    [problem] = found.problems
    assert cause in str(problem)
    assert found.entries and problem.row not in [entry.row for entry in found.entries]


def test_an_element_without_its_amount_is_named():
    mapping = {"slots": ["A", "B"], "amounts": ["a", "b"]}
    assert "Fe has no amount" in problems("A,a,B,b,y\nNi,1,Fe,,3\n", **mapping)
    assert "but no element" in problems("A,a,B,b,y\nNi,1,,1,3\n", **mapping)


@pytest.mark.parametrize(
    "ending",
    [
        "",
        "Average,1,1,7\nStd dev,1,1,3.6\n",
        "Total:,,,21\n",
        "Mean (n=3),1,1,7\nSD,0.8,0.8,2\nMin,0,0,4\nMax,2,2,11\n",
        "Mittelwert,1,1,7\n",
        "Best,0,2,11\nCV %,100,100,51\n",
        "Gemiddeld,1,1,7\n",
        ",3,3,21\n",
        "\nMeasured by Ana on Friday\n",
        "Note:,reactor 2,,was cold\n",
    ],
)
def test_what_stands_under_a_table_is_no_result(ending):
    assert read(ROWS + ending) == THREE


def test_means_within_a_table_are_no_replicates():
    text = "catalyst,rep,y\nNi,1,4\nNi,2,6\nNi,mean,5\nNi,SD,1.41\nFe,1,1\nFe,2,2\nFe,mean,1.5\n"
    assert read(text) == ["Ni1: 4", "Ni1: 6", "Fe1: 1", "Fe1: 2"]


def test_a_mean_of_rows_that_are_not_there_needs_a_word():
    text = "catalyst,kind,y\nNi,mean,5\nFe,single,2\n"
    with pytest.raises(DataError, match=r"\[results\] summaries"):
        findings(text)
    assert read(text, summaries="read") == ["Ni1: 5", "Fe1: 2"]
    assert read(text, summaries="skip") == ["Fe1: 2"]


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("run,catalyst,y\n#1,Ni,5\n#2,Fe,<0.1\n#3,Co,n.d.\n# 4,Cu,failed\n# a remark\n", 4),
        ("method,catalyst,y\nwet,Ni,3\nSD,Co,4\nSTD,Cu,5\n", 3),
        ("method,Ni,y\nwet,1,3\nSD,2,4\nSD,0.5,5\n", 3),
        ("Ni,y,look\n1,3,good\n2,4,average\n", 2),
        ("M1,M2,y\nNi,Fe,failed\nCo,Mn,3\nNi,Cu,n.d.\nFe,Fe,4\n", 4),
        ("Ni,y\n1,3\nNi,y\n1,4\n", 2),
    ],
)
def test_rows_that_only_look_like_remarks_stay(text, count):
    assert len(read(text)) == count


def test_stacked_tables_are_each_read_by_their_own_headings():
    assert read(STACKED) == ["Ni1: 4", "Fe1: 5"]


@pytest.mark.parametrize(
    "text",
    [
        "Ni,y\n1,4\nFe,rate\n2,5\n",
        "catalyst,y\nNi,4\ncatalyst,rate\nFe,5\n",
        "catalyst,y\nNi,4\n\nsample,BET\nFe,80\n",
        "Ni,Fe,y\n1,0,4\n\n,1,2\nA,1.5,2\n",
    ],
)
def test_another_table_under_the_results_is_named_and_not_read(text):
    assert read(text) == ["Ni1: 4"]
    assert "not read" in findings(text).notes[-1]


def test_two_tables_about_one_candidate_need_a_word():
    text = "300 °C\nNi,y\n1,4\n400 °C\nNi,y\n1,9\n"
    with pytest.raises(DataError, match=r"read = 1 or 2.*read = \[1, 2\]"):
        findings(text)
    assert read(text, read=2) == ["Ni1: 9"]


def test_every_sheet_has_a_fate():
    content = workbook(
        About=[["Who", "Ana"]], May=[["Ni", "y"], [1, 4]], June=[["Fe", "Co", "y"], [1, 1, 5]]
    )
    with pytest.raises(DataError, match=r'"May" and "June".*\[results\] sheet'):
        findings(content)
    assert [entry.sheet for entry in findings(content, sheet="*").entries] == ["May", "June"]
    notes = "\n".join(findings(content, sheet="june").notes)
    assert '"About": The whole sheet: not read' in notes and '"May": The whole' in notes


def test_results_beside_an_unfilled_sheet_are_found():
    blank = [["sample_id", "role", "Ni", "y", "status"], ["A-1", "new", 1]]
    assert read(workbook(Samples=blank, Results=[["sample_id", "y"], ["A-1", 4]])) == ["A-1: 4"]


def test_the_plan_counts_every_row_and_names_every_column():
    plan = findings("Screening\n\n" + ROWS + "4,1,0,\nTotal,,,21\n").plan
    assert plan.lines() == [
        "The file: 7 rows, not counting empty ones",
        "  Table with its headings in row 3",
        "    title: 1 row (1)",
        "    headings: 1 row (3)",
        "    read: 3 rows (4-6)",
        "    no result: 1 row (7)",
        "    summary: 1 row (8)",
        '    column "run": not used',
        '    column "Ni": amount of Ni, in mmol/g',
        '    column "Fe": amount of Fe, in mmol/g',
        '    column "y": objective y',
    ]
    stored = json.loads(json.dumps(plan.content()))
    assert stored["sheets"][0]["blocks"][0]["rows"]["read"] == [[4, 6]]


HEADINGS = ["y", "Ni", "Fe (wt%)", "sample_id", "well", "M1", "catalyst", "y_std", "unit", "status"]
OTHERS = ["", "1", "2", "A", "0.5", "mean", "(mV)", "# x", "failed", "1,234", "5 %", "basis", "P"]
CELLS = st.sampled_from([*HEADINGS, *OTHERS])


@given(st.lists(st.lists(CELLS, min_size=1, max_size=4), min_size=1, max_size=7))
def test_any_file_is_refused_or_has_a_fate_for_each_row(rows):
    text = "".join(";".join(cells) + "\n" for cells in rows)
    assert source(text).layout()
    try:
        found = findings(text)
    except DataError:
        return
    [sheet] = found.plan.sheets
    fated = sorted(row for block in sheet.blocks for x in block.rows.values() for row in x)
    assert fated == [number for number, cells in enumerate(rows, 1) if any(cells)]


def test_a_layout_is_its_headings_and_units():
    first = source("Run of 1 May\nNi;P;y\n1;2;3,5\n").layout()
    assert source("Run of 2 June\nNi;P;y\n2;1;failed\n0;1;4\n", "other.csv").layout() == first
    for other in ("Ni;S;y\n1;2;3\n", "Ni;P;y (mV)\n1;2;3\n", "Ni;P;y\n;;mV\n1;2;3\n"):
        assert source(other).layout() != first
    grid = ",1,2\nA,1.5,2\nB,3,4\n"
    assert source("Plate 1\n" + grid).layout() == source("Plate 2\n" + grid).layout()
    assert source("Plate 1\n" + grid).layout() != source("Volumes\n" + grid).layout()


GRID = ",1,2\nA,1.5,\nB,failed,4.5\n"


@pytest.mark.parametrize("title", ["", "Plate 2 results\n", "y of the OCM screen\n", "y\n"])
def test_a_plain_grid_holds_results(title):
    assert read(title + GRID) == ["A1: 1.5", "B1: failed", "B2: 4.5"]
    assert all(entry.by_position for entry in findings(title + GRID).entries)


def test_a_grids_label_gives_its_objective_and_unit():
    objectives = {"y": {"goal": "max"}, "z": {"goal": "max", "unit": "V"}}
    [(_, measurement)] = findings("z (mV)\n" + GRID, objectives=objectives).entries[0].measurements
    assert measurement[:2] == ("z", 0.0015)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("Volume (µL)\n" + GRID, {}),
        ("BET\n" + GRID, {}),
        ("Predicted y\n" + GRID, {}),
        ("mg" + GRID, {}),
        ("Absorbance\n" + GRID, {"unit": "%"}),
        (GRID, {"name": "plate_layout.csv"}),
        (",1,2,3\nA,1,2,3\nB,4,5,6\n", {}),
        (",1,2\nA,50,50\nB,50,50\n", {}),
    ],
)
def test_a_grid_that_may_be_something_else_needs_a_word(text, options):
    with pytest.raises(DataError, match='grid = "y"'):
        findings(text, **options)
    assert findings(text, grid="y", **options).entries
