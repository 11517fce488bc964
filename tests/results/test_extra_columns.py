"""Ratios beside names, extra columns on replicates, and results that are marked as bad."""

import pytest
from openpyxl.comments import Comment

from catloop.errors import DataError
from tests.reading import MIXTURES, findings, problems, read, workbook


@pytest.mark.parametrize(
    ("text", "nickel"),
    [
        ("catalyst,ratio,y\nNiFe,4:1,3\n", 0.8),
        ("catalyst,Fe:Ni,y\nNi-Fe,4:1,3\n", 0.2),
        ("catalyst,Ni/M (mol/mol),y\nFeNi,4/1,3\n", 0.8),
        ("catalyst,Composition (at%),y\nNiFeCu,10:30:60,3\n", 0.1),
        ("catalyst,wt ratio,y\nNiFe,1:1,3\n", 0.4876),
        ("M1,M2,molar ratio,y\nNi,Fe,2:3,3\n", 0.4),
        ("catalyst,H2:CO,start,y\nNiFe,2:1,10:30,3\n", 0.5),
        ("catalyst,Ni loading (µg/cm2),y\nNi3Fe,20.4,3\nNi3Fe,19.1,3.1\n", 0.75),
    ],
)
def test_a_names_own_ratio_is_read(text, nickel):
    assert findings(text, space=MIXTURES).entries[0].amounts["Ni"] == pytest.approx(nickel, 1e-3)


@pytest.mark.parametrize("column", [("Ni/Fe", "3"), ("mix", "3:1"), ("Fe fraction", "0.2")])
def test_what_may_be_a_ratio_is_asked_about(column):
    text = "catalyst,{},y\nNiFe,{},3\n".format(*column)
    with pytest.raises(DataError, match="ignore"):
        findings(text, space=MIXTURES)
    assert len(read(text, space=MIXTURES, ignore=column[0])) == 1


def test_a_ratio_must_fit_its_name_and_the_space():
    assert "one share" in problems("catalyst,ratio,y\nNiFeCu,3:1,3\n", space=MIXTURES)
    assert "one share" in problems("catalyst,Ni:Fe,y\nNiCu,3:1,3\n", space=MIXTURES)
    with pytest.raises(DataError, match="no loadings"):
        findings("catalyst,ratio,y\nNiFe,3:1,3\n")


def pair(heading, first, second, y=51):
    return f"Cu,{heading},y\n1,{first},50\n1,{second},{y}\n"


@pytest.mark.parametrize(
    "column",
    [
        ("Loading (mg/cm2)", 2.91, 3.17),
        ("T80 (°C)", 300, 310),
        ("bed temperature (°C)", 247, 253),
        ("Charge after 50 cycles (mAh/g)", 140.5, 138.2),
        ("Z (ohm)", 65, 70),
        ("Disk", "RDE1", "RDE2"),
        ("Potentiostat", "Gamry", "Autolab"),
        ("XRD", "spinel", "spinel and NiO"),
        ("Cycle", 1, 2),
    ],
)
def test_agreeing_replicates_may_differ_in_what_was_measured(column):
    assert len(read(pair(*column))) == 2


@pytest.mark.parametrize(
    "column",
    [
        ("Cycle no.", 2, 200),
        ("Upper cutoff (V)", 4.2, 4.35),
        ("T (K)", 523, 548),
        ("T (°C)", 300, 310),
        ("Sample", "B7_fresh", "B7_spent"),
        ("bed temperature (°C)", 247, 263, 90),
        ("limit (V)", 4.2, 4.4, 90),
    ],
)
def test_settings_and_disagreement_are_asked_about(column):
    with pytest.raises(DataError, match="may not be replicates"):
        findings(pair(*column))


@pytest.mark.parametrize("heading", ["note", "Lab observations"])
@pytest.mark.parametrize("note", ["leak so don't use", "it shorted", "no flow, ignore"])
def test_a_warning_anywhere_in_a_note_is_a_problem(heading, note):
    text = (
        f'Ni,y,{heading}\n1,3,"{note}"\n2,4,not shorted\n3,5,BET not measured\n4,6,do not ignore\n'
    )
    assert [problem.row for problem in findings(text).problems] == [2]
    assert len(read(text, ignore=heading)) == 4


@pytest.mark.parametrize("caption", ["Discarded samples:", "DO NOT USE", "Runs to ignore (leak)"])
def test_rows_under_a_bad_caption_are_problems(caption):
    text = f"catalyst,y\nNi,3\n{caption}\nFe,1\nCo,\nCu,2\n\nSecond week\nMn,4\n"
    assert [problem.row for problem in findings(text).problems] == [4, 6]


def test_a_title_that_says_what_was_left_out_is_harmless():
    assert len(read("Outliers excluded\ncatalyst,y\nNi,3\n")) == 1


def test_a_cells_comment_may_speak_against_it():
    def comment(book):
        book["a"]["B2"].comment = Comment("Ana:\nbubble, exclude this", "Ana")
        book["a"]["B3"].comment = Comment("checked twice", "Ana")

    found = findings(workbook(comment, a=[["Ni", "y"], [1, 3], [2, 4]]), "results.xlsx")
    assert [problem.row for problem in found.problems] == [2]
