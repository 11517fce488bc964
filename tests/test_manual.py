"""The manual's commands, run as they are written."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from catloop import Campaign
from tests.support import ROOT, program, rows, shared


def blocks(page, language):
    return re.findall(
        rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL
    )


@pytest.fixture
def checkout(tmp_path):
    ignored = shutil.ignore_patterns("campaign.db*", "campaign.host", "*.lock", "inbox", "outbox")
    shutil.copytree(ROOT / "examples", tmp_path / "main/examples", ignore=ignored)
    return tmp_path / "main"


def follow(page, folder):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    command = [program("bash"), "-e", "-c", "\n".join(blocks(page, "sh"))]
    done = subprocess.run(
        command, cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_tutorial_ends_with_a_second_approved_batch(checkout):
    assert "predictions made before their results" in follow("docs/tutorial.md", checkout)
    copy = Campaign.open(checkout / "my-lab-week-2")
    running = rows(copy, "running")
    assert list(running["cycle"]) == [2] * 20 and not running["Zn"].any()
    assert copy.status()["measured"] == 43


def test_the_dft_tutorial_ends_with_exported_cp2k_jobs(checkout):
    printed = follow("docs/tutorial-dft.md", checkout)
    assert "POISSON_SOLVER MT" in printed and "Carry jobs/" in printed
    assert Campaign.open(checkout / "trial").status()["measured"] == 4


def test_the_examples(checkout):
    answers = pd.read_csv(shared("pools/oer_3496.csv"))["overpotential_V"]
    (checkout.parent / "shared").symlink_to(ROOT.parent / "shared")
    assert "Finished: the budget of 100" in follow("examples/README.md", checkout)
    sheet = pd.read_csv(*checkout.glob("examples/ocm/outbox/*.csv"))
    assert sheet["role"].value_counts().to_dict() == {"new": 18, "retest": 2}
    found = rows(Campaign.open(checkout / "examples/oer"), "measured")["overpotential_V"]
    assert len(found) == 100 and (found <= answers.quantile(0.05)).sum() >= 10  # chance gives 5


def test_the_python_page(checkout, monkeypatch):
    monkeypatch.chdir(checkout)
    names = {}
    exec("\n".join(blocks("docs/python.md", "python")), names)
    assert names["campaign"].status()["cycle"] == 1 and len(names["model"].formulas()) == 1


def test_links_between_pages_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*.md")]:
        for target, anchor in re.findall(
            r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")
        ):
            path = page.parent / target if target else page
            assert path.exists(), f"{page.name}: {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
                assert anchor in [
                    re.sub(r"[^\w -]", "", x).lower().replace(" ", "-") for x in headings
                ]
