"""What a fitted agent says of candidates before they are made. It is frozen with the proposal."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from catloop.agents.agent import Agent
from catloop.agents.model import Start
from catloop.agents.selection.distances import neutral_coordinates, squared_distances
from catloop.points import Points
from catloop.spaces.candidate import Candidate
from catloop.spaces.space import Space


@dataclass
class Forecast:
    """All that is said of one candidate.

    Attributes:
        predictions: By objective, the mean, the standard deviation and the 90% interval's ends.
        member_predictions: By objective, the mean that each member of a blend gives.
        flag: Why the prediction is less to be trusted, if it is.
        starts: Geometries for its jobs to start from, by the IDs of their structures.
        nearest: The row of the observation that is most like it.
    """

    predictions: dict[str, tuple[float, ...]] = field(default_factory=dict)
    member_predictions: dict[str, dict[str, float]] = field(default_factory=dict)
    flag: str = ""
    starts: dict[str, Start] = field(default_factory=dict)
    nearest: int | None = None


def forecast(agent: Agent, space: Space, candidates: Sequence[Candidate]) -> list[Forecast]:
    """Return a forecast for each candidate.

    One with an input that no model knows is not predicted.
    """
    forecasts = [Forecast() for _ in candidates]
    if not candidates:
        return forecasts
    points = Points.of(candidates, agent.schema)
    known = [row for row, candidate in enumerate(candidates) if agent.schema.covers(candidate)]
    if known:
        _add_predictions(agent, points[known], [forecasts[row] for row in known])
    _add_flags_and_starts(agent, points, forecasts)
    _add_nearest(agent, space, points, forecasts)
    return forecasts


def _add_predictions(agent: Agent, points: Points, forecasts: list[Forecast]) -> None:
    for name, surrogate in agent.surrogates.items():
        predictions = np.column_stack(surrogate.predict(points)).tolist()
        members = surrogate.model.member_means(points)
        for row, each in enumerate(forecasts):
            each.predictions[name] = tuple(predictions[row])
            each.member_predictions[name] = {
                member: float(means[row]) for member, means in members.items()
            }


def _add_flags_and_starts(agent: Agent, points: Points, forecasts: list[Forecast]) -> None:
    model = agent.surrogates[agent.lead].model if agent.surrogates else agent.fit_uncalibrated()
    for each, flag in zip(forecasts, model.flags(points) or [], strict=False):
        each.flag = flag
    if points.schema.has_structures:
        for each, structure in zip(forecasts, points.structures(), strict=True):
            each.starts = model.relaxed(structure)


def _add_nearest(agent: Agent, space: Space, points: Points, forecasts: list[Forecast]) -> None:
    tested = agent.observations.points
    if not len(tested):
        return
    overview = space.overview().under(agent.schema)
    if not len(overview):  # everything is banned, so the scale comes from what was tested
        overview = tested
    anchors = neutral_coordinates(tested, overview)
    for each, own in zip(forecasts, neutral_coordinates(points, overview), strict=True):
        each.nearest = int(squared_distances(own[None], anchors).argmin())
