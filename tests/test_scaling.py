import numpy as np
import pytest
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from catloop.scaling import Scaling


@pytest.mark.parametrize(
    ("fit", "peer"), [(Scaling.standard, StandardScaler), (Scaling.unit_range, MinMaxScaler)]
)
def test_scalings_equal_scikit_learns_with_gaps_and_constants(fit, peer):
    values = np.random.default_rng(0).normal(5, 3, (30, 3))
    values[:, 1] = 0.1
    values[4, 2] = np.nan
    scaling = fit(values)
    assert np.allclose(scaling(values), peer().fit_transform(values), equal_nan=True)
    assert np.allclose(scaling.undone(scaling(values)), values, equal_nan=True)


def test_a_column_with_no_value_is_left_as_it_is():
    unknown = np.full((4, 1), np.nan)
    for scaling in (Scaling.standard(unknown), Scaling.unit_range(unknown)):
        assert scaling(np.array([[7.0]])) == 7


def test_the_robust_scale_is_positive_where_most_values_are_equal():
    centre, scale = Scaling.robust(np.array([2.0] * 9 + [32.0]))
    assert (centre, scale) == (2, 3)
