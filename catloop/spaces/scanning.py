"""Find the best-scored candidates of a space in bounded memory."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from catloop.arrays import Bools, Floats
from catloop.points import Points, Schema
from catloop.progress import track
from catloop.spaces.space import BLOCK, Space

CLIMBS = 8
CLIMBERS = 256


@dataclass
class Scan:
    """Scores every candidate of a space up to `limit`; a larger one is sampled, then climbed."""

    space: Space
    schema: Schema
    score: Callable[[Points], Floats]
    eligible: Callable[[Points], Bools]
    keep: int
    limit: int
    scored: int = 0
    _best: Points = field(init=False)
    _scores: Floats = field(init=False)

    @property
    def exhaustive(self) -> bool:
        return self.space.size <= self.limit

    def shortlist(self, rng: np.random.Generator, climb: bool) -> Points:
        """The best `keep` distinct candidates, the best first."""
        self._best, self._scores = Points.of([], self.schema), np.empty(0)
        count = -(-min(self.space.size, self.limit) // BLOCK)
        samples = (self.space.sample(min(BLOCK, self.limit), rng) for _ in range(count))
        blocks = self.space.blocks() if self.exhaustive else samples
        for block in track(blocks, count, "Scoring candidates"):
            self._offer(block)
        if climb and not self.exhaustive and len(self._best):
            for _ in track(range(CLIMBS), CLIMBS, "Searching near the best"):
                starts = self._best[rng.integers(min(CLIMBERS, len(self._best)), size=BLOCK)]
                self._offer(self.space.neighbours(starts, rng))
        return self._best

    def _offer(self, block: Points) -> None:
        block = block.under(self.schema)
        if not self.exhaustive:
            keys, rows = np.unique(block.keys(), return_index=True)
            block = block[rows[~np.isin(keys, self._best.keys())]]
        block = block[self.eligible(block)]
        if len(block):
            self.scored += len(block)
            scores = np.concatenate([self._scores, self.score(block)])
            order = np.argsort(-scores, kind="stable")[: self.keep]
            self._best, self._scores = Points.joined([self._best, block])[order], scores[order]
