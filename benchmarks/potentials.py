"""Transfer to charged frames, with GFN1-xTB standing in for DFT, and potentials on real DFT.

    python -m benchmarks.potentials [schemes|strategies|dual|sevennet|oc20]

The stand-in frames are computed once, into benchmarks/.cache.
"""

import subprocess
import sys
import timeit
from collections import defaultdict
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.common import DATA, header, row
from catloop.agents.potentials import learning
from catloop.agents.potentials.attention import attention_of
from catloop.agents.potentials.learning import (
    FINE_TUNING,
    PRETRAINING,
    TuningOptions,
    evaluate,
    finetune,
)
from catloop.agents.potentials.potential import Potential
from catloop.agents.potentials.schemes import SCHEMES
from catloop.atomistic.conversion import to_atoms
from catloop.dft.runs import read_frames
from catloop.reports.attention import attention_figure
from catloop.reports.plots import rendered

CACHE = Path(__file__).with_name(".cache")
HELD_OUT = {"Fe", "Rh", "Pt"}
SCHEDULE = replace(FINE_TUNING, epochs=1, batch=8, rate=2e-3)
WEIGHT = 20  # of the energy


@cache
def stand_in(kind):
    if not (path := CACHE / f"{kind}.extxyz").exists():
        CACHE.mkdir(exist_ok=True)
        script = Path(__file__).parents[1] / "scripts/stand_in_frames.py"
        subprocess.run([sys.executable, script, kind, path], check=True)
    return read_frames(path)


def split_by_metal(frames, metals):
    held = [not metals.isdisjoint(x.structure.counts) for x in frames]
    return (
        [x for x, out in zip(frames, held, strict=True) if out == side] for side in (False, True)
    )


def charge_effects(frames, energies):
    """Charged minus neutral for each covered geometry, less its metal's mean when bare."""
    by_geometry = defaultdict(dict)
    for frame, energy in zip(frames, energies, strict=True):
        by_geometry[frame.run, frame.structure.changed(charge=0).id][frame.structure.charge] = (
            energy
        )
    effects = defaultdict(list)
    for (run, _), pair in by_geometry.items():
        if len(pair) == 2:
            effects[tuple(run.split("-")[:2])].append(pair[-1] - pair[0])
    return {
        key: np.array(x) - np.mean(effects[key[0], "bare"])
        for key, x in effects.items()
        if key[1] != "bare"
    }


def scores(potential, test):
    """The energy's error is taken about each metal's mean, which no adsorption energy contains."""
    energies, forces = potential.predict([x.structure for x in test])
    true = np.array([x.energy for x in test])
    metals = np.unique([x.run.split("-")[0] for x in test], return_inverse=True)[1]
    missed = energies - true - (np.bincount(metals, energies - true) / np.bincount(metals))[metals]
    wanted, found = charge_effects(test, true), charge_effects(test, energies)
    return np.array(
        [
            np.abs(np.concatenate(forces) - np.concatenate([x.forces for x in test])).mean(),
            np.abs(missed).mean(),
            np.abs(np.concatenate([found[key] - wanted[key] for key in wanted])).mean(),
        ]
    )


def shown(values):
    return [f"{x:.3f}" for x in values]


def tuned(scheme, frames, seed=0, start=None, epochs=1):
    schedule = replace(SCHEDULE, seed=seed, epochs=epochs)
    return finetune(
        start or Potential.load(), frames, TuningOptions(scheme, WEIGHT, validation=0), schedule
    )


def schemes():
    train, test = split_by_metal(stand_in("charged"), HELD_OUT)
    known, wanted = (charge_effects(x, [f.energy for f in x]) for x in (train, test))
    shifts = {
        key[1]: np.concatenate([x for k, x in known.items() if k[1] == key[1]]).mean()
        for key in known
    }
    constant = np.abs(np.concatenate([x - shifts[key[1]] for key, x in wanted.items()])).mean()
    print(
        f"{len(train)} and {len(test)} frames. One constant shift for each adsorbate: "
        f"{constant:.3f} eV"
    )
    header("Scheme", "Force MAE, eV/Å", "Energy MAE, eV", "Charged minus neutral, eV")
    row("Not fine-tuned", *shown(scores(Potential.load(), test)))
    found = {}
    for scheme in SCHEMES:
        found[scheme] = scores(tuned(scheme, train), test)
        row(scheme, *shown(found[scheme]))
    for scheme in ("S", min(found, key=lambda name: found[name][0])):
        more = [scores(tuned(scheme, train, seed), test) for seed in (1, 2)]
        row(f"{scheme}, mean of three seeds", *shown(np.mean([found[scheme], *more], axis=0)))


def strategies():
    atoms, (platinum, ruthenium) = (
        stand_in("charged")[::3],
        split_by_metal(stand_in("clusters"), {"Ru"}),
    )
    header("Strategy, L7", "Force MAE on Ru clusters, eV/Å", "Energy MAE, eV")
    for name in ("S1", "S2", "S3"):
        options = TuningOptions("L7", WEIGHT, validation=0)
        potential = learning.finetune_for_clusters(
            Potential.load(), atoms, platinum, name, options, SCHEDULE
        )
        row(name, *shown(scores(potential, ruthenium)[:2]))


def dual():
    if not (path := CACHE / "gemnet.safetensors").exists():
        options, schedule = TuningOptions(validation=0.02), replace(PRETRAINING, epochs=3)
        learning.pretrain("gemnet", stand_in("neutral"), options, schedule).save(path)
    train, test = split_by_metal(stand_in("charged"), HELD_OUT)
    potential = tuned(
        "L7EF", train, start=learning.paired(Potential.load(path), Potential.load()), epochs=2
    )
    header("Model", "Force MAE, eV/Å", "Energy MAE, eV", "Charged minus neutral, eV")
    row("Dual", *shown(scores(potential, test)))
    last = {x.run: x for x in stand_in("charged") if x.structure.charge and "-N-" in x.run}
    found = [attention_of(potential, frame) for frame in last.values()]
    found = [x for x in found if np.isfinite(x.correlations()).all()]  # enough support in reach
    header("Head", f"Median Spearman coefficient, {len(found)} frames", "Share with p < 0.01")
    for head, pairs in enumerate(np.array([x.correlations() for x in found]).transpose(1, 0, 2), 1):
        row(head, f"{np.nanmedian(pairs[:, 0]):+.2f}", f"{(pairs[:, 1] < 0.01).mean():.0%}")
    (CACHE / "attention.png").write_bytes(rendered(attention_figure(found), "png"))


def sevennet():
    """The frames are a diverse selection from one trajectory, so they are split at random."""
    frames = read_frames(DATA / "formate_on_cu/formate_cu110.extxyz.gz")
    order = np.random.default_rng(0).permutation(len(frames))
    train, test = [frames[i] for i in order[:550]], [frames[i] for i in order[-100:]]
    start = Potential.load("sevennet")
    scheme, rate = learning.usual_tuning(start)
    schedule = replace(SCHEDULE, epochs=3, batch=1, rate=rate)
    potential = finetune(start, train, TuningOptions(scheme), schedule)
    ripple = grid_ripple(potential, train[:300])
    smooth = [replace(x, forces=x.forces - ripple(x.structure)) for x in test]
    header("SevenNet-0 on formate on Cu", "Force MAE, eV/Å", "Without the labels' ripple")
    for name, each in (("As it comes", start), ("Fine-tuned", potential)):
        row(name, *shown(evaluate(each, x)["force_mae"] for x in (test, smooth)))
    print(
        f"\nThe ripple alone: {np.abs([ripple(x.structure) for x in test]).mean():.3f} eV/Å. "
        f"The noise that the net force shows: {evaluate(start, test)['force_noise']:.3f}."
    )
    sevennet_speed(start, [x.structure for x in test])


def grid_ripple(potential, frames):
    """The force that DFT's grid puts on an atom, as waves in its place in the cell.

    Moving all atoms together changes it, so no potential can learn it.
    """
    structures = [x.structure for x in frames]
    missed = np.array([x.forces for x in frames]) - potential.predict(structures)[1]
    numbers, lengths = structures[0].numbers, structures[0].cell.diagonal()
    turns = 2j * np.pi * np.array([x.positions for x in structures]) / lengths
    commonest = numbers == np.bincount(numbers).argmax()
    strengths = [
        np.abs((missed * np.exp(points * turns))[:, commonest].mean(axis=(0, 1)))
        for points in range(600)
    ]
    waves = np.arange(1, 3)[:, None] * np.argmax(strengths, axis=0)  # harmonics by axes
    alike = numbers[:, None] == numbers
    shares = alike / alike.sum(axis=1, keepdims=True)
    heights = 2 * shares @ (missed * np.exp(-waves[:, None, None] * turns)).mean(axis=1)
    print(f"The grid has {' x '.join(map(str, waves[0]))} points.")
    return lambda x: (
        heights * np.exp(2j * np.pi * waves[:, None] * x.positions / lengths)
    ).real.sum(axis=0)


def sevennet_speed(potential, structures):
    from sevenn.calculator import SevenNetCalculator

    theirs, atoms = SevenNetCalculator("7net-0", device="cpu"), list(map(to_atoms, structures))
    calls = (lambda: [theirs.get_forces(x) for x in atoms], lambda: potential.predict(structures))
    stock, own = (min(timeit.repeat(x, number=1, repeat=2)) / len(atoms) for x in calls)
    print(f"Forces of one frame: {own:.3f} s, against sevenn's {stock:.3f} s ({stock / own:.1f}x).")


def oc20():
    runs = [read_frames(path) for path in sorted(DATA.glob("oc20_relaxations/*.extxyz.gz"))]
    frames = [run[int(share * len(run))] for run in runs for share in (0, 0.2)]
    header(f"{len(frames)} frames of OC20 relaxations", "Force MAE, eV/Å", "Predicting zero")
    for name in ("sevennet", None):
        errors = evaluate(Potential.load(name), frames)
        row(name or "shipped", *shown([errors["force_mae"], errors["zero_force_mae"]]))


if __name__ == "__main__":
    for part in sys.argv[1:] or ("schemes", "strategies", "dual", "sevennet", "oc20"):
        globals()[part]()
