"""With a real Dask scheduler and two workers, and a real Prefect worker."""

import json
import os
import shutil
import subprocess
import sys
import threading
from importlib.util import find_spec

import pytest
from pandas.testing import assert_frame_equal

from catloop import Campaign
from tests.support import catloop, earlier, edit, eventually, free_port, need, open_campaign, rows

ELEMENTS = ["Ni", "Fe", "Co", "Mn", "Cu"]


@pytest.fixture(scope="module")
def cluster():
    need(find_spec("prefect_dask"), "the dask extra")
    from distributed import Client

    def start(*arguments):
        command = [
            sys.executable,
            "-m",
            "dask",
            *arguments,
            "--host",
            "127.0.0.1",
            "--no-dashboard",
        ]
        local = ["--dashboard-address", "127.0.0.1:0"]
        return subprocess.Popen([*command, *local], stderr=subprocess.DEVNULL)

    address = f"tcp://127.0.0.1:{(port := free_port())}"
    processes = [start("scheduler", "--port", str(port))]
    processes += [start("worker", address, "--no-nanny", "--nthreads", "1") for _ in range(2)]
    try:
        with Client(address, timeout=90, set_as_default=False) as client:
            client.wait_for_workers(2, 90)
            yield address, client, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def twins(folder, address, **sections):
    local = open_campaign(folder / "local", **sections)
    local.ingest(earlier(40))
    remote = Campaign.open(shutil.copytree(local.folder, folder / "remote"))
    edit(remote, compute={"dask": address})
    return local, remote


def without_ids(samples):
    """Each copy of a campaign gives its new samples IDs of its own."""
    return samples.drop(columns="sample_id")


def agree(first, second):
    """Code that one process compiled and another loaded may differ in the last digits."""
    nearly = json.loads(json.dumps(second), parse_float=lambda x: pytest.approx(float(x)))
    return json.loads(json.dumps(first)) == nearly


def tasks_done(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def test_a_committee_chosen_in_a_flow_is_the_local_one(cluster, tmp_path):
    address, client, _ = cluster
    local, remote = twins(tmp_path, address, agent={"model": "afe", "afe": {"members": 25}})
    before = tasks_done(client)
    local.step()
    catloop("run", remote.folder)
    assert_frame_equal(without_ids(remote.samples()), without_ids(local.samples()))
    assert tasks_done(client) - before >= 25


def test_comparisons_and_scans_equal_the_local_ones(cluster, tmp_path):
    address, client, _ = cluster
    space = {"kind": "mixtures", "elements": ELEMENTS, "step": 0.05}
    local, remote = twins(tmp_path, address, space=space, agent={"model": "gp", "scan_limit": 1000})
    for work in (lambda x: x.compare(3, ["ridge"]), lambda x: x.rank().to_dict("list")):
        before = tasks_done(client)
        assert agree(work(remote), work(local)) and tasks_done(client) > before


def test_a_backtest_survives_a_killed_worker(cluster, tmp_path):
    address, client, workers = cluster
    local, remote = twins(tmp_path, address)
    before = tasks_done(client)

    def kill_one():
        eventually(lambda: tasks_done(client) > before + 2)
        workers[0].kill()

    killer = threading.Thread(target=kill_one)
    killer.start()
    found = remote.backtest(seeds=24, batch=1, experiments=25)
    assert workers[0].wait(1) == -9
    killer.join()
    assert agree(found, local.backtest(seeds=24, batch=1, experiments=25))


def test_retraining_waits_for_the_work_pool_and_proposes_the_same(served, tmp_path):
    local, remote = twins(tmp_path, "unused")
    edit(remote, compute={"work_pool": "gpu"})
    served.start(remote.folder)
    training = {"flows": {"name": {"any_": ["catloop-training"]}}}
    eventually(lambda: served.api("flow_runs/filter", training))
    assert remote.status()["cycle"] == 0
    reach = {"PREFECT_API_URL": f"{served.address}/api", "PREFECT_API_AUTH_STRING": served.password}
    served.processes.append(
        subprocess.Popen(
            [sys.executable, "-m", "prefect", "worker", "start", "--pool", "gpu"],
            env=os.environ | reach | {"PREFECT_HOME": str(tmp_path / "node"), "DO_NOT_TRACK": "1"},
            stdout=subprocess.DEVNULL,
            start_new_session=True,
        )
    )
    eventually(served.forms)
    local.step()
    assert_frame_equal(without_ids(rows(remote, "proposed")), without_ids(rows(local, "proposed")))
