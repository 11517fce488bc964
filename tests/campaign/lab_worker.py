"""Works a campaign like a lab until it is killed, announcing each action before and after."""

import sys
import time

import pandas as pd

from catloop import Campaign
from catloop.errors import StateError
from tests.support import truth


def main(folder):
    campaign = Campaign.open(folder)

    def act(name, action, receipt=""):
        print("begin", name, flush=True)
        start = time.monotonic()
        action()
        print("end", name, time.monotonic() - start, receipt, flush=True)

    def approve():
        try:
            campaign.approve("worker")
        except StateError as error:  # the other worker was first
            assert "no proposed batch" in str(error)

    while True:
        act("propose", campaign.step)
        act("approve", approve)
        act("dispatch", campaign.step)
        for sheet in sorted(campaign.folder.glob("outbox/*.csv"))[-2:]:
            made = pd.read_csv(sheet)
            results = made.assign(y=truth(made))
            act("ingest", lambda x=results: campaign.ingest(x), ",".join(made["sample_id"]))


if __name__ == "__main__":
    main(sys.argv[1])
