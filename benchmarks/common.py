"""Data, timing and printing for the benchmarks."""

import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil

from catloop.campaign.plugins import AgentChoice
from catloop.spec import Spec

DATA = Path(__file__).parents[2] / "shared" / "data"


def afe_data(name):
    """name is OCM 95, OCM 171, ETB or TWC."""
    frame = pd.read_csv(DATA / "afe" / f"{name[:3]}_dataset.csv", index_col=0)
    frame = frame[:95] if name == "OCM 95" else frame
    return frame.iloc[:, :-1], frame.iloc[:, -1].to_numpy(dtype=float)


def agent_for(schema, goal, seed, **agent):
    """The agent that a campaign with this goal and these keys of [agent] would have."""
    settings = {"objectives": {"y": {"goal": goal}}, "space": {"kind": "table", "file": ""}}
    spec = Spec.model_validate(settings | {"seed": seed, "agent": agent})
    return AgentChoice.load(spec, schema, Path()).new_agent()


def timed(work, *arguments):
    start = time.perf_counter()
    result = work(*arguments)
    return time.perf_counter() - start, result


def command(*arguments, expect=0, **options):
    """Run catloop; return its seconds and the peak GB of its main process."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(
        [sys.executable, "-m", "catloop", *map(str, arguments)],
        stdout=subprocess.DEVNULL,
        **options,
    )
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, process.memory_info().rss)
        time.sleep(0.005)
    if process.returncode != expect:
        raise RuntimeError(f"catloop {arguments} failed")
    return time.perf_counter() - start, peak / 1e9


def row(*cells):
    print(
        "| " + " | ".join(f"{x:.3g}" if isinstance(x, float) else str(x) for x in cells) + " |",
        flush=True,
    )


def header(*names):
    print()
    row(*names)
    row(*["---"] * len(names))
