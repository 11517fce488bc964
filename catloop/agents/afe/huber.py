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

INLIER = 0.0  # a row's side; that of an outlier is +1 or -1
LEFT_OUT = 2.0
NO_ROWS = (0, 0)  # as the range of rows to skip
GUESSES = 8  # at the sides, before the exact path is followed instead
SMALLEST_THRESHOLD = 1e-7  # below it, the fit is that of least absolute deviations


class Fit(NamedTuple):
    """The solution for one assignment of rows to sides, as a function of the threshold ε·σ."""

    side: Floats  # (samples,)
    gram: Floats  # (features, features): the lower triangle of the inliers' Gram matrix
    sums: Floats  # (2, features): design @ y over the inliers, and design @ side over the outliers
    solution: Floats  # (2, features): coefficients = solution[0] + threshold * solution[1]
    line: Floats  # (2, samples): residuals = line[0] - threshold * line[1]
    factor: Floats  # (features, features): the Cholesky factor of `gram`


@kernel
def allocate(features: int, samples: int) -> Fit:
    """Make a fit with every row left out, for a design of shape (features, samples)."""
    return Fit(
        side=np.full(samples, LEFT_OUT),
        gram=np.zeros((features, features)),
        sums=np.zeros((2, features)),
        solution=np.zeros((2, features)),
        line=np.zeros((2, samples)),
        factor=np.zeros((features, features)),
    )


@kernel
def _set_side(fit: Fit, design: Floats, y: Floats, row: int, side: float) -> None:
    """Put a row on another side, and update the sums."""
    old = fit.side[row]
    inlier_change = (1.0 if side == INLIER else 0.0) - (1.0 if old == INLIER else 0.0)
    outlier_change = (0.0 if side == LEFT_OUT else side) - (0.0 if old == LEFT_OUT else old)
    fit.side[row] = side
    for j in range(len(design)):
        value = design[j, row]
        fit.sums[0, j] += inlier_change * value * y[row]
        fit.sums[1, j] += outlier_change * value
        for k in range(j + 1):
            fit.gram[j, k] += inlier_change * value * design[k, row]


@inlined
def _solve_normal_equations(fit: Fit) -> bool:
    """Fill `fit.solution` by Cholesky's method. False if the inliers determine no fit."""
    size = len(fit.gram)
    lower = fit.factor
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
    base = fit.line[0]
    slope = fit.line[1]
    for i in range(len(y)):
        base[i] = y[i]
        slope[i] = 0.0
    for j in range(len(design)):
        constant = fit.solution[0, j]
        by_threshold = fit.solution[1, j]
        for i in range(len(y)):
            base[i] -= constant * design[j, i]
            slope[i] += by_threshold * design[j, i]
    squares = denominator = 0.0
    for i in range(len(y)):
        inlier = fit.side[i] == INLIER
        squares += base[i] ** 2 if inlier else 0.0
        share = 1.0 - epsilon**2 * (slope[i] ** 2 if inlier else 1.0)
        denominator += 0.0 if fit.side[i] == LEFT_OUT else share
    return float(epsilon * np.sqrt(squares / denominator)) if denominator > 0 else np.inf


@kernel
def solve(fit: Fit, design: Floats, y: Floats, epsilon: float, skipped: tuple[int, int]) -> float:
    """Fit all but the rows from skipped[0] to skipped[1]; return the threshold, or NaN."""
    fit.side[:] = LEFT_OUT
    fit.gram[:] = 0.0
    fit.sums[:] = 0.0
    for row in range(len(y)):
        if not skipped[0] <= row < skipped[1]:
            _set_side(fit, design, y, row, INLIER)
    for _ in range(20 * len(y)):
        best = _threshold(fit, design, y, epsilon)
        if np.isnan(best):
            return np.nan
        # As the threshold falls, the first row to change side is the one that does so highest.
        change_at = 0.0
        changing = -1
        new_side = INLIER
        for i in range(len(y)):
            base = fit.line[0, i]
            slope = fit.line[1, i]
            side = fit.side[i]
            if side == LEFT_OUT:
                continue
            edge = np.sign(base) if side == INLIER else side
            closing = 1.0 + edge * slope
            is_approaching = closing > 1e-9 if side == INLIER else closing < -1e-9
            if is_approaching and edge * base / closing > change_at:
                change_at = edge * base / closing
                changing = i
                new_side = edge - side  # an inlier goes to that edge, and an outlier to 0
        if change_at < SMALLEST_THRESHOLD:
            return best if best < np.inf else 0.0
        if change_at <= best < np.inf:
            return best
        _set_side(fit, design, y, changing, new_side)
    return np.nan


@kernel
def _correct_sides(fit: Fit, design: Floats, y: Floats, epsilon: float) -> float:
    """Move rows to the sides that their residuals say.

    The threshold, or NaN if it never settles.
    """
    for _ in range(GUESSES):
        threshold = _threshold(fit, design, y, epsilon)
        if not SMALLEST_THRESHOLD < threshold < np.inf:
            break
        settled = True
        for i in range(len(y)):
            residual = fit.line[0, i] - threshold * fit.line[1, i]
            side = np.sign(residual) if abs(residual) > threshold else INLIER
            if fit.side[i] != side and fit.side[i] != LEFT_OUT:
                _set_side(fit, design, y, i, side)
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
    fit = allocate(len(design), len(y))
    work = allocate(len(design), len(y))
    threshold = solve(fit, design, y, epsilon, NO_ROWS)
    if np.isnan(threshold):
        return np.inf
    errors = np.abs(fit.line[0] - threshold * fit.line[1])
    total = float(errors.sum())
    for group in range(len(starts) - 1):
        if total > give_up_above:
            return np.inf
        first = starts[group]
        end = starts[group + 1]
        for i in range(len(y)):
            work.side[i] = fit.side[i]
        for j in range(len(design)):
            work.sums[0, j] = fit.sums[0, j]
            work.sums[1, j] = fit.sums[1, j]
            for k in range(j + 1):
                work.gram[j, k] = fit.gram[j, k]
        for row in range(first, end):
            _set_side(work, design, y, row, LEFT_OUT)
        threshold = _correct_sides(work, design, y, epsilon)
        if np.isnan(threshold):
            threshold = solve(work, design, y, epsilon, (first, end))
        if np.isnan(threshold):
            return np.inf
        for row in range(first, end):
            total += abs(work.line[0, row] - threshold * work.line[1, row]) - errors[row]
    return total
