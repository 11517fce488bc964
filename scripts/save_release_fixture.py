"""Save campaigns as this release stores them, for later releases to open. Run it once a release.

python -m scripts.save_release_fixture
"""

import json
import shutil
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from tests.store.test_releases import RELEASES, contents
from tests.structures import finish, surface_campaign
from tests.support import earlier, finish_batch, open_campaign, start_batch


def lab(folder):
    campaign = open_campaign(folder)
    campaign.ingest(earlier(12))
    first, second, *_ = finish_batch(campaign)["sample_id"]
    campaign.retract(first, by="tester", reason="a leak")
    campaign.ingest(
        pd.DataFrame({"sample_id": [second], "y": "<0.5"}), changed="correction", by="tester"
    )
    campaign.fail(start_batch(campaign)["sample_id"][0], by="tester", never_again=True)
    campaign.amend(ban=["Mn"], by="tester")
    campaign.step(another=True)
    return campaign


def cluster(folder):
    campaign = surface_campaign(folder, {"adsorbates": ["H"]}, fmax=0.3)
    finish(campaign)
    return campaign


if __name__ == "__main__":
    for make in (lab, cluster):
        with TemporaryDirectory() as scratch:
            campaign, target = make(Path(scratch)), RELEASES / version("catloop") / make.__name__
            campaign.backup(target)
            (target / "expected.json").write_text(json.dumps(contents(campaign)) + "\n")
            for name in ("inbox", "outbox"):
                shutil.rmtree(target / name)
