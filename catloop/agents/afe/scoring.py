"""The selection score of a set of features: its exact leave-one-out error under Huber loss."""

from typing import NamedTuple

import numpy as np

from catloop.agents.afe import huber, lad
from catloop.agents.afe.compiled import kernel
from catloop.arrays import Floats, Ints


class Target(NamedTuple):
    """Results made ready for the solvers, with each group's rows side by side."""

    order: Ints  # the rows, in the solvers' order
    y: Floats  # (rows,) in that order: (result - centre) / scale
    weights: Floats  # (rows,), all close to 1
    starts: Ints  # (groups + 1,): where each group's rows begin
    centre: float
    scale: float
    epsilon: float  # Huber's threshold


def prepare(y: Floats, groups: Ints, epsilon: float) -> Target:
    """Order and scale results of shape (rows,). Rows of one group will be left out together."""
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
    """Write the standardised values to `out`, or zeros if they are constant.

    Return their mean and standard deviation. Compiled code cannot call `catloop.scaling`, hence
    this.
    """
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
    """Return the summed leave-out error, given the least-absolute-deviations `fit` of the design.

    `design` has the shape (features, rows), and `work` is overwritten. The error is in the scale of
    `target.y`, and is infinite once it is seen to exceed `give_up_above`.
    """
    if lad.total_error(fit.residuals) > give_up_above:  # no linear fit has a lower error
        return np.inf
    if target.epsilon == 1.0:
        return lad.leave_out_error(fit, work, design, target.weights, target.starts, give_up_above)
    return huber.leave_out_error(design, target.y, target.epsilon, target.starts, give_up_above)


@kernel
def _design(features: Floats, order: Ints) -> tuple[Floats, Floats, Floats]:
    """A row of ones and a row for each standardised feature; and their means and spreads."""
    count = features.shape[1]
    design = np.ones((count + 1, len(order)))
    means = np.zeros(count)
    spreads = np.ones(count)
    for j in range(count):
        for i in range(len(order)):
            design[j + 1, i] = features[order[i], j]
        means[j], spreads[j] = standardise(design[j + 1], design[j + 1])
    return design, means, spreads


@kernel
def _score(features: Floats, target: Target) -> float:
    design = _design(features, target.order)[0]
    fit = lad.allocate(*design.shape)
    work = lad.allocate(*design.shape)
    if not lad.solve(fit, design, target.y, target.weights):
        return np.inf
    return score_solved(fit, work, design, target, np.inf)


def leave_one_out_mae(features: Floats, target: Target) -> float:
    """Score features of shape (rows, features), in the results' unit.

    The score is infinite if some left-out fit is undetermined.
    """
    total = _score(np.ascontiguousarray(features, dtype=float), target)
    return total * target.scale / len(target.y)


def regress(features: Floats, target: Target) -> tuple[Floats, float]:
    """Fit features of shape (rows, features).

    Return slopes and intercept, in the original units.
    """
    design, means, spreads = _design(np.ascontiguousarray(features, dtype=float), target.order)
    if target.epsilon == 1.0:
        fit = lad.allocate(*design.shape)
        solved = lad.solve(fit, design, target.y, target.weights)
        found = fit.coefficients
    else:
        smooth = huber.allocate(*design.shape)
        threshold = huber.solve(smooth, design, target.y, target.epsilon, huber.NO_ROWS)
        solved = not np.isnan(threshold)
        found = smooth.solution[0] + threshold * smooth.solution[1]
    if not solved:
        raise np.linalg.LinAlgError("The features do not determine a fit.")
    slopes = found[1:] * target.scale / spreads
    return slopes, float(target.centre + found[0] * target.scale - slopes @ means)
