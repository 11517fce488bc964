"""The selection score of a set of features: its exact leave-one-out error under Huber loss."""

from typing import NamedTuple

import numpy as np

from catloop.agents.afe import huber, lad
from catloop.agents.afe.compiled import kernel
from catloop.arrays import Floats, Ints


class Target(NamedTuple):
    """Results made ready for the solvers, with each group's rows side by side."""

    order: Ints  # the rows, in the solvers' order
    y: Floats
    weights: Floats
    starts: Ints
    centre: float
    scale: float
    epsilon: float


def prepare(y: Floats, groups: Ints, epsilon: float) -> Target:
    order = np.argsort(groups, kind="stable")
    starts = np.append(np.unique(groups[order], return_index=True)[1], len(y))
    centre = float(np.median(y))
    scale = float(np.abs(y - centre).mean()) or 1.0
    # Tied results would stall the pivots. Tied weights would leave many optimal fits, of which
    # a restart finds the one nearest the left-out row, and so flatters the score.
    nudge = np.random.default_rng(0).random((2, len(y))) - 0.5
    scaled = (y[order] - centre) / scale + 1e-8 * nudge[0]
    return Target(order, scaled, 1 + 1e-6 * nudge[1], starts, centre, scale, float(epsilon))


@kernel
def standardise(values: Floats, out: Floats) -> tuple[float, float]:
    """Write the standardised values, or zeros if they are constant; return mean and spread."""
    mean = variance = 0.0
    for i in range(len(values)):
        mean += values[i] / len(values)
    for i in range(len(values)):
        variance += (values[i] - mean) ** 2 / len(values)
    spread = float(np.sqrt(variance))
    if not 1e-9 * abs(mean) < spread < np.inf:
        out[:] = 0.0
        return 0.0, 1.0
    for i in range(len(values)):
        out[i] = (values[i] - mean) * (1 / spread)
    return mean, spread


@kernel
def score_solved(
    fit: lad.Fit, work: lad.Fit, design: Floats, target: Target, give_up_above: float
) -> float:
    """The summed leave-out error, given the least-absolute-deviations `fit` of the design."""
    if lad.total_error(fit.residuals) > give_up_above:  # no linear fit has a lower error
        return np.inf
    if target.epsilon == 1.0:
        return lad.leave_out_error(fit, work, design, target.weights, target.starts, give_up_above)
    return huber.leave_out_error(design, target.y, target.epsilon, target.starts, give_up_above)


@kernel
def _design(features: Floats, order: Ints) -> tuple[Floats, Floats, Floats]:
    count = features.shape[1]
    design, means, spreads = np.ones((count + 1, len(order))), np.zeros(count), np.ones(count)
    for j in range(count):
        for i in range(len(order)):
            design[j + 1, i] = features[order[i], j]
        means[j], spreads[j] = standardise(design[j + 1], design[j + 1])
    return design, means, spreads


@kernel
def _score(features: Floats, target: Target) -> float:
    design = _design(features, target.order)[0]
    fit, work = lad.allocate(*design.shape), lad.allocate(*design.shape)
    if not lad.solve(fit, design, target.y, target.weights):
        return np.inf
    return score_solved(fit, work, design, target, np.inf)


def leave_one_out_mae(features: Floats, target: Target) -> float:
    """Score samples-by-features values. Infinite if some left-out fit is undetermined."""
    total = _score(np.ascontiguousarray(features, dtype=float), target)
    return total * target.scale / len(target.y)


def regress(features: Floats, target: Target) -> tuple[Floats, float]:
    """Return the coefficients and intercept in the units of the features and results."""
    design, means, spreads = _design(np.ascontiguousarray(features, dtype=float), target.order)
    if target.epsilon == 1.0:
        fit = lad.allocate(*design.shape)
        solved = lad.solve(fit, design, target.y, target.weights)
        found = fit.coefficients
    else:
        smooth = huber.allocate(*design.shape)
        threshold = huber.solve(smooth, design, target.y, target.epsilon, (0, 0))
        solved = not np.isnan(threshold)
        found = smooth.solution[0] + threshold * smooth.solution[1]
    if not solved:
        raise np.linalg.LinAlgError("The features do not determine a fit.")
    slopes = found[1:] * target.scale / spreads
    return slopes, float(target.centre + found[0] * target.scale - slopes @ means)
