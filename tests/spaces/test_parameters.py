from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from catloop.errors import SpecError
from catloop.points import Points
from catloop.spaces.candidate import Candidate
from catloop.spaces.kinds.conditions import CONDITION_KINDS
from catloop.spaces.parameters.numeric import Numeric
from catloop.spec.conditions import NumberList
from tests.spaces.test_spaces import space_of
from tests.support import BASE, earlier, fitted, rows, start_batch


def with_condition(settings):
    return space_of(kind="mixtures", elements=["A", "B"], conditions={"x": settings})


@given(st.floats(1, 9.9), st.floats(1.05, 1e4), st.integers(-12, 9), st.booleans())
def test_a_continuous_condition_stays_within_its_bounds_at_any_magnitude(start, ratio, power, log):
    low, high = (float(f"{x * 10.0**power:.3g}") for x in (start, start * ratio))
    space, rng = with_condition({"from": low, "to": high, "log": log}), np.random.default_rng(0)
    drawn = space.sample(50, rng)
    points = Points.joined([drawn, space.neighbours(drawn, rng)])
    assert space.schema.conditions["x"].bounds == (low, high)
    assert all(candidate in space for candidate in points.candidates())
    assert np.array_equal(Points.of(points.candidates(), space.schema).keys(), points.keys())


def test_continuous_values_are_ones_that_a_lab_can_set():
    space = with_condition({"from": 200, "to": 350})
    assert list(space.schema.conditions["x"].values) == list(range(200, 351))


def test_a_log_scale_is_sampled_and_learned_by_decades():
    points = with_condition({"from": 1, "to": 1e4, "log": True}).sample(
        4000, np.random.default_rng(0)
    )
    names, features = points.encoded_conditions()
    assert names == ["log(x)"]
    assert np.histogram(features, 4, (0, 4))[0] == pytest.approx([1000] * 4, rel=0.1)


def test_a_unit_is_shown_and_changes_no_identity():
    plain, with_unit = (with_condition(x) for x in ([600], {"values": [600], "unit": "°C"}))
    candidate = next(with_unit.blocks()).candidates()[0]
    assert candidate in plain and with_unit.schema.show(candidate) == "A1 (mole fraction), x=600 °C"
    assert (
        Candidate.of({"A": 1}, {"x": 600}).id == "38eace383a1ecaf0d792781a"
    )  # as release 0.1.0 has it


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"from": 0, "to": 1, "log": True}, "above 0"),
        ({"from": 2, "to": 1}, "below to"),
        ({"values": ["a", "b"], "unit": "K"}, 'unknown key "unit"'),
        ([1, 1.0], "listed twice"),
    ],
)
def test_a_wrong_declaration_is_named(make, settings, message):
    with pytest.raises(SpecError, match=f"space.conditions.x.*{message}"):
        make(space=BASE["space"] | {"conditions": {"x": settings}})


def test_a_batch_shares_a_continuous_condition(make):
    space = BASE["space"] | {
        "conditions": {"T": {"from": 200, "to": 900}, "p": {"from": 1, "to": 9}}
    }
    campaign = make(
        space=space, batch={"size": 6, "shared": ["T"]}, agent=BASE["agent"] | {"scan_limit": 1000}
    )
    running = start_batch(campaign)
    assert len(running) == 6 and running["T"].nunique() == 1 and running["p"].nunique() > 1


@dataclass(frozen=True)
class Angle(Numeric):
    """A kind that nothing else in catloop knows of."""

    @property
    def feature_names(self):
        return [f"sin({self.name})", f"cos({self.name})"]

    def features(self, codes):
        return np.column_stack([np.sin(np.radians(codes)), np.cos(np.radians(codes))])

    def parse(self, text, read_number=float):
        return 0.0 if text == "north" else super().parse(text, read_number)


def test_a_new_kind_of_parameter_needs_only_its_class(make, monkeypatch):
    monkeypatch.setitem(CONDITION_KINDS, NumberList, Angle)
    campaign = make(space=BASE["space"] | {"conditions": {"tilt": [0, 90, 180, 270]}})
    campaign.ingest(earlier(12).assign(tilt=["north", 90, 180] * 4))
    campaign.step()
    assert set(rows(campaign, "measured")["tilt"]) == {0, 90, 180}
    assert rows(campaign, "proposed")["y_pred"].notna().all()
    assert "cos(tilt)" in fitted(campaign).surrogates["y"].model.importances()
