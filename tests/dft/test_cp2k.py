import re

import pytest

from catloop.errors import SpecError
from tests.structures import finish, states, surface_campaign
from tests.support import open_campaign, program

MANUAL = {"approval": "manual"}
TINY = {"kind": "cp2k", "cutoff": 120, "relative_cutoff": 30, "basis": "SZV-MOLOPT-SR-GTH"}


def inputs(folder, **instrument):
    campaign = surface_campaign(folder, {"charges": [0, -1]}, MANUAL, kind="cp2k", **instrument)
    campaign.step()
    return campaign, [files["job.inp"] for files in campaign.dry_run().values()]


def value(text, keyword):
    return re.search(rf"^ *{keyword} (.*)", text, re.MULTILINE)[1]


def test_height_parity_and_references_are_right_by_construction(tmp_path):
    _, texts = inputs(tmp_path)
    assert len(texts) == 8
    for text in texts:
        atoms = re.findall(r"^ +(Cu|Pt|N|H|Hp) \S+ \S+ (\S+)$", text, re.MULTILINE)
        symbols, heights = [x for x, _ in atoms], [float(z) for _, z in atoms]
        electrons = sum({"Cu": 11, "Pt": 18, "N": 5, "H": 1, "Hp": 1}[x] for x in symbols)
        assert (int(value(text, "MULTIPLICITY")) + electrons) % 2 == 1
        assert float(value(text, "C").split()[2]) >= 2 * (max(heights) - min(heights)) + 4
        if "Hp" in symbols:
            assert heights[-1] - min(heights) == pytest.approx(40)
            assert f"LIST {len(symbols)}\n" in text and "BASIS_SET NONE" in text
        if symbols == ["N"]:
            assert value(text, "MULTIPLICITY") == "4" and "RUN_TYPE ENERGY_FORCE" in text
    boxes = {(value(x, "C"), *re.findall(r"Hp \d.*", x)) for x in texts if "Cu" in x}
    assert len(boxes) == 2  # one for all that are charged, and one for all that are not


@pytest.mark.parametrize(
    ("given", "problem"),
    [
        ({"cell_height": 60}, "too short"),
        ({"proton_height": 6}, "proton would"),
        ({"spin_polarised": False}, "needs smearing"),
    ],
)
def test_settings_that_cannot_work_are_refused(tmp_path, given, problem):
    assert problem in " ".join(inputs(tmp_path, **given)[0].batch()["problems"])


def test_free_molecules_keep_their_spin_when_surfaces_have_none(tmp_path):
    _, texts = inputs(tmp_path, smearing=300, spin_polarised=False)
    assert {value(x, "UKS") for x in texts if "Cu" in x} == {"F"}
    assert {value(x, "MULTIPLICITY") for x in texts if "Cu" not in x} == {"2", "4"}


def test_any_setting_can_be_overridden_or_the_whole_input_replaced(tmp_path):
    settings = {"force_eval": {"dft": {"xc": {"vdw_potential": False}, "scf": {"max_scf": 7}}}}
    campaign, texts = inputs(tmp_path / "a", settings=settings)
    assert "MAX_SCF 7" in texts[0] and "DFTD3" not in texts[0]
    assert (
        campaign.setup.instrument.settings_hash
        != inputs(tmp_path / "b")[0].setup.instrument.settings_hash
    )
    (tmp_path / "own.inp").write_text("# mine\nRUN_TYPE {{ run_type }}\n{{ subsys }}")
    assert all("# mine" in x and "&COORD" in x for x in inputs(tmp_path, template="own.inp")[1])
    (tmp_path / "own.inp").write_text("{{ cel }}")
    with pytest.raises(SpecError, match="'cel' is undefined"):
        inputs(tmp_path, template="own.inp")


def computed(folder, file, text, **instrument):
    command = program("cp2k.psmp")
    (folder / file).write_text(text)
    campaign = open_campaign(
        folder,
        objectives={"y": {"goal": "min"}},
        space={"kind": "structures", "file": file},
        batch={"approval": "auto"},
        instrument=TINY | {"command": command, "property": "energy"} | instrument,
    )
    finish(campaign)
    return campaign


def hydrogen(folder, **instrument):
    text = '2\nLattice="5 0 0 0 5 0 0 0 5"\nH 2 2 2\nH 2 2 2.9\n'
    return computed(folder, "H2.extxyz", text, **instrument)


def test_a_real_relaxation_goes_on_from_its_restart_files_and_then_gives_a_gap(tmp_path):
    campaign = hydrogen(tmp_path, property="band_gap", steps=2, retries=4, fmax=0.5, cutoff=250)
    *stopped, relaxed, gap = states(campaign)
    assert set(stopped) == {"reached its step limit"} and relaxed == gap == "done"
    second = (tmp_path / "jobs" / campaign.jobs()[1]["folder"] / "job.inp").read_text()
    assert "SCF_GUESS RESTART" in second and "2.90000000" not in second
    assert 8 < campaign.samples()["y"][0] < 25


def test_smearing_and_a_cutoff_check_run(tmp_path):
    campaign = hydrogen(tmp_path, relax=False, smearing=500, check_cutoff=300, cutoff=100)
    [sample] = campaign.samples().to_dict("records")
    assert -34 < sample["y"] < -28 and abs(sample["cutoff_shift_eV"]) > 0.02
    assert "a higher cutoff moves it" in sample["note"]


def test_time_spent_on_stalled_scfs_leads_to_steadier_mixing_and_the_same_energy(tmp_path):
    cp2k, script = program("cp2k.psmp"), tmp_path / "stall_once"
    script.write_text(
        f'mkdir ../once || exec {cp2k} "$@"\n'
        f"sed -i 's/MAX_SCF 200/MAX_SCF 2/' job.inp; {cp2k} \"$@\"\n"
        "sed -i '/T I M I N G/,$d' job.out; exit 124\n"
    )
    settings = {"relax": False, "smearing": 500, "cutoff": 100}
    campaign = hydrogen(tmp_path, command=f"sh {script}", **settings)
    assert states(campaign) == ["did not converge", "done"]
    assert "KERKER" in (tmp_path / "jobs" / campaign.jobs()[1]["folder"] / "job.inp").read_text()
    (tmp_path / "plain").mkdir()
    plain = hydrogen(tmp_path / "plain", **settings)
    assert campaign.samples()["y"][0] == pytest.approx(plain.samples()["y"][0], abs=2e-3)


def test_an_odd_electron_count_runs_without_spin(tmp_path):
    text = '1\nLattice="4 0 0 0 4 0 0 0 4"\nNa 0 0 0\n'
    basis = "DZVP-MOLOPT-SR-GTH"  # the minimal one has no empty orbital to smear into
    campaign = computed(
        tmp_path, "Na.extxyz", text, relax=False, basis=basis, smearing=300, spin_polarised=False
    )
    assert states(campaign) == ["done"]
    assert campaign.samples()["y"][0] == pytest.approx(-1300, abs=40)


def test_a_gap_is_checked_at_a_higher_cutoff_too(tmp_path):
    campaign = hydrogen(tmp_path, property="band_gap", relax=False, check_cutoff=200)
    assert abs(campaign.samples()["cutoff_shift_eV"][0]) < 1 < campaign.samples()["y"][0]


def test_a_lanthanide_has_a_basis(tmp_path):
    text = "3\n\nCe 0 0 0\nO 1.55 0 0.9\nO -1.55 0 0.9\n"
    campaign = computed(tmp_path, "CeO2.xyz", text, relax=False)
    assert campaign.samples()["y"][0] == pytest.approx(-1910, abs=30)


def test_a_wrong_keyword_is_a_fault_of_the_set_up_and_not_of_the_sample(tmp_path):
    status = hydrogen(tmp_path, settings={"GLOBAL": {"NO_SUCH": 1}}).status()
    assert status["failed"] == 0 and "NO_SUCH" in status["message"]
