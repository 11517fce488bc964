"""VASP itself cannot run in tests, so a command that unpacks a real output stands in for it."""

import numpy as np
import pytest
from pymatgen.io.vasp.inputs import Incar, Kpoints, Poscar

from catloop.dft.runs import read_output
from tests.structures import finish, saved, states
from tests.support import open_campaign, shared


def campaign_on_a_phosphate(folder, approval, **instrument):
    output = shared("vasp_outputs/vasprun.xml.gz")
    first = read_output(output, with_frames=True).frames[0].structure
    saved(folder / "pool.extxyz", [first.part(np.r_[0, 1, 5, 9, 2:5, 6:9, 10:25])])
    for name in ("Li_sv", "Fe_pv", "P", "O"):
        (folder / "library" / name).mkdir(parents=True)
        (folder / "library" / name / "POTCAR").write_text(f"{name}\n")
    campaign = open_campaign(
        folder,
        objectives={"gap": {"goal": 2.0}},
        space={"kind": "structures", "file": "pool.extxyz"},
        batch={"approval": approval},
        instrument={"kind": "vasp", "potcars": "library"} | instrument,
    )
    campaign.step()
    return campaign


def test_the_papers_settings(tmp_path):
    campaign = campaign_on_a_phosphate(tmp_path, "manual", settings={"ncore": 4})
    [files] = campaign.dry_run().values()
    tags, crystal = Incar.from_str(files["INCAR"]), Poscar.from_str(files["POSCAR"])
    wanted = {"ENCUT": 520, "IVDW": 12, "EDIFF": 1e-6, "EDIFFG": -0.03, "ISIF": 3, "NCORE": 4}
    assert {key: tags[key] for key in wanted} == wanted
    assert dict(zip(crystal.site_symbols, tags["LDAUU"], strict=True)) == {
        "Li": 0,
        "O": 0,
        "P": 0,
        "Fe": 4,
    }
    assert tags["MAGMOM"] == [5.0 * (x.symbol == "Fe") for x in crystal.structure.species]
    mesh = Kpoints.from_str(files["KPOINTS"])
    spacings = (
        np.array(crystal.structure.lattice.reciprocal_lattice_crystallographic.abc) / mesh.kpts[0]
    )
    assert mesh.style.name == "Gamma" and 0.025 < spacings.min() <= spacings.max() <= 0.04
    (tmp_path / "library/P/POTCAR").unlink()
    assert "P/POTCAR does not exist" in campaign.batch()["problems"][0]


def test_relaxation_then_gap_then_hse06_for_a_winner(tmp_path):
    output = shared("vasp_outputs/vasprun.xml.gz")
    command = f"gzip -dc {output} > vasprun.xml"
    campaign = campaign_on_a_phosphate(tmp_path, "auto", command=command, hse06_between=[2, 3])
    finish(campaign)
    assert states(campaign) == ["done"] * 3
    [sample] = campaign.samples().to_dict("records")
    assert sample["gap"] == sample["hse06_band_gap_eV"] == pytest.approx(2.539)
    relax, gap, hybrid = (tmp_path / "jobs" / x["folder"] for x in campaign.jobs())
    assert (relax / "POTCAR").read_text().split() == ["Li_sv", "Fe_pv", "P", "O"]
    assert Incar.from_file(gap / "INCAR")["NSW"] == 0
    tags = Incar.from_file(hybrid / "INCAR")
    assert tags["LHFCALC"] and tags["HFSCREEN"] == 0.2 and not tags["LDAU"]
    last = read_output(output).last
    assert np.allclose(
        Poscar.from_str((gap / "POSCAR").read_text()).structure.lattice.matrix, last.cell
    )
