"""Huber regression with a fitted scale, as scikit-learn defines it, solved exactly for ε > 1.

Once each row's side is known (inlier, or outlier above or below), the coefficients and the scale
follow in closed form. A left-out fit guesses the sides of the full fit and corrects them until
they agree with their own solution. When that does not settle, `solve` follows the exact path
from least squares down to the optimal threshold, one change of side at a time.
"""

from typing import NamedTuple

import numpy as np

from catloop.agents.afe.compiled import inlined, kernel
from catloop.arrays import Floats, Ints

INLIER, LEFT_OUT = 0.0, 2.0  # outliers are on side +1 or -1
GUESSES = 8
SMALLEST_THRESHOLD = 1e-7  # below it, the fit is that of least absolute deviations


class Fit(NamedTuple):
    side: Floats
    gram: Floats  # of the inliers
    sums: Floats  # design @ y over the inliers, and design @ side over the outliers
    solution: Floats  # coefficients = solution[0] + threshold * solution[1]
    line: Floats  # residuals = line[0] - threshold * line[1]
    factor: Floats


@kernel
def allocate(features: int, samples: int) -> Fit:
    square = np.zeros((features, features))
    pair = np.zeros((2, features))
    return Fit(
        np.full(samples, LEFT_OUT), square, pair, pair.copy(), np.zeros((2, samples)), square.copy()
    )


@kernel
def _move(fit: Fit, design: Floats, y: Floats, row: int, side: float) -> None:
    old = fit.side[row]
    joined = (1.0 if side == INLIER else 0.0) - (1.0 if old == INLIER else 0.0)
    pull = (0.0 if side == LEFT_OUT else side) - (0.0 if old == LEFT_OUT else old)
    fit.side[row] = side
    for j in range(len(design)):
        value = design[j, row]
        fit.sums[0, j] += joined * value * y[row]
        fit.sums[1, j] += pull * value
        for k in range(j + 1):
            fit.gram[j, k] += joined * value * design[k, row]


@inlined
def _solve_normal_equations(fit: Fit) -> bool:
    size, lower = len(fit.gram), fit.factor
    for j in range(size):
        for k in range(j + 1):
            value = fit.gram[j, k]
            for m in range(k):
                value -= lower[j, m] * lower[k, m]
            if k < j:
                lower[j, k] = value / lower[k, k]
            elif value > 1e-11:
                lower[j, j] = np.sqrt(value)
            else:
                return False
    for part in range(2):
        for j in range(size):
            value = fit.sums[part, j]
            for m in range(j):
                value -= lower[j, m] * fit.solution[part, m]
            fit.solution[part, j] = value / lower[j, j]
        for j in range(size - 1, -1, -1):
            value = fit.solution[part, j]
            for m in range(j + 1, size):
                value -= lower[m, j] * fit.solution[part, m]
            fit.solution[part, j] = value / lower[j, j]
    return True


@kernel
def _threshold(fit: Fit, design: Floats, y: Floats, epsilon: float) -> float:
    """The best ε·σ if the sides are right: infinite if there is none, NaN without a fit."""
    if not _solve_normal_equations(fit):
        return np.nan
    base, slope = fit.line[0], fit.line[1]
    for i in range(len(y)):
        base[i], slope[i] = y[i], 0.0
    for j in range(len(design)):
        a, b = fit.solution[0, j], fit.solution[1, j]
        for i in range(len(y)):
            base[i] -= a * design[j, i]
            slope[i] += b * design[j, i]
    squares = room = 0.0
    for i in range(len(y)):
        inlier = fit.side[i] == INLIER
        squares += base[i] ** 2 if inlier else 0.0
        used = 1.0 - epsilon**2 * (slope[i] ** 2 if inlier else 1.0)
        room += 0.0 if fit.side[i] == LEFT_OUT else used
    return float(epsilon * np.sqrt(squares / room)) if room > 0 else np.inf


@kernel
def solve(fit: Fit, design: Floats, y: Floats, epsilon: float, skipped: tuple[int, int]) -> float:
    """Fit all but the rows from skipped[0] to skipped[1]; return the threshold, or NaN."""
    fit.side[:], fit.gram[:], fit.sums[:] = LEFT_OUT, 0.0, 0.0
    for row in range(len(y)):
        if not skipped[0] <= row < skipped[1]:
            _move(fit, design, y, row, INLIER)
    for _ in range(20 * len(y)):
        best = _threshold(fit, design, y, epsilon)
        if np.isnan(best):
            return np.nan
        # As the threshold falls, the first row to change side is the one that does so highest.
        change_at, changing, new_side = 0.0, -1, INLIER
        for i in range(len(y)):
            base, slope, side = fit.line[0, i], fit.line[1, i], fit.side[i]
            if side == LEFT_OUT:
                continue
            edge = np.sign(base) if side == INLIER else side
            closing = 1.0 + edge * slope
            if (closing > 1e-9 if side == INLIER else closing < -1e-9) and (
                edge * base / closing > change_at
            ):
                change_at, changing, new_side = edge * base / closing, i, edge - side
        if change_at < SMALLEST_THRESHOLD:
            return best if best < np.inf else 0.0
        if change_at <= best < np.inf:
            return best
        _move(fit, design, y, changing, new_side)
    return np.nan


@kernel
def _settle(fit: Fit, design: Floats, y: Floats, epsilon: float) -> float:
    for _ in range(GUESSES):
        threshold = _threshold(fit, design, y, epsilon)
        if not SMALLEST_THRESHOLD < threshold < np.inf:
            break
        settled = True
        for i in range(len(y)):
            residual = fit.line[0, i] - threshold * fit.line[1, i]
            side = np.sign(residual) if abs(residual) > threshold else INLIER
            if fit.side[i] != side and fit.side[i] != LEFT_OUT:
                _move(fit, design, y, i, side)
                settled = False
        if settled:
            return threshold
    return np.nan


@kernel
def leave_out_error(
    design: Floats, y: Floats, epsilon: float, starts: Ints, give_up_above: float
) -> float:
    """Sum the errors of each group of rows when it is left out; see `lad.leave_out_error`.

    Here leaving a group out can lower its error a little, so giving up is a close guess and not
    a proof. Any finite result is exact.
    """
    fit, work = allocate(len(design), len(y)), allocate(len(design), len(y))
    threshold = solve(fit, design, y, epsilon, (0, 0))
    if np.isnan(threshold):
        return np.inf
    errors = np.abs(fit.line[0] - threshold * fit.line[1])
    total = float(errors.sum())
    for group in range(len(starts) - 1):
        if total > give_up_above:
            return np.inf
        first, end = starts[group], starts[group + 1]
        for i in range(len(y)):
            work.side[i] = fit.side[i]
        for j in range(len(design)):
            work.sums[0, j], work.sums[1, j] = fit.sums[0, j], fit.sums[1, j]
            for k in range(j + 1):
                work.gram[j, k] = fit.gram[j, k]
        for row in range(first, end):
            _move(work, design, y, row, LEFT_OUT)
        threshold = _settle(work, design, y, epsilon)
        if np.isnan(threshold):
            threshold = solve(work, design, y, epsilon, (first, end))
        if np.isnan(threshold):
            return np.inf
        for row in range(first, end):
            total += abs(work.line[0, row] - threshold * work.line[1, row]) - errors[row]
    return total
