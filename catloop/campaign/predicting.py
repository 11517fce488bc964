"""Predictions for given candidates, and the held-out error of the campaign's model."""

from typing import Any

import numpy as np

from catloop.agents.calibration import Prediction
from catloop.agents.model import Flags, HasDomain
from catloop.agents.selection.acquisition import ParetoFront, ProbabilityOfImprovement
from catloop.agents.selection.fronts import on_front
from catloop.arrays import Floats
from catloop.campaign.history import History
from catloop.campaign.planning import Planner
from catloop.campaign.training import Models, Training
from catloop.campaign.views import quality
from catloop.errors import DataError, StateError
from catloop.points import Points, Schema
from catloop.results.files import Source
from catloop.results.reader import SUFFIXES
from catloop.spaces.candidate import Candidate


def predict(history: History, source: Source) -> dict[str, Any]:
    """Columns by name: the inputs as they were read, then each objective's predictions."""
    setup = history.setup
    candidates = source.candidates(setup.spec, setup.space)
    models = Training(history).models()
    schema = models.schema.widened(candidates)
    unseen = [
        f'{name} = "{level}"'
        for name, condition in models.schema.conditions.items()
        for level in condition.unknown_to_models(candidates)
    ]
    if not all(learner.model.knows_chemistry for learner in models.learners.values()):
        unseen += schema.components[len(models.schema.components) :]
    if unseen:
        raise DataError(
            source.name, f"the {setup.agent.name} model knows nothing of {', '.join(unseen)}."
        )
    return prediction_columns(history, models, candidates, schema)


def rank(history: History, top: int, pareto: bool) -> tuple[dict[str, Any], str]:
    """The best untried candidates by the sum of log PI, or its front; and a note if not exact."""
    models = Training(history).models()
    planner = Planner(history, models, 0)
    leaders = planner.search(ParetoFront if pareto else ProbabilityOfImprovement, top)[1]
    rows = np.flatnonzero(on_front(leaders.parts) if pareto else np.ones(len(leaders.points)))
    columns = prediction_columns(history, models, leaders.points[rows].candidates(), models.schema)
    aimed = [name for name in models.learners if history.setup.goals[name].aim is not None]
    columns |= {
        f"{name}_log_pi": part[rows] for name, part in zip(aimed, leaders.parts, strict=False)
    }
    return columns | {"log_pi": leaders.parts[:, rows].sum(axis=0)}, planner.note


def prediction_columns(
    history: History, models: Models, candidates: list[Candidate], schema: Schema
) -> dict[str, Any]:
    setup, points = history.setup, Points.of(candidates, schema)
    columns: dict[str, Any] = (
        {"structure": list(map(str, candidates))}
        if schema.has_structures
        else dict(zip(schema.components, points.amounts.T, strict=True))
    )
    columns |= {
        name: [each.conditions.get(name) for each in candidates] for name in schema.conditions
    }
    unknown: Floats = np.full(len(points), np.nan)
    for name in setup.spec.objectives:
        learner = models.learners.get(name) if len(points) else None
        found = learner.predict(points) if learner else Prediction(*[unknown] * 4)
        columns |= {name + suffix: values for suffix, values in zip(SUFFIXES, found, strict=False)}
        if learner and isinstance(learner.model, HasDomain):
            columns[f"{name}_in_domain"] = learner.model.excess_distance(points) == 0
        if learner and isinstance(learner.model, Flags):
            columns[f"{name}_flags"] = learner.model.flags(points)
    return columns


def validate(history: History, folds: int) -> dict[str, dict[str, Any]]:
    if folds < 2:
        raise StateError("Validation needs at least 2 folds.")
    training = Training(history)
    learners = training.models().learners
    return {
        name: task.validate(folds)._asdict()
        | {
            "model": history.setup.agent.recipes[name].name,
            "description": learners[name].model.describe(),
            "noise": quality.noise(history, name),
            "track_record": quality.track_record(history, name),
        }
        for name, task in training.tasks.items()
    }
