"""Many jobs on a real Slurm, and many campaigns on one server. Run it as root.

python -m benchmarks.cluster [jobs|server]
"""

import os
import shutil
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import psycopg

from benchmarks.common import command, header, row
from tests.postgres import running_postgres
from tests.served import Served
from tests.slurm import Slurm
from tests.structures import alloy_campaign
from tests.support import earlier, free_port, open_campaign

CAMPAIGNS = 50


def jobs(root):
    root.chmod(0o755)
    slurm, asked = Slurm(root, [free_port(), free_port()]), root / "asked"
    (root / "bin").mkdir()
    (root / "bin/squeue").write_text(
        f'#!/bin/sh\necho >> {asked}\nexec {shutil.which("squeue")} "$@"\n'
    )
    (root / "bin/squeue").chmod(0o755)
    os.environ.update(slurm.environment, PATH=f"{root}/bin:{os.environ['PATH']}")
    slurm.start()
    header(
        "Open jobs",
        "The step that submits them",
        "A step while they wait",
        "Calls of squeue",
        "status",
        "cancel",
    )
    try:
        for count in (100, 1_000):
            waiting = {"runner": "slurm", "header": "#SBATCH -p closed", "max_jobs": count}
            folder = alloy_campaign(root / str(count), count, **waiting).folder
            submitting = command("step", folder)[0]
            asked.write_text("")
            stepping, calls = command("step", folder)[0], len(asked.read_text())
            others = (f"{command(x, folder)[0]:.1f} s" for x in ("status", "cancel"))
            row(count, f"{submitting:.1f} s", f"{stepping:.1f} s", calls, *others)
    finally:
        slurm.stop()


def memory_of(process):
    total = 0
    for each in [process, *process.children(recursive=True)]:
        with suppress(psutil.Error):
            total += each.memory_info().rss
    return total / 1e9


def server(root):
    """Each campaign retrains, proposes, writes its plate and publishes its report."""
    with running_postgres() as url, psycopg.connect(f"{url}/postgres", autocommit=True) as admin:
        campaigns = []
        for name in ["prefect", *(f"lab{n}" for n in range(CAMPAIGNS))]:
            admin.execute(f"CREATE DATABASE {name}")
            if name != "prefect":
                sections = {"store": {"url": f"{url}/{name}"}, "batch": {"approval": "auto"}}
                campaigns.append(
                    open_campaign(root / name, **sections, schedule={"cron": "0 6 * * *"})
                )
                campaigns[-1].ingest(earlier())
        os.environ["CATLOOP_HOME"] = str(root / "home")
        database = f"{url}/prefect".replace("postgresql", "postgresql+asyncpg")
        served, began = Served(free_port(), root / "serve.log"), time.monotonic()
        try:
            served.start(
                *(x.folder for x in campaigns), PREFECT_SERVER_DATABASE_CONNECTION_URL=database
            )
            ready, process, peak, connections = (
                time.monotonic() - began,
                psutil.Process(served.processes[0].pid),
                0,
                0,
            )

            def count(*states):
                wanted = {"state": {"type": {"any_": states}}}
                return served.api(
                    "flow_runs/count",
                    {"flow_runs": wanted, "flows": {"name": {"any_": ["catloop-step"]}}},
                )

            while count("COMPLETED", "FAILED", "CRASHED") < CAMPAIGNS:
                peak = max(peak, memory_of(process))
                query = (
                    "SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'client backend'"
                )
                connections = max(connections, admin.execute(query).fetchone()[0])
                time.sleep(2)
            seconds, failed = time.monotonic() - began, count("FAILED", "CRASHED")
            time.sleep(5)
            sent = sum(len(list(x.folder.glob("outbox/*.xlsx"))) == 1 for x in campaigns)
            header(
                "Campaigns",
                "Serving after",
                "All stepped after",
                "Plates written",
                "Failed runs",
                "Peak memory",
                "Idle memory",
                "Most connections",
            )
            row(
                CAMPAIGNS,
                f"{ready:.0f} s",
                f"{seconds:.0f} s",
                sent,
                failed,
                f"{peak:.1f} GB",
                f"{memory_of(process):.1f} GB",
                connections,
            )
        finally:
            served.kill()


if __name__ == "__main__":
    for part in sys.argv[1:] or ("jobs", "server"):
        with TemporaryDirectory() as scratch:
            globals()[part](Path(scratch))
