import sys

import numpy as np
import pandas as pd
import pytest

from catloop.chemistry.elements import builtin_elements, load_properties
from catloop.chemistry.engineered import FeatureLibrary, first_order, primary_features
from catloop.errors import DataError, SpecError
from catloop.points import Points, Schema
from tests.support import shared, text_file


def test_the_eight_operations():
    found = primary_features(
        np.array([[2.0, 1, 0]]), np.array([[0.2], [0.8], [1.0]]), np.array([0.4])
    )
    assert found[:, 0] == pytest.approx([0.8, 0.2, 1.2, 0.4, 0.24, 0.08, 0.032, 0.032 ** (1 / 3)])


def test_the_twelve_functions():
    plain = np.array([4, 2, 16, 64, np.exp(4), np.log(4)])
    assert first_order(np.array([[4.0]]), np.arange(12))[:, 0] == pytest.approx(
        [*plain, *(1 / plain)]
    )


def test_there_are_5568_features_and_column_order_does_not_matter():
    amounts, table = np.random.default_rng(0).integers(3, size=(20, 3)) * 0.371, builtin_elements()
    found = []
    for order in ([0, 1, 2], [2, 0, 1]):
        points = Points(
            Schema.of(tuple(np.array(["Li", "W", "Pd"])[order])),
            amounts[:, order],
            np.empty((20, 0)),
        )
        library = FeatureLibrary.fit(points, table)
        found.append(library.primary(points, table))
    assert len({library.name(number) for number in range(len(library))}) == 5568
    assert found[0] == pytest.approx(found[1]) and found[0].min() > 0


def test_the_element_table_agrees_with_xenonpys():
    theirs, table = (
        pd.read_csv(shared("xenonpy_elements/elements_completed.csv"), index_col=0),
        builtin_elements(),
    )
    ours = pd.DataFrame(table.values, table.components, table.properties)
    assert list(ours.index) == list(theirs.index) and list(ours) == list(theirs)
    assert (ours.corrwith(theirs) > 0.9).sum() >= 55
    assert (ours / theirs).median().between(0.95, 1.05).all()


def test_the_papers_own_table_can_be_named():
    assert load_properties(shared("afe/xenonpy_normalized.csv")).values.shape == (65, 58)


def test_a_gap_in_a_users_table_is_located(tmp_path):
    with pytest.raises(DataError, match='row 3, column "size"'):
        load_properties(text_file(tmp_path, "name,size,mass\na,1,1\nb,,2\nc,3,3\n"))


def test_a_missing_extra_gives_its_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "xenonpy", None)
    with pytest.raises(SpecError, match=r'pip install ".\[xenonpy\]"'):
        load_properties("xenonpy")
