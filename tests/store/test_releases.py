"""What each release stored must open whole. Never change a saved fixture."""

import json
import shutil
from pathlib import Path

import pytest

from catloop import Campaign

RELEASES = Path(__file__).with_name("releases")


def contents(campaign):
    found = {
        "samples": json.loads(campaign.samples().to_json(orient="records")),
        "log": campaign.log(),
        "jobs": campaign.jobs(),
        "frames": [{"energy": x.energy, "id": x.structure.id} for x in campaign.frames()],
    }
    return json.loads(json.dumps(found, default=str))


@pytest.mark.parametrize(
    "saved", sorted(RELEASES.glob("*/*")), ids=lambda x: f"{x.parent.name}/{x.name}"
)
def test_a_saved_campaign_opens_whole_and_carries_on(saved, tmp_path):
    campaign = Campaign.open(shutil.copytree(saved, tmp_path / "copy"))
    found = contents(campaign)
    for part, rows in json.loads((saved / "expected.json").read_text()).items():
        assert len(found[part]) == len(rows)
        assert all(old.items() <= new.items() for old, new in zip(rows, found[part], strict=True))
    campaign.step(another=True)  # which refuses if a settings hash has changed
    assert campaign.jobs() == found["jobs"]  # as it would not, had a structure's ID changed
    assert campaign.status()["exhausted"] or len(campaign.samples()) > len(found["samples"])
