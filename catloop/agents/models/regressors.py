"""The oxide paper's other nine models, on scikit-learn and LightGBM."""

import warnings
from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np

from catloop.agents.calibration import FOLDS, folds_of
from catloop.agents.evaluation.metrics import errors_of
from catloop.agents.model import Posterior
from catloop.agents.models.design import SOURCE_GROUP, DescriptorModel
from catloop.arrays import Floats, Ints
from catloop.points import Points

NEIGHBOURS = 5
DOMAIN_COVERS = 0.95  # of the training materials
MOST_TUNING_ROWS = 2_000
LEAST_SPREAD = 0.1  # at the edge of the domain, in standard deviations of the results

Grid = dict[str, list[Any]]  # the values to try, by the name of an estimator's parameter


def _powers_of_two(low: int, high: int, step: int) -> list[float]:
    return [2.0**power for power in range(low, high + 1, step)]


class LinearGP(DescriptorModel):
    """A Gaussian process with a linear kernel, which is Bayesian ridge regression."""

    def fit(self, points: Points, y: Floats) -> None:
        from sklearn.linear_model import BayesianRidge

        self.design = self.new_design(points, y)
        self.estimator = BayesianRidge().fit(self.design.matrix, self.design.results)

    def predict(self, points: Points) -> Posterior:
        mean, spread = self.estimator.predict(self.design(points), return_std=True)
        return self.design.in_units(Posterior(mean, spread))

    def embed(self, points: Points) -> Floats:
        return self.design(points)


class Tuned(DescriptorModel):
    """Tuned by an inner cross-validation that keeps each material's rows together.

    These have no variance. Their spread is the distance to the nearest training rows, and their
    applicability domain is as far out as 95% of the training rows lie from the others.
    """

    title: ClassVar[str]

    @abstractmethod
    def estimator_and_grid(self, inputs: int) -> tuple[Any, Grid]:
        """Return a scikit-learn estimator for this many input columns, and the values to try."""

    def fit(self, points: Points, y: Floats) -> None:
        self.design = self.new_design(points, y)
        matrix = self.design.matrix
        results = self.design.results
        self.chosen: dict[str, Any] = {}
        with warnings.catch_warnings(action="ignore"):  # of settings that do not converge
            self.estimator = self._tuned_estimator(points, y).fit(matrix, results)
        self._fit_domain(matrix[np.unique(points.groups(), return_index=True)[1]])
        self._training_error = errors_of(self._mean(matrix[: len(y)]), results[: len(y)])["mae"]

    def _tuned_estimator(self, points: Points, y: Floats) -> Any:
        """An unfitted estimator with the best settings, or a constant if nothing can be learned."""
        from sklearn.dummy import DummyRegressor
        from sklearn.model_selection import GridSearchCV

        matrix = self.design.matrix
        splits = self._splits(points)
        if not (np.ptp(y) and np.ptp(matrix, axis=0).any() and len(splits) > 1):
            return DummyRegressor()
        estimator, grid = self.estimator_and_grid(matrix.shape[1])
        search = GridSearchCV(
            estimator, grid, scoring="neg_mean_squared_error", cv=splits, refit=False
        )
        self.chosen = search.fit(matrix, self.design.results).best_params_
        return estimator.set_params(**self.chosen)

    def _splits(self, points: Points) -> list[tuple[Ints, Ints]]:
        """Rows to train and to test on. Source rows train in every split, and never test."""
        groups = self.design.groups
        sample = np.random.default_rng(self.seed).permutation(len(groups))[:MOST_TUNING_ROWS]
        materials = groups[groups != SOURCE_GROUP]
        # With a single material, its candidates are held out instead.
        held_together = materials if materials.max() > 0 else points.groups()
        tests = [np.intersect1d(fold, sample) for fold in folds_of(held_together, FOLDS, self.seed)]
        return [(np.setdiff1d(sample, test), test) for test in tests if len(test)]

    def _fit_domain(self, distinct_rows: Floats) -> None:
        from sklearn.neighbors import NearestNeighbors

        count = max(1, min(NEIGHBOURS, len(distinct_rows) - 1))
        self._neighbours = NearestNeighbors(n_neighbors=count).fit(distinct_rows)
        self._domain_radius = 1.0
        if len(distinct_rows) > 1:
            distances = self._neighbours.kneighbors()[0].mean(axis=1)
            self._domain_radius = float(np.quantile(distances, DOMAIN_COVERS)) or 1.0

    def _mean(self, matrix: Floats) -> Floats:
        with warnings.catch_warnings(action="ignore"):  # LightGBM's, about column names
            return np.ravel(self.estimator.predict(matrix))

    def _relative_distance(self, matrix: Floats) -> Floats:
        """Each row's mean distance to its nearest training rows; 1 at the edge of the domain."""
        return self._neighbours.kneighbors(matrix)[0].mean(axis=1) / self._domain_radius

    def predict(self, points: Points) -> Posterior:
        matrix = self.design(points)
        spread = max(self._training_error, LEAST_SPREAD) * self._relative_distance(matrix)
        return self.design.in_units(Posterior(self._mean(matrix), spread))

    def excess_distance(self, points: Points) -> Floats:
        return np.maximum(self._relative_distance(self.design(points)) - 1, 0)

    def embed(self, points: Points) -> Floats:
        return self.design(points)

    def describe(self) -> str:
        settings = ", ".join(f"{name} = {value:.3g}" for name, value in self.chosen.items())
        return (
            f"{self.title} on {len(self.design.names)} inputs, with "
            f"{settings or 'nothing to tune'}."
        )


class PLS(Tuned):
    """Partial least squares, with a tuned number of components."""

    title = "Partial least squares"

    def estimator_and_grid(self, inputs: int) -> tuple[Any, Grid]:
        from sklearn.cross_decomposition import PLSRegression

        rank = np.linalg.matrix_rank(self.design.matrix)
        counts = [n for n in (1, 2, 3, 4, 6, 8, 12, 16, 24) if n <= max(1, rank)]
        return PLSRegression(scale=False), {"n_components": counts}


class Ridge(Tuned):
    """Linear regression with a tuned L2 penalty."""

    title = "Ridge regression"

    def estimator_and_grid(self, inputs: int) -> tuple[Any, Grid]:
        from sklearn import linear_model

        return linear_model.Ridge(), {"alpha": _powers_of_two(-6, 10, 2)}


class Lasso(Tuned):
    """Linear regression with a tuned L1 penalty, which drops inputs."""

    title = "Lasso"

    def estimator_and_grid(self, inputs: int) -> tuple[Any, Grid]:
        from sklearn import linear_model

        return linear_model.Lasso(precompute=True), {"alpha": _powers_of_two(-10, -1, 1)}


class ElasticNet(Tuned):
    """Linear regression with a tuned mix of L1 and L2 penalties."""

    title = "Elastic net"

    def estimator_and_grid(self, inputs: int) -> tuple[Any, Grid]:
        from sklearn import linear_model

        grid = {"alpha": _powers_of_two(-9, 1, 2), "l1_ratio": [0.1, 0.5, 0.9]}
        return linear_model.ElasticNet(precompute=True), grid


class LinearSVR(Tuned):
    """Support vector regression with a linear kernel."""

    title = "Linear support vector regression"

    def estimator_and_grid(self, inputs: int) -> tuple[Any, Grid]:
        from sklearn import svm

        grid = {"C": _powers_of_two(-7, 1, 2), "epsilon": [0.05, 0.3]}
        return svm.LinearSVR(random_state=self.seed), grid


class SVR(Tuned):
    """Support vector regression with an RBF kernel."""

    title = "Support vector regression"

    def estimator_and_grid(self, inputs: int) -> tuple[Any, Grid]:
        from sklearn import svm

        gammas = [factor / inputs for factor in _powers_of_two(-4, 2, 2)]
        return svm.SVR(), {"C": _powers_of_two(-1, 5, 2), "gamma": gammas}


class RandomForest(Tuned):
    """A random forest, which also tells how much it uses each input."""

    title = "Random forest"

    def estimator_and_grid(self, inputs: int) -> tuple[Any, Grid]:
        from sklearn.ensemble import RandomForestRegressor

        forest = RandomForestRegressor(n_estimators=60, random_state=self.seed)
        return forest, {"max_features": [0.2, 0.6]}

    def importances(self) -> dict[str, float]:
        # With constant results the estimator is a dummy, which relies on no input.
        shares = getattr(self.estimator, "feature_importances_", np.zeros(len(self.design.names)))
        return {self.design.names[i]: float(shares[i]) for i in np.argsort(-shares)}


class LightGBM(Tuned):
    """Gradient-boosted trees."""

    title = "LightGBM"

    def estimator_and_grid(self, inputs: int) -> tuple[Any, Grid]:
        from lightgbm import LGBMRegressor

        estimator = LGBMRegressor(
            n_estimators=150, colsample_bytree=0.7, random_state=self.seed, n_jobs=1, verbose=-1
        )
        return estimator, {"num_leaves": [4, 16], "min_child_samples": [3, 12]}
