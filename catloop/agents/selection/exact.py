"""Find the exact best of a very large space, by ruling candidates out with proven bounds."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice

import numpy as np

from catloop.agents.model import Bounds, Posterior
from catloop.agents.selection.leaders import Leaders, Scored
from catloop.agents.selection.rule import Rule
from catloop.arrays import Bools, Floats
from catloop.parallel import run_all
from catloop.points import Points, Schema
from catloop.progress import track
from catloop.spaces.counting import blocks_needed
from catloop.spaces.materials import Patch
from catloop.spaces.space import Space

MOST_CANDIDATES = 1_000_000_000
MOST_MATERIALS = 50_000_000
MOST_SETTINGS = 500
PATCHES_A_ROUND = 32  # the leaders, and so the score to beat, are renewed between rounds
TILE = 32  # neighbouring materials whose bounds are judged together first


def can_scan_exactly(space: Space, rule: Rule) -> bool:
    """Say whether the rule and every model give bounds, and the space is within the limits."""
    materials = space.materials
    return (
        rule.has_upper_bounds
        and all(model.can_enclose for model in rule.context.models)
        and not materials.schema.conditions
        and space.settings_count <= MOST_SETTINGS
        and materials.scanned <= min(MOST_MATERIALS, MOST_CANDIDATES // space.settings_count)
    )


@dataclass
class ExactScan:
    """Passes over every material, and scores only the candidates that could join `leaders`."""

    space: Space
    schema: Schema
    rule: Rule
    score: Callable[[Points], Scored]
    leaders: Leaders

    def run(self) -> None:
        """Leave the true best in `leaders`. The better those are at the start, the faster it is."""
        patches = self.space.materials.patches()
        rounds = blocks_needed(self.space.materials.patch_count, PATCHES_A_ROUND)
        settings = self.space.settings().under(self.schema)
        for _ in track(range(rounds), rounds, "Scanning the whole space"):
            some = list(islice(patches, PATCHES_A_ROUND))
            for found in run_all(lambda patch: self._survivors(patch, settings), some, remote=True):
                self.leaders.offer(found)

    def _survivors(self, patch: Patch, settings: Points) -> Scored:
        materials = patch().under(self.schema)
        if not len(materials):
            return self.score(materials)
        setting_rows, material_rows = np.nonzero(self._not_ruled_out(materials, settings))
        scored = self.score(materials.crossed(settings, material_rows, setting_rows))
        if not len(scored.points):
            return scored
        entering = self.leaders.could_enter(scored.terms)
        return Scored(scored.points[entering], scored.terms[:, entering])

    def _not_ruled_out(self, materials: Points, settings: Points) -> Bools:
        """Return the candidates that could still lead, shape (settings, materials)."""
        enclosures = [model.enclose(materials, settings) for model in self.rule.context.models]
        remaining = np.ones((len(settings), len(materials)), dtype=bool)
        was_narrowed = False
        while True:
            bounds = [enclosure.bounds for enclosure in enclosures]
            remaining &= self._tiles_that_could_enter(bounds)[:, : len(materials)]
            # Judging single candidates pays only once their spreads are known.
            if was_narrowed and remaining.any():
                singles = self.rule.upper_bounds([_at(each, remaining) for each in bounds])
                remaining[remaining] = self.leaders.could_enter(singles)
            if remaining.sum() < TILE:
                return remaining
            narrowed = [enclosure.narrow(remaining) for enclosure in enclosures]
            if not any(narrowed):
                return remaining
            was_narrowed = True

    def _tiles_that_could_enter(self, bounds: list[Bounds]) -> Bools:
        """Judge each tile, and give its verdict to each of its materials."""
        upper = self.rule.upper_bounds([_over_tiles(each) for each in bounds])
        terms, settings, tiles = upper.shape
        could_enter = self.leaders.could_enter(upper.reshape(terms, -1))
        return could_enter.reshape(settings, tiles).repeat(TILE, axis=1)


def _over_tiles(bounds: Bounds) -> Bounds:
    """Return bounds that hold for whole tiles, shape (settings, tiles)."""

    def reduced(extreme: np.ufunc, values: Floats) -> Floats:
        return extreme.reduceat(values, np.arange(0, values.shape[1], TILE), axis=1)

    low = Posterior(*(reduced(np.minimum, values) for values in bounds.low))
    high = Posterior(*(reduced(np.maximum, values) for values in bounds.high))
    return Bounds(low, high)


def _at(bounds: Bounds, wanted: Bools) -> Bounds:
    """Return the bounds of the wanted candidates, as flat arrays."""

    def picked(side: Posterior) -> Posterior:
        return Posterior(*(np.broadcast_to(values, wanted.shape)[wanted] for values in side))

    return Bounds(picked(bounds.low), picked(bounds.high))
