"""Least absolute deviations (Huber regression at ε = 1), solved exactly by simplex pivots.

An optimal fit passes through as many rows as it has coefficients: its basis. A pivot frees one
basis row and moves the fit until the loss stops falling, where another row joins the basis.
Leaving rows out or adding a feature disturbs the optimum little, so both restart from it.

Designs are stored one feature a row, so that the inner loops run over samples and vectorise.
"""

from typing import NamedTuple

import numpy as np

from catloop.agents.afe.compiled import inlined, kernel
from catloop.arrays import Floats, Ints

FREE = -1  # a basis slot that no row holds yet
OPTIMAL_WITHIN = 1e-10
SMALLEST_PIVOT = 1e-9


class Fit(NamedTuple):
    """The state of the simplex method. It is overwritten in place, so that no pivot allocates."""

    coefficients: Floats  # (features,)
    residuals: Floats  # (samples,)
    signed_weights: Floats  # (samples,): weight × the residual's sign; 0 if basic or left out
    descent: Floats  # (features,): design @ signed_weights, the direction in which the loss falls
    basis: Ints  # (features,): the rows that the fit passes through
    cost: Floats  # (features,): the weight of each basis row, which is the cost of freeing it
    edges: Floats  # edges[j] raises the fit by 1 at basis[j] and by 0 at the other basis rows
    scratch: Floats  # (2, samples)


@kernel
def allocate(features: int, samples: int) -> Fit:
    """Make an empty fit for a design of shape (features, samples)."""
    return Fit(
        coefficients=np.zeros(features),
        residuals=np.zeros(samples),
        signed_weights=np.zeros(samples),
        descent=np.zeros(features),
        basis=np.full(features, FREE),
        cost=np.zeros(features),
        edges=np.zeros((features, features)),
        scratch=np.zeros((2, samples)),
    )


@inlined
def dot(left: Floats, right: Floats) -> float:
    """Return the inner product. For short vectors, this is quicker than a call to BLAS."""
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@inlined
def _set_signed_weight(fit: Fit, design: Floats, row: int, value: float) -> None:
    change = value - fit.signed_weights[row]
    fit.signed_weights[row] = value
    for j in range(len(design)):
        fit.descent[j] += change * design[j, row]


@inlined
def argmax(values: Floats) -> int:
    """Return the index of the largest positive value, or -1 if there is none.

    Positive floats sort as their bit patterns do, and only integer maxima vectorise.
    """
    bits = values.view(np.int64)
    largest = 0
    for i in range(len(bits)):
        largest = max(largest, bits[i])
    found = -1
    for i in range(len(bits)):
        found = max(found, i if bits[i] == largest else -1)
    return found if largest > 0 else -1


@kernel
def _descend(fit: Fit, design: Floats, weights: Floats) -> bool:
    """Pivot to the optimum. False when the features do not determine a fit."""
    features, samples = design.shape
    rise = fit.scratch[0]  # of the fit at each row, along the chosen edge
    nearness = fit.scratch[1]  # 1 / the step at which the fit reaches each row
    for _ in range(50 * features + samples):
        # Choose the basis row to free: that whose edge lowers the loss fastest.
        slot = -1
        gain = OPTIMAL_WITHIN
        direction = 0.0
        for j in range(features):
            along = dot(fit.edges[j], fit.descent)
            # A slot that no row holds must be filled, even where the loss is level.
            slope = abs(along) - (fit.cost[j] if fit.cost[j] > 0 else -SMALLEST_PIVOT)
            if slope > gain:
                slot = j
                gain = slope
                direction = 1.0 if along > 0 else -1.0
        if slot < 0:
            return True

        edge = fit.edges[slot]
        rise[:] = 0.0
        for j in range(0, features - 2, 3):  # three at a time saves passes over `rise`
            a, b, c = edge[j], edge[j + 1], edge[j + 2]
            for i in range(samples):
                rise[i] += a * design[j, i] + b * design[j + 1, i] + c * design[j + 2, i]
        for j in range(features - features % 3, features):
            a = edge[j]
            for i in range(samples):
                rise[i] += a * design[j, i]
        for i in range(samples):
            approach = direction * rise[i] * fit.signed_weights[i]
            ratio = abs(rise[i]) / (abs(fit.residuals[i]) + 1e-200)
            nearness[i] = ratio if approach > SMALLEST_PIVOT else 0.0

        # Each row that the fit moves past changes the sign of its residual.
        while True:
            row = argmax(nearness)
            if row < 0:
                return False
            gain -= 2.0 * abs(rise[row]) * weights[row]
            if gain <= 0.0:
                break
            nearness[row] = 0.0
            _set_signed_weight(fit, design, row, -fit.signed_weights[row])

        # Move the fit to `row`, which takes the freed slot.
        step = fit.residuals[row] / rise[row]
        for i in range(samples):
            fit.residuals[i] -= step * rise[i]
        _set_signed_weight(fit, design, row, 0.0)
        if fit.cost[slot] > 0:
            _set_signed_weight(fit, design, fit.basis[slot], -direction * fit.cost[slot])
        fit.basis[slot] = row
        fit.cost[slot] = weights[row]

        # Update the edges for the new basis. `nearness` is free to be overwritten by now.
        entering = nearness[:features]
        scale = 1.0 / rise[row]
        for j in range(features):
            fit.coefficients[j] += step * edge[j]
            edge[j] *= scale
            entering[j] = design[j, row]
        for other in range(features):
            if other != slot:
                overlap = dot(fit.edges[other], entering)
                for j in range(features):
                    fit.edges[other, j] -= overlap * edge[j]
    return False


@inlined
def _copy_rows(source: Fit, target: Fit) -> None:
    for i in range(len(source.residuals)):
        target.residuals[i] = source.residuals[i]
    for i in range(len(source.signed_weights)):
        target.signed_weights[i] = source.signed_weights[i]


@inlined
def _copy_basis(source: Fit, target: Fit) -> None:
    size = len(source.basis)
    for j in range(size):
        target.coefficients[j] = source.coefficients[j]
        target.descent[j] = source.descent[j]
        target.basis[j] = source.basis[j]
        target.cost[j] = source.cost[j]
    for j in range(size):
        for k in range(size):
            target.edges[j, k] = source.edges[j, k]


@kernel
def solve(fit: Fit, design: Floats, y: Floats, weights: Floats) -> bool:
    """Fit `y` of shape (samples,) from nothing, into `fit`. False if no fit is determined."""
    for i in range(len(y)):
        fit.residuals[i] = y[i]
        fit.signed_weights[i] = weights[i] if y[i] >= 0 else -weights[i]
    for j in range(len(design)):
        fit.coefficients[j] = 0.0
        fit.basis[j] = FREE
        fit.cost[j] = 0.0
        fit.descent[j] = dot(design[j], fit.signed_weights)
        for k in range(len(design)):
            fit.edges[j, k] = 1.0 if j == k else 0.0
    return _descend(fit, design, weights)


@kernel
def extend(fit: Fit, smaller: Fit, design: Floats, weights: Floats) -> bool:
    """Like `solve`, but start from `smaller`, the solution without the design's last feature."""
    last = len(design) - 1
    _copy_rows(smaller, fit)
    _copy_basis(smaller, fit)
    fit.coefficients[last] = 0.0
    fit.basis[last] = FREE
    fit.cost[last] = 0.0
    fit.descent[last] = dot(design[last], fit.signed_weights)
    for k in range(last):
        fit.edges[k, last] = fit.edges[last, k] = 0.0
    fit.edges[last, last] = 1.0
    for j in range(last):
        for k in range(last):
            fit.edges[last, k] -= design[last, fit.basis[j]] * fit.edges[j, k]
    return _descend(fit, design, weights)


@kernel
def total_error(residuals: Floats) -> float:
    """Return the sum of the absolute residuals."""
    total = 0.0
    for i in range(len(residuals)):
        total += abs(residuals[i])
    return total


@kernel
def leave_out_error(
    fit: Fit, work: Fit, design: Floats, weights: Floats, starts: Ints, give_up_above: float
) -> float:
    """Sum the errors of each group of rows when it is left out of the solved `fit`.

    Group g is rows starts[g] to starts[g + 1]. Leaving a group out never lowers its error, so
    the running total is a lower bound, and infinity is returned once it passes `give_up_above`.
    """
    total = total_error(fit.residuals)
    for holds_basis in (True, False):  # basis rows suffer most, so they end a bad subset soonest
        for group in range(len(starts) - 1):
            rows = range(starts[group], starts[group + 1])
            in_basis = False
            for row in rows:
                in_basis |= fit.signed_weights[row] == 0.0
            if in_basis != holds_basis:
                continue
            _copy_rows(fit, work)
            _copy_basis(fit, work)
            for row in rows:
                _set_signed_weight(work, design, row, 0.0)
            for slot in range(len(design)):
                if starts[group] <= work.basis[slot] < starts[group + 1]:
                    work.cost[slot] = 0.0
            if total > give_up_above or not _descend(work, design, weights):
                return np.inf
            for row in rows:
                total += abs(work.residuals[row]) - abs(fit.residuals[row])
    return total
