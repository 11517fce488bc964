"""Slips of the pen, and what people write beside a result."""

import pytest

from catloop.errors import DataError
from catloop.results.bad_marks import warns
from tests.reading import findings, read


def table(values):
    return "Ni,y\n" + "".join(f"{n},{value}\n" for n, value in enumerate(values, 1))


def rows_refused(values, **objective):
    found = findings(table(values), objectives={"y": objective})
    return [problem.row for problem in found.problems]


@pytest.mark.parametrize(
    ("values", "objective", "rows"),
    [
        ([310, 0.29, 350], {"goal": "min"}, [3]),
        ([0.31, 290, 0.35], {"goal": "max"}, [3]),
        ([310, 290, 350, -305, 330], {"goal": "min"}, [5]),
        ([310, 0.29, 350], {"goal": "max"}, []),  # a dead catalyst flatters nobody
        ([310, 0.29, 350], {"goal": "min", "range": [0, 900]}, []),
        ([0.002, 0.3, 5, 900], {"goal": "max"}, []),
        ([0.4, -0.5, 0.1, 1.2, 0.8], {"goal": "min"}, []),
    ],
)
def test_a_best_value_that_looks_like_a_slip_is_a_problem(values, objective, rows):
    assert rows_refused(values, **objective) == rows


@pytest.mark.parametrize(
    "note",
    [
        "FAILED",
        "failed - leak",
        "void",
        "no data",
        "no flow do not use",
        "ignore this run",
        "not dry so invalid",
        "pump failed",
    ],
)
def test_notes_against_a_result(note):
    assert warns(note)


@pytest.mark.parametrize(
    "note",
    [
        "purged to exclude air",
        "iR drop excluded",
        "ignore first scan",
        "void fraction 0.4",
        "repeat of failed run",
        "XRD failed",
        "not an outlier",
    ],
)
def test_notes_about_something_else(note):
    assert not warns(note)


def test_a_caption_parts_results_that_disagree():
    text = "Ni,y\n{}\n1,18\n2,20\n{}\n1,{}\n2,21\n"
    with pytest.raises(DataError, match="parts rows"):
        read(text.format("Nitrides", "Carbides", 9))
    assert len(read(text.format("Nitrides", "Carbides", 18.5))) == 4
    assert len(read(text.format("Week 1", "Week 2", 9))) == 4


def test_expected_values_under_a_caption_are_not_results():
    found = findings("Ni,y\n1,18\n2,20\nPlanned (expected values)\n3,30\n")
    assert [problem.row for problem in found.problems] == [5]


def test_a_basis_in_the_notes_needs_the_users_word():
    with pytest.raises(DataError, match="could be in wt%"):
        read("Ni,y,note\n1,18,amounts in wt%\n")
    with pytest.raises(DataError, match="could be in wt%"):
        read("Ratios by weight\nNi,y\n1,18\n")
    assert read("Ni,y,note\n1,18,5 wt% coke\n") == ["Ni1: 18"]
