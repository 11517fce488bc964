"""The agent: `fit` learns from observations, and `propose` picks what to try next.

Campaigns, backtests and benchmarks all use this one class.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from catloop.agents.goals import NO_LIMITS, Goal
from catloop.agents.model import Arrays, Model, ModelFactory
from catloop.agents.observations import Observations
from catloop.agents.selection.balanced import Balanced
from catloop.agents.selection.farthest import SpaceFilling
from catloop.agents.selection.rule import OPEN_ENDED, Context, ModelledObjective, Rule
from catloop.agents.selection.search import SCAN_LIMIT, Search, SearchResult
from catloop.agents.surrogate import Surrogate, TrainingSet
from catloop.arrays import Bools, under, within
from catloop.atomistic.structure import Frame
from catloop.points import Points, Schema
from catloop.spaces.candidate import Candidate
from catloop.spaces.space import Space

FEWEST_RESULTS = 10  # for a model of an objective
FEWEST_CANDIDATES = 5  # different ones among those results


class AgentObjective(NamedTuple):
    """One objective as the agent sees it: what is wanted, what learns it, and what it can be."""

    goal: Goal
    new_model: ModelFactory
    value_range: tuple[float, float] = NO_LIMITS


@dataclass(frozen=True)
class Request:
    """What a proposal must heed, beyond the space and what is pending.

    Attributes:
        excluded: Candidates that are not to be proposed. Measured and pending ones never are.
        can_make: Says which rows the instrument could make. By default, all.
        budget_ahead: From 1 to 0, how much use can still be made of what this batch teaches.
        rng: The source of all randomness. By default it follows from the agent's seed.
    """

    excluded: Sequence[Candidate] = ()
    can_make: Callable[[Points], Bools] | None = None
    budget_ahead: float = OPEN_ENDED
    rng: np.random.Generator | None = None


class Proposal(NamedTuple):
    """Picks in the order of preference. There are fewer than asked for if no more are left."""

    points: Points
    reasons: list[str]
    note: str  # says so if the space was too large to search whole


@dataclass
class Agent:
    """Learns the `objectives`, of which the first leads, and picks batches by its `rule`.

    Until the lead objective has enough results for a model, batches fill the space. `threshold` is
    for farthest points, and `scan_limit` is the size up to which a space is scored whole.
    """

    objectives: Mapping[str, AgentObjective]
    rule: type[Rule] = Balanced
    seed: int = 0
    threshold: float | None = None
    scan_limit: int = SCAN_LIMIT
    observations: Observations = field(init=False)
    surrogates: dict[str, Surrogate] = field(init=False, default_factory=dict)

    @property
    def lead(self) -> str:
        """The objective that thresholds and the start of modelling refer to."""
        return next(iter(self.objectives))

    @property
    def schema(self) -> Schema:
        """The inputs that the models know: those of the observations."""
        return self.observations.points.schema

    def training_sets(self, observations: Observations) -> dict[str, TrainingSet]:
        """Return the data of each objective with enough for a model, if the lead has enough."""
        keys = observations.points.keys()
        found = {}
        for name, objective in self.objectives.items():
            values = observations.values[name]
            order = np.lexsort((values, keys))  # so that the order of the rows changes nothing
            rows = order[~np.isnan(values[order])]
            if len(rows) < FEWEST_RESULTS or len(np.unique(keys[rows])) < FEWEST_CANDIDATES:
                continue
            members = observations.member_predictions.get(name, {})
            found[name] = TrainingSet(
                partial(_model_with_frames, objective.new_model, observations.frames),
                observations.points[rows],
                values[rows],
                objective.value_range,
                self.seed,
                {member: members[member][rows] for member in sorted(members)},
            )
        return found if self.lead in found else {}

    def fit(self, observations: Observations) -> Self:
        """Fit and calibrate a model of each objective that has enough results."""
        self.observations = observations
        sets = self.training_sets(observations)
        self.surrogates = {name: training_set.fit() for name, training_set in sets.items()}
        return self

    def save(self) -> Arrays:
        """Return the fit as plain arrays, for `restore`."""
        arrays: Arrays = {}
        for number, surrogate in enumerate(self.surrogates.values()):
            arrays |= under(surrogate.save(), f"{number}.")
        return arrays

    def restore(self, observations: Observations, arrays: Arrays) -> Self:
        """Do as `fit` did for these same observations, but quickly, from what `save` gave."""
        self.observations = observations
        self.surrogates = {
            name: training_set.restore(within(arrays, f"{number}."))
            for number, (name, training_set) in enumerate(self.training_sets(observations).items())
        }
        return self

    def fit_uncalibrated(self) -> Model:
        """Return a lead model for the time before `fit` has enough results.

        A pretrained model has something to say even then, and a few frames can teach it geometry.
        """
        observations = self.observations
        model = _model_with_frames(self.objectives[self.lead].new_model, observations.frames)
        values = observations.values[self.lead]
        known = np.flatnonzero(np.isfinite(values))
        if observations.frames and len(known) >= FEWEST_CANDIDATES:
            model.fit(observations.points[known], values[known])
        return model

    def propose(
        self,
        space: Space,
        pending: Sequence[Candidate],
        count: int,
        request: Request = Request(),  # it is frozen
    ) -> Proposal:
        """Pick `count` untried candidates of the space, given that `pending` ones are under way."""
        rule, found = self.search(space, pending, count, request)
        shortlist = found.shortlist
        picks = rule.choose(shortlist, min(count, len(shortlist))) if len(shortlist) else []
        points = shortlist[[pick.row for pick in picks]]
        return Proposal(points, [pick.reason for pick in picks], found.note)

    def search(
        self,
        space: Space,
        pending: Sequence[Candidate],
        top: int,
        request: Request = Request(),
        rule: type[Rule] | None = None,
    ) -> tuple[Rule, SearchResult]:
        """Score the untried candidates by `rule`, or by its own. Return that rule and the best."""
        rng = request.rng or np.random.default_rng(self.seed)
        tested = self.observations.points
        context = Context(
            objectives=self._modelled_objectives(),
            tested=tested,
            pending=Points.of(pending, self.schema),
            overview=space.overview().under(self.schema),
            rng=rng,
            threshold=self.threshold,
            budget_ahead=request.budget_ahead,
            failed=self.observations.failed,
        )
        kind = rule or self.rule
        if kind.needs_model and not self.surrogates:
            kind = SpaceFilling
        # One with a component that the schema lacks would be mistaken for another once encoded.
        barred = list(filter(self.schema.composition.covers, [*pending, *request.excluded]))
        taken = np.union1d(tested.keys(), Points.of(barred, self.schema).keys())

        def is_eligible(points: Points) -> Bools:
            eligible = space.fits_pinned(points) & ~np.isin(points.keys(), taken)
            return eligible & request.can_make(points) if request.can_make else eligible

        chooser = kind(context)
        return chooser, Search(space, self.schema, chooser, is_eligible, self.scan_limit).run(
            rng, top
        )

    def _modelled_objectives(self) -> list[ModelledObjective]:
        values = self.observations.values
        meets_limits = self.observations.meets_limits
        if meets_limits is None:
            met = [each.goal.within_limits(values[name]) for name, each in self.objectives.items()]
            meets_limits = np.all(met, axis=0)
        return [
            ModelledObjective.of(self.objectives[name].goal, surrogate, values[name], meets_limits)
            for name, surrogate in self.surrogates.items()
        ]


def _model_with_frames(new_model: ModelFactory, frames: Mapping[str, Sequence[Frame]]) -> Model:
    model = new_model()
    model.study(frames)
    return model
