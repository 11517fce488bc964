"""Transfer learning from a table of a related property: one small transformer for each method.

A campaign's own results are the *target*, and the other table is the *source*. Each transformer
says which columns describe a material, and which rows a model is trained on.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from catloop.agents.model import SourceReader
from catloop.arrays import Floats
from catloop.chemistry.descriptors import Descriptors
from catloop.errors import DataError
from catloop.points import Points, Schema
from catloop.scaling import Scaling

if TYPE_CHECKING:
    from catloop.agents.gp.process import GaussianProcess

FEWEST_SOURCE_ROWS = 5
MOST_SOURCE_ROWS = 500
TransferMethod = Literal["feature", "scale-after", "scale-before"]


@dataclass(frozen=True)
class Transfer:
    """The `transfer` setting: which table to learn from, and by which method."""

    file: str
    property: str  # the heading of the values to learn from
    formula: str | None = None  # the heading of the formulas, if the file has no element columns
    method: TransferMethod = "feature"


class Source(NamedTuple):
    """The source table, with one row for each material."""

    descriptors: Floats  # (materials, descriptors)
    values: Floats  # (materials,), in the source property's unit

    @classmethod
    def read(
        cls, reader: SourceReader, file: str, descriptors: Descriptors, components: Sequence[str]
    ) -> "Source":
        """Average each material's rows. Of many, keep those made most of `components`."""
        points, values = reader()
        listed = np.array(points.schema.components)
        is_covered = descriptors.covers(points.schema.components)
        is_usable = ~points.amounts[:, ~is_covered].any(axis=1)
        if is_usable.sum() < FEWEST_SOURCE_ROWS:
            raise DataError(
                file, f"has fewer than {FEWEST_SOURCE_ROWS} materials with descriptors and a value."
            )
        usable = Points(
            Schema.of(tuple(listed[is_covered])),
            points.amounts[is_usable][:, is_covered],
            points.conditions[is_usable],
        )
        materials, means = usable.averaged(values[is_usable])
        is_foreign = ~np.isin(materials.schema.components, components)
        foreign_amounts = materials.amounts[:, is_foreign].sum(axis=1)
        # The hashes break ties, so that the order of the file does not matter.
        rows = np.lexsort((materials.keys(), foreign_amounts.round(6)))[:MOST_SOURCE_ROWS]
        return cls(descriptors(materials[rows]), means[rows])


class TrainingSet(NamedTuple):
    """Standardised rows to fit a model to: the target's first, then any of the source's."""

    matrix: Floats  # (rows, columns)
    results: Floats  # (rows,)
    column_scaling: Scaling  # to apply to new target rows
    result_scaling: Scaling  # to undo on their predictions

    @classmethod
    def of(cls, rows: Floats, results: Floats) -> "TrainingSet":
        """Standardise each column, and the results."""
        column_scaling = Scaling.standard(rows)
        result_scaling = Scaling.standard(results)
        return cls(column_scaling(rows), result_scaling(results), column_scaling, result_scaling)


class Transformer:
    """Turns descriptors into a model's columns. This base class transfers nothing."""

    def columns(self, descriptors: Floats) -> Floats:
        """Return what stands for descriptors of shape (rows, descriptors) in a target row."""
        return descriptors

    def column_names(self, descriptor_names: list[str]) -> list[str]:
        """Name each of `columns`."""
        return descriptor_names

    def column_ranges(self, descriptor_ranges: Floats) -> Floats:
        """Return how far each of `columns` can range, from how far each descriptor can."""
        return descriptor_ranges

    def added_columns(self, descriptors: Floats) -> dict[str, Floats]:
        """Return further columns by name, each of shape (rows,)."""
        return {}

    def training_set(self, target_rows: Floats, y: Floats) -> TrainingSet:
        """Standardise whole target rows, which begin with `columns`, and add any source rows."""
        return TrainingSet.of(target_rows, y)


class SourceAsFeature(Transformer):
    """`feature`: a Gaussian process's prediction of the source property is one more column."""

    def __init__(self, source: Source) -> None:
        self._process = _process_of(source)

    def added_columns(self, descriptors: Floats) -> dict[str, Floats]:
        return {"predicted source value": self._process.mean(descriptors)}


class ScaleAfter(Transformer):
    """`scale-after`: train on both tables by domain adaptation, and standardise them together.

    Descriptors d become [d, d, 0] in a target row and [d, 0, d] in a source row, so that a model
    can tell what the tables share from what is each one's own.
    """

    DOMAINS = ("shared", "target", "source")

    def __init__(self, source: Source) -> None:
        self._source = source

    def columns(self, descriptors: Floats) -> Floats:
        return np.hstack([descriptors, descriptors, np.zeros_like(descriptors)])

    def column_names(self, descriptor_names: list[str]) -> list[str]:
        return [f"{name} ({domain})" for domain in self.DOMAINS for name in descriptor_names]

    def column_ranges(self, descriptor_ranges: Floats) -> Floats:
        return np.tile(descriptor_ranges, len(self.DOMAINS))

    def training_set(self, target_rows: Floats, y: Floats) -> TrainingSet:
        source_rows = self._source_rows(filling=np.zeros(target_rows.shape[1]))
        return TrainingSet.of(np.vstack([target_rows, source_rows]), np.r_[y, self._source.values])

    def _source_rows(self, filling: Floats) -> Floats:
        """`filling` is a whole row. It gives the columns that the source lacks, as conditions."""
        descriptors = self._source.descriptors
        adapted = np.hstack([descriptors, np.zeros_like(descriptors), descriptors])
        rows = np.tile(filling, (len(descriptors), 1))
        rows[:, : adapted.shape[1]] = adapted
        return rows


class ScaleBefore(ScaleAfter):
    """`scale-before`: the same adaptation, of tables that were each standardised on their own."""

    def __init__(self, source: Source, target_descriptors: Floats) -> None:
        standardised = TrainingSet.of(source.descriptors, source.values)
        super().__init__(Source(standardised.matrix, standardised.results))
        self._target_scaling = Scaling.standard(target_descriptors)

    def columns(self, descriptors: Floats) -> Floats:
        return super().columns(self._target_scaling(descriptors))

    def column_ranges(self, descriptor_ranges: Floats) -> Floats:
        return super().column_ranges(descriptor_ranges / self._target_scaling.scale)

    def training_set(self, target_rows: Floats, y: Floats) -> TrainingSet:
        # `columns` are standardised already. Doing so again would take the rounding errors of a
        # constant descriptor for its spread, and blow up the source's values of it.
        done = len(self.DOMAINS) * self._source.descriptors.shape[1]
        rest = Scaling.standard(target_rows[:, done:])
        column_scaling = Scaling(
            np.r_[np.zeros(done), rest.centre], np.r_[np.ones(done), rest.scale]
        )
        result_scaling = Scaling.standard(y)
        # What the source lacks is set to the target's mean, which is 0 once standardised.
        source_rows = self._source_rows(filling=column_scaling.centre)
        return TrainingSet(
            matrix=column_scaling(np.vstack([target_rows, source_rows])),
            results=np.r_[result_scaling(y), self._source.values],
            column_scaling=column_scaling,
            result_scaling=result_scaling,
        )


def transformer_for(
    method: TransferMethod, source: Source, target_descriptors: Floats
) -> Transformer:
    """Fit a method's transformer. `target_descriptors` has the shape (results, descriptors)."""
    match method:
        case "feature":
            return SourceAsFeature(source)
        case "scale-after":
            return ScaleAfter(source)
        case "scale-before":
            return ScaleBefore(source, target_descriptors)


_last_process: dict[bytes, "GaussianProcess"] = {}


def _process_of(source: Source) -> "GaussianProcess":
    """The source is the same in every fold of a cross-validation, so the last fit is kept."""
    from catloop.agents.gp.process import GaussianProcess  # imports PyTorch

    key = source.descriptors.tobytes() + source.values.tobytes()
    process = _last_process.get(key)
    if process is None:
        standardised = Scaling.standard(source.values)(source.values)
        spans = Scaling.unit_range(source.descriptors).scale
        process = GaussianProcess.fit(source.descriptors, standardised, spans)
        _last_process.clear()
        _last_process[key] = process
    return process
