"""The scan by bounds against brute force, in float64."""

from functools import partial
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from catloop.agents.calibration import Calibration
from catloop.agents.goals import goal_for
from catloop.agents.gp.model import GPModel, GPOptions
from catloop.agents.models.transfer import Transfer
from catloop.agents.selection import RULES, exact, search
from catloop.agents.selection.fronts import is_covered, on_front
from catloop.agents.selection.rule import Context, ModelledObjective
from catloop.agents.surrogate import Surrogate
from catloop.points import Points, Schema
from catloop.spaces.kinds import build_space
from catloop.spec import Spec

METALS = ["Mg", "Fe", "Cu", "Ga", "Ce"]
CONDITIONS = {"method": ["wet", "dry"], "heat": [600, 700]}
SPACES = [
    {"kind": "mixtures", "components": 3, "step": 0.025, "conditions": CONDITIONS},
    {"kind": "mixtures", "components": [1, 3], "step": 0.025},
    {
        "kind": "mixtures",
        "components": 3,
        "step": 0.02,
        "constraints": {"bounds": {"Cu": [0.2, 0.5]}},
    },
    {"kind": "combinations", "slots": 10, "conditions": CONDITIONS},
]
GOALS = [goal_for("max"), goal_for("min"), goal_for(0.3), goal_for("max", (-0.5, 1.0))]


def space_of(given):
    spec = Spec.model_validate(
        {"objectives": {"y": {"goal": "max"}}, "space": {"elements": METALS} | given}
    )
    return build_space(spec, Path())


def modelled(goal, tested, rng, roughness, noise, transfer):
    x = (tested.plain() - tested.plain().mean(axis=0)) / (tested.plain().std(axis=0) + 1e-9)
    y = np.sin(roughness * x @ rng.normal(size=x.shape[1]) / 3) + rng.normal(0, noise, len(x))
    source = Points(Schema.of(tuple(METALS)), rng.dirichlet(np.ones(5), 20), np.empty((20, 0)))
    options = GPOptions(("pymatgen",), transfer=transfer and Transfer("", "", method=transfer))
    model = GPModel(options, source=lambda: (source, np.sin(6 * source.amounts[:, 1])))
    model.fit(tested, y)
    return ModelledObjective.of(
        goal, Surrogate(model, Calibration(noise, 1.1), (-1.2, 1.2)), y, goal.within_limits(y)
    )


def scan_and_brute_force(seed, space, rule, goals, roughness=1, noise=0.05, transfer=None):
    rng, space = np.random.default_rng(seed), space_of(space)
    tested = space.sample(60, rng)
    objectives = [modelled(goal, tested, rng, roughness, noise, transfer) for goal in goals]
    rule = RULES[rule](Context(objectives, tested, tested[:0], tested, rng))
    rule.climbs = False  # so that the bounds, not luck, must find the best

    def eligible(points):
        return ~np.isin(points.keys(), tested.keys())

    scan = search.Search(space, space.schema, rule, eligible, limit=50)
    leaders, _, note = scan.run(rng, 25)
    everything = Points.joined(list(space.blocks()))
    assert not note
    return scan, leaders, rule.terms(everything[eligible(everything)])


@settings(max_examples=40)
@given(
    st.integers(0, 10**6),
    st.sampled_from(SPACES),
    st.sampled_from(["pi", "pareto", "ei", "ucb", "greedy", "auto"]),
    st.lists(st.sampled_from(GOALS), min_size=1, max_size=3),
    st.sampled_from([0, 1, 4]),
    st.sampled_from([0.01, 0.3]),
    st.sampled_from([None, "feature", "scale-after", "scale-before"]),
)
def test_the_top_and_the_front_are_exact(seed, space, rule, goals, roughness, noise, transfer):
    _, leaders, terms = scan_and_brute_force(seed, space, rule, goals, roughness, noise, transfer)
    close = partial(pytest.approx, rel=1e-7, abs=1e-9)
    assert leaders.terms.sum(axis=0)[:25] == close(-np.sort(-terms.sum(axis=0))[:25])
    if rule == "pareto":
        assert is_covered(terms, leaders.front + 1e-9 + 1e-7 * np.abs(leaders.front)).all()


def test_bounds_leave_few_candidates_to_score(monkeypatch):
    monkeypatch.setattr(exact, "PATCHES_A_ROUND", 1)
    scan, _, terms = scan_and_brute_force(0, SPACES[0] | {"step": 0.01}, "pi", GOALS[:1])
    assert scan.scored_count < terms.shape[1] / 10


@given(st.integers(0, 10**6), st.sampled_from([0, 1, 6]))
@settings(max_examples=10)
def test_each_stage_of_the_bounds_holds_every_prediction(seed, roughness):
    rng, space = np.random.default_rng(seed), space_of(SPACES[0])
    model = modelled(GOALS[0], space.sample(80, rng), rng, roughness, 0.01, None).surrogate.model
    materials, conditions = next(space.materials.patches())(), space.settings()
    wanted = np.ones((len(conditions), len(materials)), dtype=bool)
    truth = np.reshape(
        model.predict(materials.crossed(conditions, *np.nonzero(wanted)[::-1])), (2, *wanted.shape)
    )
    enclosure, more = model.enclose(materials, conditions), True
    while more:
        for low, value, high in zip(
            enclosure.bounds.low, truth, enclosure.bounds.high, strict=True
        ):
            assert (low <= value + 1e-12).all() and (value <= high + 1e-12).all()
        more = enclosure.narrow(wanted)


@given(st.integers(0, 10**6), st.integers(1, 4))
def test_fronts_equal_their_definition(seed, objectives):
    scores = np.random.default_rng(seed).integers(5, size=(objectives, 40)).astype(float)
    rows = {tuple(column) for column in scores.T}
    expected = {a for a in rows if not any(a != b and all(np.greater_equal(b, a)) for b in rows)}
    assert sorted(map(tuple, scores.T[on_front(scores)])) == sorted(expected)
    assert is_covered(scores, scores[:, on_front(scores)]).all()
    assert not is_covered(scores[:, on_front(scores)] + 0.5, scores).any()


RULES_GIVEN = {
    "require": ["Fe"],
    "ban": ["Ce"],
    "ban_pairs": [["Mg", "Cu"]],
    "bounds": {"Fe": [0.2, 0.5]},
}


def test_constraints_equal_a_filter():
    free, constrained = (
        space_of({"kind": "mixtures", "constraints": x})
        for x in ({}, RULES_GIVEN | {"require_pairs": [["Cu", "Ga"]]})
    )
    everything = [x for block in free.blocks() for x in block.candidates()]
    expected = {
        x
        for x in everything
        if 0.2 <= (held := x.composition).get("Fe", 0) <= 0.5
        and "Ce" not in held
        and not {"Mg", "Cu"} <= held.keys()
        and ("Cu" in held) == ("Ga" in held)
    }
    assert {x for block in constrained.blocks() for x in block.candidates()} == expected
    assert (
        constrained.size == len(expected)
        and {x for x in everything if x in constrained} == expected
    )


def test_a_huge_constrained_space_is_estimated_and_sampled():
    space, rng = (
        space_of({"kind": "mixtures", "step": 0.002, "constraints": RULES_GIVEN}),
        np.random.default_rng(0),
    )
    drawn = space.neighbours(space.sample(200, rng), rng)
    assert not space.materials.is_counted and all(x in space for x in drawn.candidates())
