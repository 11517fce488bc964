"""With a real Slurm, and a real CP2K."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.slurm import Slurm
from tests.structures import alloy_campaign, finish, states
from tests.support import catloop, edit, eventually, free_port, need, open_campaign, program, rows

TINY_CP2K = {"kind": "cp2k", "cutoff": 120, "relative_cutoff": 30, "basis": "SZV-MOLOPT-SR-GTH"}
SHEET = '2\nLattice="4 0 0 0 4 0 0 0 0" pbc="T T F" name=LiH\nLi 0 0 0\nH 1.6 0 0\n'


@pytest.fixture(scope="module")
def cluster():
    program("sbatch")
    need(os.name == "posix" and os.geteuid() == 0, "root, to start Slurm")
    home = Path(tempfile.mkdtemp())
    home.chmod(0o755)
    started = Slurm(home, [free_port(), free_port()])
    try:
        started.start()
        yield started
        started.call("scancel", "--me")
    finally:
        started.stop()
        shutil.rmtree(home)


@pytest.fixture
def slurm(cluster, monkeypatch):
    monkeypatch.setenv("SLURM_CONF", cluster.environment["SLURM_CONF"])
    return cluster


def step_with(campaign, name, script, expect):
    """A step in which this script stands before one of Slurm's commands."""
    stand_in = campaign.folder / "bin" / name
    shutil.rmtree(stand_in.parent, ignore_errors=True)
    stand_in.parent.mkdir()
    stand_in.write_text(f"#!/bin/bash\nREAL={program(name)}\n{script}\n")
    stand_in.chmod(0o755)
    path = f"{stand_in.parent}{os.pathsep}{os.environ['PATH']}"
    return catloop("step", campaign.folder, expect=expect, env=os.environ | {"PATH": path})


def own_jobs(slurm, campaign):
    return [name for name in slurm.job_names() if campaign.code in name]


def test_two_cycles_of_cp2k_with_kills_and_a_restart_run_each_job_once(slurm, tmp_path):
    cp2k = program("cp2k.psmp")
    (tmp_path / "sheet.extxyz").write_text(SHEET)
    space = {"kind": "adsorption", "file": "sheet.extxyz", "metals": ["none"], "sites": []}
    space |= {"adsorbates": ["H", "H2"], "charges": [0, -1], "points": {"top": [0, 0, 0]}}
    instrument = TINY_CP2K | {"runner": "slurm", "relax": False, "proton_height": 6}
    instrument |= {"header": f'echo "$PWD" >> {tmp_path}/runs', "command": cp2k, "hours": 0.2}
    campaign = open_campaign(
        tmp_path,
        objectives={"binding": {"goal": "min"}},
        space=space,
        batch={"size": 2, "approval": "auto"},
        instrument=instrument,
    )
    step_with(campaign, "sbatch", "kill -9 $PPID", -9)
    step_with(campaign, "sbatch", '$REAL "$@" > /dev/null; kill -9 $PPID', -9)
    step_with(campaign, "sbatch", 'exec 2> /dev/null; kill -9 $PPID; sleep 6; $REAL "$@"', -9)
    assert "an sbatch of an earlier step" in " ".join(campaign.step().warnings)
    eventually(lambda: len(own_jobs(slurm, campaign)) == 2)
    slurm.stop("slurmctld")
    assert "No job is counted as failed" in " ".join(campaign.step().warnings)
    slurm.start_controller()
    finish(campaign)

    assert states(campaign) == ["done"] * 8 and campaign.status()["cycle"] == 2
    runs, submitted = (tmp_path / "runs").read_text().split(), own_jobs(slurm, campaign)
    assert len(runs) == len(set(runs)) == len(submitted) == len(set(submitted)) == 8
    measured = rows(campaign, "measured").set_index(["adsorbate", "charge"])
    assert measured["surface_charge_C_m2"]["H", "charged"] == pytest.approx(-1.0014, abs=1e-3)
    # A cell twice as high gives -6.2 eV: in this field, H carries the electron towards the proton.
    assert measured["binding"]["H", "charged"] == pytest.approx(-6.2, abs=0.3)
    assert measured["binding"]["H", "neutral"] == pytest.approx(0.4, abs=0.3)
    for frame in campaign.frames():
        assert frame.mulliken.sum() == pytest.approx(frame.structure.charge, abs=1e-3)


def test_a_job_cancelled_by_hand_is_not_run_again_and_a_forgotten_one_is(slurm, tmp_path):
    campaign = alloy_campaign(tmp_path, 2, runner="slurm", header="#SBATCH --partition=closed")
    edit(campaign, stop={"cycles": 1})
    campaign.step()
    slurm.call("scancel", campaign.jobs()[0]["scheduler_id"])
    campaign.step()
    assert list(rows(campaign, "failed")["note"].str.contains("outside catloop")) == [True]
    slurm.stop("slurmctld")
    slurm.start_controller("-c")
    edit(campaign, instrument=campaign.spec.instrument.model_dump() | {"header": ""})
    finish(campaign)
    assert states(campaign) == ["was cancelled outside catloop", "never started", "done"]


def test_a_refused_script_fails_nothing_and_cancel_empties_the_queue(slurm, tmp_path):
    campaign = alloy_campaign(tmp_path, 3, runner="slurm", header="#SBATCH --partition=typo")
    campaign.step()
    assert "invalid partition" in campaign.status()["message"].lower()
    edit(
        campaign, instrument=campaign.spec.instrument.model_dump() | {"header": "#SBATCH -p closed"}
    )
    campaign.step()
    step_with(campaign, "squeue", f'echo >> {tmp_path}/asked; exec $REAL "$@"', 0)
    assert (tmp_path / "asked").read_text() == "\n" and states(campaign) == ["submitted"] * 3
    campaign.cancel()
    assert campaign.code not in slurm.call("squeue", "-h", "-o", "%j")


def test_a_job_past_its_time_is_told_from_a_crash(slurm, tmp_path):
    campaign = alloy_campaign(tmp_path, 1, runner="slurm", command="sleep 600", retries=0)
    campaign.step()
    [job] = campaign.jobs()
    eventually((tmp_path / "jobs" / job["folder"] / "started").exists)
    slurm.call("scontrol", "update", f"job={job['scheduler_id']}", "EndTime=now+1")
    finish(campaign)
    assert states(campaign) == ["ran out of time"]


def test_exported_folders_are_carried_there_and_back(slurm, tmp_path):
    campaign = alloy_campaign(tmp_path / "laptop", 2, runner="export")
    edit(campaign, batch={"size": 2})
    campaign.step()
    shown = campaign.dry_run()
    assert not (campaign.folder / "jobs").exists()
    assert "#SBATCH --no-requeue" in catloop("step", campaign.folder, "--dry-run").stdout
    campaign.approve()
    finish(campaign)
    assert "Carry jobs/" in campaign.status()["message"]
    for folder, files in shown.items():
        assert {x.name: x.read_text() for x in (campaign.folder / folder).iterdir()} == files

    there = shutil.copytree(campaign.folder / "jobs", tmp_path / "cluster")
    for _ in range(2):
        subprocess.run(["bash", there / "submit.sh"], check=True)
    eventually(lambda: len(list(there.glob("*/finished"))) == 2)
    assert len(own_jobs(slurm, campaign)) == 2
    shutil.copytree(there, campaign.folder / "jobs", dirs_exist_ok=True)
    half_copied = next(campaign.folder.glob("jobs/*/steps.jsonl"))
    half_copied.write_bytes(half_copied.read_bytes()[:100])
    campaign.step()
    assert sorted(states(campaign)) == ["done", "submitted"]
    shutil.copytree(there, campaign.folder / "jobs", dirs_exist_ok=True)
    finish(campaign)
    assert campaign.status()["measured"] == 2
