"""Each feature through the command line, Python and a flow, at the usual size and far past it."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.common import DATA, command, header, row, timed
from catloop import Campaign

SETTINGS = (Path(__file__).parents[1] / "examples/ocm/campaign.toml").read_text()


def results(campaign, count):
    if count == 171:
        return pd.read_csv(DATA / "afe/OCM_dataset.csv")
    rng, space = np.random.default_rng(count), campaign.setup.space
    frame = pd.DataFrame(space.sample(count, rng).amounts, columns=space.schema.components)
    return frame.assign(
        C2y=(50 + 10 * np.tanh(frame @ rng.normal(size=27)) + rng.normal(size=count)).round(2)
    )


def measure(root, count, slots):
    (folder := root / f"{count}").mkdir()
    (folder / "campaign.toml").write_text(SETTINGS.replace("slots = 3", f"slots = {slots}"))
    campaign, file = Campaign.open(folder), root / "results.csv"
    results(campaign, count).to_csv(file, index=False)
    times = {"ingest": command("ingest", folder, file), "status": command("status", folder)}
    for name in ("python", "flow"):
        shutil.copytree(folder, root / f"{count}-{name}")
    times["step"] = command("step", folder)
    in_python = timed(Campaign.open(root / f"{count}-python").step)[0]
    times |= {"predict": command("predict", folder, file), "export": command("export", folder)}
    times["run"] = command("run", root / f"{count}-flow")
    cells = [f"{seconds:.2g} s, {peak:.2f} GB" for seconds, peak in times.values()]
    row(f"{count:,}", f"{campaign.setup.space.size:,}", *cells, f"{in_python:.2g} s")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        root = Path(scratch)
        print(
            f"demo: {command('demo', root / 'demo')[0]:.0f} s; --help: {command('--help')[0]:.2f} s"
        )
        Campaign.open(root / "demo").validate()  # loads the compiled code into this process
        header(
            "Results",
            "Candidates",
            "ingest",
            "status",
            "step",
            "predict",
            "export",
            "run",
            "Campaign.step",
        )
        for count, slots in ((171, 3), (1_710, 4), (10_000, 5), (100_000, 6)):
            measure(root, count, slots)
