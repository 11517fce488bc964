"""Materials, less those that break [space.constraints]."""

from collections.abc import Iterator
from functools import cached_property, partial

import numpy as np

from catloop.arrays import Bools, Floats, Ints
from catloop.errors import SpecError
from catloop.points import Points
from catloop.spaces.candidate import Candidate
from catloop.spaces.materials import Materials, Patch
from catloop.spec.space import Constraints

COUNTED_UP_TO = 1_000_000  # materials; of more, the allowed share is estimated
DRAW = 20_000  # materials tried at a time
MOST_DRAWS = 100
SLACK = 1e-7  # on a share, which is rounded to eight digits


class ConstrainedMaterials(Materials):
    """Filters other materials. A few are counted and numbered anew; many are drawn and tested."""

    def __init__(self, unconstrained: Materials, constraints: Constraints) -> None:
        self.unconstrained = unconstrained
        self._constraints = constraints
        self.schema = unconstrained.schema
        self.largest_total = unconstrained.largest_total
        self.is_counted = unconstrained.size <= COUNTED_UP_TO
        self.labels = unconstrained.labels
        self.left_out = unconstrained.left_out

    def labels_of(self, candidate: Candidate) -> list[str]:
        return self.unconstrained.labels_of(candidate)

    def _allows(self, amounts: Floats) -> Bools:
        """Test amounts of shape (rows, components) against every constraint."""
        rules = self._constraints
        amount_of = dict(zip(self.schema.components, amounts.T, strict=True))
        totals = np.maximum(amounts.sum(axis=1), 1e-300)
        allowed = np.ones(len(amounts), dtype=bool)
        for name in rules.require:
            allowed &= amount_of[name] > 0
        for first, second in rules.require_pairs:
            allowed &= (amount_of[first] > 0) == (amount_of[second] > 0)
        for first, second in rules.ban_pairs:
            allowed &= (amount_of[first] == 0) | (amount_of[second] == 0)
        for name, (low, high) in rules.bounds.items():
            share = amount_of[name] / totals
            allowed &= (share == 0) | ((low - SLACK <= share) & (share <= high + SLACK))
        return allowed

    @cached_property
    def _allowed_numbers(self) -> Ints:
        allowed = [self._allows(patch().amounts) for patch in self.unconstrained.patches()]
        return np.flatnonzero(np.concatenate([np.zeros(0, dtype=bool), *allowed]))

    @cached_property
    def size(self) -> int:
        if self.is_counted:
            return len(self._allowed_numbers)
        drawn = self.unconstrained.sample(DRAW, np.random.default_rng(0))
        hits = int(self._allows(drawn.amounts).sum())
        if not hits:  # so rare that none was drawn, which counts as half a hit
            return self.unconstrained.size // (2 * DRAW)
        return hits * self.unconstrained.size // DRAW

    @property
    def scanned(self) -> int:
        return self.size if self.is_counted else self.unconstrained.size

    def take(self, numbers: Ints) -> Points:
        return self.unconstrained.take(self._allowed_numbers[numbers])

    @property
    def patch_count(self) -> int:
        return super().patch_count if self.is_counted else self.unconstrained.patch_count

    def patches(self) -> Iterator[Patch]:
        if self.is_counted:
            return super().patches()
        return (partial(self._filtered, patch) for patch in self.unconstrained.patches())

    def _filtered(self, patch: Patch) -> Points:
        points = patch()
        return points[self._allows(points.amounts)]

    def sample(self, count: int, rng: np.random.Generator) -> Points:
        if self.is_counted:
            return super().sample(count, rng)
        found: list[Points] = []
        while sum(map(len, found)) < count and len(found) < MOST_DRAWS:
            found.append(self._filtered(partial(self.unconstrained.sample, DRAW, rng)))
        drawn = Points.joined(found)
        if not len(drawn):
            raise SpecError(
                f"None of {DRAW * MOST_DRAWS:,} random materials meets [space.constraints]. "
                "Loosen them, or list fewer elements."
            )
        return drawn[np.arange(count) % len(drawn)]

    def perturb(self, amounts: Floats, rng: np.random.Generator) -> Floats:
        moved = self.unconstrained.perturb(amounts, rng)
        return np.where(self._allows(moved)[:, None], moved, amounts)

    def __contains__(self, candidate: Candidate) -> bool:
        if candidate not in self.unconstrained:
            return False
        return bool(self._allows(self.schema.composition.encode([candidate]))[0])
