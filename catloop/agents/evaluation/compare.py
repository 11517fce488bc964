"""Rank models, descriptor sets and transfer methods by double cross-validation."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Literal, NamedTuple, TypedDict, get_args

import numpy as np

from catloop.agents.calibration import MOST_ROWS_SIDE_BY_SIDE, folds_of, held_out_posterior
from catloop.agents.evaluation.metrics import errors_of
from catloop.agents.model import ModelFactory
from catloop.agents.models.design import DesignOptions
from catloop.agents.models.transfer import Transfer, TransferMethod
from catloop.agents.surrogate import TrainingSet
from catloop.arrays import Floats
from catloop.chemistry.descriptors import DOWNLOADED, DescriptorSet
from catloop.errors import StateError
from catloop.parallel import run_all
from catloop.progress import reported_to, track

# The names of the descriptor models.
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


class Variant(NamedTuple):
    """One of `MODELS`, with what it learns from."""

    model: str
    descriptors: tuple[DescriptorSet, ...]
    transfer: Transfer | None = None


class Scores(TypedDict):
    """Held-out errors, in the objective's unit."""

    r2: float
    mae: float
    rmse: float


class ModelScores(Scores):
    """The errors of one model on one set of descriptors."""

    model: str
    descriptors: tuple[str, ...]


class TransferScores(Scores):
    """The errors of the best model with one transfer method, and how they differ from without."""

    method: str
    mae_change: float
    standard_error: float
    verdict: Literal["helps", "hurts", "no clear effect"]


class ComparisonResult(TypedDict):
    """The models, best first; the transfer methods; and a random forest's importances."""

    models: list[ModelScores]
    transfer: list[TransferScores]
    importances: dict[str, float]


class Comparison:
    """The outer folds hold out whole materials. Each model tunes itself within the rest.

    `given` holds the campaign's own descriptors and transfer. `factory_for` builds a variant.
    """

    def __init__(
        self,
        data: TrainingSet,
        given: DesignOptions,
        factory_for: Callable[[Variant], ModelFactory],
        folds: int,
    ) -> None:
        self._data = data
        self._given = given
        self._factory_for = factory_for
        self._materials = data.points.materials()
        if self._materials.max() < 2:
            raise StateError("A comparison needs results for at least 3 different materials.")
        self._folds = folds_of(self._materials, folds, data.seed)

    def run(self, models: Sequence[str]) -> ComparisonResult:
        """Try each model on each set of descriptors, and then each transfer method on the best."""
        data = self._data
        variants = [Variant(name, each) for each in self._descriptor_sets() for name in models]
        jobs = -1 if len(data.y) <= MOST_ROWS_SIDE_BY_SIDE else 1
        found = run_all(self._held_out, variants, "Comparing", jobs, remote=True)
        held_out = dict(zip(variants, found, strict=True))
        ranked = sorted(variants, key=lambda variant: np.square(held_out[variant] - data.y).sum())
        best = ranked[0]
        forest = self._factory_for(
            Variant("random_forest", best.descriptors, self._given.transfer)
        )()
        forest.fit(data.points, data.y)
        return ComparisonResult(
            models=[
                {
                    "model": each.model,
                    "descriptors": each.descriptors,
                    **self._scores(held_out[each]),
                }
                for each in ranked
            ],
            transfer=self._transfer_methods(best, held_out[best]),
            importances=forest.importances() or {},
        )

    def _descriptor_sets(self) -> list[tuple[DescriptorSet, ...]]:
        tables: list[DescriptorSet] = []
        if self._data.points.schema.components:
            tables = ["periodic", "pymatgen"]
            if "oxides" in self._given.descriptors or self._given.oxides != DOWNLOADED:
                tables.append("oxides")
        return [
            ("fractions",),
            *(each for size in (1, 2, 3) for each in combinations(tables, size)),
        ]

    def _held_out(self, variant: Variant) -> Floats:
        data = self._data
        with reported_to(None):
            found = held_out_posterior(self._factory_for(variant), data.points, data.y, self._folds)
        return np.clip(found.mean, *data.value_range)

    def _scores(self, predicted: Floats) -> Scores:
        errors = errors_of(predicted, self._data.y)
        return Scores(r2=errors["r2"], mae=errors["mae"], rmse=errors["rmse"])

    def _transfer_methods(self, best: Variant, without: Floats) -> list[TransferScores]:
        transfer = self._given.transfer
        if not transfer:
            return []
        methods = get_args(TransferMethod)
        return [
            self._judged(method, best._replace(transfer=replace(transfer, method=method)), without)
            for method in track(methods, len(methods), "Comparing transfer methods")
        ]

    def _judged(self, method: str, variant: Variant, without: Floats) -> TransferScores:
        """A verdict needs a change of two standard errors, with each material as one unit."""
        predicted = self._held_out(variant)
        changes = np.abs(predicted - self._data.y) - np.abs(without - self._data.y)
        change = float(changes.mean())
        by_material = np.bincount(self._materials, changes - change)
        standard_error = float(np.linalg.norm(by_material) / len(changes))
        verdict: Literal["helps", "hurts", "no clear effect"] = "no clear effect"
        if abs(change) > 2 * standard_error:
            verdict = "hurts" if change > 0 else "helps"
        return {
            "method": method,
            "mae_change": change,
            "standard_error": standard_error,
            "verdict": verdict,
            **self._scores(predicted),
        }
