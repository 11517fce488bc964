"""Save campaigns as the installed release stores them, for later releases to open.

    python scripts/save_release_fixture.py

Run it once for each release. It uses only what the manual shows, so any release can run it, and it
leaves alone each campaign that is saved already.
"""

import json
import shutil
import sqlite3
import time
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import tomlkit
from ase.build import bulk, fcc111
from ase.io import write

from catloop import Campaign

RELEASES = Path(__file__).resolve().parents[1] / "tests/store/releases"
NOT_SAVED = shutil.ignore_patterns(".*", "*.lock", "campaign.host")
ELEMENTS = ["Ni", "Fe", "Co", "Mn"]
SMALL = {
    "objectives": {"y": {"goal": "max"}},
    "space": {"kind": "mixtures", "elements": ELEMENTS, "step": 0.1},
    "agent": {"model": "trees", "trees": {"trees": 10}},
    "batch": {"size": 4},
}
AUTOMATIC = {"size": 4, "approval": "auto"}
PRECURSORS = """element,formula,solvent,step,stock_mol_per_l
Ni,Ni(NO3)2*6H2O,water,1,0.2
Fe,Fe(NO3)3*9H2O,water,1,0.2
Co,Co(NO3)2*6H2O,water,1,0.2
Mn,Mn(NO3)2*4H2O,water,1,0.2
"""


def contents(campaign):
    """Return all that a later release must still show of the campaign, as plain JSON."""
    found = {
        "samples": json.loads(campaign.samples().to_json(orient="records")),
        "log": campaign.log(),
        "jobs": campaign.jobs(),
        "frames": [{"energy": x.energy, "id": x.structure.id} for x in campaign.frames()],
    }
    return json.loads(json.dumps(found, default=str))


def configured(folder, **sections):
    (folder / "campaign.toml").write_text(tomlkit.dumps(SMALL | sections), encoding="utf-8")
    return Campaign.open(folder)


def measured(frame):
    return frame.assign(y=(10 * frame["Ni"] + 30 * frame["Fe"] * frame["Co"] + 1).round(6))


def earlier_results(count):
    shares = np.random.default_rng(0).multinomial(10, [0.25] * 4, count * 20) / 10
    return measured(pd.DataFrame(shares, columns=ELEMENTS).drop_duplicates().head(count))


def start_batch(campaign):
    campaign.step()
    campaign.approve(by="tester")
    campaign.step()
    samples = campaign.samples()
    return samples[samples["status"] == "running"].reset_index(drop=True)


def finish_batch(campaign):
    running = start_batch(campaign)
    campaign.ingest(measured(running)[["sample_id", "y"]], by="tester")
    return running


def lab(folder):
    """Every kind of decision, with one batch out and another proposed."""
    campaign = configured(folder)
    campaign.ingest(earlier_results(12), by="tester")
    first, second, *_ = finish_batch(campaign)["sample_id"]
    campaign.retract(first, by="tester", reason="a leak")
    correction = pd.DataFrame({"sample_id": [second], "y": "<0.5"})
    campaign.ingest(correction, changed="correction", by="tester")
    campaign.fail(start_batch(campaign)["sample_id"][0], by="tester", never_again=True)
    campaign.amend(ban=["Mn"], by="tester")
    campaign.step(another=True)
    return campaign


def plate(folder):
    """The default agent, a recipe and conditions. The unit changes before batch 2 goes out."""
    (folder / "precursors.csv").write_text(PRECURSORS)
    conditions = {"temperature": [300, 400], "gas": ["air", "argon"]}
    recipe = {"precursors": "precursors.csv", "total_mmol": 0.04, "volume_ul": 250}
    sections = {
        "space": SMALL["space"] | {"conditions": conditions},
        "agent": {},
        "instrument": {"kind": "plate", "layout": 24, "recipe": recipe},
    }
    campaign = configured(folder, objectives={"y": {"goal": "max", "unit": "mmol/h"}}, **sections)
    results = earlier_results(12).assign(
        temperature=[300, 400] * 6, gas=["air", "air", "argon"] * 4
    )
    campaign.ingest(results, by="tester")
    finish_batch(campaign)
    campaign = configured(folder, objectives={"y": {"goal": "max", "unit": "umol/h"}}, **sections)
    start_batch(campaign)
    return campaign


def replay(folder):
    """A table space whose results are looked up, with a fitted Gaussian process."""
    pool = earlier_results(40).assign(temperature=[300, 350, 400, 450] * 10)
    pool.to_csv(folder / "pool.csv", index=False)
    campaign = configured(
        folder,
        space={"kind": "table", "file": "pool.csv", "elements": ELEMENTS},
        agent={"model": "gp"},
        batch=AUTOMATIC | {"size": 10},
        instrument={"kind": "replay"},
    )
    campaign.step()
    campaign.step()
    return campaign


def alloys(folder):
    """ASE on compositions: one batch is computed, and the next is dispatched."""
    campaign = configured(
        folder,
        objectives={"binding": {"goal": "min", "unit": "eV"}},
        space={"kind": "mixtures", "elements": ["Cu", "Ag", "Pt"], "step": 0.25},
        batch=AUTOMATIC | {"size": 2},
        instrument={"kind": "ase", "property": "adsorption_energy", "adsorbate": "O"},
    )
    campaign.step()
    campaign.step()
    return campaign


def cluster(folder):
    """ASE jobs on a surface, all of which have finished."""
    campaign = on_a_surface(folder, kind="ase", fmax=0.3)
    while campaign.status()["waiting_on"] == "step":
        campaign.step()
        time.sleep(0.3)
    return campaign


def on_a_surface(folder, **instrument):
    write(folder / "POSCAR", fcc111("Cu", (2, 2, 2), vacuum=7, periodic=True))
    space = {"kind": "adsorption", "file": "POSCAR", "metals": ["Pt"], "fixed_layers": 1}
    return configured(
        folder,
        objectives={"binding": {"goal": "min"}},
        space=space | {"adsorbates": ["H"], "sites": ["top"]},
        batch=AUTOMATIC,
        instrument=instrument,
    )


def with_crystals_queued(folder, **instrument):
    crystals = [bulk(metal) for metal in ("Cu", "Ag", "Au")]
    write(folder / "crystals.extxyz", crystals)
    campaign = configured(
        folder,
        objectives={"energy": {"goal": "min", "unit": "eV"}},
        space={"kind": "structures", "file": "crystals.extxyz"},
        batch=AUTOMATIC | {"size": 2},
        instrument={"runner": "export", "property": "energy_per_atom"} | instrument,
    )
    campaign.step()
    return campaign


def ase_queued(folder):
    """Like the two below, it has jobs that were exported and have not come back."""
    return with_crystals_queued(folder, kind="ase", command="python -m catloop.dft.ase_job")


def cp2k_queued(folder):
    campaign = on_a_surface(folder, kind="cp2k", runner="export")
    campaign.step()
    return campaign


def vasp_queued(folder):
    return with_crystals_queued(folder, kind="vasp", potcars="/opt/vasp/potpaw_PBE")


def save(make, target):
    with TemporaryDirectory() as scratch:
        expected = contents(make(Path(scratch)))
        shutil.copytree(scratch, target, ignore=NOT_SAVED)
    (target / "expected.json").write_text(json.dumps(expected) + "\n")
    with closing(sqlite3.connect(target / "campaign.db")) as database:
        database.execute("PRAGMA page_size = 512")  # most tables are nearly empty
        database.execute("VACUUM")


if __name__ == "__main__":
    for make in (lab, plate, replay, alloys, cluster, ase_queued, cp2k_queued, vasp_queued):
        target = RELEASES / version("catloop") / make.__name__
        if not target.exists():
            save(make, target)
            print(f"Saved {target}")
