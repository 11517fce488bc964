"""What the descriptor models see: a scaled matrix, with what is transferred from a source task."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from catloop.agents.model import Model, Posterior, SourceReader
from catloop.arrays import Floats, Ints
from catloop.chemistry.descriptors import DOWNLOADED, Descriptors, DescriptorSet
from catloop.errors import DataError, SpecError
from catloop.points import Points, Schema

if TYPE_CHECKING:
    from catloop.agents.gp.process import GaussianProcess

MOST_SOURCE_ROWS = 500
TransferMethod = Literal["feature", "scale-after", "scale-before"]


@dataclass(frozen=True)
class Transfer:
    file: str
    property: str
    formula: str | None = None  # its column, if the file has no element columns
    method: TransferMethod = "feature"


@dataclass(frozen=True)
class DesignOptions:
    descriptors: tuple[DescriptorSet, ...] = ("periodic", "pymatgen")
    oxides: str = DOWNLOADED
    transfer: Transfer | None = None

    def __post_init__(self) -> None:
        if not self.descriptors:
            raise SpecError('descriptors needs at least one set, such as "fractions".')


class Scaling(NamedTuple):
    centre: Floats
    scale: Floats

    @classmethod
    def of(cls, values: Floats) -> "Scaling":
        known = np.ma.masked_invalid(values)
        centre, scale = np.ma.filled(known.mean(axis=0), 0), np.ma.filled(known.std(axis=0), 0)
        return cls(centre, np.where(scale > 1e-9 * np.abs(centre), scale, 1.0))

    def __call__(self, values: Floats) -> Floats:
        return (values - self.centre) / self.scale


@dataclass
class Design:
    """Columns are those of the material, then those of the conditions, all autoscaled.

    With domain adaptation a row is [x, x, 0, conditions], and a source row [x, 0, x, 0].
    """

    options: DesignOptions
    folder: Path
    source: SourceReader | None
    points: Points
    y: Floats
    matrix: Floats = field(init=False)  # the training rows, then any source rows
    results: Floats = field(init=False)
    groups: Ints = field(init=False)  # rows of one material
    spans: Floats = field(init=False)  # how far each column can range
    names: list[str] = field(init=False)
    _source_model: "GaussianProcess | None" = None

    def __post_init__(self) -> None:
        options, points = self.options, self.points
        self.descriptors = Descriptors.load(
            options.descriptors, options.oxides, points.schema.components, self.folder
        )
        totals = points.amounts.sum(axis=1)
        self._has_loading = bool(np.ptp(totals) > 0.05 * totals.max())
        method = options.transfer.method if options.transfer else None
        self._is_adapted = method in ("scale-after", "scale-before")
        x, names = self.descriptors(points), self.descriptors.names
        pure = self.descriptors.of_components(points.schema.components)
        reach = np.ptp(pure, axis=0) if len(pure) else np.empty(0)
        source_x, source_y = self._source_rows() if method else (x[:0], self.y[:0])
        if method == "feature":
            self._source_model = _source_model(source_x, source_y)
        if not self._is_adapted:
            source_x, source_y = x[:0], self.y[:0]

        condition_names, conditions = points.encoded_conditions()
        before = method == "scale-before"
        self._x_before = Scaling.of(x) if before else Scaling(np.zeros(1), np.ones(1))
        self._fill = Scaling.of(conditions).centre
        own = np.hstack(
            [self._unscaled(points), np.where(np.isnan(conditions), self._fill, conditions)]
        )
        self._split = own.shape[1] - len(condition_names)
        # Scaled beforehand, a source row's zeros stand for the mean of what it lacks.
        theirs = np.tile(own.mean(axis=0) * before, (len(source_y), 1))
        if self._is_adapted:
            source_x = Scaling.of(source_x)(source_x) if before else source_x
            theirs[:, : 3 * len(names)] = np.hstack([source_x, 0 * source_x, source_x])
            names = [
                f"{name} ({part})" for part in ("shared", "target", "source") for name in names
            ]
            reach = np.tile(reach / self._x_before.scale, 3)
        self._columns = Scaling.of(own if before else np.vstack([own, theirs]))
        self.matrix = self._columns(np.vstack([own, theirs]))
        self._y = Scaling.of(self.y if before else np.r_[self.y, source_y])
        self.results = np.r_[
            self._y(self.y), (Scaling.of(source_y) if before else self._y)(source_y)
        ]
        self.groups = np.r_[points.materials(), np.full(len(source_y), -1)]
        reach = np.pad(reach, (0, own.shape[1] - len(reach))) / self._columns.scale
        spans = np.maximum(np.ptp(self.matrix, axis=0), reach)
        self.spans = np.where(spans > 1e-9, spans, 1.0)
        extras = ["loading"] * self._has_loading + ["predicted source value"] * (
            method == "feature"
        )
        self.names = [*names, *extras, *condition_names]

    def _source_rows(self) -> tuple[Floats, Floats]:
        """One row a material. Of many, those with most of the campaign's elements."""
        assert self.source and self.options.transfer
        points, values = self.source()
        components = np.array(points.schema.components)
        covered = self.descriptors.covers(points.schema.components)
        usable = ~points.amounts[:, ~covered].any(axis=1)
        if usable.sum() < 5:
            raise DataError(
                self.options.transfer.file,
                "has fewer than 5 materials with descriptors and a value.",
            )
        points = Points(
            Schema.of(tuple(components[covered])),
            points.amounts[usable][:, covered],
            points.conditions[usable],
        )
        groups = points.groups()
        values = np.bincount(groups, values[usable]) / np.bincount(groups)
        points = points[np.unique(groups, return_index=True)[1]]
        foreign = points.amounts[
            :, ~np.isin(points.schema.components, self.points.schema.components)
        ].sum(axis=1)
        rows = np.lexsort((points.keys(), foreign.round(6)))[:MOST_SOURCE_ROWS]
        return self.descriptors(points[rows]), values[rows]

    def _unscaled(self, points: Points) -> Floats:
        raw = self.descriptors(points)
        x = self._x_before(raw) if self._is_adapted else raw
        parts = [x, x, np.zeros_like(x)] if self._is_adapted else [x]
        if self._has_loading:
            parts.append(points.amounts.sum(axis=1, keepdims=True))
        if self._source_model:
            parts.append(self._source_model.mean(raw)[:, None])
        return np.hstack(parts) if len(parts) > 1 else x

    def materials(self, points: Points) -> Floats:
        return Scaling(*(part[: self._split] for part in self._columns))(self._unscaled(points))

    def conditions(self, points: Points) -> Floats:
        values = points.encoded_conditions()[1]
        scaling = Scaling(*(part[self._split :] for part in self._columns))
        return scaling(np.where(np.isnan(values), self._fill, values))

    def __call__(self, points: Points) -> Floats:
        return np.hstack([self.materials(points), self.conditions(points)])

    def in_units(self, scaled: Posterior) -> Posterior:
        return Posterior(
            scaled.mean * self._y.scale + self._y.centre, scaled.spread * self._y.scale
        )


_source_models: dict[bytes, "GaussianProcess"] = {}


def _source_model(x: Floats, y: Floats) -> "GaussianProcess":
    """The same in every fold, so the last one is kept."""
    from catloop.agents.gp.process import GaussianProcess

    key = x.tobytes() + y.tobytes()
    if not (model := _source_models.get(key)):
        spans = np.ptp(x, axis=0)
        model = GaussianProcess.fit(x, Scaling.of(y)(y), np.where(spans > 0, spans, 1))
        _source_models.clear()
        _source_models[key] = model
    return model


class DescriptorModel(Model):
    """A model of the matrix that a `Design` makes."""

    Options = DesignOptions  # type: ignore[assignment]

    @property
    def knows_chemistry(self) -> bool:  # type: ignore[override]
        return "fractions" not in self.options.descriptors

    def check(self, schema: Schema) -> None:
        options = self.options
        if options.transfer and not schema.components:
            raise SpecError("transfer needs a space of compositions.")
        local = [x for x in options.descriptors if x != "oxides" or options.oxides != DOWNLOADED]
        Descriptors.load(local, options.oxides, schema.components, self.folder).of_components(
            schema.components
        )

    def _new_design(self, points: Points, y: Floats) -> Design:
        return Design(self.options, self.folder, self.source, points, y)
