"""Find the few features with the lowest selection score, by annealing with screened swaps.

A move drops one feature, ranks a block of candidates by how much of the remaining error they
would explain (one matrix product), and scores only the best few exactly.
"""

import math
from typing import NamedTuple

import numpy as np

from catloop.agents.afe import lad
from catloop.agents.afe.compiled import kernel
from catloop.agents.afe.scoring import Target, score_solved, standardise
from catloop.arrays import Floats, Ints
from catloop.chemistry.engineered import ALONE


class Pool(NamedTuple):
    """First-order features in a random order, one a row."""

    values: Floats  # (features, samples)
    standardised: Floats  # the same shape, in single precision, for ranking


class Effort(NamedTuple):
    """How long and how widely to search."""

    moves: int
    block: int  # candidates ranked in a move
    tries: int  # candidates scored exactly in a move
    hot: float  # temperatures, as shares of the score
    cold: float
    product_share: float  # of the moves that offer second-order features


@kernel
def make_pool(values: Floats) -> Pool:
    """Prepare features of shape (features, samples) for the search."""
    standardised = np.empty(values.shape, np.float32)
    for j in range(len(values)):
        standardise(values[j], standardised[j])
    return Pool(values, standardised)


@kernel
def _load(pool: Pool, first: int, second: int, out: Floats) -> None:
    """Write the standardised term with these two factors to `out`."""
    for i in range(len(out)):
        out[i] = pool.values[first, i] * (1.0 if second == ALONE else pool.values[second, i])
    standardise(out, out)


@kernel
def _estimated_gains(candidates: Floats, design: Floats, residuals: Floats) -> Floats:
    """Each candidate's gain in one reweighted least-squares step; 0 if it adds nothing new."""
    features, samples = design.shape
    softness = 0.5 * lad.total_error(residuals) / samples + 1e-12
    root = np.empty(samples)
    for i in range(samples):
        root[i] = (softness**2 / (residuals[i] ** 2 + softness**2)) ** 0.25
    # Orthonormalise the weighted features, and after them the residuals, by Gram and Schmidt.
    axes = np.empty((features + 1, samples))
    probes = np.empty((features + 1, samples), np.float32)
    for j in range(features + 1):
        for i in range(samples):
            axes[j, i] = root[i] * (design[j, i] if j < features else residuals[i])
        for k in range(j):
            overlap = lad.dot(axes[j], axes[k])
            for i in range(samples):
                axes[j, i] -= overlap * axes[k, i]
        scale = 1 / np.sqrt(lad.dot(axes[j], axes[j]) + 1e-300)
        for i in range(samples):
            axes[j, i] *= scale
            probes[j, i] = axes[j, i] * root[i]
    weights = (root * root).astype(np.float32)
    overlaps = np.dot(candidates, probes.T)
    gains = np.zeros(len(candidates))
    for candidate in range(len(candidates)):
        length = np.float32(0)
        for i in range(samples):
            length += candidates[candidate, i] * candidates[candidate, i] * weights[i]
        new = length  # the part of its squared length that the design does not span
        for j in range(features):
            new -= overlaps[candidate, j] ** 2
        if new > 1e-4 * length:
            gains[candidate] = overlaps[candidate, features] ** 2 / new
    return gains


@kernel
def _best_addition(
    pool: Pool,
    target: Target,
    kept: Ints,
    dropped: Ints,
    to_beat: float,
    effort: Effort,
    rng: np.random.Generator,
) -> tuple[float, int, int]:
    """Return the score and factors of the best tried addition to `kept`; first is -1 if none."""
    count, samples = pool.values.shape
    size = len(kept) + 2
    design = np.ones((size, samples))
    for j in range(len(kept)):
        _load(pool, kept[j, 0], kept[j, 1], design[j + 1])
    smaller = lad.allocate(size - 1, samples)
    if not lad.solve(smaller, design[:-1], target.y, target.weights):
        return to_beat, -1, ALONE

    block = min(effort.block, count)
    block_count = math.ceil(count / block)
    offset = min(block * int(rng.random() * block_count), count - block)
    candidates = pool.standardised[offset : offset + block]
    second = ALONE
    if rng.random() < effort.product_share:
        # Offer the block's products with one feature: most often a factor of the dropped term.
        second = dropped[int(rng.random() * 2)]
        if second == ALONE or rng.random() < 0.3:
            second = int(rng.random() * count)
        candidates = np.empty_like(candidates)
        product = np.empty(samples)
        for candidate in range(block):
            _load(pool, offset + candidate, second, product)
            for i in range(samples):
                candidates[candidate, i] = product[i]
    gains = _estimated_gains(candidates, design[:-1], smaller.residuals)

    fit = lad.allocate(size, samples)
    work = lad.allocate(size, samples)
    found = -1
    previous_gain = 0.0
    tries = 0
    while tries < effort.tries:
        candidate = lad.argmax(gains)
        if candidate < 0:
            break
        # Many features are rescaled copies of each other, which show as equal gains.
        is_copy = abs(gains[candidate] - previous_gain) < 1e-6 * previous_gain
        previous_gain = gains[candidate]
        gains[candidate] = 0.0
        is_dropped_term = offset + candidate == dropped[0] and second == dropped[1]
        if is_copy or is_dropped_term:
            continue
        tries += 1
        _load(pool, offset + candidate, second, design[-1])
        if lad.extend(fit, smaller, design, target.weights):
            score = score_solved(fit, work, design, target, to_beat)
            if score < to_beat:
                to_beat = score
                found = offset + candidate
    return to_beat, found, second


@kernel
def anneal(
    pool: Pool, target: Target, size: int, effort: Effort, rng: np.random.Generator
) -> tuple[float, Ints]:
    """Grow a set of `size` terms and improve it. Return the best score and its terms' factors.

    The score is a summed error, in the scale of `target.y`. The factors have the shape (terms, 2),
    and are rows of the pool or ALONE. There are fewer terms if no more can be determined.
    """
    chosen = np.full((size, 2), ALONE)
    count = 0
    score = np.inf
    for _ in range(4 * size):
        if count == size:
            break
        new, first, second = _best_addition(
            pool, target, chosen[:count], chosen[count], np.inf, effort, rng
        )
        if first >= 0:
            score = new
            chosen[count, 0], chosen[count, 1] = first, second
            count += 1
    best_score = score
    best = chosen[:count].copy()
    if count == 0:
        return best_score, best

    for move in range(effort.moves):
        # Swap a random term to the end, and look for a replacement for it.
        slot = int(rng.random() * count)
        last = count - 1
        for part in range(2):
            chosen[slot, part], chosen[last, part] = chosen[last, part], chosen[slot, part]
        temperature = effort.hot * (effort.cold / effort.hot) ** (move / effort.moves)
        # Drawing Metropolis's threshold beforehand lets the scoring give up early.
        to_beat = score * (1 - temperature * np.log(1 - rng.random()))
        new, first, second = _best_addition(
            pool, target, chosen[:last], chosen[last], to_beat, effort, rng
        )
        if first >= 0:
            score = new
            chosen[last, 0], chosen[last, 1] = first, second
            if score < best_score:
                best_score = score
                best = chosen[:count].copy()
    return best_score, best
