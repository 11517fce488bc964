"""The four given pools, and eight more: seven from the other data sets and a synthetic one."""

from itertools import product

import numpy as np
import pandas as pd

from benchmarks.common import DATA
from catloop.agents.evaluation.backtest import Backtest
from catloop.agents.goals import goal_for
from catloop.chemistry.elements import builtin_elements
from catloop.chemistry.grammar import parse_formula
from catloop.points import Points, Schema
from catloop.spaces.candidate import Candidate
from catloop.spaces.parameters.categorical import Categorical
from catloop.spaces.parameters.composition import summed
from catloop.spaces.parameters.numeric import Numeric

GIVEN = {"ocm_supports": "max", "oer_3496": "min", "oer_3851": "min", "crossed_barrel": "max"}
ELEMENTS = set(builtin_elements().components)


def _fractions(formulas):
    rows = [dict(sorted(summed(parse_formula(formula)).items())) for formula in formulas]
    amounts = pd.DataFrame(rows).drop(columns="O")
    amounts = amounts.fillna(0)
    return amounts.div(amounts.sum(axis=1), axis=0).round(6)


def _averaged(inputs, y, most=2000):
    frame = inputs.assign(y=y.to_numpy()).dropna().groupby(list(inputs), as_index=False).mean()
    frame = frame.sample(min(most, len(frame)), random_state=0).reset_index(drop=True)
    return frame.loc[:, frame.nunique() > 1]


def _abo3(column):
    frame = pd.read_csv(DATA / "abo3_perovskites/wolverton_oxides.csv", na_values="-")
    return _averaged(_fractions(frame["Chemical formula"]), frame[column])


def nonstoichiometry():
    tables = [
        pd.read_csv(DATA / f"perovskite_nonstoichiometry/{x}_based.csv", index_col=0)
        for x in ("Co", "Fe")
    ]
    long = pd.concat(tables).rename_axis("formula").reset_index().melt("formula").dropna()
    long = long[long["formula"].str.fullmatch(r"([A-Z][a-z]?\d*\.?\d*)+O\d.*")]
    long = long[~long["formula"].str.contains("ASm")].reset_index(drop=True)  # A is no element
    inputs = _fractions(long["formula"].str.replace(r"O\d.*", "O", regex=True))
    inputs = inputs.assign(temperature=long["variable"].astype(float))
    return _averaged(inputs, pd.to_numeric(long["value"], errors="coerce"))


def methane_coupling(with_chemistry=True, most=2000):
    frame = pd.read_csv(DATA / "ocm_nguyen2020/ocm_htp.csv").rename(columns=str.strip)
    inputs = frame[["Temp", "Total_flow", "CH4/O2"]].assign(
        argon=(frame["Ar_flow"] / frame["Total_flow"]).round(1)
    )
    if not with_chemistry:
        return _averaged(inputs.assign(catalyst=frame["Name"]), frame["C2y"], most)
    shares = [
        pd.get_dummies(frame[f"M{n}"]).mul(frame[f"M{n}_mol%"] / 100, axis=0) for n in (1, 2, 3)
    ]
    amounts = pd.concat(shares).groupby(level=0).sum().drop(columns="n.a.")
    return _averaged(amounts.join(inputs).assign(support=frame["Support"]), frame["C2y"], most)


def ionic_radii():
    frame = pd.read_csv(DATA / "abo3_perovskites/wolverton_oxides.csv", na_values="-")
    inputs = frame[["Radius A [ang]", "Radius B [ang]", "Volume per atom [A^3/atom]"]]
    return _averaged(
        inputs.set_axis(["a", "b", "volume"], axis=1), frame["Formation energy [eV/atom]"], 800
    )


def reactor_settings():
    frame = pd.read_csv(DATA / "ocm_nguyen2020/ocm_htp.csv")
    inputs = frame[["Temp", "Total_flow", "CH4/O2", "Ar_flow", "M2_atom_number"]]
    return _averaged(inputs, frame["C2s"], 700)


def noisy_ridges():
    """Synthetic: two curved ridges on a coarse grid, noisier where they are higher."""
    rng = np.random.default_rng(0)
    x = np.array(list(product(*(np.linspace(0, 1, n) for n in (4, 7, 9, 3)))))
    first = np.exp(
        -(((x[:, 2] - 0.2 - 0.6 * x[:, 3] * x[:, 0]) / 0.2) ** 2) - 3 * (x[:, 1] - 0.7) ** 2
    )
    second = 0.8 * np.exp(-np.square((x - [0.1, 0.1, 0.9, 0.5]) / 0.4).sum(axis=1))
    y = (first * (0.5 + x[:, 0] / 2) + second + 0.1) * rng.lognormal(0, 0.15, len(x))
    return pd.DataFrame(x, columns=list("abcd")).assign(y=y)


OWN = {
    "ionic_radii": (ionic_radii, "min"),
    "reactor_settings": (reactor_settings, "max"),
    "noisy_ridges": (noisy_ridges, "max"),
    "abo3_stability": (lambda: _abo3("Stability [eV/atom]"), "min"),
    "abo3_band_gap": (lambda: _abo3("Band gap [eV]"), "max"),
    "nonstoichiometry": (nonstoichiometry, "max"),
    "methane_coupling": (methane_coupling, "max"),
    "methane_by_name": (lambda: methane_coupling(with_chemistry=False), "max"),
}


def pool(name):
    """The table, with its objective last, and its goal."""
    if name in GIVEN:
        return pd.read_csv(DATA / f"pools/{name}.csv"), GIVEN[name]
    make, goal = OWN[name]
    return make(), goal


def points_of(inputs):
    elements = [name for name in inputs if name in ELEMENTS]
    others = inputs.drop(columns=elements)
    conditions = [
        Numeric(x)
        if others[x].dtype.kind in "if"
        else Categorical(x, levels=tuple(sorted(set(others[x]))))
        for x in others
    ]
    rows = [
        Candidate.of({x: row[x] for x in elements}, {x: row[x] for x in others})
        for row in inputs.to_dict("records")
    ]
    return Points.of(rows, Schema.of(elements, *conditions))


def backtest_of(name):
    frame, goal = pool(name)
    return Backtest(
        points_of(frame.iloc[:, :-1]), frame.iloc[:, -1].to_numpy(), goal_for(goal), 10, 100
    )
