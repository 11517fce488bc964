"""Predictions for given candidates, and the held-out error of the campaign's model."""

from typing import Any

import numpy as np

from catloop.agents.validation import Prediction
from catloop.arrays import Floats
from catloop.campaign import quality
from catloop.campaign.history import History
from catloop.campaign.learning import Training
from catloop.errors import DataError, StateError
from catloop.points import Points
from catloop.results.files import Source
from catloop.results.reader import SUFFIXES


def predict(history: History, source: Source) -> dict[str, Any]:
    """Columns by name: the inputs as they were read, then each objective's predictions."""
    setup = history.setup
    candidates = source.rows(setup.spec, setup.space).candidates()
    models = Training(history).models()
    schema = models.schema.widened(candidates)
    unseen = [
        f'{name} = "{level}"'
        for name, levels in schema.conditions.items()
        for level in (levels or ())[len(models.schema.conditions[name] or ()) :]
    ]
    if not models.learners[setup.spec.lead].model.knows_chemistry:
        unseen += schema.components[len(models.schema.components) :]
    if unseen:
        raise DataError(
            source.name, f"the {setup.agent.name} model knows nothing of {', '.join(unseen)}."
        )
    points = Points.of(candidates, schema)
    columns: dict[str, Any] = dict(zip(schema.components, points.amounts.T, strict=True))
    columns |= {name: [each.conditions[name] for each in candidates] for name in schema.conditions}
    unknown: Floats = np.full(len(points), np.nan)
    for name in setup.spec.objectives:
        learner = models.learners.get(name) if len(points) else None
        found = learner.predict(points) if learner else Prediction(*[unknown] * 4)
        columns |= {name + suffix: values for suffix, values in zip(SUFFIXES, found, strict=False)}
    return columns


def validate(history: History, folds: int) -> dict[str, dict[str, Any]]:
    if folds < 2:
        raise StateError("Validation needs at least 2 folds.")
    training = Training(history)
    learners = training.models().learners
    return {
        name: task.validate(folds)._asdict()
        | {
            "model": history.setup.agent.name,
            "description": learners[name].model.describe(),
            "noise": quality.noise(history, name),
            "track_record": quality.track_record(history, name),
        }
        for name, task in training.tasks.items()
    }
