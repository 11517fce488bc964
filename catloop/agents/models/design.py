"""The design matrix: the standardised columns that descriptor models learn from."""

from dataclasses import dataclass

import numpy as np

from catloop.agents.model import Model, Posterior
from catloop.agents.models.transfer import Source, Transfer, Transformer, transformer_for
from catloop.arrays import Floats, Ints
from catloop.chemistry.descriptors import DOWNLOADED, Descriptors, DescriptorSet
from catloop.errors import SpecError
from catloop.points import Points, Schema
from catloop.scaling import column_means, imputed

SOURCE_GROUP = -1  # in `Design.groups`, for the rows of a table that is transferred from
LEAST_LOADING_RANGE = 0.05  # of the highest total amount, for the total to become a column


@dataclass(frozen=True)
class DesignOptions:
    """The settings that all descriptor models share."""

    descriptors: tuple[DescriptorSet, ...] = ("periodic", "pymatgen")
    oxides: str = DOWNLOADED  # or the file that holds the "oxides" set
    transfer: Transfer | None = None

    def __post_init__(self) -> None:
        if not self.descriptors:
            raise SpecError('descriptors needs at least one set, such as "fractions".')


class Design:
    """Standardised training data, and the same transformation for new candidates.

    The columns are those of the material, then those of the conditions. The material's are its
    descriptors as the transformer gives them, its total loading if that varies, and any columns
    that the transformer adds. An unknown condition counts as its mean in the training rows.
    """

    matrix: Floats  # (rows, columns): the campaign's rows, then any source rows
    results: Floats  # (rows,)
    groups: Ints  # (rows,): the same number for the rows of one material, or SOURCE_GROUP
    spans: Floats  # (columns,): how far each standardised column can range
    names: list[str]  # of the columns

    def __init__(
        self, descriptors: Descriptors, transformer: Transformer, points: Points, y: Floats
    ) -> None:
        self.descriptors = descriptors
        self._transformer = transformer
        loadings = points.amounts.sum(axis=1)
        self._has_loading = bool(np.ptp(loadings) > LEAST_LOADING_RANGE * loadings.max())
        condition_names, conditions = points.encoded_conditions()
        self._condition_means = column_means(conditions)

        materials = self._unscaled_materials(points)
        rows = np.hstack([materials, imputed(conditions, self._condition_means)])
        self.matrix, self.results, scaling, self._result_scaling = transformer.training_set(rows, y)
        self._material_scaling = scaling.of_columns(slice(materials.shape[1]))
        self._condition_scaling = scaling.of_columns(slice(materials.shape[1], None))

        source_groups = np.full(len(self.results) - len(y), SOURCE_GROUP)
        self.groups = np.r_[points.materials(), source_groups]
        self.spans = self._spans(points.schema)
        self.names = [
            *transformer.column_names(descriptors.names),
            *self._added_columns(points[:1], descriptors(points[:1])),
            *condition_names,
        ]

    def __call__(self, points: Points) -> Floats:
        """Return the standardised columns of new candidates, shape (rows, columns)."""
        return np.hstack([self.materials(points), self.conditions(points)])

    def materials(self, points: Points) -> Floats:
        """Return the columns that depend on the composition, shape (rows, those columns)."""
        return self._material_scaling(self._unscaled_materials(points))

    def conditions(self, points: Points) -> Floats:
        """Return the columns that depend on the conditions, shape (rows, those columns)."""
        _, values = points.encoded_conditions()
        return self._condition_scaling(imputed(values, self._condition_means))

    def in_units(self, standardised: Posterior) -> Posterior:
        """Turn a prediction of `results` into one in the objective's unit."""
        scaling = self._result_scaling
        return Posterior(scaling.undone(standardised.mean), standardised.spread * scaling.scale)

    def _unscaled_materials(self, points: Points) -> Floats:
        descriptors = self.descriptors(points)
        columns = self._transformer.columns(descriptors)
        added = self._added_columns(points, descriptors)
        return np.column_stack([columns, *added.values()]) if added else columns

    def _added_columns(self, points: Points, descriptors: Floats) -> dict[str, Floats]:
        loading = {"loading": points.amounts.sum(axis=1)} if self._has_loading else {}
        return loading | self._transformer.added_columns(descriptors)

    def _spans(self, schema: Schema) -> Floats:
        """An untried mixture can reach as far as the pure components, beyond the training rows."""
        spans = np.ptp(self.matrix, axis=0)
        if schema.components:
            of_pure = np.ptp(self.descriptors.of_components(schema.components), axis=0)
            ranges = self._transformer.column_ranges(of_pure)
            columns = slice(len(ranges))
            scaled_ranges = ranges / self._material_scaling.scale[columns]
            spans[columns] = np.maximum(spans[columns], scaled_ranges)
        return np.where(spans > 1e-9, spans, 1.0)


class DescriptorModel(Model):
    """Base of the models that learn from a `Design`."""

    Options = DesignOptions  # type: ignore[assignment]

    @property
    def knows_chemistry(self) -> bool:  # type: ignore[override]
        return "fractions" not in self.options.descriptors

    def check(self, schema: Schema) -> None:
        options = self.options
        if options.transfer and not schema.components:
            raise SpecError("transfer needs a space of compositions.")
        sets = options.descriptors
        if options.oxides == DOWNLOADED:  # checking the settings must not need the network
            sets = [name for name in sets if name != "oxides"]
        descriptors = Descriptors.load(sets, options.oxides, schema.components, self.folder)
        descriptors.of_components(schema.components)  # raises for a component that a table lacks

    def new_design(self, points: Points, y: Floats) -> Design:
        """Build the design that the options ask for, from results `y` of shape (rows,)."""
        options = self.options
        components = points.schema.components
        descriptors = Descriptors.load(options.descriptors, options.oxides, components, self.folder)
        transformer = Transformer()
        if options.transfer:
            assert self.source is not None
            source = Source.read(self.source, options.transfer.file, descriptors, components)
            transformer = transformer_for(options.transfer.method, source, descriptors(points))
        return Design(descriptors, transformer, points, y)
