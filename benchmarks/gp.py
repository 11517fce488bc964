"""The oxide campaign's whole step against scikit-learn, and the GP's fit against BoTorch's."""

import sys
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import torch
from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskGP
from gpytorch.mlls import ExactMarginalLogLikelihood
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF

from benchmarks.common import command, header, row, timed
from catloop import Campaign, templates
from catloop.agents.gp.process import GaussianProcess, loss_and_gradient
from catloop.campaign.training import observations_of
from catloop.chemistry.descriptors import Descriptors
from catloop.parallel import one_blas_thread

SAMPLE, BLOCK = 40_000, 4_000


def surface(name, points, rng):
    """A conversion in percent."""
    x = Descriptors.load(["pymatgen"], "", points.schema.components, Path())(points)
    x = np.hstack([(x - x.mean(axis=0)) / x.std(axis=0), points.conditions])
    mixed = x @ rng.normal(size=(x.shape[1], 4)) / np.sqrt(x.shape[1])
    signal, noise = {
        "smooth": (12 * np.tanh(mixed[:, 0]) - 5 * mixed[:, 1] ** 2, 2),
        "peaked": (45 * np.exp(-np.square(mixed[:, :3] - 0.7).sum(axis=1)) - 30, 2),
        "rugged": (9 * np.sin(2.5 * mixed).sum(axis=1), 2),
        "by element": (25 * points.amounts @ rng.normal(size=25) + 3 * x[:, -1], 4),
        "flat and noisy": (0, 8),
    }[name]
    return np.clip(50 + signal + rng.normal(0, noise, len(x)), 0, 100).round(2)


def campaign_with(folder, name, count):
    templates.write("oxide", folder)
    campaign, rng = Campaign.open(folder), np.random.default_rng(count + len(name))
    points = campaign.setup.space.sample(count, rng)
    frame = pd.DataFrame([x.composition | x.conditions for x in points.candidates()]).fillna(0)
    campaign.ingest(
        frame.assign(**{x: surface(name, points, rng) for x in campaign.spec.objectives})
    )
    return campaign


def designs(campaign):
    return [
        task.new_model().new_design(task.points, task.y)
        for task in campaign.setup.agent.new_agent()
        .training_sets(observations_of(campaign.history()))
        .values()
    ]


def scikit_learn_seconds(campaign):
    """For predicting alone: its fit, the descriptors and the ranking are not charged."""
    space, total = campaign.setup.space, 0
    for design in designs(campaign):
        peer = GaussianProcessRegressor(RBF(design.spans), alpha=0.05, optimizer=None).fit(
            design.matrix, design.results
        )
        count = SAMPLE * 520 // len(design.results)
        blocks = np.array_split(
            design(space.sample(count, np.random.default_rng(0))), -(-count // BLOCK)
        )
        total += sum(timed(peer.predict, block, True)[0] for block in blocks) * space.size / count
    return total


def fits(design):
    """Seconds and log marginal likelihood a row: ours, then BoTorch's."""
    x = torch.tensor((design.matrix - design.matrix.min(axis=0)) / design.spans)
    y = torch.tensor(design.results)
    ours, process = timed(GaussianProcess.fit, design.matrix, design.results, design.spans)
    peer = SingleTaskGP(x, y[:, None], outcome_transform=None)
    likelihood = ExactMarginalLogLikelihood(peer.likelihood, peer)
    with one_blas_thread():  # as for ours; it makes BoTorch faster too
        theirs = timed(fit_gpytorch_mll, likelihood)[0]
    found = np.r_[
        np.log(process.lengths.numpy() / design.spans), np.log(process.noise), process.prior_mean
    ]
    return (
        ours,
        -loss_and_gradient(found, x, y, "rbf")[0],
        theirs,
        likelihood.train()(peer(x), y).item(),
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    cases = [
        (name, 520) for name in ("smooth", "peaked", "rugged", "by element", "flat and noisy")
    ] + [("smooth", 5000)]
    header(
        "Surface",
        "Results",
        "Step, s",
        "GB",
        "scikit-learn, s",
        "Ratio",
        "Fit, s",
        "BoTorch, s",
        "Ratio",
        "Likelihood, ours less theirs",
    )
    for name, count in [cases[int(number)] for number in sys.argv[1:]] or cases:
        with TemporaryDirectory() as folder:
            campaign = campaign_with(Path(folder), name, count)
            (seconds, peak), peer = command("step", folder), scikit_learn_seconds(campaign)
            fitting = [""] * 4
            if count == 520:
                ours, our_score, theirs, their_score = np.mean(
                    [fits(x) for x in designs(campaign)], axis=0
                )
                fitting = [ours, theirs, f"{theirs / ours:.1f}×", f"{our_score - their_score:+.5f}"]
            row(name, count, seconds, peak, round(peer), f"{peer / seconds:.0f}×", *fitting)
