"""What several test modules share."""

import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tomlkit

from catloop import Campaign
from catloop.campaign.training import fit_agent

ROOT = Path(__file__).parents[1]
ELEMENTS = ["Ni", "Fe", "Co", "Mn"]
BASE = {
    "objectives": {"y": {"goal": "max"}},
    "space": {"kind": "mixtures", "elements": ELEMENTS, "step": 0.1},
    "agent": {"model": "trees", "trees": {"trees": 10}},
    "batch": {"size": 4},
}


def need(found, what):
    """Skip on a machine that lacks something. CI must have everything."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")
    return found


def shared(name):
    path = ROOT.parent / "shared" / "data" / name
    need(path.exists(), f"../shared/data/{name}")
    return path


def program(name, *places):
    found = shutil.which(name) or next((str(x) for x in places if Path(x).exists()), None)
    return need(found, name)


def write_settings(folder, **sections):
    """Each section given replaces that of a small mixtures campaign."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "campaign.toml").write_text(tomlkit.dumps(BASE | sections), encoding="utf-8")
    return folder


def open_campaign(folder, **sections):
    return Campaign.open(write_settings(folder, **sections))


def edit(campaign, **sections):
    path = campaign.folder / "campaign.toml"
    path.write_text(tomlkit.dumps(tomlkit.parse(path.read_text()).unwrap() | sections))


def truth(frame):
    return (10 * frame["Ni"] + 30 * frame["Fe"] * frame["Co"] + 1).round(6)


def earlier(count=20, seed=0):
    """Distinct results from the small space."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.multinomial(10, [0.25] * 4, count * 20) / 10, columns=ELEMENTS)
    frame = frame.drop_duplicates().head(count).reset_index(drop=True)
    return frame.assign(y=truth(frame))


def rows(campaign, status):
    samples = campaign.samples()
    return samples[samples["status"] == status].reset_index(drop=True)


def start_batch(campaign):
    campaign.step()
    campaign.approve(by="tester", seen=campaign.batch()["seen"])
    campaign.step()
    return rows(campaign, "running")


def finish_batch(campaign):
    running = start_batch(campaign)
    campaign.ingest(running[["sample_id"]].assign(y=truth(running)))
    return running


def text_file(folder, text, name="results.csv", encoding="utf-8"):
    path = Path(folder) / name
    path.write_bytes(text.encode(encoding))
    return path


def aged(path):
    """As if written some minutes ago."""
    os.utime(path, (time.time() - 600,) * 2)
    return path


def catloop(*arguments, expect=0, **options):
    command = [sys.executable, "-m", "catloop", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=400, **options)
    assert done.returncode == expect, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done


def eventually(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.3)
    return found


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def fitted(campaign):
    """The campaign's agent, fitted or restored."""
    return fit_agent(campaign.history()).agent
