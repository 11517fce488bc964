"""Find the best-scored candidates of a space, in bounded memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from catloop.agents.selection.exact import MOST_MATERIALS, ExactScan, can_scan_exactly
from catloop.agents.selection.leaders import Leaders, Scored
from catloop.agents.selection.rule import Rule
from catloop.arrays import Bools
from catloop.points import Points, Schema
from catloop.progress import track
from catloop.spaces.counting import BLOCK, blocks_needed
from catloop.spaces.space import Space

SCAN_LIMIT = 200_000
SAMPLE_BEFORE_EXACT_SCAN = 30_000
CLIMBERS = 512
CLIMBING_STEPS = 8
TRIES_A_STEP = 8  # neighbours that each climber looks at


class SearchResult(NamedTuple):
    """The `leaders` that were asked for, and a longer, varied `shortlist` that begins with them."""

    leaders: Leaders
    shortlist: Points
    note: str  # empty if the search was exhaustive


@dataclass
class Search:
    """Scores the eligible candidates of a space by a rule, under the models' `schema`.

    A space of up to `limit` candidates is scored whole. A larger one is sampled, and searched near
    the best; then, if the models can bound their predictions, it is scanned exactly.
    """

    space: Space
    schema: Schema
    rule: Rule
    is_eligible: Callable[[Points], Bools]
    limit: int = SCAN_LIMIT
    scored_count: int = 0

    def run(self, rng: np.random.Generator, top: int) -> SearchResult:
        """Find the `top` best-scored candidates."""
        space = self.space
        leaders = Leaders.empty(self.schema, top, self.rule.keeps_front)
        runners_up = Leaders.empty(self.schema, self.rule.shortlist_size)
        is_small = space.size <= self.limit and space.materials.scanned <= MOST_MATERIALS
        is_exact = not is_small and can_scan_exactly(space, self.rule)

        if is_small:
            blocks = track(space.blocks(), space.block_count, "Scoring candidates")
        else:
            blocks = self._samples(
                min(self.limit, SAMPLE_BEFORE_EXACT_SCAN) if is_exact else self.limit, rng
            )
        for block in blocks:
            scored = self._score(block.under(self.schema))
            leaders.offer(scored)
            runners_up.offer(scored)
        climbed = self._climb(runners_up, leaders, rng) if self.rule.climbs and not is_small else []
        if is_exact:
            ExactScan(space, self.schema, self.rule, self._score, leaders).run()

        shortlist = Points.joined([leaders.points, runners_up.points, *climbed])
        shortlist = shortlist[np.sort(np.unique(shortlist.keys(), return_index=True)[1])]
        return SearchResult(leaders, shortlist, "" if is_small or is_exact else self._note())

    def _note(self) -> str:
        size = self.space.size
        if self.scored_count >= size:  # some were scored several times, and others never
            return f"The search was not exhaustive: it sampled the {size:,} candidates."
        return (
            f"The search was not exhaustive: it scored {self.scored_count:,} of {size:,} "
            "candidates."
        )

    def _samples(self, count: int, rng: np.random.Generator) -> Iterator[Points]:
        blocks = blocks_needed(count)
        drawn = (self.space.sample(min(BLOCK, count), rng) for _ in range(blocks))
        return track(drawn, blocks, "Scoring candidates")

    def _score(self, points: Points) -> Scored:
        """Score those of the points that are eligible."""
        return self._score_all(points[self.is_eligible(points)] if len(points) else points)

    def _score_all(self, points: Points) -> Scored:
        self.scored_count += len(points)
        return Scored(points, self.rule.terms(points) if len(points) else np.empty((1, 0)))

    def _climb(self, starts: Leaders, leaders: Leaders, rng: np.random.Generator) -> list[Points]:
        """Move each of the best uphill by itself, so that they do not all end on one peak.

        Returns every candidate that a climber moved to.
        """
        climbers = starts.points[:CLIMBERS]
        if not len(climbers):
            return []
        heights = starts.terms[:, :CLIMBERS].sum(axis=0)
        rows = np.arange(len(climbers))
        visited = []
        for _ in track(range(CLIMBING_STEPS), CLIMBING_STEPS, "Searching near the best"):
            origins = climbers[rows.repeat(TRIES_A_STEP)]
            tried = self.space.neighbours(origins, rng).under(self.schema)
            eligible = self.is_eligible(tried)
            scored = self._score_all(tried[eligible])
            leaders.offer(scored)
            scores = np.full(len(tried), -np.inf)
            scores[eligible] = scored.terms.sum(axis=0)

            best_try = rows * TRIES_A_STEP + scores.reshape(-1, TRIES_A_STEP).argmax(axis=1)
            moves = scores[best_try] > heights
            old_and_tried = Points.joined([climbers, tried])
            climbers = old_and_tried[np.where(moves, len(rows) + best_try, rows)]
            heights = np.maximum(heights, scores[best_try])
            visited.append(climbers[moves])
        return visited
