"""Set CATLOOP_KILLS=200 for the long form."""

import os
import random
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

from catloop import Campaign
from catloop.agents.models.trees import TreesModel
from catloop.instruments.plate import PlateInstrument
from tests.support import (
    ELEMENTS,
    ROOT,
    catloop,
    earlier,
    need,
    rows,
    start_batch,
    truth,
    write_settings,
)

KILLS = int(os.environ.get("CATLOOP_KILLS", 8))
FINE = {"kind": "mixtures", "elements": ELEMENTS, "step": 0.02}


def kill_during(folder, action, share, acknowledged):
    """Time the action once, then kill the worker at that share of its next one."""
    command = [sys.executable, "-m", "tests.campaign.lab_worker", folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=ROOT) as worker:
        durations, killed = [], False
        for line in worker.stdout:
            when, name, *rest = line.split() if line.endswith("\n") else ("", "")
            if when == "end":
                acknowledged.update(*(receipt.split(",") for receipt in rest[1:]))
                durations += [float(rest[0])] * (name == action)
            elif name == action and len(durations) > 1 and not killed:
                time.sleep(share * durations[-1])
                worker.kill()
                killed = True
    assert killed, "the worker died of itself"


def test_kills_and_races_lose_nothing_and_double_nothing(make_on_each_store):
    campaign, rng = make_on_each_store(space=FINE, batch={"size": 3}), random.Random(0)
    campaign.ingest(earlier(10))
    acknowledged, files = set(), {}

    def kill(plan):
        kill_during(campaign.folder, *plan, acknowledged)
        for path in campaign.folder.glob("outbox/[!.]*"):
            stamp = path.stat().st_mtime_ns
            assert files.setdefault(path.name, stamp) == stamp, "written twice"

    plans = [
        (("propose", "approve", "dispatch", "ingest")[i % 4], rng.random()) for i in range(KILLS)
    ]
    with ThreadPoolExecutor(2) as two_at_once:
        list(two_at_once.map(kill, plans))

    campaign.step()
    history, samples = campaign.history(), campaign.samples()
    measured = rows(campaign, "measured")
    assert acknowledged and acknowledged <= set(measured["sample_id"])
    assert list(measured["y"]) == pytest.approx(list(truth(measured)))
    assert {len(sample.history) for sample in history.measured} == {1}
    assert (
        not samples.duplicated(ELEMENTS).any()
        and samples["cycle"].value_counts().drop(0).eq(3).all()
    )
    approvals = Counter(x.cycle for x in history.snapshot.decisions if x.kind == "approve")
    assert set(approvals.values()) == {1}
    on_sheets = pd.concat(map(pd.read_csv, campaign.folder.glob("outbox/*.csv")))["sample_id"]
    assert sorted(on_sheets) == sorted(samples[samples["cycle"].isin(approvals)]["sample_id"])


def test_a_dispatch_that_breaks_off_is_completed_by_the_next_step(make, monkeypatch):
    campaign = make()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(
            PlateInstrument, "dispatch", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt)
        )
        start_batch(campaign)
    assert campaign.status()["waiting_on"] == "step"
    assert len(campaign.step().files) == 3 and campaign.status()["cycle"] == 1


def test_people_can_work_while_a_step_trains(make_on_each_store, monkeypatch):
    campaign = make_on_each_store()
    campaign.ingest(earlier(12))
    training, resume, fit = threading.Event(), threading.Event(), TreesModel.fit
    monkeypatch.setattr(TreesModel, "fit", lambda *x: (training.set(), resume.wait(60), fit(*x)))
    with ThreadPoolExecutor(1) as background:
        step = background.submit(campaign.step)
        assert training.wait(60)
        other = Campaign.open(campaign.folder)
        assert other.step().busy
        other.ingest(earlier(15))
        other.amend(ban=["Ni"])
        resume.set()
        assert step.result().proposed
    campaign.step()
    batch = rows(campaign, "proposed")
    assert len(batch) == 4 and not batch["Ni"].any() and campaign.status()["measured"] == 15


@pytest.fixture
def small_disk(tmp_path):
    need(sys.platform == "linux" and os.geteuid() == 0, "root on Linux, to mount a small disk")
    (disk := tmp_path / "disk").mkdir()
    mounted = subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", disk])
    need(mounted.returncode == 0, "the right to mount a small disk")
    yield disk
    subprocess.run(["umount", "-l", disk], check=True)


@pytest.mark.parametrize("room", [0, 30_000, 70_000])
def test_a_full_disk_gives_a_clear_error_and_an_intact_store(small_disk, tmp_path, room):
    campaign = Campaign.open(write_settings(small_disk / "campaign", space=FINE))
    campaign.ingest(earlier(10))
    campaign.step()
    campaign.approve()
    pd.concat([earlier(50, seed=1).assign(Ni=lambda x: x.Ni + 0.001, y=7.5)] * 40).to_csv(
        tmp_path / "big.csv"
    )
    stats = os.statvfs(small_disk)
    (small_disk / "ballast").write_bytes(bytes(stats.f_bavail * stats.f_frsize - room))
    assert (
        "disk is full" in catloop("ingest", campaign.folder, tmp_path / "big.csv", expect=1).stderr
    )
    if not room:
        assert "disk is full" in catloop("step", campaign.folder, expect=1).stderr
    assert campaign.status()["measured"] == 10
    (small_disk / "ballast").unlink()
    campaign.step()
    assert len(pd.read_csv(*campaign.folder.glob("outbox/*.csv"))) == 4
    assert campaign.ingest(tmp_path / "big.csv").earlier == 2000
