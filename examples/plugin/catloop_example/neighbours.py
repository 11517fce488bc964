"""A model: the mean of the nearest results, with their scatter as its spread."""

from dataclasses import dataclass

import numpy as np

from catloop.agents.model import Model, Posterior
from catloop.arrays import Floats
from catloop.points import Points


class Neighbours(Model):
    @dataclass(frozen=True)
    class Options:
        count: int = 3

    def fit(self, points: Points, y: Floats) -> None:
        from sklearn.impute import SimpleImputer
        from sklearn.neighbors import KDTree
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler

        self.scale = make_pipeline(SimpleImputer(keep_empty_features=True), StandardScaler())
        self.tree, self.y = KDTree(self.scale.fit_transform(points.plain())), y

    def embed(self, points: Points) -> Floats:
        return self.scale.transform(points.plain())

    def predict(self, points: Points) -> Posterior:
        _, nearest = self.tree.query(self.embed(points), min(self.options.count, len(self.y)))
        return Posterior(np.mean(self.y[nearest], axis=1), np.std(self.y[nearest], axis=1))
