"""Stores hold these hashes, so they must never change. Release 0.1.0 computed every one."""

import json
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import pytest

from catloop.atomistic.structure import Structure
from catloop.dft.cp2k.code import CP2K
from catloop.instruments.ase import ASEInstrument
from catloop.instruments.instrument import Lab
from catloop.instruments.jobs.codes import CP2KInstrument
from tests.support import open_campaign

EXPECTED = Path(__file__).with_name("hashes_of_0.1.0.json")
FILES = {
    "crystal.extxyz": '2\nLattice="3 0 0 0 3 0 0 0 3.1"\nCu 0 0 0\nPt 1.5 1.5 1.55\n',
    "slab.extxyz": '2\nLattice="2.5 0 0 0 2.6 0 0 0 20"\nCu 0 0 5\nCu 1.25 1.3 6.8\n',
    "own.inp": "RUN_TYPE {{ run_type }}\n{{ subsys }}",
    "INCAR": "ENCUT = 400\n",
}
CRYSTAL = {"kind": "structures", "file": "crystal.extxyz"}
SLAB = {
    "kind": "adsorption",
    "file": "slab.extxyz",
    "metals": ["Pt2"],
    "adsorbates": ["NH"],
    "sites": ["top"],
    "fixed_layers": 1,
}
ALLOYS = {"kind": "mixtures", "elements": ["Cu", "Pt"], "step": 1}
CP2K_GAP = {"kind": "cp2k", "runner": "export", "property": "band_gap"}
VASP_GAP = CP2K_GAP | {"kind": "vasp", "potcars": "library/PBE"}
CASES = {
    "cp2k": (CRYSTAL, CP2K_GAP),
    "cp2k with settings": (
        CRYSTAL,
        CP2K_GAP
        | {"cutoff": 400, "smearing": 300, "template": "own.inp", "multiplicities": 2}
        | {"settings": {"GLOBAL": {"SEED": 1}}, "steps": 7, "check_cutoff": 800},
    ),
    "cp2k on a charged slab": (SLAB | {"charges": [-1]}, {"kind": "cp2k", "runner": "export"}),
    "vasp": (CRYSTAL, VASP_GAP),
    "vasp with settings": (
        CRYSTAL,
        VASP_GAP
        | {"template": "INCAR", "hubbard_u": {}, "potcar_names": {"Cu": "Cu"}, "relax": False}
        | {"settings": {"ncore": 4}, "hse06_between": [1, 2]},
    ),
    "ase on a crystal": (CRYSTAL, {"kind": "ase", "runner": "export", "property": "energy"}),
    "ase on a slab": (SLAB, {"kind": "ase", "runner": "export", "fmax": 0.1}),
    "ase on compositions": (ALLOYS, {"kind": "ase", "property": "mixing_energy"}),
    "ase on compositions with settings": (
        ALLOYS,
        {"kind": "ase", "adsorbate": "H", "relative_to": "Pt", "fmax": 5, "steps": 9},
    ),
}


def campaign_for(folder, case):
    space, instrument = CASES[case]
    for name, text in FILES.items():
        (folder / name).write_bytes(text.encode())
    batch = {"size": 2, "approval": "auto"}
    return open_campaign(folder, space=space, instrument=instrument, batch=batch, agent={})


def stored_hashes(folder, case):
    campaign = campaign_for(folder, case)
    campaign.step()
    campaign.step()
    with closing(sqlite3.connect(folder / "campaign.db")) as store:
        jobs = store.execute("SELECT id, label, settings_hash FROM job ORDER BY id").fetchall()
        candidates = store.execute("SELECT id FROM candidate ORDER BY id").fetchall()
        descriptions = store.execute("SELECT description FROM job WHERE label != ''").fetchall()
    return {
        "settings": campaign.setup.instrument.settings_hash,
        "jobs": [" | ".join(filter(None, job)) for job in jobs],
        "candidates": [row[0] for row in candidates],
        "structures": sorted(
            Structure.of(**json.loads(row[0])["structure"]).id for row in descriptions
        ),
    }


@pytest.mark.parametrize("case", CASES)
def test_settings_jobs_and_structures_keep_their_hashes(tmp_path, case):
    assert stored_hashes(tmp_path, case) == json.loads(EXPECTED.read_bytes())[case]


def lab_for(folder, case):
    campaign = campaign_for(folder, case)
    return Lab(folder, campaign.spec, campaign.setup.space)


def hash_with_code(code, lab):
    class Plugin(CP2KInstrument):
        code_class = code

    return Plugin(Plugin.Options(property="band_gap"), lab).settings_hash


def test_a_plug_ins_code_is_stored_under_the_name_of_its_own_class(tmp_path):
    class Patched(CP2K):
        pass

    assert hash_with_code(Patched, lab_for(tmp_path, "cp2k")) == "aca699bb736dead2fee20f3f"


def test_a_class_can_be_renamed_and_a_field_added(tmp_path):
    expected = json.loads(EXPECTED.read_bytes())

    class Renamed(CP2K):
        stored_name = "CP2K"

    assert hash_with_code(Renamed, lab_for(tmp_path, "cp2k")) == expected["cp2k"]["settings"]

    @dataclass(frozen=True)
    class Wider(ASEInstrument.Options):
        verbose: bool = False

    (tmp_path / "alloys").mkdir()
    lab = lab_for(tmp_path / "alloys", "ase on compositions")
    found = ASEInstrument(Wider(property="mixing_energy"), lab).settings_hash
    assert found == expected["ase on compositions"]["settings"]
