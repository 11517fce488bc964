"""A model together with the calibration of its errors: what a campaign predicts with."""

import math
from collections.abc import Callable, Mapping
from dataclasses import astuple, dataclass, field
from typing import NamedTuple

import numpy as np

from catloop.agents.calibration import (
    FOLDS,
    Calibration,
    Prediction,
    cross_predict,
    folds_of,
    held_out_posterior,
)
from catloop.agents.model import Arrays, Blends, Bounds, HoldsOut, Model, restored, saved
from catloop.arrays import Floats, under, within
from catloop.points import Points


class Scores(NamedTuple):
    results: int
    mae: float
    rmse: float
    median_mae: float  # of predicting the training results' median
    coverage: float  # of the 90% intervals


@dataclass(frozen=True)
class Learner:
    model: Model
    calibration: Calibration
    bounds: tuple[float, float]

    @property
    def beats_the_median(self) -> bool:
        return bool(self.calibration.skill > 0)

    def predict(self, points: Points) -> Prediction:
        return self.calibration.apply(self.model.predict(points), self.bounds)

    def calibrated(self, bounds: Bounds) -> Bounds:
        return Bounds(*(self.calibration.posterior(each, self.bounds) for each in bounds))

    def arrays(self) -> Arrays:
        own = {"calibration": np.array(astuple(self.calibration))}
        return own | under(saved(self.model), "model.")


@dataclass(frozen=True)
class Task:
    """One objective's results, and the kind of model that is to learn them."""

    new_model: Callable[[], Model]
    points: Points
    y: Floats
    bounds: tuple[float, float] = (-math.inf, math.inf)
    seed: int = 0
    frozen: Mapping[str, Floats] = field(
        default_factory=dict
    )  # a blend's members' past predictions

    def _model(self) -> Model:
        model = self.new_model()
        if isinstance(model, Blends):
            model.remember(self.frozen)
        return model

    def learn(self) -> Learner:
        model = self._model()
        model.fit(self.points, self.y)
        held_out = model.held_out() if isinstance(model, HoldsOut) else None
        held_out = held_out or held_out_posterior(
            self.new_model, self.points, self.y, folds_of(self.points.groups(), FOLDS, self.seed)
        )
        held_out = held_out._replace(mean=np.clip(held_out.mean, *self.bounds))
        return Learner(model, Calibration.fit(held_out, self.y), self.bounds)

    def restore(self, arrays: Arrays) -> Learner:
        model = restored(self._model(), within(arrays, "model."), self.points, self.y)
        return Learner(model, Calibration(*arrays["calibration"]), self.bounds)

    def validate(self, folds: int) -> Scores:
        """Repeat everything, feature selection and calibration included, inside each fold."""

        def predict(train: Points, y: Floats, test: Points) -> tuple[Floats, ...]:
            learner = Task(self.new_model, train, y, self.bounds, self.seed).learn()
            return *learner.predict(test), np.full(len(test), np.median(y))

        split = folds_of(self.points.groups(), folds, self.seed)
        mean, _, low, high, median = cross_predict(
            predict, self.points, self.y, split, "Validating"
        )
        return Scores(
            len(self.y),
            float(np.abs(mean - self.y).mean()),
            float(np.sqrt(np.square(mean - self.y).mean())),
            float(np.abs(median - self.y).mean()),
            float(((low <= self.y) & (self.y <= high)).mean()),
        )
