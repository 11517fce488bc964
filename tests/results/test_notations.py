import pytest

from catloop.errors import DataError
from tests.support import text_file

SLOTS = {"kind": "combinations", "elements": ["Li", "Na", "Mg", "Zr"], "amount": 0.371}
OXIDES = {"kind": "mixtures", "elements": ["Cu", "Ce", "Zr", "Pd", "Rh"]}
SHARES = {"Cu": 0.17, "Ce": 0.33, "Zr": 0.5}
TRIPLE = {"Li": 0.371, "Mg": 0.371, "Zr": 0.371}


def composition(make, tmp_path, space, text, **mapping):
    campaign = make(space=space, results=mapping)
    campaign.ingest(text_file(tmp_path, text))
    history = campaign.history()
    return history.made(history.measured[0]).composition


@pytest.mark.parametrize(
    ("space", "text", "mapping", "expected"),
    [
        (SLOTS, "LI,mg (mmol/g),Zr,y\n0.371,0.371,0.371,1\n", {}, TRIPLE),
        (SLOTS, "Catalyst,y\nLi-Mg-Zr,1\n", {}, TRIPLE),
        (SLOTS, "name,y\nli–mg–zr/BaO,1\n", {"formula": "name", "leave_out": ["BaO"]}, TRIPLE),
        (SLOTS, "name,y\nNa-Na-none,1\n", {}, {"Na": 0.742}),
        (SLOTS, "M1,M2,M3,y\nNa,Na,n.a.,1\n", {}, {"Na": 0.742}),
        (
            SLOTS,
            "M1,a,M2,b,y\nLi,0.2,Cd,0.1,1\n",
            {"slots": ["M1", "M2"], "amounts": ["a", "b"], "allow": ["Cd"]},
            {"Li": 0.2, "Cd": 0.1},
        ),
        (SLOTS, "Mg,y\n1,1\n", {"basis": "wt%"}, {"Mg": 1000 / 24.305 / 99}),
        (SLOTS, "Li,Cd,y\n0.3,0.2,1\n", {"allow": ["Cd"]}, {"Li": 0.3, "Cd": 0.2}),
        (OXIDES, "oxide,y\nCu0.17Ce0.33Zr0.5,1\n", {}, SHARES),
        (OXIDES, "oxide,y\nCu₁₇Ce₃₃Zr₅₀O2,1\n", {"leave_out": ["O"]}, SHARES),
        (OXIDES, "oxide,y\nCu2(CeO2)2,1\n", {"leave_out": ["O"]}, {"Cu": 0.5, "Ce": 0.5}),
        (OXIDES, "alloy,y\nPdRh,1\n", {}, {"Pd": 0.5, "Rh": 0.5}),
        (OXIDES, "Cu,Ce,Zr,y\n17,33,50,1\n", {"basis": "mol%"}, SHARES),
        (OXIDES, "Cu,Ce,Zr,y\n17%,33%,50%,1\n", {}, SHARES),
        (OXIDES, "Cu,Ce,Zr,y\n0.34,0.66,1,1\n", {"basis": "mmol/g"}, SHARES),
        (OXIDES, "Cu,Zr,y\n6.3546,9.1224,1\n", {"basis": "wt%"}, {"Cu": 0.5, "Zr": 0.5}),
        (OXIDES, "copper,out\n1,1\n", {"columns": {"Cu": "copper", "y": "out"}}, {"Cu": 1}),
    ],
)
def test_notations_and_bases(make, tmp_path, space, text, mapping, expected):
    assert composition(make, tmp_path, space, text, **mapping) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("space", "text", "mapping", "cause"),
    [
        (OXIDES, "Cu,Ce,y\n30,70,1\n", {}, 'row 2, column "Ce": the fractions sum to 100'),
        (OXIDES, "Cu,Ce,y\n-0.5,1.5,1\n", {}, 'row 2, column "Cu": an amount cannot be negative'),
        (OXIDES, "Cu,Ce,y\n,,1\n", {}, "row 2: has a result but no composition"),
        (SLOTS, "Li,y\n371,1\n", {}, "far above the space's"),
        (
            SLOTS,
            "name,y\nLi-Xx,1\n",
            {"formula": "name"},
            'row 2, column "name": "Xx" is not an element',
        ),
        (SLOTS, "name,y\nLi/BaO,1\n", {"formula": "name"}, "names a support"),
        (SLOTS, "M1,M2,y\nLi,NA,1\n", {}, "could be sodium or nothing"),
        (SLOTS, "M1,load,y\nLi,0.2,1\n", {}, '"load" could hold amounts of the elements in "M1"'),
        (SLOTS, "M1,load,y\nLi,1,5\nLi,2,6\nLi,3,7\n", {}, '"load" could hold amounts'),
        (SLOTS, "Li,y\n0.2,leak\n", {}, 'went wrong, write "failed"'),
        (SLOTS, "Li,Mg,y\n0.5,0.5,1\n", {"basis": "mole fraction"}, "do not say how many mmol"),
    ],
)
def test_what_is_unclear_is_refused(make, tmp_path, space, text, mapping, cause):
    with pytest.raises(DataError, match=cause):
        composition(make, tmp_path, space, text, **mapping)


@pytest.mark.parametrize(("heading", "gap"), [("Tube", 1), ("Run no.", 2.0)])
def test_run_numbers_beside_slots_are_no_amounts(make, tmp_path, heading, gap):
    campaign, lines = make(space=SLOTS), "".join(f"{n * gap + 41},Li,Mg,{n}\n" for n in range(12))
    (tmp_path / "log.csv").write_text(f"{heading},Metal 1,Metal 2,y\n{lines}")
    campaign.ingest(tmp_path / "log.csv")
    assert campaign.samples()[["Li", "Mg"]].values.tolist() == [[0.371, 0.371]] * 12
