"""Small structures and campaigns on them."""

from importlib.util import find_spec
from pathlib import Path

import numpy as np
from ase.build import bulk, fcc111
from ase.io import write

from catloop import templates
from catloop.atomistic import supports, surfaces
from catloop.atomistic.conversion import from_atoms, to_atoms
from catloop.atomistic.files import read_structures
from catloop.atomistic.frames import to_extxyz
from catloop.atomistic.structure import NUMBERS, Frame, Structure
from catloop.dft.calculators import calculator_named
from tests.support import eventually, need, open_campaign

METALS = ["Cu", "Ag", "Au", "Ni", "Pd", "Pt"]


def alloys(count, seed=0):
    """Distinct, slightly shaken cells of four atoms."""
    rng = np.random.default_rng(seed)
    cell = from_atoms(bulk("Cu", cubic=True, a=3.9))
    return [
        cell.changed(
            numbers=np.array([NUMBERS[x] for x in rng.choice(METALS, 4)]),
            positions=rng.normal(cell.positions, 0.08),
            name=f"alloy-{number}",
        )
        for number in range(count)
    ]


def molecule(seed=0, charge=0):
    """No two distances are alike."""
    positions = [[0, 0, 0], [1.8, 0, 0.2], [0.3, 1.7, 0], [2, 1.9, 0.4], [1, 1, 1.9], [1, 1.2, 3.6]]
    shaken = np.random.default_rng(seed).normal(positions, 0.1)
    return Structure.of([13, 8, 8, 13, 78, 7], shaken, roles=[0, 0, 0, 0, 1, 2], charge=charge)


def saved(path, structures):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(to_extxyz(structures))
    return path


def alloy_campaign(folder, count=3, size=None, **instrument):
    saved(folder / "alloys.extxyz", alloys(count))
    return open_campaign(
        folder,
        objectives={"energy": {"goal": "min"}},
        space={"kind": "structures", "file": "alloys.extxyz"},
        batch={"size": size or count, "approval": "auto"},
        instrument={"kind": "ase", "property": "energy_per_atom", "grace_seconds": 3} | instrument,
    )


def surface_campaign(folder, space=(), batch=(), **instrument):
    folder.mkdir(parents=True, exist_ok=True)
    write(folder / "POSCAR", fcc111("Cu", (2, 2, 2), vacuum=7, periodic=True))
    return open_campaign(
        folder,
        objectives={"binding": {"goal": "min"}},
        space={"kind": "adsorption", "file": "POSCAR", "metals": ["Pt"], "fixed_layers": 1}
        | {"adsorbates": ["N", "H"], "sites": ["top"]}
        | dict(space),
        batch={"size": 8, "approval": "auto"} | dict(batch),
        instrument={"kind": "ase"} | instrument,
    )


def step_until(campaign, condition, seconds=150):
    def stepped():
        campaign.step()
        return condition(campaign.status())

    eventually(stepped, seconds)


def finish(campaign):
    step_until(campaign, lambda status: status["waiting_on"] != "step")


def states(campaign):
    return [row["state"] for row in campaign.jobs()]


def on_cluster(metal, adsorbate, charge=0):
    [support] = read_structures(Path(templates.__file__).parent / "plasma/Al4O6.xyz").structures
    site = surfaces.distinct_sites(support, ["top"])["top-O"]
    bare = surfaces.with_metal(supports.with_fixed_layers(support, np.inf), site, metal)
    return surfaces.with_adsorbate(bare, site, adsorbate).changed(charge=charge)


def xtb_frames(metal, adsorbate, charge, count, seed=0):
    need(find_spec("tblite"), "the tblite extra")
    start, rng = on_cluster(metal, adsorbate, charge), np.random.default_rng(seed)
    calculator, frames = calculator_named("tblite", {}, charge), []
    for _ in range(count):
        shaken = Structure.of(
            **start.content | {"positions": rng.normal(start.positions, 0.03), "fixed": False}
        )
        forces, found = calculator.get_forces(to_atoms(shaken)), calculator.results
        frames.append(Frame(shaken, found["energy"], forces, found["charges"], f"{metal}-{seed}"))
    return frames
