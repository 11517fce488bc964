from functools import partial

import numpy as np
import pandas as pd

from catloop.agents.agent import Agent, AgentObjective, Request
from catloop.agents.evaluation.backtest import START, Backtest
from catloop.agents.goals import goal_for
from catloop.agents.models.blend import Member
from catloop.agents.models.trees import TreesModel
from catloop.agents.observations import Observations
from catloop.agents.selection.acquisition import Acquisition
from catloop.spaces.materials import GeneratedMaterials
from catloop.spaces.parameters.mixture import Mixture
from catloop.spaces.space import Space
from tests.support import ELEMENTS, earlier, fitted, rows

SPACE = Space(GeneratedMaterials(Mixture(("A", "B"), shares=100, most=2)))
EVERYTHING = SPACE.overview()
HIGHEST = AgentObjective(goal_for("max"), partial(TreesModel, TreesModel.Options(20)))


def observed(step=5):
    points = EVERYTHING[::step]
    return Observations(points, {"a": points.amounts[:, 0], "b": 3 * points.amounts[:, 1]})


def test_it_proposes_nothing_measured_pending_excluded_or_unmakeable():
    agent = Agent({"a": HIGHEST}).fit(observed())
    pending, excluded = EVERYTHING[1:20].candidates(), EVERYTHING[20:40].candidates()
    request = Request(excluded, can_make=lambda points: points.amounts[:, 0] < 0.9)
    picks = set(agent.propose(SPACE, pending, 200, request).points.candidates())
    makeable = {x for x in EVERYTHING.candidates() if x.composition.get("A", 0) < 0.9}
    assert picks == makeable - {*pending, *excluded, *observed().points.candidates()}


def test_with_too_few_results_it_fills_the_space():
    agent = Agent({"a": HIGHEST}).fit(observed(step=50))
    assert not agent.surrogates and set(agent.propose(SPACE, [], 3).reasons) == {"fills the space"}


class BestOfTheWorst(Acquisition):
    """No sum of one term for each objective gives this."""

    def acquisition_values(self, posteriors):
        return np.min([posterior.mean for posterior in posteriors], axis=0)[None]


def test_a_rule_can_score_all_objectives_together():
    agent = Agent({"a": HIGHEST, "b": HIGHEST}, BestOfTheWorst).fit(observed(step=2))
    assert abs(agent.propose(SPACE, [], 1).points.amounts[0, 0] - 0.75) < 0.04


def test_a_backtest_picks_what_a_campaign_would(make, tmp_path):
    pool = earlier(80)
    pool.to_csv(tmp_path / "pool.csv", index=False)
    campaign = make(
        space={"kind": "table", "file": "../pool.csv", "elements": ELEMENTS},
        instrument={"kind": "replay"},
        batch={"size": 4, "approval": "auto"},
        stop={"experiments": 22},
    )
    test = Backtest(campaign.setup.space.overview(), pool["y"].to_numpy(), goal_for("max"), 4, 22)
    picks = test.run(campaign.setup.agent.new_agent()).picks
    campaign.ingest(pool.iloc[picks[:START]])
    while campaign.step().advanced:
        pass
    pd.testing.assert_frame_equal(
        rows(campaign, "measured")[ELEMENTS], pool.iloc[picks][ELEMENTS].reset_index(drop=True)
    )


def test_the_blend_saves_its_members_by_name(make):
    campaign = make(agent={"afe": {"members": 10, "effort": 0.1}})
    campaign.ingest(earlier(12))
    saved = fitted(campaign).surrogates["y"].model.save()
    assert {name.partition(".")[0] for name in saved} == set(Member)
