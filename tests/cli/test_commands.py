import io
import json
import os
import subprocess
import sys

import pandas as pd

from tests.support import catloop, earlier, need, write_settings


def test_a_campaign_from_the_command_line(tmp_path):
    folder, file = write_settings(tmp_path / "my lab é"), tmp_path / "old.csv"
    earlier().rename(columns={"y": "Ausbeute"}).to_csv(file, index=False)
    assert "20 earlier results" in catloop("ingest", folder, file, "--column", "y=Ausbeute").stdout
    assert "y (90% interval)" in catloop("step", folder).stdout
    seen = json.loads(catloop("show", folder, "--json").stdout)["seen"]
    catloop("reject", folder, "21", "--reason", "[bold]=1+1 \x1b[2J")
    catloop("add", folder, "Ni0.55Co0.45")
    assert "has changed" in catloop("approve", folder, "--seen", seen, expect=1).stderr
    catloop("approve", folder, "--by", "Lab A")
    assert "batch-001.csv" in catloop("step", folder).stdout
    catloop("fail", folder, "22", "--never-again")
    catloop("retract", folder, "1", "--reason", "=cmd|x")
    status = json.loads(catloop("status", folder, "--json").stdout)
    expected = {"candidates": 286, "measured": 19, "pending": 3, "cycle": 1, "exhausted": False}
    assert expected.items() <= status.items()
    exported = pd.read_csv(io.StringIO(catloop("export", folder).stdout))
    assert list(exported)[:13] == [
        "sample_id",
        "cycle",
        "status",
        "reason",
        "Ni",
        "Fe",
        "Co",
        "Mn",
        "y",
        "y_pred",
        "y_std",
        "y_low",
        "y_high",
    ]
    assert exported["note"][0] == "'=cmd|x"
    assert (
        len(pd.read_csv(io.StringIO(catloop("predict", folder, file).stdout))["y_pred"].dropna())
        == 20
    )
    assert "MAE of the median" in catloop("validate", folder).stdout
    assert "[bold]=1+1 [2J" in catloop("log", folder).stdout
    assert "Recalled batch 1" in catloop("recall", folder).stdout


def test_validate_labels_the_selection_score(make):
    campaign = make(agent={"afe": {"members": 25}})
    campaign.ingest(earlier())
    assert "selection score" in catloop("validate", campaign.folder).stdout


def test_mistakes_give_a_message_and_no_traceback(tmp_path):
    assert "no campaign.toml" in catloop("status", tmp_path, expect=1).stderr
    assert 'Did you mean "ocm"' in catloop("init", tmp_path, "--template", "OCM", expect=1).stderr
    catloop("init", tmp_path)
    assert "exists already" in catloop("init", tmp_path, expect=1).stderr
    assert "holds another campaign" in catloop("demo", tmp_path, expect=1).stderr
    assert "no proposed batch" in catloop("approve", tmp_path, expect=1).stderr
    assert "cannot be read" in catloop("ingest", tmp_path, tmp_path / "absent.csv", expect=1).stderr


def test_at_a_terminal_the_batch_is_shown_before_it_is_approved(make):
    need(os.name == "posix", "a pseudo-terminal")
    campaign = make()
    campaign.step()
    terminal, device = os.openpty()
    command = [sys.executable, "-m", "catloop", "approve", campaign.folder]
    with subprocess.Popen(command, stdin=device, stdout=device, stderr=subprocess.PIPE) as asking:
        shown = b""
        while b"Approve batch 1?" not in shown:
            shown += os.read(terminal, 4096)
        campaign.amend(strike=["1"])
        os.write(terminal, b"y\n")
        assert b"changed since it was shown" in asking.stderr.read()
    assert campaign.samples()["sample_id"][3].encode() in shown
