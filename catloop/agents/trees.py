"""Extra trees on the plain inputs: the model for spaces with no chemistry."""

from dataclasses import dataclass

import numpy as np

from catloop.agents.model import Model, Posterior
from catloop.arrays import Floats
from catloop.errors import SpecError
from catloop.points import Points

MOST_ROWS_A_TREE = 10_000


class TreesModel(Model):
    @dataclass(frozen=True)
    class Options:
        trees: int = 100

        def __post_init__(self) -> None:
            if not 2 <= self.trees <= 10_000:
                raise SpecError("trees must be from 2 to 10,000.")

    def fit(self, points: Points, y: Floats) -> None:
        from sklearn.ensemble import ExtraTreesRegressor

        inputs, large = points.plain(), len(y) > MOST_ROWS_A_TREE
        self._names = [*points.schema.components, *points.encoded_conditions()[0]]
        known = np.ma.masked_invalid(inputs)
        self._centre = known.mean(axis=0).filled(0)
        self._scale = np.where(known.std(axis=0).filled(0) > 1e-12, known.std(axis=0).filled(1), 1)
        self._forest = ExtraTreesRegressor(
            self.options.trees,
            bootstrap=large,
            max_samples=MOST_ROWS_A_TREE if large else None,
            n_jobs=-1 if len(y) > 500 else 1,
            random_state=self.seed,
        ).fit(self._inputs(points), y)

    def _inputs(self, points: Points) -> Floats:
        return np.nan_to_num((points.plain() - self._centre) / self._scale).astype(np.float32)

    def predict(self, points: Points) -> Posterior:
        inputs = self._inputs(points)
        votes = np.array([tree.predict(inputs, False) for tree in self._forest.estimators_])
        return Posterior(votes.mean(axis=0), votes.std(axis=0))

    def embed(self, points: Points) -> Floats:
        weights = self._forest.feature_importances_ + 0.1 / len(self._names)
        return np.asarray(self._inputs(points) * np.sqrt(weights))

    def describe(self) -> str:
        shares = self._forest.feature_importances_
        leading = ", ".join(f"{self._names[i]} {shares[i]:.0%}" for i in np.argsort(-shares)[:8])
        return f"Extra trees. Most used inputs: {leading}."
