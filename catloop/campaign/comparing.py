"""Rank models, descriptor sets and transfer methods by double cross-validation."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any, get_args

import numpy as np

from catloop.agents.calibration import MOST_ROWS_SIDE_BY_SIDE, folds_of, held_out_posterior
from catloop.agents.learner import Task
from catloop.agents.models.design import DesignOptions
from catloop.agents.models.regressors import RandomForest
from catloop.agents.models.transfer import TransferMethod
from catloop.arrays import Floats
from catloop.campaign.history import History
from catloop.campaign.plugins import Recipe
from catloop.campaign.training import Training
from catloop.chemistry.descriptors import DOWNLOADED
from catloop.errors import StateError, suggestion
from catloop.parallel import run_all
from catloop.progress import reported_to, track

MODELS = (
    "pls",
    "ridge",
    "lasso",
    "elastic_net",
    "linear_svr",
    "svr",
    "linear_gp",
    "gp",
    "random_forest",
    "lightgbm",
)


def compare(history: History, folds: int, models: Sequence[str]) -> dict[str, dict[str, Any]]:
    for name in models:
        if name not in MODELS:
            raise StateError(
                f'"{name}" is not one of {", ".join(MODELS)}.{suggestion(name, MODELS)}'
            )
    training = Training(history)
    training.require()
    recipes = history.setup.agent.recipes
    return {
        x: Comparison(task, recipes[x], folds).run(models or MODELS)
        for x, task in training.tasks.items()
    }


class Comparison:
    """The outer folds hold out whole materials. Each model tunes itself within the rest."""

    def __init__(self, task: Task, recipe: Recipe, folds: int) -> None:
        self.task, self.recipe, self.materials = task, recipe, task.points.materials()
        if self.materials.max() < 2:
            raise StateError("A comparison needs results for at least 3 different materials.")
        self.folds = folds_of(self.materials, folds, task.seed)
        self.given = (
            recipe.options if isinstance(recipe.options, DesignOptions) else DesignOptions()
        )

    def _descriptor_sets(self) -> list[tuple[str, ...]]:
        has_oxides = "oxides" in self.given.descriptors or self.given.oxides != DOWNLOADED
        tables = (
            ["periodic", "pymatgen", *["oxides"] * has_oxides] if self.recipe.components else []
        )
        return [("fractions",), *(each for n in (1, 2, 3) for each in combinations(tables, n))]

    def _variant(self, name: str, descriptors: tuple[str, ...], transfer: Any = None) -> Recipe:
        other = replace(self.recipe, name=name)
        options: Any = self.given if name == self.recipe.name else other.kind.Options()
        return replace(
            other,
            options=replace(
                options, descriptors=descriptors, oxides=self.given.oxides, transfer=transfer
            ),
        )

    def _errors(self, recipe: Recipe) -> Floats:
        with reported_to(None):
            found = held_out_posterior(recipe, self.task.points, self.task.y, self.folds)
        return np.clip(found.mean, *self.task.bounds) - self.task.y

    def _scores(self, errors: Floats) -> dict[str, float]:
        squared = float(np.square(errors).mean())
        r2 = 1 - squared / (float(self.task.y.var()) or np.inf)
        return {"r2": r2, "mae": float(np.abs(errors).mean()), "rmse": squared**0.5}

    def run(self, models: Sequence[str]) -> dict[str, Any]:
        variants = [(name, each) for each in self._descriptor_sets() for name in models]
        jobs = -1 if len(self.task.y) <= MOST_ROWS_SIDE_BY_SIDE else 1
        found = run_all(
            self._errors, [self._variant(*x) for x in variants], "Comparing", jobs, remote=True
        )
        errors = dict(zip(variants, found, strict=True))
        ranked = sorted(errors, key=lambda variant: np.square(errors[variant]).sum())
        forest = self._variant("random_forest", ranked[0][1], self.given.transfer)()
        forest.fit(self.task.points, self.task.y)
        assert isinstance(forest, RandomForest)
        methods = get_args(TransferMethod) if self.given.transfer else ()
        return {
            "models": [
                {"model": x[0], "descriptors": x[1]} | self._scores(errors[x]) for x in ranked
            ],
            "transfer": [
                self._transfer(*ranked[0], method, errors[ranked[0]])
                for method in track(methods, len(methods), "Comparing transfer methods")
            ],
            "importances": forest.importances(),
        }

    def _transfer(
        self, name: str, descriptors: tuple[str, ...], method: Any, without: Floats
    ) -> dict[str, Any]:
        """The verdict needs a change of two standard errors, with each material as one unit."""
        assert self.given.transfer
        errors = self._errors(
            self._variant(name, descriptors, replace(self.given.transfer, method=method))
        )
        changes = np.abs(errors) - np.abs(without)
        change, by_material = (
            float(changes.mean()),
            np.bincount(self.materials, changes - changes.mean()),
        )
        standard_error = float(np.linalg.norm(by_material) / len(changes))
        verdict = (
            "no clear effect"
            if abs(change) <= 2 * standard_error
            else "hurts"
            if change > 0
            else "helps"
        )
        found = {
            "method": method,
            "mae_change": change,
            "standard_error": standard_error,
            "verdict": verdict,
        }
        return found | self._scores(errors)
