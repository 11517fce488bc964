import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

from catloop.agents.goals import goal_for
from catloop.agents.model import Posterior

NOISE = norm.ppf((np.arange(200_000) + 0.5) / 200_000)


@given(
    st.sampled_from(["max", "min", 0.5]),
    st.floats(-1.5, 1.5),
    st.floats(0.8, 2),
    st.floats(-1, -0.2),
)
def test_chances_and_gains_equal_their_integrals(aim, mean, spread, best):
    goal, posterior = goal_for(aim), Posterior(np.array([mean]), np.array([spread]))
    gains = goal.merit(mean + spread * NOISE) - best
    assert np.exp(goal.log_probability_of_improvement(posterior, best)) == pytest.approx(
        (gains > 0).mean(), abs=1e-4
    )
    assert np.exp(goal.log_expected_improvement(posterior, best)) == pytest.approx(
        gains.clip(0).mean(), abs=1e-4
    )


@pytest.mark.parametrize("aim", ["max", 0.0])
def test_hopeless_candidates_are_still_ranked(aim):
    posterior = Posterior(-np.geomspace(10, 1e5, 30), np.ones(30))
    for scores in (
        goal_for(aim).log_expected_improvement(posterior, -0.5),
        goal_for(aim).log_probability_of_improvement(posterior, -0.5),
        goal_for(None, (0, 1)).log_probability_within_limits(posterior),
    ):
        assert np.isfinite(scores).all() and (np.diff(scores) < 0).all()
