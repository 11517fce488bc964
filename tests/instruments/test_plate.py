import os
import subprocess

import openpyxl
import pandas as pd
import pytest
from PIL import Image

from catloop import Campaign, templates
from catloop.errors import DataError, SpecError, StateError
from catloop.instruments.instrument import Order, Shipment
from catloop.instruments.plate.precursors import atoms_in
from catloop.spaces.candidate import Candidate
from tests.support import ELEMENTS, ROOT, edit, program, start_batch, text_file

STOCKS = """element,formula,stock_mol_per_l,solvent,step
Ni,NiCl2,0.2,,
Fe,Fe2(SO4)3,0.1,,
Co,CoCl2,0.2,,
"""
HOSTILE = "x\"'); import os; os._exit(3) # ${name}"


@pytest.fixture
def stocked(make, tmp_path):
    def campaign(layout=96, size=6, robot=None, **recipe):
        made = make(
            batch={"size": size},
            instrument={"layout": layout, "recipe": {"total_mmol": 0.01, "volume_ul": 80} | recipe}
            | ({"robot": robot} if robot else {}),
        )
        quoted = HOSTILE.replace('"', '""')
        text_file(made.folder, STOCKS + f'Mn,Mn(OEt)2,0.2,"{quoted}",2\n', "precursors.csv")
        return made

    return campaign


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("(NH₄)₆Mo₇O₂₄·4H₂O", {"N": 6, "H": 32, "Mo": 7, "O": 28}),
        ("Ca(NO3)2.4H2O", {"Ca": 1, "N": 2, "O": 10, "H": 8}),
        ("Cu(NO3)2*2.5H2O", {"Cu": 1, "N": 2, "O": 8.5, "H": 5}),
        ("Ti(OiPr)4", {"Ti": 1, "O": 4, "C": 12, "H": 28}),
    ],
)
def test_formulas(formula, expected):
    assert atoms_in(formula) == expected


def test_the_papers_procedure(tmp_path):
    templates.write("ocm", tmp_path)
    order = Order("X-1", Candidate.of({"Ti": 0.371, "Mo": 0.742, "Ca": 0.371}), "1")
    Campaign.open(tmp_path).setup.instrument.dispatch(Shipment("X", [order]))
    recipe = pd.read_excel(tmp_path / "outbox/X.xlsx", "Recipes", engine="openpyxl")
    assert list(zip(recipe["step"], recipe["add"], strict=True)) == [
        (1, "Ca(NO3)2*4H2O"),
        (1, "(NH4)6Mo7O24*4H2O"),
        (1, "water"),
        (1, "BaO"),
        (2, "Ti(OiPr)4"),
        (2, "ethanol"),
    ]
    catalogue = [0.371 * 236.15, 0.742 * 1235.86 / 7, 4500, 1000, 0.371 * 284.22, 4500]
    assert list(recipe["amount"]) == pytest.approx(catalogue, rel=5e-4)


def test_the_worklist_delivers_each_composition(stocked):
    campaign = stocked()
    batch = start_batch(campaign).set_index("position")
    worklist = pd.read_csv(*campaign.folder.glob("outbox/*worklist.csv"))
    assert worklist.groupby(["destination", "step"])["volume_ul"].sum().to_numpy() == pytest.approx(
        80
    )
    for element in ELEMENTS:
        given = worklist[worklist["source"].str.startswith(element)].set_index("destination")[
            "volume_ul"
        ]
        assert (given * 0.2 / 1000 / 0.01).to_dict() == pytest.approx(
            batch[batch[element] > 0][element].to_dict()
        )


@pytest.mark.parametrize(
    ("recipe", "cause"),
    [
        ({"volume_ul": 400}, "400 uL overfills a well of 360 uL"),
        ({"volume_ul": 20}, "overfills the 20 uL"),
        ({"total_mmol": 0.0005}, "too little to pipette"),
    ],
)
@pytest.mark.parametrize("approval", ["manual", "auto"])
def test_an_impossible_recipe_blocks_approval(stocked, recipe, cause, approval):
    campaign = stocked(**recipe)
    edit(campaign, batch={"size": 6, "approval": approval})
    campaign.step()
    with pytest.raises(StateError, match=f"[A-Z]{{7}}-000.: .*{cause}"):
        campaign.approve()
    assert campaign.status()["waiting_on"] == "approval" and not list(
        campaign.folder.glob("outbox/*")
    )


def test_a_recipe_broken_after_approval_is_not_dispatched(stocked):
    campaign = stocked()
    campaign.step()
    campaign.approve()
    stocked(volume_ul=400)
    assert campaign.step().files == [] and "cannot be made" in campaign.status()["message"]


def test_a_wrong_precursor_is_located(stocked):
    campaign = stocked()
    text_file(campaign.folder, "element,formula\nNi,FeCl3\nFe,Fe(NO3\n", "precursors.csv")
    campaign.step()
    with pytest.raises(
        DataError, match=r'row 2: "FeCl3" holds no Ni.\n.*row 3: "Fe\(NO3" is not a formula'
    ):
        campaign.approve()


@pytest.mark.parametrize(
    ("layout", "last"),
    [("rack", "37"), (24, "D6"), (48, "F8"), (96, "H12"), (384, "P24"), ([3, 7], "C7")],
)
def test_layouts(make, layout, last):
    size = {"rack": 37, "[3, 7]": 21}.get(str(layout), layout)
    campaign = make(
        space={"kind": "mixtures", "elements": ELEMENTS, "step": 0.05},
        batch={"size": size},
        instrument={"layout": layout},
    )
    start_batch(campaign)
    positions = pd.read_csv(*campaign.folder.glob("outbox/*.csv"), dtype=str)["position"]
    assert positions.nunique() == size and positions.iloc[-1] == last
    assert (
        openpyxl.load_workbook(*campaign.folder.glob("outbox/*.xlsx"))["Samples"].max_row
        == size + 1
    )
    assert min(Image.open(*campaign.folder.glob("outbox/*.png")).size) > 400


def test_a_batch_larger_than_its_plate_is_refused(make):
    with pytest.raises(SpecError, match="does not fit the layout's 24"):
        make(batch={"size": 25}, instrument={"layout": 24})


@pytest.mark.parametrize("model", ["OT-2", "Flex"])
@pytest.mark.parametrize(("layout", "scale"), [(24, 40), (48, 10), (96, 1), (384, 0.5)])
def test_the_protocol_runs_in_the_real_simulator(stocked, tmp_path, model, layout, scale):
    simulator = program("opentrons_simulate", ROOT / ".venv/opentrons/bin/opentrons_simulate")
    campaign = stocked(layout, 24, {"model": model}, total_mmol=0.01 * scale, volume_ul=80 * scale)
    start_batch(campaign)
    command = [simulator, *campaign.folder.glob("outbox/*.py")]
    done = subprocess.run(
        command,
        capture_output=True,
        text=True,
        env=os.environ | {"OT_API_CONFIG_DIR": str(tmp_path)},
    )
    assert done.returncode == 0, done.stderr
    dispensed = (
        pd.Series(done.stdout.splitlines())
        .str.extract(r"Dispensing ([\d.]+) uL into (\w+)")
        .dropna()
    )
    wanted = (
        pd.read_csv(*campaign.folder.glob("outbox/*worklist.csv"))
        .groupby("destination")["volume_ul"]
        .sum()
    )
    assert dispensed[0].astype(float).groupby(dispensed[1]).sum().to_dict() == pytest.approx(
        wanted.to_dict(), abs=0.1
    )
    assert done.stdout.count("Pausing") == 1
