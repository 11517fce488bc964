"""One objective's model, together with the calibration of its errors."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass, field

import numpy as np

from catloop.agents.calibration import FOLDS, Calibration, Prediction, folds_of, held_out_posterior
from catloop.agents.goals import NO_LIMITS
from catloop.agents.model import Arrays, Bounds, Model, ModelFactory, restore
from catloop.arrays import Floats, under, within
from catloop.points import Points


@dataclass(frozen=True)
class Surrogate:
    """A fitted model with honest intervals. Predictions stay within `value_range`."""

    model: Model
    calibration: Calibration
    value_range: tuple[float, float] = NO_LIMITS

    @property
    def beats_the_median(self) -> bool:
        """Whether its held-out error is below that of always predicting the median."""
        return bool(self.calibration.skill > 0)

    def predict(self, points: Points) -> Prediction:
        """Predict each row, with a 90% interval for a new measurement."""
        return self.calibration.apply(self.model.predict(points), self.value_range)

    def calibrated(self, raw: Bounds) -> Bounds:
        """Turn bounds on the model's own posterior into bounds on the calibrated one."""
        return Bounds(*(self.calibration.posterior(side, self.value_range) for side in raw))

    def save(self) -> Arrays:
        """Return what `TrainingSet.restore` needs."""
        own = {"calibration": np.array(astuple(self.calibration))}
        return own | under(self.model.save(), "model.")


@dataclass(frozen=True)
class TrainingSet:
    """One objective's results `y`, shape (rows,), and the kind of model that is to learn them.

    `member_predictions` holds what each member of a blend said of the rows before they were
    measured.
    """

    new_model: ModelFactory
    points: Points
    y: Floats
    value_range: tuple[float, float] = NO_LIMITS
    seed: int = 0
    member_predictions: Mapping[str, Floats] = field(default_factory=dict)

    def _unfitted(self) -> Model:
        model = self.new_model()
        model.remember(self.member_predictions)
        return model

    def fit(self) -> Surrogate:
        """Fit a model, and calibrate it on predictions of rows that it did not see."""
        model = self._unfitted()
        model.fit(self.points, self.y)
        held_out = model.held_out()
        if held_out is None:
            folds = folds_of(self.points.groups(), FOLDS, self.seed)
            held_out = held_out_posterior(self.new_model, self.points, self.y, folds)
        held_out = held_out._replace(mean=np.clip(held_out.mean, *self.value_range))
        return Surrogate(model, Calibration.fit(held_out, self.y), self.value_range)

    def restore(self, arrays: Arrays) -> Surrogate:
        """Rebuild the surrogate that `fit` gave for this same data, from what it saved."""
        model = restore(self._unfitted(), within(arrays, "model."), self.points, self.y)
        return Surrogate(model, Calibration(*arrays["calibration"]), self.value_range)
