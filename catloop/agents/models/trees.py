"""Extra trees, each grown without a fifth of the candidates so that all results are held out."""

from dataclasses import dataclass

import numpy as np

from catloop.agents.calibration import unseen_rows
from catloop.agents.model import Model, Posterior
from catloop.arrays import Floats
from catloop.chemistry.elements import builtin_elements
from catloop.chemistry.engineered import OPERATIONS, primary_features
from catloop.errors import SpecError
from catloop.parallel import run_all
from catloop.points import Points, Schema
from catloop.scaling import Scaling

MOST_ROWS_A_TREE = 5_000
MOST_ROWS_FOR_ONE_THREAD = 500
ELEMENT_OPERATIONS = ("max", "min", "avg")


class TreesModel(Model):
    """The mean of extremely randomised trees. Their disagreement is the spread."""

    @dataclass(frozen=True)
    class Options:
        """The keys of [agent.trees]."""

        trees: int = 150
        elements: bool = False  # whether to add the highest, lowest and mean element properties

        def __post_init__(self) -> None:
            if not 10 <= self.trees <= 10_000:
                raise SpecError("trees must be from 10 to 10,000.")

    def check(self, schema: Schema) -> None:
        if self.options.elements:
            builtin_elements().rows(schema.components)

    def fit(self, points: Points, y: Floats) -> None:
        from sklearn import config_context
        from sklearn.tree import ExtraTreeRegressor

        self._names = [*points.schema.components, *points.encoded_conditions()[0]]
        if self.options.elements:
            properties = builtin_elements("periodic").properties
            self._names += [
                f"{name}_{operation}" for operation in ELEMENT_OPERATIONS for name in properties
            ]
        self._scaling = Scaling.standard(self._unscaled(points))
        inputs = self._inputs(points)
        rng = np.random.default_rng(self.seed)
        unseen = unseen_rows(points.groups(), self.options.trees, rng)

        def grow(number: int) -> ExtraTreeRegressor:
            state = np.random.RandomState([self.seed, number])
            rows = state.permutation(np.flatnonzero(~unseen[number]))[:MOST_ROWS_A_TREE]
            with config_context(skip_parameter_validation=True):
                return ExtraTreeRegressor(random_state=state).fit(
                    inputs[rows], y[rows], check_input=False
                )

        n_jobs = -1 if len(y) > MOST_ROWS_FOR_ONE_THREAD else 1
        self._trees = run_all(grow, range(len(unseen)), n_jobs=n_jobs)
        self._held_out = None
        if unseen.any(axis=0).all():
            predictions = self._tree_predictions(inputs)
            self._held_out = Posterior(
                predictions.mean(axis=0, where=unseen), predictions.std(axis=0, where=unseen)
            )

    def _unscaled(self, points: Points) -> Floats:
        if not self.options.elements:
            return points.plain()
        properties = builtin_elements("periodic").rows(points.schema.components)
        highest = properties.max(axis=0).clip(1e-9)
        primary = primary_features(
            points.amounts, properties / highest, properties.mean(axis=0) / highest
        )
        by_operation = primary.reshape(len(OPERATIONS), properties.shape[1], len(points))
        chosen = [by_operation[OPERATIONS.index(name)].T for name in ELEMENT_OPERATIONS]
        return np.hstack([points.plain(), *chosen])

    def _inputs(self, points: Points) -> Floats:
        scaled = np.nan_to_num(self._scaling(self._unscaled(points)))
        return np.ascontiguousarray(scaled, dtype=np.float32)

    def _tree_predictions(self, inputs: Floats) -> Floats:
        """Shape (trees, rows). This skips scikit-learn's checks, which cost more than a tree."""
        return np.array([tree.tree_.predict(inputs).ravel() for tree in self._trees])

    def predict(self, points: Points) -> Posterior:
        predictions = self._tree_predictions(self._inputs(points))
        return Posterior(predictions.mean(axis=0), predictions.std(axis=0))

    def held_out(self) -> Posterior | None:
        return self._held_out

    def _importances(self) -> Floats:
        return np.mean([tree.tree_.compute_feature_importances() for tree in self._trees], axis=0)

    def embed(self, points: Points) -> Floats:
        # An input that no tree uses still counts a little, so that distinct candidates stay apart.
        return self._inputs(points) * np.sqrt(self._importances() + 0.1 / len(self._names))

    def importances(self) -> dict[str, float]:
        shares = self._importances()
        return {self._names[i]: float(shares[i]) for i in np.argsort(-shares)}

    def describe(self) -> str:
        leading = ", ".join(
            f"{name} {share:.0%}" for name, share in list(self.importances().items())[:8]
        )
        return f"Extra trees. Most used inputs: {leading}."
