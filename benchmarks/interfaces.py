"""Each feature through the command line, Python and a flow, at a usual size and ten times that.

    python -m benchmarks.interfaces [tables|large|structures|models|outputs|refusals]

No setting was chosen on these inputs. Python's times leave out imports, and a flow's include
starting Prefect's temporary server.
"""

import gzip
import resource
import shutil
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.common import DATA, command, header, row, timed
from catloop import Campaign, Potential, Predictor, read_frames, read_output, read_structures
from catloop.agents.crystals import learning as crystals
from catloop.agents.potentials import learning as potentials
from catloop.agents.potentials.relaxing import relax
from catloop.atomistic.frames import to_extxyz
from catloop.atomistic.labels import values_of
from catloop.reports.page import build_report
from tests.structures import xtb_frames
from tests.support import open_campaign

ELEMENTS = [
    "Li",
    "Na",
    "K",
    "Mg",
    "Ca",
    "Sr",
    "Ba",
    "Ti",
    "Zr",
    "V",
    "Mo",
    "W",
    "Mn",
    "Fe",
    "Co",
    "Ni",
    "Cu",
    "Zn",
    "La",
    "Ce",
]
MEMORY_CAP = 6 * 2**30  # of address space, most of which PyTorch only reserves


def compare(feature, size, arguments, in_python, flow=None):
    seconds, peak = command(*arguments)
    in_flow = f"{command('run', flow)[0]:.0f} s" if flow else ""
    row(
        feature, size, f"{seconds:.1f} s", f"{peak:.2f} GB", f"{timed(in_python)[0]:.1f} s", in_flow
    )


def copies(campaign):
    return [Campaign.open(shutil.copytree(campaign.folder, f"{campaign.folder}-{x}")) for x in "ab"]


def tables(root):
    for count, slots in ((200, 3), (2_000, 4)):
        space = {"kind": "combinations", "elements": ELEMENTS, "slots": slots}
        campaign = open_campaign(root / str(count), space=space, agent={}, batch={})
        rng, folder, file = np.random.default_rng(count), campaign.folder, root / "results.csv"
        frame = pd.DataFrame(campaign.setup.space.sample(count, rng).amounts, columns=ELEMENTS)
        y = 10 * np.tanh(frame @ rng.normal(size=20)) + rng.normal(size=count)
        frame.assign(y=y.round(2)).to_csv(file, index=False)
        twin, flow = copies(campaign)
        flow.ingest(file)
        backtest = ["--seeds", 2, "--experiments", 50]
        for name, more, work in (
            ("ingest", [file], lambda x=twin, file=file: x.ingest(file)),
            ("status", [], twin.status),
            ("step", [], twin.step),
            ("predict", [file], lambda x=twin, file=file: x.predict(file)),
            ("export", [], twin.samples),
            ("validate", [], twin.validate),
            ("backtest", backtest, lambda x=twin: x.backtest(seeds=2, experiments=50)),
            ("report", [], lambda x=twin: build_report(x).html()),
        ):
            compare(
                name,
                f"{count:,} results",
                [name, folder, *more],
                work,
                name == "step" and flow.folder,
            )


def large(root):
    """A file of 100,000 rows: new, and then sorted and saved again with semicolons."""
    space = {"kind": "combinations", "elements": ELEMENTS, "slots": 6}
    campaign, rng = open_campaign(root / "large", space=space), np.random.default_rng(0)
    frame = pd.DataFrame(campaign.setup.space.sample(100_000, rng).amounts, columns=ELEMENTS)
    frame = frame.astype(int).assign(y=rng.normal(20, 5, len(frame)).round(3))
    frame.to_csv(root / "first.csv", index=False)
    frame.sort_values("y").to_csv(root / "again.csv", index=False, sep=";", decimal=",")
    twin, _ = copies(campaign)
    for name in ("first", "again"):
        file = root / f"{name}.csv"
        arguments = ["ingest", campaign.folder, file]
        compare(f"ingest, {name}", "100,000 results", arguments, partial(twin.ingest, file))


def some_mofs(root, count):
    lines = gzip.decompress((DATA / "qmof/train.jsonl.gz").read_bytes()).splitlines(keepends=True)
    (path := root / f"{count}.jsonl").write_bytes(b"".join(lines[-count:]))
    return path


def structures(root):
    for count in (300, 3_000):
        space = {"kind": "structures", "file": str(some_mofs(root, count))}
        objectives = {"band_gap": {"goal": 1.0}}
        campaign = open_campaign(
            root / f"mofs-{count}", objectives=objectives, space=space, agent={}
        )
        campaign.ingest(some_mofs(root, 30))
        (twin, flow), size = copies(campaign), f"{count:,} MOFs"
        compare("status", size, ["status", campaign.folder], twin.status)
        compare("step", size, ["step", campaign.folder], twin.step, flow.folder)


def models(root):
    out = root / "tuned.safetensors"
    for scale in (1, 10):
        file = some_mofs(root, 150 * scale)

        def predict(file=file):
            Predictor.load().predict(read_structures(file).structures)

        compare("crystals predict", f"{150 * scale:,} MOFs", ["crystals", "predict", file], predict)
        file = some_mofs(root, 50 * scale)

        def finetune(file=file):
            found = read_structures(file)
            crystals.finetune(
                Predictor.load(), crystals.Examples(found.structures, values_of(found, "bandgap"))
            )

        compare(
            "crystals finetune",
            f"{50 * scale} MOFs",
            ["crystals", "finetune", file, "--out", out],
            finetune,
        )
        (file := root / "frames.extxyz").write_text(
            to_extxyz(xtb_frames("Ir", "NH2", -1, 30 * scale))
        )
        frames, start = read_frames(file), Potential.load()
        schedule = replace(potentials.FINE_TUNING, epochs=3)
        for name, more, work in (
            ("evaluate", [], lambda x=frames, start=start: potentials.evaluate(start, x)),
            (
                "finetune",
                ["--out", out, "--epochs", 3],
                lambda x=frames, start=start, plan=schedule: potentials.finetune(
                    start, x, schedule=plan
                ),
            ),
            (
                "relax",
                ["--out", root / f"{scale}.xyz", "--steps", 20],
                lambda x=frames, start=start: relax(start, [f.structure for f in x], steps=20),
            ),
        ):
            compare(
                f"potentials {name}",
                f"{len(frames)} frames",
                ["potentials", name, file, *more],
                work,
            )


def outputs(root):
    log = (DATA / "cp2k_outputs/energy_force_v9.0_normal.out").read_bytes()
    xml = gzip.decompress((DATA / "vasp_outputs/vasprun.xml.gz").read_bytes())
    for name, text, start, end in (
        ("CP2K log", log, log.index(b" SCF WAVEFUNCTION"), log.index(b" SUM OF ATOMIC")),
        ("vasprun.xml", xml, xml.index(b"<calculation>"), xml.rindex(b"<calculation>")),
    ):
        for megabytes in (20, 200):
            repeats = (megabytes * 10**6 - len(text)) // (end - start)
            (path := root / "output").write_bytes(
                text[:start] + text[start:end] * repeats + text[start:]
            )
            compare(
                f"read: {name}",
                f"{megabytes} MB",
                ["read", path],
                lambda path=path: read_output(path),
            )


def refusals(root):
    def capped():
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

    folder = open_campaign(root / "refusals").folder
    (root / "large.csv").write_bytes(b"Ni,y\n" + b"1,1\n" * 60_000_000)
    (root / "long.csv").write_bytes(b"Ni,y\n" + b"1,1\n" * 1_100_000)
    (root / "atoms.xyz").write_text(
        "30000\n\n" + "".join(f"H {n / 4} 0 0\n" for n in range(30_000))
    )
    (root / "packed.jsonl.gz").write_bytes(gzip.compress(b"\n" * 10**8, 1) * 11)
    (root / "deep.jsonl").write_text("[" * 10**6)
    for name in ("large.csv", "long.csv", "atoms.xyz", "packed.jsonl.gz", "deep.jsonl"):
        start = ["ingest", folder] if name.endswith(".csv") else ["crystals", "predict"]
        seconds, peak = command(*start, root / name, expect=1, preexec_fn=capped)
        row("refusal", name, f"{seconds:.1f} s", f"{peak:.2f} GB", "", "")


if __name__ == "__main__":
    header("Feature", "Size", "Command", "Its peak memory", "Python", "Flow")
    for part in sys.argv[1:] or ("tables", "large", "structures", "models", "outputs", "refusals"):
        with TemporaryDirectory() as scratch:
            globals()[part](Path(scratch))
