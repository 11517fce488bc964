"""Compute GFN1-xTB frames of metals and adsorbates on an Al4O6 cluster. They stand in for DFT.

    python scripts/stand_in_frames.py neutral|charged|clusters OUT.extxyz

"neutral" pretrains the shipped potential. The other two are relaxations at a charge of -1, from
other starts, and each kept geometry is computed at charge 0 too.
"""

import sys
from contextlib import suppress
from itertools import product
from pathlib import Path

import numpy as np
from ase.calculators.calculator import SCFError
from ase.optimize import BFGS

from catloop import templates
from catloop.atomistic import surfaces
from catloop.atomistic.adsorbates import MOLECULES
from catloop.atomistic.conversion import to_atoms
from catloop.atomistic.files import read_structures
from catloop.atomistic.frames import to_extxyz
from catloop.atomistic.structure import SUPPORT, Frame
from catloop.dft.xtb import XTB

METALS = ["Ag", "Au", "Cu", "Re", "Ru", "Co", "Ni", "Pd", "Fe", "Pt", "Rh"]
CLUSTERS = ["Pt2", "Pt3", "Pt4", "Ru2", "Ru3", "Ru4"]
STEPS = 36
LARGEST_FORCE = 15  # eV/Å
SUPPORT_FILE = Path(templates.__file__).parent / "plasma" / "Al4O6.xyz"


def frame_of(structure, calculator, run):
    atoms = to_atoms(structure)
    calculator.get_forces(atoms)
    found = calculator.results
    return Frame(structure, found["energy"], found["forces"], found["charges"], run)


def shaken(structure, size, rng):
    return structure.changed(positions=rng.normal(structure.positions, size))


def relaxation(start, run, rng):
    """Every third frame. Half of the relaxations hold the support still, as slabs partly are."""
    held = (start.roles == SUPPORT) & (rng.random() < 0.5)
    start = shaken(start, np.where(start.roles == SUPPORT, 0.03, 0.15)[:, None], rng)
    atoms, calculator = to_atoms(start.changed(fixed=held)), XTB(start.charge)
    atoms.calc = calculator
    with suppress(SCFError):
        for step, _ in enumerate(BFGS(atoms, logfile=None).irun(0.05, STEPS)):
            if step % 3 == 0:
                yield frame_of(start.changed(positions=atoms.positions.copy()), calculator, run)


def frames_of(kind):
    rng = np.random.default_rng(["neutral", "charged", "clusters"].index(kind))
    support = read_structures(SUPPORT_FILE).whole().structures[0]
    sites = list(surfaces.distinct_sites(support, surfaces.SITE_KINDS).values())
    repeats = {"neutral": 8, "charged": 2, "clusters": 1}[kind]
    metals = CLUSTERS if kind == "clusters" else METALS
    for number, (metal, adsorbate, _) in enumerate(
        product(metals, ["", *MOLECULES], range(repeats))
    ):
        site, run = sites[rng.integers(len(sites))], f"{metal}-{adsorbate or 'bare'}-{number}"
        start = surfaces.with_metal(support, site, metal)
        start = surfaces.with_adsorbate(start, site, adsorbate) if adsorbate else start
        second = XTB()
        for frame in relaxation(start.changed(name=run, charge=-(kind != "neutral")), run, rng):
            near = shaken(frame.structure, 0.05 * (kind == "neutral"), rng).changed(charge=0)
            with suppress(SCFError):
                yield from (frame, frame_of(near, second, run))
    for name, molecule in MOLECULES.items() if kind == "neutral" else ():
        for _ in range(40):
            free = shaken(molecule.structure.changed(name=name), 0.03, rng)
            yield frame_of(free, XTB(0, molecule.multiplicity), name)


if __name__ == "__main__":
    frames = [x for x in frames_of(sys.argv[1]) if np.abs(x.forces).max() < LARGEST_FORCE]
    Path(sys.argv[2]).write_text(to_extxyz(frames), encoding="utf-8")
    print(f"Wrote {len(frames):,} frames.")
