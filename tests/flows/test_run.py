import os
import sqlite3
import subprocess
import sys
from contextlib import closing

from catloop import Campaign
from tests.support import catloop, rows


def test_the_demo_is_a_closed_loop_through_prefect(tmp_path):
    home = tmp_path / "prefect"
    shown = catloop("demo", tmp_path / "demo", env=os.environ | {"PREFECT_HOME": str(home)}).stdout
    assert "rough potential" in shown and "Best so far" in shown
    measured = rows(Campaign.open(tmp_path / "demo"), "measured")
    misses = (measured["O_binding_vs_Pt"] - 0.2).abs()
    assert len(measured) == 40 and misses[10:].min() < min(0.01, misses[:10].min())
    with closing(sqlite3.connect(home / "prefect.db")) as prefect:
        flows = {name for (name,) in prefect.execute("SELECT name FROM flow")}
        tasks = {name for (name,) in prefect.execute("SELECT name FROM task_run")}
    assert flows == {"catloop-campaign", "catloop-cycle"}
    assert tasks >= {"collect", "retrain", "propose", "dispatch"}


def test_a_run_returns_when_a_person_is_needed(make):
    campaign = make()
    assert "waits for approval" in catloop("run", campaign.folder).stdout
    assert len(rows(campaign, "proposed")) == 4


def test_telemetry_is_off_whatever_the_environment_says():
    code = (
        "import os, catloop.flows.loop; from prefect.settings import get_current_settings as get;"
        "print(os.environ['DO_NOT_TRACK'], get().server.analytics_enabled,"
        " get().cloud.enable_orchestration_telemetry)"
    )
    environment = os.environ | {
        "PREFECT_SERVER_ANALYTICS_ENABLED": "true",
        "PREFECT_HOME": os.environ["CATLOOP_HOME"],
    }
    assert subprocess.check_output([sys.executable, "-c", code], env=environment).split() == [
        b"1",
        b"False",
        b"False",
    ]
