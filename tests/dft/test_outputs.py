import gzip
import json
import tracemalloc
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from catloop.dft.cp2k.output import BOHR, HARTREE
from catloop.dft.gaps import band_gap
from catloop.dft.runs import read_frames, read_output
from catloop.errors import DataError
from tests.support import catloop, shared

REFUSED = {
    "Si-truncated.out": "cut off",
    "energy_force_v7.1_scf_not_converged.out": "did not converge",
    "custodian_cholesky_abort.out": "Cholesky",
    "opt_COF/cof.log": "cut off",
    "vasprun.bad.xml.gz": "cut off",
    "vasprun.unconverged.xml.gz": "did not converge",
    "OUTCAR.stopped.gz": "stopped",
}
GOOD = [
    "charged_cp2k/oh_none/job.out",
    "cp2k_outputs/GEO_OPT_v2024.3.out",
    "vasp_outputs/OUTCAR.etest1.gz",
    "vasp_outputs/vasprun.Al.xml.gz",
]


def each_expected(folder):
    for name, entry in json.loads(shared(f"{folder}/expected.json").read_text()).items():
        output = read_output(shared(f"{folder}/{name}"), with_frames=True)
        assert REFUSED.get(name, "") in output.reason
        yield name, output, entry.get("observed", {}) | entry.get("asserted_upstream", {})


def test_every_cp2k_file_gives_its_values_or_its_refusal():
    usable = 0
    for name, output, expected in each_expected("cp2k_outputs"):
        assert output.usable == (expected.get("program_ended", False) and name not in REFUSED), name
        usable += output.usable
        if output.usable:
            assert output.energy == pytest.approx(
                expected["last_energy_hartree"] * HARTREE, abs=1e-6
            )
            assert output.steps == expected["n_energy_lines"]
        if "forces_au" in expected:
            assert np.allclose(output.forces * BOHR / HARTREE, expected["forces_au"][0])
        if "energies_eV" in expected:
            assert np.allclose(
                [x.energy for x in output.frames], expected["energies_eV"], atol=1e-3, rtol=0
            )
            assert np.allclose(
                output.frames[0].forces.ravel(), expected["forces_eV_per_A_flat"][0], atol=1e-5
            )
    assert usable == 11


def test_every_vasp_file_gives_its_values_or_its_refusal():
    for name, output, expected in each_expected("vasp_outputs"):
        assert output.usable == (name not in REFUSED), name
        if output.usable and "final_energy" in expected:
            assert output.energy == pytest.approx(expected["final_energy"], abs=1e-6)
            assert output.steps == expected.get("n_ionic_steps", output.steps)
            assert output.band_gap == pytest.approx(2.539 * (expected.get("band_gap") == 2.539))
        assert all(np.isfinite(frame.forces).all() for frame in output.frames)
        assert output.last.charge == expected.get("charge", 0)


@pytest.mark.parametrize(
    ("name", "reason", "frames"),
    [
        ("oh_none", "", 1),
        ("handmade_2025fmt", "", 1),
        ("oh_h13_z32", "", 1),
        ("oh_h13_z16", "too short", 0),
        ("aloh_ch_geo", "step limit", 4),
        ("oh_noconv", "did not converge", 0),
        ("v24_noconv", "did not converge", 0),
    ],
)
def test_charged_runs(name, reason, frames):
    output = read_output(shared(f"charged_cp2k/{name}/job.out"), with_frames=True)
    assert output.usable == (not reason) and reason in output.reason
    assert len({frame.structure.id for frame in output.frames}) == len(output.frames) == frames
    for frame in output.frames:
        assert frame.structure.charge == -1 and frame.structure.proton[2] > 8
        assert frame.mulliken.sum() == pytest.approx(-1, abs=1e-4) and frame.forces.any()


def test_both_layouts_give_the_same_forces():
    old, new = (
        read_output(shared(f"charged_cp2k/{x}/job.out")) for x in ("oh_none", "handmade_2025fmt")
    )
    assert np.allclose(old.forces, new.forces) and old.forces[0, 2] == pytest.approx(
        2.146, abs=1e-3
    )


def test_frames_of_a_folder_follow_restarts_line_searches_and_cells():
    frames = read_frames(shared("cp2k_outputs/opt_COF"))
    assert len(frames) == 7 and frames[0].structure.cell[0, 0] != frames[-1].structure.cell[0, 0]
    assert 12 <= len(read_frames(shared("cp2k_outputs/geo_opt_H2O"))) <= 16  # of 101 energies
    assert len({x.run for x in read_frames(shared("charged_cp2k"))}) == 4
    with pytest.raises(DataError, match="no converged frame"):
        read_frames(shared("charged_cp2k/oh_noconv"))


@cache
def text_of(name):
    content = shared(name).read_bytes()
    return gzip.decompress(content) if name.endswith(".gz") else content


@pytest.mark.parametrize("name", GOOD)
@given(share=st.floats(0, 1), from_the_end=st.integers(0, 3000), packed=st.booleans())
def test_no_truncation_is_usable(tmp_path, name, share, from_the_end, packed):
    whole = text_of(name).rstrip()
    if b"STOPPED IN" in whole:  # after it there is only the rest of the folder's name
        whole = whole[
            : whole.index(b"\n", whole.index(b"STOPPED IN"))
            if b"\n" in whole.partition(b"STOPPED IN")[2]
            else None
        ]
    whole = gzip.compress(text_of(name))[:-9] if packed else whole
    path = tmp_path / ("cut.gz" if packed else "cut")
    for kept in (int(share * (len(whole) - 1)), len(whole) - 1 - from_the_end):
        path.write_bytes(whole[:kept])
        verdict = read_output(path, with_frames=True).verdict()
        assert not verdict["usable"] and verdict["reason"] and verdict["energy_eV"] is None


def test_a_good_run_followed_by_a_broken_one_is_not_usable(tmp_path):
    good = text_of(GOOD[0])
    (tmp_path / "job.out").write_bytes(good + good[:30_000])
    assert not read_output(tmp_path / "job.out").usable
    (tmp_path / "job.out").write_bytes(good[:30_000] + good.replace(b"\n", b"\r\n"))
    assert read_output(tmp_path / "job.out").usable


def test_memory_does_not_grow_with_the_log(tmp_path):
    good = text_of("cp2k_outputs/energy_force_v9.0_normal.out")
    start, end = good.index(b" SCF WAVEFUNCTION"), good.index(b" SUM OF ATOMIC")
    (tmp_path / "long.out").write_bytes(good[:start] + good[start:end] * 150 + good[end:])
    read_output(shared(GOOD[0]))
    tracemalloc.start()
    output = read_output(tmp_path / "long.out")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert output.steps == 150 and peak < (tmp_path / "long.out").stat().st_size / 10


def test_the_command_gives_a_verdict_on_anything(tmp_path):
    found = json.loads(catloop("read", shared("vasp_outputs/vasprun.xml.gz"), "--json").stdout)
    assert found["usable"] and found["band_gap_eV"] == pytest.approx(2.539)
    (tmp_path / "empty.gz").write_bytes(b"not packed")
    assert "Not usable" in catloop("read", tmp_path / "empty.gz").stdout
    assert "does not exist" in catloop("read", tmp_path / "absent", expect=1).stderr


def test_a_half_filled_band_has_no_gap():
    levels = np.array([[[-1.0, 0.0, 30.0]]])
    assert band_gap(levels, np.array([[[1, 0.5, 0]]])) == 0
    assert band_gap(levels, np.array([[[0.9, 0.1, 0]]])) == 1
    assert band_gap(levels, np.ones((1, 1, 3))) is None
