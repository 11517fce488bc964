import gzip
import json

import numpy as np
import pandas as pd
import pytest
from ase.io import write
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ortho_group

from catloop.atomistic.conversion import from_atoms, to_atoms
from catloop.atomistic.copies import originals
from catloop.atomistic.files import read_structures
from catloop.atomistic.packing import pack, unpack
from catloop.atomistic.structure import Structure
from catloop.errors import DataError
from tests.structures import alloys, molecule, saved
from tests.support import catloop, open_campaign, rows, shared, text_file


@pytest.mark.parametrize(
    "name", ["a.cif", "POSCAR", "a.vasp", "a.extxyz", "a.xyz.gz", "a.db", "a.traj", "A.CIF"]
)
def test_each_format_gives_the_same_structure(tmp_path, name):
    [crystal] = alloys(1)
    write(tmp_path / name, to_atoms(crystal), format="cif" if name == "A.CIF" else None)
    [found] = read_structures(tmp_path / name).whole().structures
    assert list(originals([crystal, found])) == [0, 0]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_text_as_windows_saves_it(tmp_path, encoding):
    text = saved(tmp_path / "a.xyz", alloys(3)).read_text().replace("\n", "\r\n") + "\r\n"
    found = read_structures(text_file(tmp_path, text, "b.xyz", encoding)).whole()
    assert [x.id for x in found.structures] == [x.id for x in alloys(3)]


@given(st.floats(0.01, 0.99))
def test_a_cut_file_never_passes_for_a_shorter_structure(tmp_path, share):
    whole = saved(tmp_path / "a.xyz", alloys(3)).read_text()
    cut = whole[: int(share * len(whole))]
    found = read_structures(text_file(tmp_path, cut[: cut.rfind("\n") + 1], "b.xyz"))
    assert {x.id for x in found.structures} <= {x.id for x in alloys(3)}
    assert found.problems or cut.count("\n") % 6 == 0


def test_an_empty_line_between_frames_hides_none(tmp_path):
    text = saved(tmp_path / "a.xyz", alloys(2)).read_text().replace("\n4\n", "\n\n4\n")
    assert len(read_structures(text_file(tmp_path, text, "b.xyz")).whole().structures) == 2


def test_broken_lines_are_named(tmp_path):
    good = {
        "id": "ok",
        "symbols": ["Cu"],
        "cell": (3 * np.eye(3)).tolist(),
        "frac_coords": [[0, 0, 0]],
    }
    lines = [
        good,
        good | {"id": "twice", "symbols": ["Cu", "O"], "frac_coords": [[0, 0, 0], [0, 0, 0.99]]},
        good | {"id": "flat", "cell": [[3, 0, 0], [6, 0, 0], [0, 0, 3]]},
        good | {"id": "odd", "symbols": ["Xx"]},
        {"id": "bare"},
    ]
    text = "\n".join(map(json.dumps, lines)) + '\n{"id": "cu'
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress(text.encode()))
    found = read_structures(tmp_path / "a.jsonl.gz")
    assert [x.name for x in found.structures] == ["ok"]
    assert found.problems == [
        "line 2 (twice): atoms 1 and 2 are only 0.03 Å apart.",
        "line 3 (flat): has a flat or missing cell.",
        "line 4 (odd): atom 1 is not an element from H to Pu.",
        "line 5: has no 'symbols'.",
        "line 6: is not one whole JSON object.",
    ]


@given(st.integers(0, 1000))
def test_copies_are_found_however_they_are_turned_ordered_or_repeated(seed):
    [crystal], rng = alloys(1, seed), np.random.default_rng(seed)
    copy = from_atoms(
        to_atoms(crystal.turned(ortho_group.rvs(3, random_state=seed))).repeat((1, 2, 1))
    )
    other = crystal.changed(positions=crystal.positions + np.outer([1, 0, 0, 0], [0.15, 0, 0]))
    assert list(originals([crystal, other, copy.part(rng.permutation(8))])) == [0, 1, 0]
    assert crystal.part(rng.permutation(4)).changed(name="x").id == crystal.id != other.id


def test_packing_and_json_lose_nothing():
    given = [*alloys(2), molecule(charge=-1).changed(proton=np.array([0, 0, 30.0]))]
    for found in (unpack(pack(given))[0], [Structure.of(**x.content) for x in given]):
        assert [x.content for x in found] == [x.content for x in given]


@pytest.fixture
def pool(tmp_path):
    (tmp_path / "cifs").mkdir()
    for crystal in (*alloys(14), alloys(1)[0].changed(name="twin")):
        write(tmp_path / f"cifs/{crystal.name}.cif", to_atoms(crystal))
    text = (tmp_path / "cifs/twin.cif").read_text()
    text_file(tmp_path, text.replace("1.0000\n", "0.5000\n"), "cifs/disordered.cif")
    text_file(tmp_path, text[:200], "cifs/cut.cif")
    return open_campaign(tmp_path, space={"kind": "structures", "file": "cifs"})


def test_a_space_reports_broken_and_duplicate_structures_by_name(pool):
    assert pool.status()["candidates"] == 14
    warnings = catloop("status", pool.folder).stderr
    for expected in ("twin: is a copy of alloy-0", "disordered.cif", "partly occupied", "cut.cif"):
        assert expected in warnings
    (pool.folder / "cifs/alloy-3.cif").unlink()
    assert json.loads(catloop("status", pool.folder, "--json").stdout)["candidates"] == 13


def test_results_come_by_name_or_with_their_structures_and_outlive_the_files(pool, tmp_path):
    names = ["twin", "ALLOY-1.cif", *(f"alloy-{n}" for n in range(2, 9))]
    pool.ingest(pd.DataFrame({"name": names, "y": range(9)}))
    with pytest.raises(
        DataError, match='row 2, column "structure": the space has no structure "aloy-9"'
    ):
        pool.ingest(text_file(tmp_path, "structure,y\naloy-9,1\n"))
    outside = [to_atoms(x) for x in alloys(3, seed=5)]
    for number, atoms in enumerate(outside):
        atoms.info["Y"] = number
    write(tmp_path / "old.extxyz", outside)
    assert (
        pool.ingest(tmp_path / "old.extxyz").earlier
        == pool.ingest(tmp_path / "old.extxyz").known
        == 3
    )
    pool.step()
    pool.amend(strike=[rows(pool, "proposed")["sample_id"][0]], add=["alloy-2"])
    pool.approve()
    [sheet] = [x for x in pool.step().files if x.suffix == ".csv"][:1]
    assert "alloy-2" in set(pd.read_csv(sheet)["structure"])
    pool.ingest(pd.read_csv(sheet).assign(y=1.5))
    (pool.folder / "cifs/alloy-1.cif").unlink()
    assert "alloy-1," in catloop("export", pool.folder).stdout and pool.status()["measured"] == 16
    catloop("report", pool.folder)


def test_qmofs_cifs_are_read():
    assert [len(x) for x in read_structures(shared("qmof/example_cifs")).whole().structures] == [
        50,
        128,
        219,
        225,
        39,
    ]
