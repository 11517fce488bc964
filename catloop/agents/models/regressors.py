"""The oxide paper's other nine models, on scikit-learn and LightGBM."""

import warnings
from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np

from catloop.agents.calibration import FOLDS, folds_of
from catloop.agents.model import Posterior
from catloop.agents.models.design import DescriptorModel
from catloop.arrays import Floats
from catloop.points import Points

NEIGHBOURS = 5
DOMAIN_COVERS = 0.95  # of the training materials
MOST_TUNING_ROWS = 2_000


def _powers(low: int, high: int, step: int) -> list[float]:
    return [2.0**power for power in range(low, high + 1, step)]


class LinearGP(DescriptorModel):
    """A Gaussian process with a linear kernel, which is Bayesian ridge regression."""

    def fit(self, points: Points, y: Floats) -> None:
        from sklearn.linear_model import BayesianRidge

        self.design = self._new_design(points, y)
        self.estimator = BayesianRidge().fit(self.design.matrix, self.design.results)

    def predict(self, points: Points) -> Posterior:
        return self.design.in_units(Posterior(*self.estimator.predict(self.design(points), True)))

    def embed(self, points: Points) -> Floats:
        return self.design(points)


class Tuned(DescriptorModel):
    """Tuned by an inner cross-validation that keeps each material's rows together.

    These have no variance. Their spread is the distance to the nearest training rows, and their
    applicability domain is as far out as 95% of the training rows lie from the others.
    """

    title: ClassVar[str]

    @abstractmethod
    def candidates(self, inputs: int) -> tuple[Any, dict[str, list[Any]]]:
        """The estimator, and the values to try."""

    def fit(self, points: Points, y: Floats) -> None:
        from sklearn.model_selection import GridSearchCV
        from sklearn.neighbors import NearestNeighbors

        self.design = design = self._new_design(points, y)
        x, own = design.matrix, np.flatnonzero(design.groups >= 0)
        rows = np.random.default_rng(self.seed).permutation(len(x))[:MOST_TUNING_ROWS]
        groups = (
            design.groups
            if design.groups.max()
            else np.r_[points.groups(), design.groups[len(y) :]]
        )
        # Source rows train in every fold, and are never tested on.
        folds = [
            np.intersect1d(own[fold], rows) for fold in folds_of(groups[own], FOLDS, self.seed)
        ]
        splits = [(np.setdiff1d(rows, fold), fold) for fold in folds if len(fold)]
        estimator, grid = self.candidates(x.shape[1])
        self.chosen: dict[str, Any] = {}
        with warnings.catch_warnings(action="ignore"):  # of settings that do not converge
            if np.ptp(y) and np.ptp(x, axis=0).any() and len(splits) > 1:
                search = GridSearchCV(
                    estimator, grid, scoring="neg_mean_squared_error", cv=splits, refit=False
                )
                self.chosen = search.fit(x, design.results).best_params_
            else:
                from sklearn.dummy import DummyRegressor

                estimator = DummyRegressor()
            self.estimator = estimator.set_params(**self.chosen).fit(x, design.results)
        distinct = x[np.unique(points.groups(), return_index=True)[1]]
        self._neighbours = NearestNeighbors(
            n_neighbors=max(1, min(NEIGHBOURS, len(distinct) - 1))
        ).fit(distinct)
        gaps = self._neighbours.kneighbors()[0].mean(axis=1) if len(distinct) > 1 else np.ones(1)
        self._edge = float(np.quantile(gaps, DOMAIN_COVERS)) or 1.0
        self._error = float(np.abs(self._mean(x[own]) - design.results[own]).mean())

    def _mean(self, x: Floats) -> Floats:
        with warnings.catch_warnings(action="ignore"):  # LightGBM's, about column names
            return np.ravel(self.estimator.predict(x))

    def _remoteness(self, x: Floats) -> Floats:
        return self._neighbours.kneighbors(x)[0].mean(axis=1) / self._edge

    def predict(self, points: Points) -> Posterior:
        x = self.design(points)
        return self.design.in_units(
            Posterior(self._mean(x), max(self._error, 0.1) * self._remoteness(x))
        )

    def excess_distance(self, points: Points) -> Floats:
        return np.maximum(self._remoteness(self.design(points)) - 1, 0)

    def embed(self, points: Points) -> Floats:
        return self.design(points)

    def describe(self) -> str:
        settings = ", ".join(f"{name} = {value:.3g}" for name, value in self.chosen.items())
        return (
            f"{self.title} on {len(self.design.names)} inputs, with "
            f"{settings or 'nothing to tune'}."
        )


class PLS(Tuned):
    title = "Partial least squares"

    def candidates(self, inputs: int) -> tuple[Any, dict[str, list[Any]]]:
        from sklearn.cross_decomposition import PLSRegression

        rank = np.linalg.matrix_rank(self.design.matrix)
        counts = [n for n in (1, 2, 3, 4, 6, 8, 12, 16, 24) if n <= max(1, rank)]
        return PLSRegression(scale=False), {"n_components": counts}


class Ridge(Tuned):
    title = "Ridge regression"

    def candidates(self, inputs: int) -> tuple[Any, dict[str, list[Any]]]:
        from sklearn import linear_model

        return linear_model.Ridge(), {"alpha": _powers(-6, 10, 2)}


class Lasso(Tuned):
    title = "Lasso"

    def candidates(self, inputs: int) -> tuple[Any, dict[str, list[Any]]]:
        from sklearn import linear_model

        return linear_model.Lasso(precompute=True), {"alpha": _powers(-10, -1, 1)}


class ElasticNet(Tuned):
    title = "Elastic net"

    def candidates(self, inputs: int) -> tuple[Any, dict[str, list[Any]]]:
        from sklearn import linear_model

        grid = {"alpha": _powers(-9, 1, 2), "l1_ratio": [0.1, 0.5, 0.9]}
        return linear_model.ElasticNet(precompute=True), grid


class LinearSVR(Tuned):
    title = "Linear support vector regression"

    def candidates(self, inputs: int) -> tuple[Any, dict[str, list[Any]]]:
        from sklearn import svm

        return svm.LinearSVR(random_state=self.seed), {
            "C": _powers(-7, 1, 2),
            "epsilon": [0.05, 0.3],
        }


class SVR(Tuned):
    title = "Support vector regression"

    def candidates(self, inputs: int) -> tuple[Any, dict[str, list[Any]]]:
        from sklearn import svm

        gammas = [factor / inputs for factor in _powers(-4, 2, 2)]
        return svm.SVR(), {"C": _powers(-1, 5, 2), "gamma": gammas}


class RandomForest(Tuned):
    title = "Random forest"

    def candidates(self, inputs: int) -> tuple[Any, dict[str, list[Any]]]:
        from sklearn.ensemble import RandomForestRegressor

        return RandomForestRegressor(60, random_state=self.seed), {"max_features": [0.2, 0.6]}

    def importances(self) -> dict[str, float]:
        shares = getattr(self.estimator, "feature_importances_", np.zeros(len(self.design.names)))
        return {self.design.names[i]: float(shares[i]) for i in np.argsort(-shares)}


class LightGBM(Tuned):
    title = "LightGBM"

    def candidates(self, inputs: int) -> tuple[Any, dict[str, list[Any]]]:
        from lightgbm import LGBMRegressor

        estimator = LGBMRegressor(
            n_estimators=150, colsample_bytree=0.7, random_state=self.seed, n_jobs=1, verbose=-1
        )
        return estimator, {"num_leaves": [4, 16], "min_child_samples": [3, 12]}
