"""The default model: several kinds of model, weighted by how well each predicts unseen results."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from catloop.agents.afe.model import AFEModel
from catloop.agents.afe.options import AFEOptions
from catloop.agents.calibration import FOLDS, folds_of, held_out_posterior
from catloop.agents.gp.model import GPModel, GPOptions
from catloop.agents.model import Arrays, Covariance, HoldsOut, Model, Posterior, restored, saved
from catloop.agents.models.trees import TreesModel
from catloop.agents.models.warping import Warp
from catloop.arrays import Floats, Ints, under, within
from catloop.chemistry.elements import builtin_elements
from catloop.errors import SpecError
from catloop.points import Points, Schema
from catloop.progress import reported_to, track

MOST_GP_ROWS = 1_000
LEAST_WEIGHT = 0.03  # a member below it is not worth its time to predict with
RESULTS_A_POWER, HIGHEST_POWER = 10, 12  # how sharply weights follow the errors


class RankedGP(GPModel):
    """A quick, robust member: a loose fit to the warped results, and to a sample of many."""

    tolerance = 1e-4

    def fit(self, points: Points, y: Floats) -> None:
        rows = np.sort(np.random.default_rng(self.seed).permutation(len(y))[:MOST_GP_ROWS])
        self._warp = Warp.of(y)
        super().fit(points[rows], self._warp(y[rows]))

    def predict(self, points: Points) -> Posterior:
        return self._warp.posterior(super().predict(points))


class RankedTrees(TreesModel):
    def fit(self, points: Points, y: Floats) -> None:
        self._warp = Warp.of(y)
        super().fit(points, self._warp(y))

    def predict(self, points: Points) -> Posterior:
        return self._warp.posterior(super().predict(points))

    def held_out(self) -> Posterior | None:
        found = super().held_out()
        return found and self._warp.posterior(found)


class BlendModel(Model):
    @dataclass(frozen=True)
    class Options:
        afe: AFEOptions = field(default_factory=partial(AFEOptions, members=50))

    _frozen: Mapping[str, Floats] = {}
    _recalled: Mapping[str, Floats] = {}

    def _recipes(self, schema: Schema) -> dict[str, Callable[[], Model]]:
        kinds: dict[str, tuple[type[Model], Any]] = {
            "GP": (RankedGP, GPOptions(("fractions",), kernel="matern")),
            "trees": (RankedTrees, TreesModel.Options()),
        }
        are_elements = schema.components and set(schema.components) <= set(
            builtin_elements().components
        )
        if are_elements:
            kinds["GP on element properties"] = RankedGP, GPOptions(kernel="matern")
            kinds["trees on element properties"] = RankedTrees, TreesModel.Options(elements=True)
        if are_elements or (schema.components and self.options.afe.table != "builtin"):
            kinds["AFE"] = AFEModel, self.options.afe
        return {
            name: partial(kind, options, self.seed, self.folder)
            for name, (kind, options) in kinds.items()
        }

    def check(self, schema: Schema) -> None:
        symbols = {name.casefold(): name for name in builtin_elements().components}
        for name in schema.components:
            if symbols.get(name.casefold(), name) != name and not name.isupper():
                raise SpecError(
                    f'there is no element "{name}". Did you mean "{symbols[name.casefold()]}"?'
                )
        for new_model in self._recipes(schema).values():
            new_model().check(schema)

    @property
    def knows_chemistry(self) -> bool:  # type: ignore[override]
        return any(member.knows_chemistry for member in self.members.values())

    def remember(self, frozen: Mapping[str, Floats]) -> None:
        self._frozen = frozen

    def save(self) -> Arrays:
        arrays: Arrays = {"votes": self._held_out_votes}
        for number, member in enumerate(self.members.values()):
            arrays |= under(saved(member), f"{number}.")
        return arrays

    def recall(self, arrays: Arrays) -> None:
        self._recalled = arrays

    def fit(self, points: Points, y: Floats) -> None:
        self._schema, folds = points.schema, folds_of(points.groups(), FOLDS, self.seed)
        if self._recalled:
            self._held_out_votes = self._recalled["votes"]
            self.members = {
                name: restored(new_model(), within(self._recalled, f"{number}."), points, y)
                for number, (name, new_model) in enumerate(self._recipes(points.schema).items())
            }
        else:
            self._held_out_votes = self._fit_members(points, y, folds)
        self._weigh(y, folds)

    def _fit_members(self, points: Points, y: Floats, folds: list[Ints]) -> Floats:
        """Returns their held-out predictions: members by mean and spread by rows."""
        recipes, self.members, held_out = self._recipes(points.schema), {}, []
        for name, new_model in track(recipes.items(), len(recipes), "Fitting the models"):
            with reported_to(None):
                member = self.members[name] = new_model()
                member.fit(points, y)
                own = member.held_out() if isinstance(member, HoldsOut) else None
                held_out.append(own or held_out_posterior(new_model, points, y, folds))
        return np.array(held_out)

    def _weigh(self, y: Floats, folds: list[Ints]) -> None:
        votes, names = self._held_out_votes, list(self.members)
        frozen = np.array([self._frozen.get(name, np.full(len(y), np.nan)) for name in names])
        errors = np.abs(
            [votes[:, 0] - y, np.where(np.isnan(frozen).any(axis=0), np.nan, frozen) - y]
        )
        self.errors = dict(zip(names, errors[0].mean(axis=1).tolist(), strict=True))
        self.weights = dict(zip(names, _weights(errors).tolist(), strict=True))
        # A row's held-out prediction must not use weights that its own error helped to set.
        weights = np.empty(votes[:, 0].shape)
        for fold in folds:
            weights[:, fold] = _weights(np.delete(errors, fold, axis=2))[:, None]
        self._held_out = _mixture(votes, weights)

    def held_out(self) -> Posterior:
        return self._held_out

    def _votes(self, points: Points, names: list[str]) -> Floats:
        """Members that know no chemistry are shown only the components that they were fitted on."""
        known = replace(
            points, schema=self._schema, amounts=points.amounts[:, : len(self._schema.components)]
        )
        members = [self.members[name] for name in names]
        return np.array([x.predict(points if x.knows_chemistry else known) for x in members])

    def member_means(self, points: Points) -> dict[str, Floats]:
        return dict(zip(self.members, self._votes(points, list(self.members))[:, 0], strict=True))

    def predict(self, points: Points) -> Posterior:
        is_new = points.amounts[:, len(self._schema.components) :].any(axis=1)
        names = [name for name, weight in self.weights.items() if weight or is_new.any()]
        weights = [
            np.where(is_new, self.members[x].knows_chemistry, self.weights[x]) for x in names
        ]
        return _mixture(self._votes(points, names), np.array(weights))

    def _leading(self, kind: type[Model]) -> Any:
        names = [name for name, member in self.members.items() if isinstance(member, kind)]
        return self.members[max(names, key=self.weights.__getitem__)]

    def embed(self, points: Points) -> Floats:
        return self._leading(AFEModel if "AFE" in self.members else TreesModel).embed(points)

    def covariance(self, points: Points) -> Covariance:
        return self._leading(GPModel).covariance(points)

    def importances(self) -> dict[str, float]:
        return self._leading(TreesModel).importances()

    def reliance(self) -> str:
        ranked = sorted(self.weights.items(), key=lambda item: -item[1])
        return ", ".join(f"{name} {weight:.0%}" for name, weight in ranked if weight)

    def describe(self) -> str:
        formula = f"\nAFE: {self.members['AFE'].describe()}" if "AFE" in self.members else ""
        return f"A blend that relies on {self.reliance()}.{formula}"


def _weights(errors: Floats) -> Floats:
    """From held-out and frozen errors, by members by rows. Few results give near-equal weights."""
    mean = np.nanmean(errors, axis=(0, 2)) + 1e-12
    weights = (mean.min() / mean) ** min(errors.shape[2] / RESULTS_A_POWER, HIGHEST_POWER)
    weights[weights < LEAST_WEIGHT * weights.sum()] = 0
    return weights / weights.sum()


def _mixture(votes: Floats, weights: Floats) -> Posterior:
    means, spreads = votes[:, 0], votes[:, 1]
    mean = np.average(means, axis=0, weights=weights)
    return Posterior(
        mean, np.sqrt(np.average(spreads**2 + (means - mean) ** 2, axis=0, weights=weights))
    )
