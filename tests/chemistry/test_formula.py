import math

import pytest
from ase.formula import Formula
from hypothesis import given
from hypothesis import strategies as st

from catloop.chemistry.compounds import parse_compound
from catloop.chemistry.elements import builtin_elements
from catloop.chemistry.formula import Components
from catloop.chemistry.grammar import parse_formula
from catloop.spaces.parameters.composition import Composition, summed

OWN = ("Li", "Ni", "Co", "Fe", "La", "Sr", "Mn", "Ba", "K", "W")
LEAVE_OUT = ("O", "Al2O3", "SiO2", "CeO2-ZrO2", "MgO", "TiO2", "ZSM-5", "13X", "activated carbon")
NAMES = Components(OWN)

counts = st.one_of(st.just(""), st.integers(1, 99).map(str))
atoms = st.builds(str.__add__, st.sampled_from(builtin_elements().components), counts)
formulas = st.recursive(
    atoms,
    lambda inner: st.one_of(
        st.lists(inner, min_size=2, max_size=4).map("".join),
        st.builds("({}){}".format, inner, counts),
    ),
    max_leaves=8,
)


@given(formulas)
def test_plain_formulas_agree_with_ase(formula):
    expected = Formula(formula).count()
    assert summed(parse_formula(formula)) == expected
    assert summed(parse_formula(formula.replace("(", "[").replace(")", "]"))) == expected


@given(st.dictionaries(st.sampled_from(OWN), st.integers(1, 9999), min_size=1))
def test_what_is_shown_is_read_back(thousandths):
    composition = Composition(components=OWN, basis="mmol/g")
    amounts = {name: count / 1000 for name, count in thousandths.items()}
    assert composition.parse(composition.show(amounts)) == amounts


@given(st.text("NiCOoHAcx0123./-+%·@()[] δ", max_size=14))
def test_any_text_is_read_or_refused(text):
    try:
        terms, _ = NAMES.read(text, LEAVE_OUT)
        assert all(math.isfinite(amount) for amount in summed(terms).values())
        assert set(parse_compound(text).atoms) <= NAMES.known
    except ValueError as error:
        assert str(error).endswith((".", "?"))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *[
            (f"La0.7Sr0.3FeO{end}", {"La": 0.7, "Sr": 0.3, "Fe": 1})
            for end in ("3-δ", "3−x", "3-y", "2+δ", "x", "3 ± d", "3-delta", "₃₋ₓ", "3-0.5x")
        ],
        ("LiNi1/3Mn1/3Co1/3O2", {"Li": 1, "Ni": 1 / 3, "Mn": 1 / 3, "Co": 1 / 3}),
        ("La2[(Ni0,5Co0,5)0.8Fe0.2]2O6", {"La": 2, "Ni": 0.8, "Co": 0.8, "Fe": 0.4}),
        ("Ni 0.25 Co 0.75", {"Ni": 0.25, "Co": 0.75}),
        ("FE2O3", {"Fe": 2}),
        ("ni3fe", {"Ni": 3, "Fe": 1}),
        ("WO3", {"W": 1}),
        ("KPO3", {"K": 1, "P": 1}),
        ("Ni/CeO2-ZrO2", {"Ni": 1}),
        ("Ni-Fe / MgO–Al₂O₃", {"Ni": 1, "Fe": 1}),
        ("Ni2/γ-Al2O3", {"Ni": 2}),
        ("Ni2/13X", {"Ni": 2}),
        ("Fe-ZSM-5", {"Fe": 1}),
        ("MnOx on Activated Carbon", {"Mn": 1}),
        ("Co@SiO2", {"Co": 1}),
        ("SiO2@Co", {"Co": 1}),
        ("Co/TiO2/SiO2", {"Co": 1}),
        ("SiO2", {}),
        ("none/SiO2", {}),
        ("10Ni5Co/Al2O3", {"Ni": 10, "Co": 5}),
        ("WO3·2H2O", {"W": 1, "H": 4}),
        ("Co(Ac)2", {"Co": 1, "C": 4, "H": 6}),
    ],
)
def test_names(text, expected):
    assert summed(NAMES.terms(text, LEAVE_OUT)) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "expected", "basis"),
    [
        ("5%Ni/Al2O3", {"Ni": 5}, "%"),
        ("5 wt% Ni-2 wt.% Fe/SiO2", {"Ni": 5, "Fe": 2}, "wt%"),
        ("2,5 % w/w Ni", {"Ni": 2.5}, "wt%"),
        ("5%W-1%K", {"W": 5, "K": 1}, "%"),
        ("Ni(5 mol%)-Fe(1 at%)/MgO", {"Ni": 5, "Fe": 1}, "mol%"),
        ("Ni5 Fe2 (wt%)", {"Ni": 5, "Fe": 2}, "wt%"),
        ("0.3 mmol/g Li", {"Li": 0.3}, "mmol/g"),
    ],
)
def test_a_loading_keeps_its_basis(text, expected, basis):
    formula = NAMES.read(text, LEAVE_OUT)
    assert (summed(formula.terms), formula.basis) == (expected, basis)
    with pytest.raises(ValueError, match="cannot be converted here"):
        NAMES.terms(text, LEAVE_OUT)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("CO3O4", "usual case, Co"),
        ("NICO", "usual case, Ni"),
        ("Ni0.5CO0.5", "usual case, Co"),
        ("CUO", "usual case, Cu"),
        ("LaMnO3-Y", "yttrium"),
        ("Ni1-xCoxO", "amount of Ni"),
        ("Fe(III)", "oxidation state"),
        ("Fe3+", "charge"),
        ("NiO.5Fe0.5", "letter O in place of a zero"),
        ("Ni-5Co", "only some loadings"),
        ("Ni-Fe203", "zero in place of the letter O"),
        ("Ni/ZrO2", 'List "ZrO2" under'),
        ("Ni/MgO-ZrO2", 'List "MgO-ZrO2" under'),
        ("Ni@Fe", "hyphen"),
        ("5%NiFe", "loading of its own"),
        ("5%Ni-Fe", "one loading for each"),
        ("5%WO3", "not of their oxides"),
        ("5wt%Ni-2mol%Fe", "same unit"),
        ("NiCo 1:3", "ratio"),
        ("La(NiO3", "brackets"),
        ("Ni-2", "Write a formula"),
        ("base", "not an element"),
    ],
)
def test_unclear_names_are_refused(text, advice):
    with pytest.raises(ValueError, match=advice):
        NAMES.read(text, LEAVE_OUT)


def test_a_carbonate_is_read_once_carbon_is_left_out():
    assert NAMES.terms("BaCO3", ["C", "O"]) == [("Ba", None)]


def test_loadings_are_converted_or_refused():
    def parse(text, basis):
        return Composition(components=OWN, basis=basis).parse(text, float, ["SiO2"])

    assert parse("5 wt% Ni/SiO2", "mmol/g") == pytest.approx({"Ni": 50 / 58.693 / 0.95}, rel=1e-4)
    assert parse("75 mol% Ni-25 mol% Fe", "mole fraction") == {"Ni": 0.75, "Fe": 0.25}
    assert parse("5%Ni", "wt%") == {"Ni": 5}
    with pytest.raises(ValueError, match="% of what"):
        parse("5%Ni", "mmol/g")
    with pytest.raises(ValueError, match="total would be lost"):
        parse("5 wt% Ni", "mole fraction")


@pytest.mark.parametrize(
    ("formula", "catalogue"),
    [
        *[
            (f"Mg(NO3)2{water}", 256.41)
            for water in ("·6H2O", ".6H2O", "*6H2O", " 6H2O", " x 6 H2O", "x6H2O", " hexahydrate")
        ],
        *[(f"CdCl2{water}H2O", 228.36) for water in (".2.5", " 2,5 ", "·5/2")],
        ("CaSO4.0.5H2O", 145.15),
        ("LiOH.H2O", 41.96),
        ("(NH₄)₆Mo₇O₂₄·4H₂O", 1235.9),
        ("K4[Fe(CN)6]·3H2O", 422.39),
        ("[Pt(NH3)4] (NO3)2", 387.21),
        ("NiCO3·2Ni(OH)2·4H2O", 376.18),
        ("Mn(Ac)2·4H2O", 245.09),
        ("ZnAc2", 183.48),
        ("NaOAc", 82.03),
        ("Pt(acac)2", 393.29),
        ("Zr(OPr)4", 327.57),
        ("Ti(O-i-Pr)4", 284.22),
        ("Ti(OBu)4", 340.32),
        ("Pr(NO3)3·6H2O", 435.01),
        ("Pd(PPh3)4", 1155.56),
        ("Ce0.5Zr0.5O2", 147.67),
    ],
)
def test_molar_masses(formula, catalogue):
    assert parse_compound(formula).molar_mass == pytest.approx(catalogue, rel=3e-4)


@pytest.mark.parametrize("formula", ["RuCl3·xH2O", "RuCl3 x H2O", "RuCl3.nH2O", "RuCl3 hydrate"])
def test_unknown_water_gives_no_mass(formula):
    compound = parse_compound(formula)
    assert compound.atoms == {"Ru": 1, "Cl": 3}
    assert math.isnan(compound.molar_mass)


@pytest.mark.parametrize(
    "formula",
    [
        "Zn(NO3)26H2O",
        "CuSO45 H2O",
        "Cu(NO3)22.5H2O",
        "NiCO3.2Ni(OH)2·4H2O",
        "RuCl3·1-3H2O",
        "NiCI2",
        "Ni(N03)2",
        "NiCl2·6H20",
        "NiCl2·6H2O hexahydrate",
        "nickel nitrate",
    ],
)
def test_unclear_compounds_are_refused(formula):
    with pytest.raises(ValueError):
        parse_compound(formula)
