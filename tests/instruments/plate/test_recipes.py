import numpy as np
import pandas as pd
import pytest

from catloop import Campaign, templates
from catloop.errors import DataError, SpecError
from catloop.instruments.instrument import Order, Shipment
from catloop.points import Points
from catloop.spaces.candidate import Candidate

SALTS = """element,formula,stock_mol_per_l,solvent,step
Ni,Ni(NO3)2*6H2O,0.5,,
Ba,Ba(NO3)2,,,
Mo,(NH4)6Mo7O24*4H2O,,,
Pt,H2PtCl6*6H2O,0.1,,
K,KNO3,,,
Ti,Ti(OiPr)4,,ethanol,2
"""


def order(amounts, number=1, **conditions):
    return Order(f"X-{number}", Candidate.of(amounts, conditions), str(number))


def recipes(instrument, *orders):
    """The workbook's sheet of recipes, as the lab gets it."""
    assert instrument.problems(orders) == []
    instrument.dispatch(Shipment("X", orders))
    return pd.read_excel(instrument.lab.folder / "outbox/X.xlsx", "Recipes")


def test_each_sample_has_its_own_support_mass_and_volume(plate):
    instrument = plate(
        SALTS,
        {"oxide": ["SiO2", "MgO", "none"]},
        support="SiO2",
        supports={"MgO": {"volume_ul": 400, "support_g": 0.5}},
    )
    levels = enumerate(["SiO2", "MgO", "none"], 1)
    sheet = recipes(instrument, *(order({"Ni": 0.1}, n, oxide=level) for n, level in levels))
    stock = "Ni(NO3)2*6H2O 0.5 M"
    assert sheet[["onto", "solution_ul", "add", "amount"]].values.tolist() == [
        ["SiO2", 1000, stock, 200],
        ["SiO2", 1000, "water", 800],
        ["SiO2", 1000, "SiO2", 1000],
        ["MgO", 400, stock, 100],
        ["MgO", 400, "water", 300],
        ["MgO", 400, "MgO", 500],
        ["none", 1000, stock, 200],
        ["none", 1000, "water", 800],
    ]


@pytest.mark.parametrize(
    ("name", "settings"), [("Carrier", {"support": "TiO2"}), ("bed", {"support_condition": "bed"})]
)
def test_the_support_condition_is_found(plate, name, settings):
    instrument = plate(SALTS, {name: ["P25", "Y"]}, **settings)
    assert recipes(instrument, order({}, **{name: "Y"}))["add"].tolist() == ["Y"]


@pytest.mark.parametrize(
    ("conditions", "settings", "cause"),
    [
        ({"bed": ["ZrO2", "MgO"]}, {"support": "SiO2"}, 'set support_condition = "bed"'),
        ({"support": ["MgO"]}, {"supports": {"MgO2": {}}}, 'Did you mean "MgO"'),
        (
            {"support": ["MgO", "ZnO"]},
            {"volume_ul": None, "supports": {"MgO": {"volume_ul": 1}}},
            "ZnO needs a volume_ul",
        ),
    ],
)
def test_a_support_in_doubt_is_refused(plate, conditions, settings, cause):
    with pytest.raises(SpecError, match=cause):
        plate(SALTS, conditions, **settings).problems([order({})])


@pytest.mark.parametrize(
    ("first", "second", "steps"),
    [
        ("Ba,BaCl2·2H2O,", "W,Na2WO4·2H2O,", 2),
        ("Sr,Sr(NO3)2,", "Mo,H24Mo7N6O24,", 2),
        ("Ag,AgNO3,", "Ru,RuCl3·3H2O,", 2),
        ("K,KNO3,", "Pt,H2[PtCl6]·6H2O,", 2),
        ("Pb,Pb(OAc)2·3H2O,", "Fe,FeSO4·7H2O,", 2),
        ("Cs,Cs2CO3,", "Zn,Zn(NO3)2·6H2O,", 2),
        ("Ni,Ni(NO3)2·6H2O,Cu Fe", "Cu,CuCl2,", 2),
        ("Ba,BaCl2·2H2O,none", "W,Na2WO4·2H2O,", 1),
        ("Ni,Ni(NO3)2·6H2O,", "Mo,(NH4)6Mo7O24·4H2O,", 1),
        ("Cr,Cs2CrO4,", "Na,Na2CO3,", 1),
        ("Ag,AgNO3,", "Mg,Mg(ClO4)2,", 1),
    ],
)
def test_pairs_that_precipitate_take_separate_steps(plate, first, second, steps):
    instrument = plate(f"element,formula,incompatible\n{first}\n{second}\n")
    amounts = {row.split(",")[0]: 0.1 for row in (first, second)}
    sheet = recipes(instrument, order(amounts))
    assert sheet.dropna(subset="element")["step"].tolist() == [1, steps]
    assert sheet[sheet["add"] == "water"]["amount"].tolist() == [1000] * steps


def test_an_element_that_another_precursor_brings_is_counted(plate):
    table = "element,formula\nK,KNO3\nMo,K2MoO4\n"
    instrument = plate(table)
    sheet = recipes(instrument, order({"Mo": 0.1, "K": 0.5}), order({"Mo": 0.1, "K": 0.2}, 2))
    potassium = sheet[sheet["element"] == "K"]
    assert potassium[["sample", "mmol"]].values.tolist() == [["X-1", 0.3]]
    [problem] = instrument.problems([order({"Mo": 0.1})])
    assert "K2MoO4 brings 0.2 mmol more K" in problem
    with pytest.raises(DataError, match="also brings K"):
        plate(table.replace("K,KNO3\n", "")).problems([order({"Mo": 0.1})])


def test_what_cannot_dissolve_at_once_is_impregnated_again(plate):
    sheet = recipes(plate(SALTS), order({"Ba": 0.6, "Ni": 0.1, "Mo": 0.1, "Ti": 0.1}))
    added = sheet.dropna(subset="element")
    assert added[["step", "element", "mmol"]].values.tolist() == [
        [1, "Ba", 0.3],
        [1, "Ni", 0.05],
        [2, "Ba", 0.3],
        [2, "Ni", 0.05],
        [3, "Mo", 0.1],
        [4, "Ti", 0.1],
    ]
    assert added["amount"].iloc[0] == pytest.approx(0.3 * 261.34, rel=1e-3)
    assert sheet[sheet["add"] == "support"]["step"].tolist() == [1]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("Cu,Cu(CH3COO)2.H2O,", "399.3 mg of .* cannot dissolve in 1000 uL.*impregnations = 6"),
        ("Cu,CuCl2,10", "cannot dissolve"),
        ("Cu,CuO,", "CuO does not dissolve in water"),
    ],
)
def test_what_cannot_dissolve_blocks_the_batch(plate, row, cause):
    table = f"element,formula,solubility_g_per_l\n{row}\n"
    [problem] = plate(table).problems([order({"Cu": 2})])
    assert pd.Series([problem]).str.contains(cause).all()
    assert plate(table, slurry=True).problems([order({"Cu": 2})]) == []


@pytest.mark.parametrize(
    ("table", "amount"),
    [
        ("element,formula\nNi,Ni(NO3)2 6H2O\n", 29.08),
        ("Element;Formula;Purity (%)\nNI;Ni(Ac)2 x 4 H2O;98,0\n", 24.884 / 0.98),
        ("element,formula,purity,MW,supplier\nNi,NiCl2·xH2O,≥99%,200,Acme\n", 20 / 0.99),
        ("element,formula,stock_mol_per_l\nNi,NiCl2,2.50E-01\n", 400),
        ("element,formula,stock_mol_per_l\nNi,NiCl2,\uff10\uff0e\uff12\uff15\n", 400),
        ("element,formula,stock\n,,mM\nNi,NiCl2,250\nK,KCl,100\n", 400),
        ("element,formula,Stock (mM)\nNi,NiCl2·xH2O,250\n", 400),
        ("element,formula,concentration,solvent\nNi,NiCl2,0.25 M,DI water\n", 400),
    ],
)
def test_tables_as_people_write_them(plate, table, amount):
    sheet = recipes(plate(table), order({"Ni": 0.1}))
    assert sheet["amount"][0] == pytest.approx(amount, abs=0.01)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("element,formula\nRu,RuCl3·xH2O\n", "row 2: .*give the molar_mass"),
        ("element,formula,molar_mass\nNi,NiCl2,58.69\n", "does not fit"),
        ("element,formula,molar_mass\nNi,NiCl2·2H2O,237.7\n", "does not fit"),
        ("element,formula,stock_mol_per_l\nBa,Ba(NO3)2,1\n", "above its solubility"),
        ("element,formula,stock\nNi,NiCl2,0.2\n", "has no unit"),
        ("element,formula,stock (g/L)\nNi,NiCl2,20\n", "cannot be converted"),
        ("element,formula,purty\nNi,NiCl2,0.9\n", 'If it is "purity"'),
        ("element,formula,purity (%)\nNi,NiCl2,0.98\n", "purity must be"),
        ("element,formula,solvent\nNi,NiCl2,\nK,KCl,ethanol\n", "row 3: step 1 uses both"),
    ],
)
def test_a_table_that_gives_no_certain_amount_is_refused(plate, table, cause):
    instrument = plate(table)
    with pytest.raises(DataError, match=cause):
        instrument.problems([order({"Ni": 0.1})])
    assert instrument.can_make(Points.of([Candidate.of({})], instrument.lab.space.schema)).all()


def test_can_make_agrees_with_problems(plate):
    supports = {"MgO": {"volume_ul": 300, "support_g": 0.4}, "ZnO": {"volume_ul": 3000}}
    levels = ["SiO2", "MgO", "ZnO", "none"]
    instrument = plate(SALTS, {"support": levels}, supports=supports, capacity_ul=2000)
    schema, rng = instrument.lab.space.schema, np.random.default_rng(0)
    amounts = 10 ** rng.uniform(-3.5, 0.5, (1500, 7)) * (rng.random((1500, 7)) < 0.3)
    points = Points(schema, amounts, rng.choice([0, 0, 1, 1, 2, 3, np.nan], (1500, 1)))
    problems = [instrument.problems([Order("X", each, "1")]) for each in points.candidates()]
    assert instrument.can_make(points).tolist() == [not each for each in problems]
    assert 200 < sum(not each for each in problems) < 1000
    for cause in ("no precursor", "weigh", "pipette", "a well", "stocks", "dissolve", "not given"):
        assert cause in str(problems)


@pytest.mark.parametrize("name", ["ocm", "mixtures"])
def test_every_candidate_of_a_template_can_be_made(tmp_path, name):
    templates.write(name, tmp_path)
    setup = Campaign.open(tmp_path).setup
    composition = setup.space.schema.composition
    amounts = composition.take(np.arange(composition.count))
    assert setup.instrument.problems([]) in ([], ["The robot has nothing to pipette."])
    assert setup.instrument.can_make(Points(setup.space.schema, amounts, amounts[:, :0])).all()
