import numpy as np
import pytest
from ase.build import bulk, fcc111
from hypothesis import given
from hypothesis import strategies as st

from catloop.atomistic import supports, surfaces
from catloop.atomistic.adsorbates import MOLECULES, mishap, systems_of
from catloop.atomistic.conversion import from_atoms
from catloop.atomistic.files import check, read_structures
from catloop.atomistic.neighbours import pairs_within
from catloop.atomistic.porphyrins import porphyrin_centres, substitutes
from catloop.errors import DataError
from tests.structures import alloys, saved
from tests.support import open_campaign, shared

PLATINUM = from_atoms(fcc111("Pt", (3, 3, 3), vacuum=7, periodic=True))


def test_every_porphyrin_of_qmof_is_found_and_takes_a_new_metal():
    found = read_structures(shared("qmof/porphyrins.jsonl.gz"))
    for mof, labels in zip(found.structures, found.labels, strict=True):
        [made] = substitutes(mof, "porphyrin", ["Sr"])
        assert (
            len(porphyrin_centres(mof))
            == made.counts["Sr"] - mof.counts.get("Sr", 0)
            == labels["n_porphyrin_rings"]
        )
        near = pairs_within(made, 2.7)
        assert (made.numbers[near.others[near.centres == len(made) - 1]] == 7).sum() >= 4
        check(made)
    assert not any(
        map(porphyrin_centres, read_structures(shared("qmof/test.jsonl.gz")).structures[:100])
    )


def test_a_named_element_is_exchanged_and_parents_without_it_are_reported(tmp_path):
    parents = alloys(6)
    space = {"kind": "substitutions", "file": "p.xyz", "metals": ["Fe", "Co"], "replace": "Au"}
    saved(tmp_path / "p.xyz", parents)
    status = open_campaign(tmp_path, space=space).status()
    with_gold = sum("Au" in x.counts for x in parents)
    assert status["candidates"] == 2 * with_gold and len(status["left_out"]) == 6 - with_gold > 0


@given(st.floats(0, 20), st.floats(0, 6))
def test_a_slab_has_the_same_sites_wherever_it_lies_in_its_cell(lift, angle):
    turn = np.array(
        [[1, 0, 0], [0, np.cos(angle), -np.sin(angle)], [0, np.sin(angle), np.cos(angle)]]
    )
    slab = supports.as_support(
        PLATINUM.changed(positions=PLATINUM.positions + np.array([0, 0, lift])).turned(turn)
    )
    assert np.ptp(slab.positions[:, 2]) == pytest.approx(np.ptp(PLATINUM.positions[:, 2]))
    kinds = [name.split("-")[0] for name in surfaces.distinct_sites(slab, surfaces.ATOMS_OF_SITE)]
    assert kinds == ["top", "bridge", "hollow", "hollow"]
    assert supports.with_fixed_layers(slab, 2).fixed.sum() == 18


@pytest.mark.parametrize("metal", ["none", "Ru", "Pt4", "Au13"])
def test_every_adsorbate_is_placed_whole_and_bound(metal):
    slab = supports.as_support(PLATINUM.changed())
    for site in surfaces.distinct_sites(slab, surfaces.ATOMS_OF_SITE).values():
        bare = surfaces.with_metal(slab, site, metal)
        for name in MOLECULES:
            covered = surfaces.with_adsorbate(bare, site, name)
            check(covered)
            assert not mishap(covered) and systems_of(covered).bare.id == bare.id


def test_pymatgen_cuts_a_slab_from_a_bulk_crystal(tmp_path):
    saved(tmp_path / "MgO.xyz", [from_atoms(bulk("MgO", "rocksalt", 4.2, cubic=True))])
    space = {"kind": "adsorption", "file": "MgO.xyz", "metals": ["Pt", "Ru4"], "sites": ["top"]}
    space |= {"adsorbates": list(MOLECULES), "charges": [0, -1]}
    with pytest.raises(DataError, match="no vacuum"):
        open_campaign(tmp_path, space=space)
    campaign = open_campaign(tmp_path, space=space | {"miller": [1, 0, 0], "repeat": [2, 2]})
    assert campaign.status()["candidates"] == 2 * 2 * 7 * 2
    assert campaign.setup.space.schema.conditions["site"].levels == ("top-Mg", "top-O")
