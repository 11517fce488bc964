import shlex
import sys

import numpy as np
import pytest
from ase.calculators.emt import EMT
from ase.optimize import BFGS

from catloop import Campaign
from catloop.atomistic.conversion import to_atoms
from catloop.atomistic.structure import Structure
from catloop.errors import SpecError, StateError
from tests.structures import alloy_campaign, finish, states, step_until, surface_campaign
from tests.support import catloop, edit, eventually, rows

JOB = shlex.join([sys.executable, "-m", "catloop.dft.ase_job"])


def changed(campaign, **keys):
    instrument = campaign.spec.instrument
    edit(campaign, instrument={"kind": instrument.kind} | instrument.others | keys)


def relaxed_energy(structure):
    atoms = to_atoms(structure)
    atoms.calc = EMT()
    BFGS(atoms, logfile=None).run(0.005)
    return atoms.get_potential_energy()


def test_an_adsorption_energy_is_three_jobs_that_share_their_references(tmp_path):
    campaign = surface_campaign(tmp_path, {"metals": ["Pt", "Au"]}, fmax=0.005)
    finish(campaign)
    assert states(campaign) == ["done"] * 8  # four covered, two bare and two free
    covered = next(x for x in campaign.setup.space.materials.take(np.arange(4)).structures())
    bare, free = covered.part(covered.roles < 2), Structure.of([7], [0, 0, 0])
    expected = relaxed_energy(covered) - relaxed_energy(bare) - relaxed_energy(free)
    found = campaign.samples().set_index("structure")["binding"]
    assert found[covered.name] == pytest.approx(expected, abs=0.01)
    table = campaign.adsorption()
    assert table["lowest"].all() and sorted(table["binding"]) == sorted(found)
    assert {len(x.structure) for x in campaign.frames()} == {1, 9, 10}
    catloop("jobs", tmp_path, "--frames", tmp_path / "frames.extxyz")
    assert "8 done" in catloop("status", tmp_path).stdout


def test_the_lowest_site_is_marked(tmp_path):
    campaign = surface_campaign(
        tmp_path, {"adsorbates": ["H"], "sites": ["top", "hollow"]}, relax=False
    )
    finish(campaign)
    table = campaign.adsorption()
    assert len(table) == 3 and list(table["lowest"]) == list(
        table["binding"] == table["binding"].min()
    )
    assert len(catloop("adsorption", tmp_path, "--lowest").stdout.splitlines()) == 2


def test_a_step_limit_is_retried_from_the_last_geometry_and_is_never_a_label(tmp_path):
    campaign = alloy_campaign(tmp_path, 1, steps=1, fmax=1e-4, retries=1)
    finish(campaign)
    assert states(campaign) == ["reached its step limit"] * 2
    [note] = rows(campaign, "failed")["note"]
    assert "step limit" in note and campaign.samples()["energy"].isna().all()
    energies = [frame.energy for frame in campaign.frames()]
    assert energies[2] == pytest.approx(energies[1]) and energies[3] < energies[0]


@pytest.mark.parametrize(
    ("first", "state"),
    [
        ("sleep 60", "ran out of time"),
        ("echo std::bad_alloc; exit 1", "ran out of memory"),
        ("touch steps.jsonl; exit 3", "crashed"),
    ],
)
def test_failures_are_told_apart_and_retried(tmp_path, first, state):
    command = f"if mkdir ../once; then {first}; else {JOB}; fi"
    campaign = alloy_campaign(tmp_path, 1, command=command, hours=0.0005)
    campaign.step()
    changed(campaign, hours=1)
    finish(campaign)
    assert states(campaign) == [state, "done"] and campaign.status()["measured"] == 1


def test_a_wrong_command_holds_the_campaign_and_fails_no_sample(tmp_path):
    campaign = alloy_campaign(tmp_path, 4, command="no-such-program", max_jobs=2)
    finish(campaign)
    status = campaign.status()
    assert status["failed"] == 0 and "no-such-program" in status["message"]
    assert states(campaign).count("not submitted") == 2
    changed(campaign, command=JOB)
    step_until(campaign, lambda status: status["measured"] == 4)


def test_caps_on_jobs_and_core_hours(tmp_path):
    campaign = alloy_campaign(tmp_path, 3, max_jobs=2, hours=1, max_core_hours=1)
    campaign.step()
    assert states(campaign) == ["submitted", "not submitted", "not submitted"]
    finish(campaign)
    assert campaign.status()["measured"] == 1 and "max_core_hours" in campaign.status()["message"]
    changed(campaign, max_core_hours=10, command="sleep 60", max_jobs=1)
    campaign.step()
    assert states(campaign) == ["done", "submitted", "not submitted"]
    campaign.cancel()


def test_cancel_stops_the_process_and_pauses_automatic_approval(tmp_path):
    campaign = alloy_campaign(tmp_path, 2, size=1, command="sleep 60")
    campaign.step()
    [folder] = [x for x in (tmp_path / "jobs").iterdir() if x.is_dir()]
    eventually((folder / "started").exists)
    assert "Cancelled 1 job." in catloop("cancel", tmp_path).stdout
    eventually((folder / "finished").exists, 20)
    campaign.step()
    assert states(campaign) == ["was cancelled"] and campaign.status()["waiting_on"] == "approval"
    changed(campaign, command=JOB)
    campaign.approve()
    finish(campaign)
    assert campaign.status()["measured"] == 2


def test_other_settings_are_never_mixed_with_running_or_finished_jobs(tmp_path):
    campaign = alloy_campaign(tmp_path, 1)
    campaign.step()
    for refusal in ("jobs that are running", "stored results"):
        changed(campaign, fmax=0.2)
        with pytest.raises(StateError, match=refusal):
            campaign.step()
        changed(campaign, fmax=0.05, hours=2)
        finish(campaign)
    assert states(campaign) == ["done"]


def test_the_next_batch_need_not_wait_for_a_straggler(tmp_path):
    campaign = alloy_campaign(tmp_path, 4, command=f"mkdir ../once && sleep 200; {JOB}")
    edit(campaign, batch={"size": 2, "approval": "auto", "propose_at": 1})
    step_until(campaign, lambda status: status["cycle"] == 2)
    assert list(campaign.samples().query("cycle == 1")["status"]).count("running") == 1
    campaign.cancel()


def test_a_scan_takes_the_lowest_multiplicity_in_energy(tmp_path):
    (tmp_path / "N.xyz").write_text("2\n\nO 0 0 0\nO 0 0 1.21\n")
    campaign = alloy_campaign(tmp_path, 1, calculator="tblite", multiplicities=3, relax=False)
    edit(campaign, space={"kind": "structures", "file": "N.xyz"})
    finish(campaign)
    energies = {x["job"]: x["result"]["energy_eV"] for x in campaign.jobs()}
    assert sorted(energies) == [f"N, multiplicity {n}" for n in (1, 3, 5)]
    assert 2 * campaign.samples()["energy"][0] == pytest.approx(min(energies.values()))


def test_a_backup_holds_the_frames_and_the_structures(tmp_path):
    campaign = alloy_campaign(tmp_path / "one/campaign", 1)
    (campaign.folder / "pool").mkdir()
    (campaign.folder / "alloys.extxyz").rename(campaign.folder / "pool/alloys.extxyz")
    edit(campaign, space={"kind": "structures", "file": "pool"})
    finish(campaign)
    campaign.backup(tmp_path / "copy")
    copy = Campaign.open(tmp_path / "copy")
    assert copy.status()["exhausted"] and len(copy.frames()) == len(campaign.frames()) > 1


def test_what_cannot_be_computed_rightly_blocks_approval(tmp_path):
    campaign = surface_campaign(tmp_path, {"metals": ["Fe"], "charges": [-1]})
    campaign.step()
    problems = " ".join(campaign.batch()["problems"])
    assert "ignore the charge" in problems and '"Fe"' in problems and not campaign.jobs()
    with pytest.raises(SpecError, match="catloop sets --time itself"):
        surface_campaign(tmp_path, runner="slurm", header="#SBATCH --time=5")
