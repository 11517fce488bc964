"""On QMOF: python -m benchmarks.crystals [speed|strategies|networks|replay|family]"""

import sys
import time
from dataclasses import replace
from functools import cache, partial
from tempfile import TemporaryDirectory

import numpy as np
import torch

from benchmarks.common import DATA, agent_for, command, header, row, timed
from benchmarks.stock_networks import Stock
from catloop.agents.calibration import folds_of
from catloop.agents.crystals import learning
from catloop.agents.crystals.batches import graphs_of
from catloop.agents.crystals.learning import FINE_TUNING, PRETRAINING, Examples, Strategy
from catloop.agents.crystals.predictor import Card, Predictor
from catloop.agents.evaluation.backtest import START, Backtest
from catloop.agents.goals import goal_for
from catloop.agents.neural.training import Schedule, Trainer
from catloop.atomistic.copies import split_groups
from catloop.atomistic.files import read_structures
from catloop.atomistic.labels import values_of
from catloop.points import Points, Schema
from catloop.spaces.candidate import Candidate

CLASSIC = ("cgcnn", "gcn", "megnet", "schnet")
WINDOW = 0.15


@cache
def mofs(name):
    collection = read_structures(DATA / f"qmof/{name}.jsonl.gz").whole()
    return Examples(collection.structures, values_of(collection, "band_gap"))


def mae(predictor, examples):
    return np.abs(predictor.predict(examples.structures) - examples.values).mean()


def speed():
    """The same graphs, trainer and weights; only the layers differ. Folding is not equal work."""
    examples, cpu = mofs("test").at(np.arange(256)), torch.device("cpu")
    wanted = torch.tensor(examples.values)

    def epoch_seconds(network, fold=False):
        def loss(rows, rng):
            graphs = graphs_of(examples.at(rows).structures, cpu, rng if fold else None)
            return (
                (network.output(network.summary(network.pooled(graphs)))[:, 0] - wanted[rows])
                .abs()
                .mean()
            )

        times = []
        for _ in range(3):
            began = time.perf_counter()
            Trainer(network, 256, Schedule(1, 32, 1e-3, device="cpu")).run(loss)
            times.append(time.perf_counter() - began)
        return min(times)

    header("Network", "Largest difference", "Stock, MOFs/s", "Ours", "Ratio", "Ratio with folding")
    for name in CLASSIC:
        ours = Predictor.new(Card("y", name, 0, 1, [])).network
        stock, graphs = Stock(ours), graphs_of(examples.structures[:8], cpu)
        difference = (ours.pooled(graphs) - stock.pooled(graphs)).abs().max().item()
        theirs, own, folded = epoch_seconds(stock), epoch_seconds(ours), epoch_seconds(ours, True)
        row(
            name,
            f"{difference:.0e}",
            round(256 / theirs),
            round(256 / own),
            f"{theirs / own:.1f}",
            f"{theirs / folded:.1f}",
        )
    seconds, gigabytes = command("crystals", "predict", DATA / "qmof/test.jsonl.gz")
    print(f"\nPredicting the test MOFs from the file: {seconds:.1f} s, {gigabytes:.1f} GB")
    print(f"The shipped model's MAE on them: {mae(Predictor.load(), mofs('test')):.3f} eV")


def cross_validated(learn):
    porphyrins, errors = mofs("porphyrins"), []
    for test in folds_of(split_groups(porphyrins.structures), 5, 0):
        predictor = learn(porphyrins.at(np.delete(np.arange(len(porphyrins.values)), test)))
        errors.append(len(test) * mae(predictor, porphyrins.at(test)))
    return f"{sum(errors) / len(porphyrins.values):.3f}"


def strategies():
    shipped, short = Predictor.load(), replace(FINE_TUNING, epochs=10)

    def tuned(schedule=short, **strategy):
        return partial(learning.finetune, shipped, schedule=schedule, strategy=Strategy(**strategy))

    header("Strategy", "MAE on the porphyrins, eV")
    for name, learn in {
        "From scratch": partial(learning.train, schedule=replace(PRETRAINING, batch=16, rate=1e-3)),
        "Pretrained only": lambda _: shipped,
        "Fine-tuned for 10 epochs": tuned(),
        "10 epochs, rotated and mirrored": tuned(augment=True),
        "30 epochs (the default)": tuned(FINE_TUNING),
        "30 epochs, rotated and mirrored": tuned(FINE_TUNING, augment=True),
        "10 epochs, with the 100 most similar by SOAP": tuned(pool=mofs("train"), fuse=100),
    }.items():
        row(name, cross_validated(learn))


def networks():
    header("Network, 4 epochs", "Test MAE", "Porphyrins", "Porphyrins, fine-tuned")
    for name in CLASSIC:
        trained = learning.train(
            mofs("train"), network=name, schedule=replace(PRETRAINING, epochs=4)
        )
        errors = (f"{mae(trained, mofs(x)):.3f}" for x in ("test", "porphyrins"))
        row(name, *errors, cross_validated(partial(learning.finetune, trained)))


def replayed(examples, batch, picks, seeds, weights=None):
    """Each run starts from ten random results, which count for no one."""
    (structures, y), target = examples, 1.0
    candidates = list(map(Candidate.of_structure, structures))
    points = Points.of(candidates, Schema(has_structures=True).widened(candidates))
    test, is_hit = (
        Backtest(points, y, goal_for(target), batch, START + picks),
        np.abs(y - target) <= WINDOW,
    )
    print(f"\n{len(y)} MOFs, of which {is_hit.sum()} are hits.")
    by_pretrained = np.argsort(np.abs(Predictor.load(weights).predict(structures) - target))
    header(
        "Seed", "Agent's hits", "Never fine-tuned", "Random", "Intervals held", "Seconds a cycle"
    )
    for seed in range(seeds):
        agent = agent_for(points.schema, target, seed, crystals={"weights": weights})
        seconds, run = timed(test.run, agent)
        fixed = by_pretrained[~np.isin(by_pretrained, run.picks[:START])][:picks]
        chance = picks * np.delete(is_hit, run.picks[:START]).mean()
        hits = (is_hit[x].sum() for x in (run.picks[START:], fixed))
        row(seed, *hits, f"{chance:.1f}", f"{run.coverage:.0%}", round(seconds * batch / picks))


def family():
    """Only two porphyrins lie in the window, so copper is also kept out of a short pretraining."""

    def with_copper(name, wanted):
        return mofs(name).at(
            np.flatnonzero([("Cu" in x.counts) == wanted for x in mofs(name).structures])
        )

    replayed(mofs("porphyrins"), 5, 10, 5)
    with TemporaryDirectory() as scratch:
        schedule = replace(PRETRAINING, epochs=4, half=True)
        learning.train(with_copper("train", False), schedule=schedule).save(
            weights := f"{scratch}/w"
        )
        replayed(with_copper("test", True), 20, 100, 3, weights)


PARTS = {
    "speed": speed,
    "strategies": strategies,
    "networks": networks,
    "replay": lambda: replayed(mofs("test"), 20, 100, 3),
    "family": family,
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
