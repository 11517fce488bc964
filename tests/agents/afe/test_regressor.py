import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.utils.estimator_checks import check_estimator

from catloop import AFERegressor
from catloop.agents.afe.scoring import leave_one_out_mae, prepare
from catloop.chemistry.elements import builtin_elements
from tests.support import shared

ELEMENTS = ["Li", "Mg", "Ti", "Fe", "Cu", "Zr", "Mo", "La", "W"]


def compositions(count, seed=0):
    rng = np.random.default_rng(seed)
    amounts = rng.dirichlet(np.full(len(ELEMENTS), 0.3), count).round(2)
    return pd.DataFrame(amounts, columns=ELEMENTS)


def average(frame, name):
    table = builtin_elements()
    values = table.rows(list(frame))[:, table.properties.index(name)]
    return frame.to_numpy() @ values / frame.sum(axis=1).to_numpy()


@pytest.fixture(scope="module")
def ocm():
    frame = pd.read_csv(shared("afe/OCM_dataset.csv"), index_col=0)
    return frame.drop(columns="C2y"), frame["C2y"].to_numpy()


@pytest.mark.filterwarnings("ignore")
def test_it_is_a_scikit_learn_estimator():
    results = check_estimator(AFERegressor(members=3, elements=[], random_state=0), on_fail=None)
    assert [x["check_name"] for x in results if x["status"] == "failed"] == []
    assert len(results) > 40


def test_a_planted_feature_is_found_and_named():
    x = compositions(60)
    model = AFERegressor(1, members=1, effort=0.02, random_state=0).fit(
        x, 3 * average(x, "en_pauling")
    )
    assert list(model.get_feature_names_out()) == ["en_pauling_avg"]
    assert "* en_pauling_avg" in model.formulas()[0]


def test_second_order_finds_a_product_that_first_order_cannot():
    x = compositions(80)
    y = (average(x, "en_pauling") - 0.79) * (average(x, "density") - 0.534)
    first, second = (
        AFERegressor(1, members=1, order=n, effort=0.2, random_state=0).fit(x, y) for n in (1, 2)
    )
    assert " * " in second.get_feature_names_out()[0]
    assert second.selection_score_ < 0.2 * first.selection_score_


def test_the_formula_gives_the_prediction():
    x = compositions(40)
    y = average(x, "density") + np.random.default_rng(0).normal(size=40)
    model = AFERegressor(3, members=1, effort=0.01, random_state=0).fit(x, y)
    expression = model.formulas()[0]
    for number, name in sorted(enumerate(model.get_feature_names_out()), key=lambda x: -len(x[1])):
        expression = expression.replace(f"* {name}", f"* terms[:, {number}]")
    assert eval(expression, {"terms": model.transform(x)}) == pytest.approx(
        model.predict(x), abs=0.02
    )


@pytest.mark.parametrize("epsilon", [1, 1.35])
def test_the_selection_score_leaves_replicates_out_together(epsilon):
    x = compositions(30)
    y = np.tile(np.random.default_rng(1).normal(size=30), 2)
    doubled = pd.concat([x, x])
    model = AFERegressor(3, members=1, effort=0.01, epsilon=epsilon, random_state=0).fit(doubled, y)
    together = leave_one_out_mae(
        model.transform(doubled), prepare(y, np.tile(np.arange(30), 2), epsilon)
    )
    assert model.selection_score_ == pytest.approx(together, rel=1e-3)


def test_threads_change_nothing():
    x = compositions(40)
    fits = [
        AFERegressor(members=10, random_state=3, n_jobs=n).fit(x, average(x, "hhi_r"))
        for n in (1, 4)
    ]
    assert fits[0].formulas() == fits[1].formulas()


def test_a_table_of_other_components_and_a_condition(tmp_path):
    (tmp_path / "solvents.csv").write_text(
        "name;polarity;size\nwater;1,0;18\nethanol;0,65;58\nhexane;0,01;131\n"
    )
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.dirichlet(np.ones(3), 60), columns=["water", "ethanol", "hexane"])
    x["heat"] = rng.uniform(20, 80, 60)
    y = x["water"] + 0.65 * x["ethanol"] + x["heat"] / 100
    model = AFERegressor(
        2, members=10, table=tmp_path / "solvents.csv", elements=list(x)[:3], random_state=0
    )
    assert model.fit(x[:40], y[:40]).score(x[40:], y[40:]) > 0.95


def test_bad_columns_are_named():
    x = compositions(20)
    with pytest.raises(ValueError, match=r'has no "Lii"\. Did you mean "Li"'):
        AFERegressor().fit(x.rename(columns={"Li": "Lii"}), np.arange(20))
    with pytest.raises(ValueError, match="negative amount of Li"):
        AFERegressor().fit(x.assign(Li=-1.0), np.arange(20))


def test_the_single_model_beats_the_papers_selection_score(ocm):
    x, y = ocm
    model = AFERegressor(members=1, effort=0.2, random_state=0).fit(x[:95], y[:95])
    assert model.transform(x).shape == (171, 8)
    assert model.selection_score_ < 1.73


@pytest.mark.parametrize("members", [1, 120])
def test_no_prediction_is_absurd_far_from_the_data(ocm, members):
    x, y = ocm
    model = AFERegressor(members=members, effort=0.05, random_state=0).fit(x[:95], y[:95])
    strange = pd.concat([x * 1e-9, x * 1e3, x * 0, x[95:]])
    mean, spread = model.predict(strange, return_spread=True)
    assert mean.min() > -3 and mean.max() < 25 and np.isfinite(spread).all()


def test_the_committee_predicts_new_catalysts(ocm):
    x, y = (part[:95] for part in ocm)
    predicted = cross_val_predict(
        AFERegressor(random_state=0), x, y, cv=KFold(5, shuffle=True, random_state=0)
    )
    assert np.abs(predicted - y).mean() < 2.7
