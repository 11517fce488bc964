import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog
from sklearn.linear_model import HuberRegressor
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

from catloop.agents.afe.scoring import leave_one_out_mae, prepare, regress

seeds = st.integers(0, 2**32 - 1)


def problem(seed, rows=30, features=4):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, features)) * 10.0 ** rng.integers(-2, 3, features)
    return rng, x, x @ (rng.normal(size=features) / x.std(axis=0)) + rng.standard_t(2, rows)


def linear_programme(x, y):
    """Intercept and slopes of the least absolute deviations, from the dual problem."""
    design = np.column_stack([np.ones(len(y)), x])
    solved = linprog(-y, A_eq=design.T, b_eq=np.zeros(design.shape[1]), bounds=(-1, 1))
    return -solved.eqlin.marginals


@given(seeds, st.integers(1, 8), st.booleans())
def test_score_equals_a_linear_programme_for_each_left_out_group(seed, features, grouped):
    rng, x, y = problem(seed, features=features)
    groups = rng.integers(18, size=30) if grouped else np.arange(30)
    errors = []
    for group in np.unique(groups):
        out = groups == group
        intercept, *slopes = linear_programme(x[~out], y[~out])
        errors += list(np.abs(y[out] - intercept - x[out] @ slopes))
    assert leave_one_out_mae(x, prepare(y, groups, 1)) == pytest.approx(np.mean(errors), rel=1e-5)


@given(seeds)
def test_tied_results_and_repeated_rows_still_reach_the_optimum(seed):
    rng = np.random.default_rng(seed)
    x = np.vstack([rng.integers(3, size=(60, 3)), np.eye(3), np.zeros(3)])
    y = np.where(rng.random(64) < 0.5, 0, rng.integers(5, size=64)).astype(float)
    slopes, intercept = regress(x, prepare(y, np.arange(64), 1))
    best, *best_slopes = linear_programme(x, y)
    assert np.abs(y - intercept - x @ slopes).sum() == pytest.approx(
        np.abs(y - best - x @ best_slopes).sum(), rel=1e-5
    )


def test_an_even_split_of_signs_is_not_mistaken_for_an_optimum():
    target = prepare(np.array([1.0, 2, 3, 4]), np.arange(4), 1)._replace(weights=np.ones(4))
    assert 2 - 1e-6 <= regress(np.empty((4, 0)), target)[1] <= 3 + 1e-6


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("epsilon", [1.1, 1.35, 2.0, 20.0])
@pytest.mark.parametrize("seed", range(3))
def test_other_epsilons_agree_with_scikit_learn(epsilon, seed):
    _, x, y = problem(seed, rows=40)
    x, groups = x / x.std(axis=0), np.arange(40) // 2
    peer = HuberRegressor(epsilon=epsilon, alpha=0, max_iter=5000, tol=1e-9)
    expected = np.abs(
        cross_val_predict(peer, x, y, cv=LeaveOneGroupOut(), groups=groups) - y
    ).mean()
    assert leave_one_out_mae(x, prepare(y, groups, epsilon)) == pytest.approx(expected, rel=2e-3)
    assert regress(x, prepare(y, groups, epsilon))[0] == pytest.approx(
        peer.fit(x, y).coef_, abs=2e-3
    )


@given(seeds)
def test_epsilon_just_above_one_is_least_absolute_deviations(seed):
    _, x, y = problem(seed)
    scores = [leave_one_out_mae(x, prepare(y, np.arange(30), epsilon)) for epsilon in (1, 1.001)]
    assert scores[1] == pytest.approx(scores[0], rel=1e-4)


@pytest.mark.parametrize("epsilon", [1, 1.35])
def test_a_feature_that_singles_out_one_row_cannot_score(epsilon):
    _, x, y = problem(0)
    x[:, 0] = np.arange(30) == 7
    assert leave_one_out_mae(x, prepare(y, np.arange(30), epsilon)) == np.inf
