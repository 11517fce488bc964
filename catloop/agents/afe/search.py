"""Find the few features with the lowest selection score, by annealing with screened swaps.

A move drops one feature, ranks a block of candidates by how much of the remaining error they
would explain (one matrix product), and scores only the best few exactly.
"""

from typing import NamedTuple

import numpy as np

from catloop.agents.afe import lad
from catloop.agents.afe.compiled import kernel
from catloop.agents.afe.scoring import Target, score_solved, standardise
from catloop.arrays import Floats, Ints
from catloop.chemistry.engineered import ALONE


class Pool(NamedTuple):
    """First-order features in a random order, one a row."""

    values: Floats
    standardised: Floats


class Effort(NamedTuple):
    moves: int
    block: int  # candidates ranked in a move
    tries: int  # candidates scored exactly in a move
    hot: float  # temperatures, as shares of the score
    cold: float
    product_share: float  # of the moves that offer second-order features


@kernel
def make_pool(values: Floats) -> Pool:
    standardised = np.empty(values.shape, np.float32)
    for j in range(len(values)):
        standardise(values[j], standardised[j])
    return Pool(values, standardised)


@kernel
def _load(pool: Pool, first: int, second: int, out: Floats) -> None:
    for i in range(len(out)):
        out[i] = pool.values[first, i] * (1.0 if second == ALONE else pool.values[second, i])
    standardise(out, out)


@kernel
def _promise(candidates: Floats, design: Floats, residuals: Floats) -> Floats:
    """Each candidate's gain in one reweighted least-squares step; 0 if it adds nothing new."""
    features, samples = design.shape
    softness = 0.5 * lad.total_error(residuals) / samples + 1e-12
    root = np.empty(samples)
    for i in range(samples):
        root[i] = (softness**2 / (residuals[i] ** 2 + softness**2)) ** 0.25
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
    promise = np.zeros(len(candidates))
    for c in range(len(candidates)):
        length = np.float32(0)
        for i in range(samples):
            length += candidates[c, i] * candidates[c, i] * weights[i]
        new = length
        for j in range(features):
            new -= overlaps[c, j] ** 2
        if new > 1e-4 * length:
            promise[c] = overlaps[c, features] ** 2 / new
    return promise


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
    offset = block * int(rng.random() * -(-count // block))
    offset = min(offset, count - block)
    candidates, second = pool.standardised[offset : offset + block], ALONE
    if rng.random() < effort.product_share:
        second = dropped[int(rng.random() * 2)]
        if second == ALONE or rng.random() < 0.3:
            second = int(rng.random() * count)
        candidates, product = np.empty_like(candidates), np.empty(samples)
        for c in range(block):
            _load(pool, offset + c, second, product)
            for i in range(samples):
                candidates[c, i] = product[i]
    promise = _promise(candidates, design[:-1], smaller.residuals)

    fit, work = lad.allocate(size, samples), lad.allocate(size, samples)
    found, previous = -1, 0.0
    tries = 0
    while tries < effort.tries:
        c = lad.argmax(promise)
        if c < 0:
            break
        twin, previous, promise[c] = abs(promise[c] - previous) < 1e-6 * previous, promise[c], 0.0
        if twin or (offset + c == dropped[0] and second == dropped[1]):
            continue
        tries += 1
        _load(pool, offset + c, second, design[-1])
        if lad.extend(fit, smaller, design, target.weights):
            score = score_solved(fit, work, design, target, to_beat)
            if score < to_beat:
                to_beat, found = score, offset + c
    return to_beat, found, second


@kernel
def anneal(
    pool: Pool, target: Target, size: int, effort: Effort, rng: np.random.Generator
) -> tuple[float, Ints]:
    """Grow a set of `size` features and improve it; return the best score and factors."""
    chosen = np.full((size, 2), ALONE)
    held, score = 0, np.inf
    for _ in range(4 * size):
        if held == size:
            break
        new, first, second = _best_addition(
            pool, target, chosen[:held], chosen[held], np.inf, effort, rng
        )
        if first >= 0:
            score, chosen[held, 0], chosen[held, 1] = new, first, second
            held += 1
    best_score, best = score, chosen[:held].copy()
    for move in range(effort.moves if held else 0):
        slot, last = int(rng.random() * held), held - 1
        for part in range(2):
            chosen[slot, part], chosen[last, part] = chosen[last, part], chosen[slot, part]
        temperature = effort.hot * (effort.cold / effort.hot) ** (move / effort.moves)
        to_beat = score * (1 - temperature * np.log(1 - rng.random()))
        new, first, second = _best_addition(
            pool, target, chosen[:last], chosen[last], to_beat, effort, rng
        )
        if first >= 0:
            score, chosen[last, 0], chosen[last, 1] = new, first, second
            if score < best_score:
                best_score, best = score, chosen[:held].copy()
    return best_score, best
