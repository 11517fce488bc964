"""The default model: several kinds of model, weighted by how well each predicts unseen results."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import partial
from typing import Any

import numpy as np

from catloop.agents.afe.model import AFEModel
from catloop.agents.afe.options import AFEOptions
from catloop.agents.calibration import FOLDS, folds_of, held_out_posterior
from catloop.agents.gp.model import GPModel, GPOptions
from catloop.agents.model import Arrays, Covariance, Model, ModelFactory, Posterior, restore
from catloop.agents.models.trees import TreesModel
from catloop.agents.models.warping import Warp
from catloop.arrays import Floats, Ints, under, within
from catloop.chemistry.elements import builtin_elements
from catloop.errors import SpecError, as_percentages
from catloop.points import Points, Schema
from catloop.progress import reported_to, track

MOST_GP_ROWS = 1_000
LEAST_WEIGHT = 0.03  # a member below it is not worth its time to predict with
RESULTS_A_POWER, HIGHEST_POWER = 10, 12  # how sharply weights follow the errors


class Member(StrEnum):
    """The blend's members.

    Frozen predictions are stored under these names, so they never change.
    """

    GP = "GP"
    TREES = "trees"
    ELEMENT_GP = "GP on element properties"
    ELEMENT_TREES = "trees on element properties"
    AFE = "AFE"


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
    """Extra trees on the warped results."""

    def fit(self, points: Points, y: Floats) -> None:
        self._warp = Warp.of(y)
        super().fit(points, self._warp(y))

    def predict(self, points: Points) -> Posterior:
        return self._warp.posterior(super().predict(points))

    def held_out(self) -> Posterior | None:
        found = super().held_out()
        return None if found is None else self._warp.posterior(found)


class BlendModel(Model):
    """A weighted mean of the members that suit the inputs. To add one, see `_factories`."""

    @dataclass(frozen=True)
    class Options:
        """[agent.afe] applies to the blend's own AFE member too."""

        afe: AFEOptions = field(default_factory=partial(AFEOptions, members=50))

    _member_predictions: Mapping[str, Floats] = {}
    _recalled: Arrays = {}

    def _factories(self, schema: Schema) -> dict[str, ModelFactory]:
        """Return, by name, what makes each member that can learn from these inputs."""
        kinds: dict[str, tuple[type[Model], Any]] = {
            Member.GP: (RankedGP, GPOptions(("fractions",), kernel="matern")),
            Member.TREES: (RankedTrees, TreesModel.Options()),
        }
        components = set(schema.components)
        are_elements = bool(components) and components <= set(builtin_elements().components)
        if are_elements:
            kinds[Member.ELEMENT_GP] = RankedGP, GPOptions(kernel="matern")
            kinds[Member.ELEMENT_TREES] = RankedTrees, TreesModel.Options(elements=True)
        if are_elements or (components and self.options.afe.table != "builtin"):
            kinds[Member.AFE] = AFEModel, self.options.afe
        return {
            str(name): partial(kind, options, self.seed, self.folder)
            for name, (kind, options) in kinds.items()
        }

    def check(self, schema: Schema) -> None:
        symbols = {name.casefold(): name for name in builtin_elements().components}
        for name in schema.components:
            meant = symbols.get(name.casefold(), name)
            if meant != name and not name.isupper():
                raise SpecError(f'there is no element "{name}". Did you mean "{meant}"?')
        for new_model in self._factories(schema).values():
            new_model().check(schema)

    @property
    def knows_chemistry(self) -> bool:  # type: ignore[override]
        """Whether some member can predict components that it never saw."""
        return any(member.knows_chemistry for member in self.members.values())

    def remember(self, member_predictions: Mapping[str, Floats]) -> None:
        self._member_predictions = member_predictions

    def save(self) -> Arrays:
        arrays: Arrays = {}
        for name, member in self.members.items():
            arrays[f"{name}.held_out"] = np.array(self._members_held_out[name])
            arrays |= under(member.save(), f"{name}.model.")
        return arrays

    def recall(self, arrays: Arrays) -> None:
        self._recalled = arrays

    def fit(self, points: Points, y: Floats) -> None:
        self._schema = points.schema
        self.members: dict[str, Model] = {}
        self._members_held_out: dict[str, Posterior] = {}
        folds = folds_of(points.groups(), FOLDS, self.seed)
        factories = self._factories(points.schema)
        for name, new_model in track(factories.items(), len(factories), "Fitting the models"):
            member = self.members[name] = new_model()
            if f"{name}.held_out" in self._recalled:
                restore(member, within(self._recalled, f"{name}.model."), points, y)
                self._members_held_out[name] = Posterior(*self._recalled[f"{name}.held_out"])
                continue
            with reported_to(None):
                member.fit(points, y)
                held_out = member.held_out() or held_out_posterior(new_model, points, y, folds)
            self._members_held_out[name] = held_out
        self._weigh(y, folds)

    def _weigh(self, y: Floats, folds: list[Ints]) -> None:
        """Set the weights by the members' errors, on held-out rows and on frozen predictions."""
        names = list(self.members)
        held_out = np.array([self._members_held_out[name] for name in names])
        nothing = np.full(len(y), np.nan)
        frozen = np.array([self._member_predictions.get(name, nothing) for name in names])
        frozen[:, np.isnan(frozen).any(axis=0)] = np.nan  # members are compared on the same rows
        errors = np.abs([held_out[:, 0] - y, frozen - y])
        self.errors = dict(zip(names, errors[0].mean(axis=1).tolist(), strict=True))
        self.weights = dict(zip(names, _weights(errors).tolist(), strict=True))
        # A row's held-out prediction must not use weights that its own error helped to set.
        weights_by_row = np.empty((len(names), len(y)))
        for fold in folds:
            weights_by_row[:, fold] = _weights(np.delete(errors, fold, axis=2))[:, None]
        self._held_out = _mixture(held_out, weights_by_row)

    def held_out(self) -> Posterior:
        return self._held_out

    def _posteriors(self, points: Points, names: list[str]) -> Floats:
        """Return these members' means and spreads, shape (members, 2, rows).

        Members that know no chemistry are shown only the components that they were fitted on.
        """
        fitted_amounts = points.amounts[:, : len(self._schema.components)]
        as_fitted = replace(points, schema=self._schema, amounts=fitted_amounts)
        members = [self.members[name] for name in names]
        return np.array(
            [member.predict(points if member.knows_chemistry else as_fitted) for member in members]
        )

    def member_means(self, points: Points) -> dict[str, Floats]:
        names = list(self.members)
        return dict(zip(names, self._posteriors(points, names)[:, 0], strict=True))

    def predict(self, points: Points) -> Posterior:
        """A row with a new component is left to the members that know chemistry, equally."""
        has_new_component = points.amounts[:, len(self._schema.components) :].any(axis=1)
        names = [name for name, weight in self.weights.items() if weight or has_new_component.any()]
        weights = [
            np.where(has_new_component, self.members[name].knows_chemistry, self.weights[name])
            for name in names
        ]
        return _mixture(self._posteriors(points, names), np.array(weights))

    def _weightiest(self, *names: Member) -> Model:
        present = [name for name in names if name in self.members]
        return self.members[max(present, key=self.weights.__getitem__)]

    def embed(self, points: Points) -> Floats:
        if Member.AFE in self.members:
            return self.members[Member.AFE].embed(points)
        return self._weightiest(Member.TREES, Member.ELEMENT_TREES).embed(points)

    def covariance(self, points: Points) -> Covariance | None:
        return self._weightiest(Member.GP, Member.ELEMENT_GP).covariance(points)

    def importances(self) -> dict[str, float] | None:
        return self._weightiest(Member.TREES, Member.ELEMENT_TREES).importances()

    def member_weights(self) -> dict[str, float]:
        ranked = sorted(self.weights.items(), key=lambda item: -item[1])
        return {name: weight for name, weight in ranked if weight}

    def describe(self) -> str:
        lines = [f"A blend that relies on {as_percentages(self.member_weights())}."]
        if Member.AFE in self.members:
            lines.append(f"AFE: {self.members[Member.AFE].describe()}")
        return "\n".join(lines)


def _weights(errors: Floats) -> Floats:
    """Weigh members by errors of shape (kinds, members, rows). Few rows give near-equal weights."""
    mean = np.nanmean(errors, axis=(0, 2)) + 1e-12
    weights = (mean.min() / mean) ** min(errors.shape[2] / RESULTS_A_POWER, HIGHEST_POWER)
    weights[weights < LEAST_WEIGHT * weights.sum()] = 0
    return weights / weights.sum()


def _mixture(posteriors: Floats, weights: Floats) -> Posterior:
    """Mix posteriors of shape (members, 2, rows) by weights of shape (members, rows)."""
    means = posteriors[:, 0]
    mean = np.average(means, axis=0, weights=weights)
    variances = posteriors[:, 1] ** 2 + (means - mean) ** 2
    return Posterior(mean, np.sqrt(np.average(variances, axis=0, weights=weights)))
