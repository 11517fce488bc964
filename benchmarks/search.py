"""Force calls needed to find the five metal and site pairs whose N binding is nearest a target.

    python -m benchmarks.search [SEEDS]

The surfaces are charged, which the shipped potential never saw. GFN1-xTB stands in for DFT. The
target is the median binding, where candidates lie closest together.
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import tomlkit

from benchmarks.common import header, row
from catloop import Campaign, templates

TOLERANCE = 0.05  # eV: a pair counts if its result is as near as the fifth's, within this


def campaign_in(folder, target, size, seed=0, **agent):
    templates.write("plasma", folder)
    settings = tomlkit.parse((folder / "campaign.toml").read_text()).unwrap()
    settings["space"] |= {
        "adsorbates": ["N"],
        "charges": [-1],
        "sites": ["top", "bridge", "hollow"],
    }
    settings |= {
        "seed": seed,
        "agent": agent,
        "stop": {},
        "batch": {"size": size, "approval": "auto"},
    }
    settings["objectives"]["adsorption_energy"]["goal"] = target
    (folder / "campaign.toml").write_text(tomlkit.dumps(settings))
    return Campaign.open(folder)


def cycles(campaign):
    """After each batch: the results so far, and the force calls that they took."""
    campaign.step()
    while campaign.status()["pending"]:
        count = campaign.status()["cycle"]
        while any(x["state"] == "submitted" for x in campaign.jobs()):
            time.sleep(1)
            campaign.collect()
        samples = campaign.samples().query(f"status == 'measured' and cycle <= {count}")
        yield samples.set_index("structure")["adsorption_energy"], len(campaign.frames())
        campaign.step()


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        [(truth, all_calls)] = cycles(campaign_in(Path(scratch, "all"), 0, 100, model="trees"))
        target = round(float(truth.median()), 2)
        misses = (truth - target).abs().sort_values()
        print(
            f"Relaxing all {len(truth)}: {all_calls} calls. Target {target} eV; fifth miss "
            f"{misses.iloc[4]:.2f} eV."
        )
        header(
            "Seed",
            "Cycle",
            "Pairs computed",
            "Share of the calls",
            "As near as the fifth",
            "Of the same five",
        )
        for seed in range(int(sys.argv[1]) if sys.argv[1:] else 3):
            campaign = campaign_in(Path(scratch, str(seed)), target, 5, seed)
            for cycle, (found, calls) in enumerate(cycles(campaign), 1):
                near = ((found - target).abs() <= misses.iloc[4] + TOLERANCE).sum()
                same = found.index.isin(misses.index[:5]).sum()
                row(seed, cycle, len(found), f"{calls / all_calls:.2f}", near, same)
                if same == 5:
                    break
