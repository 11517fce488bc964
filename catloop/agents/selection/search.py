"""Find the best-scored candidates of a space in bounded memory."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from catloop.agents.model import Bounds, Encloses, Posterior
from catloop.agents.selection.acquisition import Acquisition
from catloop.agents.selection.fronts import is_covered, on_front
from catloop.agents.selection.rule import Rule
from catloop.arrays import Bools, Floats
from catloop.parallel import run_all
from catloop.points import Points, Schema
from catloop.progress import track
from catloop.spaces.counting import BLOCK
from catloop.spaces.space import Space

CLIMBS, CLIMBERS = 8, 512
MOST_BOUNDED, MOST_MATERIALS, MOST_SETTINGS = 1_000_000_000, 50_000_000, 500  # for an exact scan
SEED_SAMPLE = 30_000
PATCHES_A_ROUND = 32
TILE = 32  # neighbouring materials whose bounds are judged together first


@dataclass
class Leaders:
    """The best `keep` distinct candidates so far, the best first, and the front if it is wanted."""

    points: Points
    parts: Floats  # objectives by candidates
    keep: int
    with_front: bool
    front: Floats | None = None

    def could_enter(self, parts: Floats) -> Bools:
        is_full = len(self.points) >= self.keep
        hopeful = parts.sum(axis=0) > (self.parts[:, self.keep - 1].sum() if is_full else -np.inf)
        return hopeful if self.front is None else hopeful | ~is_covered(parts, self.front)

    def offer(self, points: Points, parts: Floats) -> None:
        if len(self.points):
            points, parts = Points.joined([self.points, points]), np.hstack([self.parts, parts])
        rows = np.sort(np.unique(points.keys(), return_index=True)[1])
        rows = rows[np.argsort(-parts[:, rows].sum(axis=0), kind="stable")]
        kept = np.arange(len(rows)) < self.keep
        if self.with_front:
            front = on_front(parts[:, rows])
            kept, self.front = kept | front, parts[:, rows[front]]
        self.points, self.parts = points[rows[kept]], parts[:, rows[kept]]


@dataclass
class Scan:
    """Scores a space whole, by streaming or by proven bounds; or else samples it and climbs."""

    space: Space
    schema: Schema
    rule: Rule
    eligible: Callable[[Points], Bools]
    limit: int
    scored: int = 0

    @property
    def _streams(self) -> bool:
        return self.space.size <= self.limit and self.space.materials.scanned <= MOST_MATERIALS

    @property
    def _bounds(self) -> bool:
        models = [belief.learner.model for belief in self.rule.situation.beliefs]
        family = self.space.materials
        return (
            isinstance(self.rule, Acquisition)
            and all(isinstance(model, Encloses) and model.can_enclose for model in models)
            and not family.schema.conditions
            and self.space.settings_count <= MOST_SETTINGS
            and family.scanned <= min(MOST_MATERIALS, MOST_BOUNDED // self.space.settings_count)
        )

    @property
    def exhaustive(self) -> bool:
        return self._streams or self._bounds

    def run(self, rng: np.random.Generator, top: int) -> tuple[Leaders, Points]:
        """Return the `top` leaders, and a varied shortlist that begins with them."""
        wants_front = getattr(self.rule, "wants_front", False)
        leaders, varied = (
            Leaders(Points.of([], self.schema), np.empty((1, 0)), keep, front)
            for keep, front in ((top, wants_front), (self.rule.shortlist, False))
        )
        drawn = min(self.limit, SEED_SAMPLE) if self._bounds else self.limit
        count = self.space.block_count if self._streams else -(-drawn // BLOCK)
        samples = (self.space.sample(min(BLOCK, drawn), rng) for _ in range(count))
        for block in track(
            self.space.blocks() if self._streams else samples, count, "Scoring candidates"
        ):
            if scored := self._score(block.under(self.schema)):
                leaders.offer(*scored)
                varied.offer(*scored)
        climbed = (
            self._climb(varied, leaders, rng) if self.rule.climbs and not self._streams else []
        )
        if self._bounds and not self._streams:
            self._scan_with_bounds(leaders)
        shortlist = Points.joined([leaders.points, varied.points, *climbed])
        return leaders, shortlist[np.sort(np.unique(shortlist.keys(), return_index=True)[1])]

    def _score(self, points: Points) -> tuple[Points, Floats] | None:
        points = points[self.eligible(points)]
        self.scored += len(points)
        return (points, self.rule.parts(points)) if len(points) else None

    def _climb(self, starts: Leaders, leaders: Leaders, rng: np.random.Generator) -> list[Points]:
        """Each of the best climbs by itself, so that they do not all end on one peak."""
        climbers, heights = starts.points[:CLIMBERS], starts.parts[:, :CLIMBERS].sum(axis=0)
        trail = []
        for _ in track(range(CLIMBS if len(climbers) else 0), CLIMBS, "Searching near the best"):
            owners = np.repeat(np.arange(len(climbers)), 8)
            tried = self.space.neighbours(climbers[owners], rng).under(self.schema)
            scores = np.full(len(tried), -np.inf)
            if scored := self._score(tried):
                leaders.offer(*scored)
                scores[self.eligible(tried)] = scored[1].sum(axis=0)
            options = np.column_stack([heights, scores.reshape(len(climbers), -1)])
            best, rows = options.argmax(axis=1), np.arange(len(climbers))
            moved = Points.joined([climbers, tried])
            climbers, heights = (
                moved[np.where(best, len(rows) + 8 * rows + best - 1, rows)],
                options.max(axis=1),
            )
            trail.append(climbers[best > 0])
        return trail

    def _scan_with_bounds(self, leaders: Leaders) -> None:
        settings, patches = self.space.settings().under(self.schema), self.space.materials.patches()
        rounds = -(-self.space.materials.patch_count // PATCHES_A_ROUND)

        def survivors(make_patch: Callable[[], Points]) -> tuple[Points, Floats] | None:
            materials = make_patch().under(self.schema)
            if not len(materials):
                return None
            chosen, rows = np.nonzero(self._hopeful(materials, settings, leaders))
            if not (scored := self._score(materials.crossed(settings, rows, chosen))):
                return None
            entering = leaders.could_enter(scored[1])
            return scored[0][entering], scored[1][:, entering]

        for _ in track(range(rounds), rounds, "Scanning the whole space"):
            for found in run_all(survivors, list(islice(patches, PATCHES_A_ROUND)), remote=True):
                if found and len(found[0]):
                    leaders.offer(*found)

    def _hopeful(self, materials: Points, settings: Points, leaders: Leaders) -> Bools:
        """Settings by materials: those that the bounds cannot rule out."""
        rule = self.rule
        assert isinstance(rule, Acquisition)
        models = [
            x.learner.model for x in rule.situation.beliefs if isinstance(x.learner.model, Encloses)
        ]
        enclosures = [model.enclose(materials, settings) for model in models]
        hopeful, last = np.ones((len(settings), len(materials)), dtype=bool), False
        while True:
            bounds = [enclosure.bounds for enclosure in enclosures]
            tiles = rule.ceilings([_over_tiles(each) for each in bounds])
            passing = leaders.could_enter(tiles.reshape(len(tiles), -1)).reshape(tiles.shape[1:])
            hopeful &= passing.repeat(TILE, axis=1)[:, : len(materials)]
            if last and hopeful.any():  # judging single candidates pays only once spreads are known
                hopeful[hopeful] = leaders.could_enter(
                    rule.ceilings([_at(x, hopeful) for x in bounds])
                )
            if hopeful.sum() < TILE or not any([each.narrow(hopeful) for each in enclosures]):  # noqa: C419
                return hopeful
            last = True


def _over_tiles(bounds: Bounds) -> Bounds:
    def reduced(extreme: np.ufunc, parts: Sequence[Floats]) -> Iterable[Floats]:
        return (extreme.reduceat(x, np.arange(0, x.shape[1], TILE), axis=1) for x in parts)

    return Bounds(
        Posterior(*reduced(np.minimum, bounds.low)), Posterior(*reduced(np.maximum, bounds.high))
    )


def _at(bounds: Bounds, wanted: Bools) -> Bounds:
    return Bounds(
        *(Posterior(*(np.broadcast_to(x, wanted.shape)[wanted] for x in side)) for side in bounds)
    )
