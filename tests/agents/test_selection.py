"""Rules on a mock model, whose embedding and prediction are the one input itself."""

import numpy as np

from catloop.agents.calibration import Calibration
from catloop.agents.goals import goal_for
from catloop.agents.model import Model, Posterior
from catloop.agents.selection import RULES
from catloop.agents.selection.rule import Context, ModelledObjective
from catloop.agents.surrogate import Surrogate
from catloop.points import Points, Schema
from catloop.spaces.parameters.numeric import Numeric


class Line(Model):
    def fit(self, points, y): ...

    def predict(self, points):
        return Posterior(points.conditions[:, 0], np.full(len(points), 20.0))

    def embed(self, points):
        return points.conditions


def at(*values):
    return Points(
        Schema.of((), Numeric("x")),
        np.empty((len(values), 0)),
        np.array(values, float).reshape(-1, 1),
    )


def picks(rule, count, tested=(0, 10), pending=(), goals=(), threshold=None):
    surrogate = Surrogate(Line(None), Calibration(1e-9, 1), (-np.inf, np.inf))
    space = at(*(x for x in range(101) if x not in (*tested, *pending)))
    objectives = [
        ModelledObjective(goal, surrogate, np.array([0, 100.0]), 1.0)
        for goal in goals or [goal_for("max")]
    ]
    chooser = RULES[rule](
        Context(objectives, at(*tested), at(*pending), space, np.random.default_rng(0), threshold)
    )
    ranked = space[np.argsort(-chooser.terms(space).sum(axis=0))]
    return [ranked.conditions[pick.row, 0] for pick in chooser.choose(ranked, count)]


def test_farthest_points_count_tested_pending_and_earlier_picks():
    assert picks("fps", 2) == [100, 55]
    assert picks("fps", 1, pending=[100]) == [55]


def test_a_threshold_confines_farthest_points():
    assert picks("fps", 3, threshold=80) == [100, 80, 90]
    assert picks("fps", 2, goals=[goal_for("min")], threshold=30) == [30, 20]


def test_too_high_a_threshold_falls_back_to_the_nearest():
    assert picks("fps", 3, threshold=99.5) == [100, 99, 98]


def test_greedy_takes_the_best_predictions():
    assert picks("greedy", 3) == [100, 99, 98]
    assert picks("greedy", 1, goals=[goal_for(42.0)]) == [42]


def test_improvement_spreads_a_batch_and_avoids_what_is_pending():
    for rule in ("ei", "ucb"):
        first, second = picks(rule, 2)
        assert first == 100 and second < 95
        assert picks(rule, 1, pending=[100]) == [second]


def test_a_limit_holds_the_picks_back():
    assert picks("pi", 1, goals=[goal_for("max"), goal_for(None, (-np.inf, 20))])[0] < 70
