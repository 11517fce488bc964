"""Extra trees, each grown without a fifth of the candidates so that all results are held out."""

from dataclasses import dataclass

import numpy as np

from catloop.agents.calibration import unseen_rows
from catloop.agents.model import Model, Posterior
from catloop.agents.models.design import Scaling
from catloop.arrays import Floats
from catloop.chemistry.elements import builtin_elements
from catloop.chemistry.engineered import primary_features
from catloop.errors import SpecError
from catloop.parallel import run_all
from catloop.points import Points, Schema

MOST_ROWS_A_TREE = 5_000
_OPERATIONS = {"max": 0, "min": 1, "avg": 3}  # their places among the primary features


class TreesModel(Model):
    @dataclass(frozen=True)
    class Options:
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
            self._names += [
                f"{x}_{op}" for op in _OPERATIONS for x in builtin_elements("periodic").properties
            ]
        self._scaling = Scaling.of(self._raw(points))
        inputs, rng = self._inputs(points), np.random.default_rng(self.seed)
        unseen = unseen_rows(points.groups(), self.options.trees, rng)

        def grow(number: int) -> ExtraTreeRegressor:
            state = np.random.RandomState([self.seed, number])
            rows = state.permutation(np.flatnonzero(~unseen[number]))[:MOST_ROWS_A_TREE]
            with config_context(skip_parameter_validation=True):
                return ExtraTreeRegressor(random_state=state).fit(
                    inputs[rows], y[rows], check_input=False
                )

        self._trees = run_all(grow, range(len(unseen)), n_jobs=-1 if len(y) > 500 else 1)
        self._held_out = None
        if unseen.any(axis=0).all():
            votes = self._votes(inputs)
            self._held_out = Posterior(
                votes.mean(axis=0, where=unseen), votes.std(axis=0, where=unseen)
            )

    def _raw(self, points: Points) -> Floats:
        if not self.options.elements:
            return points.plain()
        properties = builtin_elements("periodic").rows(points.schema.components)
        primary = primary_features(
            points.amounts,
            properties / properties.max(axis=0).clip(1e-9),
            properties.mean(axis=0) / properties.max(axis=0).clip(1e-9),
        )
        by_operation = primary.reshape(-1, properties.shape[1], len(points))
        return np.hstack(
            [points.plain(), *(by_operation[place].T for place in _OPERATIONS.values())]
        )

    def _inputs(self, points: Points) -> Floats:
        scaled = np.nan_to_num(self._scaling(self._raw(points)))
        return np.ascontiguousarray(scaled, dtype=np.float32)

    def _votes(self, inputs: Floats) -> Floats:
        return np.array([tree.tree_.predict(inputs).ravel() for tree in self._trees])

    def predict(self, points: Points) -> Posterior:
        votes = self._votes(self._inputs(points))
        return Posterior(votes.mean(axis=0), votes.std(axis=0))

    def held_out(self) -> Posterior | None:
        return self._held_out

    def _shares(self) -> Floats:
        return np.mean([tree.tree_.compute_feature_importances() for tree in self._trees], axis=0)

    def embed(self, points: Points) -> Floats:
        return self._inputs(points) * np.sqrt(self._shares() + 0.1 / len(self._names))

    def importances(self) -> dict[str, float]:
        shares = self._shares()
        return {self._names[i]: float(shares[i]) for i in np.argsort(-shares)}

    def describe(self) -> str:
        leading = ", ".join(
            f"{name} {share:.0%}" for name, share in list(self.importances().items())[:8]
        )
        return f"Extra trees. Most used inputs: {leading}."
