import itertools
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from catloop.errors import DataError
from catloop.spaces.candidate import Candidate
from catloop.spaces.kinds import build_space
from catloop.spec import Spec
from tests.support import text_file

NAMES = "ABCDE"
CONDITIONS = {"method": ["wet", "dry"], "heat": {"from": 0.1, "to": 0.3, "step": 0.1}}


def space_of(folder=Path(), banned=(), **given):
    return build_space(
        Spec.model_validate({"objectives": {"y": {"goal": "max"}}, "space": given}), folder, banned
    )


def check_against(space, compositions):
    settings = [{"method": m, "heat": h} for m in ("wet", "dry") for h in (0.1, 0.2, 0.3)]
    expected = {Candidate.of(x, setting) for x in compositions for setting in settings}
    streamed = [x for block in space.blocks() for x in block.candidates()]
    assert space.size == len(streamed) == len(expected)
    assert set(streamed) == expected and all(x in space for x in streamed)
    if expected:
        rng = np.random.default_rng(0)
        drawn = space.sample(50, rng)
        assert {*drawn.candidates(), *space.neighbours(drawn, rng).candidates()} <= expected


@given(st.integers(1, 5), st.integers(1, 4), st.sets(st.sampled_from(NAMES), max_size=2))
def test_combinations_equal_brute_force(count, slots, banned):
    names = list(NAMES[:count])
    space = space_of(
        kind="combinations",
        elements=names,
        slots=slots,
        amount=0.371,
        conditions=CONDITIONS,
        banned=banned,
    )
    fillings = itertools.product([None, *(x for x in names if x not in banned)], repeat=slots)
    check_against(space, [{x: n * 0.371 for x, n in Counter(f).items() if x} for f in fillings])
    assert Candidate.of({"A": 0.371 * (slots + 1)}, {"method": "wet", "heat": 0.1}) not in space


@given(
    st.integers(2, 5),
    st.integers(2, 6),
    st.integers(1, 2),
    st.integers(2, 6),
    st.sets(st.sampled_from(NAMES), max_size=2),
)
def test_mixtures_equal_brute_force(count, parts, fewest, most, banned):
    names = list(NAMES[:count])
    space = space_of(
        kind="mixtures",
        elements=names,
        step=1 / parts,
        components=[fewest, most],
        conditions=CONDITIONS,
        banned=banned,
    )
    shares = map(
        Counter,
        itertools.combinations_with_replacement([x for x in names if x not in banned], parts),
    )
    check_against(
        space, [{x: n / parts for x, n in s.items()} for s in shares if fewest <= len(s) <= most]
    )


def test_a_space_past_64_bits_is_counted_and_sampled_without_bias():
    space = space_of(
        kind="mixtures", elements=[f"E{i}" for i in range(60)], components=[1, 12], step=0.01
    )
    amounts = space.sample(50_000, np.random.default_rng(0)).amounts
    assert space.size > 2**64
    assert amounts.sum(axis=1) == pytest.approx(1)
    assert amounts.mean(axis=0) == pytest.approx(1 / 60, rel=0.06)


def test_a_table_keeps_objectives_out_and_pressure_apart_from_phosphorus(tmp_path):
    text_file(
        tmp_path, "id,Ni,P,gas,y\na,1,5,air,0.3\nb,1,5,air,0.4\nc,0.5,2,argon,bad\n", "pool.csv"
    )
    space = space_of(tmp_path, kind="table", file="pool.csv", elements=["Ni"], ignore=["id"])
    pressure, gas = space.schema.conditions.values()
    assert space.schema.names == ["Ni", "P", "gas"]
    assert (pressure.bounds, gas.levels) == ((2, 5), ("air", "argon"))
    assert space.size == 2
    assert Candidate.of({"Ni": 0.5}, {"P": 2, "gas": "argon"}) in space


def test_a_typo_among_a_tables_numbers_is_located(tmp_path):
    text_file(tmp_path, "heat,time\n600,1\n7OO,2\n800,3\n", "pool.csv")
    with pytest.raises(DataError, match='row 3, column "heat": "7OO" is not a number'):
        space_of(tmp_path, kind="table", file="pool.csv")


def test_identity_ignores_order_zeros_and_float_noise():
    assert (
        Candidate.of({"A": 0.1 + 0.2, "B": 0.7, "C": 0}).id == Candidate.of({"B": 0.7, "A": 0.3}).id
    )
    assert Candidate.of({"P": 1}).id != Candidate.of({}, {"P": 1}).id
