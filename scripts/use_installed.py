"""Use whatever an installed catloop reads from its own folder. `check_install` runs this."""

import json
import shutil
import subprocess
from pathlib import Path

from catloop_example.dropbox import Dropbox
from catloop_example.neighbours import Neighbours

import catloop
from catloop import Campaign, conformance, templates

ROOT = Path(__file__).parents[1]
assert not Path(catloop.__file__).is_relative_to(ROOT)


def run(*arguments):
    return subprocess.run(
        ["catloop", *arguments], check=True, stdout=subprocess.PIPE, text=True
    ).stdout


assert "Finished" in run("demo")  # the element table, the migrations and Prefect
run("report", "catloop-demo")
for name in templates.names():
    run("init", name, "--template", name)
    assert Campaign.open(name).status()["candidates"] > 10
assert len(run("crystals", "predict", "mof/parents.extxyz").splitlines()) == 7
assert "Al4O6" in run("potentials", "relax", "plasma/Al4O6.xyz", "--out", "relaxed.xyz")
run("step", "plasma")
assert 'pip install ".[tblite]"' in run("show", "plasma", "--json").replace("\\", "")
settings = Path("plasma/campaign.toml")
settings.write_text(
    settings.read_text().replace('"ase"\ncalculator = "tblite"', '"cp2k"\nrunner = "export"')
)
assert "#SBATCH" in run("step", "plasma", "--dry-run")
assert Campaign.open(shutil.copytree(ROOT / "tests/store/releases/0.1.0/lab", "lab")).status()[
    "measured"
]

conformance.check_model(Neighbours)
Path("rig").mkdir()
conformance.check_instrument(Path("rig"), {"kind": "dropbox"})
campaign = Campaign.open("rig")
assert isinstance(campaign.setup.instrument, Dropbox)
for name in campaign.samples()["sample_id"]:
    Path(f"rig/rig/{name}.answer.json").write_text(json.dumps({"y": 1.5}))
campaign.step()
assert campaign.status()["measured"] == 3
print("The installed catloop works.")
