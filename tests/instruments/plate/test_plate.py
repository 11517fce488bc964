import openpyxl
import pandas as pd
import pytest
from PIL import Image

from catloop import Campaign, templates
from catloop.errors import DataError, SpecError, StateError
from catloop.instruments.instrument import Order, Shipment
from catloop.instruments.plate.picture import caption, label
from catloop.spaces.candidate import Candidate
from tests.support import ELEMENTS, edit, start_batch, text_file

STOCKS = """element,formula,stock_mol_per_l,solvent,step
Ni,NiCl2,0.2,,
Fe,Fe2(SO4)3,0.1,,
Co,CoCl2,0.2,,
"""


@pytest.fixture
def stocked(make, tmp_path):
    def campaign(**recipe):
        made = make(
            batch={"size": 6},
            instrument={"layout": 96, "recipe": {"total_mmol": 0.01, "volume_ul": 80} | recipe},
        )
        text_file(made.folder, STOCKS + "Mn,Mn(OEt)2,0.2,ethanol,2\n", "precursors.csv")
        return made

    return campaign


def test_the_papers_procedure(tmp_path):
    templates.write("ocm", tmp_path)
    settings = tmp_path / "campaign.toml"
    settings.write_text(settings.read_text().replace("# slurry = true", "slurry = true"))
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
        ({"total_mmol": 0.00005}, "too little to pipette"),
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
        DataError, match=r'row 2: "FeCl3" holds no Ni.\n.*row 3: the brackets of "Fe\(NO3"'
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


def test_sheets_show_units_and_go_back_in(make):
    campaign = make(
        objectives={"y": {"goal": "max", "unit": "%"}},
        space={
            "kind": "combinations",
            "elements": ELEMENTS,
            "conditions": {"heat": {"from": 300, "to": 500, "step": 100, "unit": "°C"}},
        },
        batch={"size": 4},
    )
    start_batch(campaign)
    [path] = campaign.folder.glob("outbox/*.csv")
    sheet = pd.read_csv(path)
    assert list(sheet["basis"]) == ["mmol/g"] * 4 and {"heat", "y"} <= set(sheet)
    book = openpyxl.load_workbook(path.with_suffix(".xlsx"))
    headings = {cell.value: cell for cell in book["Samples"][1]}
    assert headings["heat"].number_format == '@" (°C)"'
    assert headings["y"].number_format == '@" (%)"'
    assert book["Samples"].cell(2, headings["basis"].column).value == "mmol/g"
    schema = campaign.setup.space.schema
    assert set(sheet["units"]) == {"heat in degC | y in %"} and path.read_bytes().isascii()
    assert caption(campaign.setup.instrument.lab) == "amounts in mmol/g | heat in °C | y in %"
    assert label(Order("X-7", Candidate.of({"Ni": 1}, {"heat": 300})), schema) == "#7\nNi 1\n300 °C"

    sheet.assign(y=[1, 2, None, None]).to_csv(campaign.folder / "first.csv", index=False)
    for row in (4, 5):
        book["Samples"].cell(row, headings["y"].column, row - 1)
    book.save(campaign.folder / "second.xlsx")
    campaign.ingest(campaign.folder / "first.csv")
    campaign.ingest(campaign.folder / "second.xlsx")
    results = campaign.samples().set_index("sample_id")
    assert list(results.loc[sheet["sample_id"], "y"]) == [1, 2, 3, 4]
