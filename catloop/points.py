"""Candidates as arrays: what a model sees."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from catloop.arrays import Bools, Floats, Ints
from catloop.atomistic.structure import Structure
from catloop.errors import StateError
from catloop.spaces.candidate import Candidate
from catloop.spaces.parameters.composition import Composition
from catloop.spaces.parameters.parameter import Condition
from catloop.spaces.parameters.structure import StructureChoice


@dataclass(frozen=True)
class Schema:
    """The declared parameters behind the columns of `Points`. Conditions go by name, in order."""

    composition: Composition = field(default_factory=Composition)
    conditions: Mapping[str, Condition] = field(default_factory=dict)
    has_structures: bool = False

    @classmethod
    def of(cls, components: Iterable[str] = (), *conditions: Condition) -> "Schema":
        """Make a schema for data that belongs to no space, with amounts in no stated unit."""
        return cls(Composition(tuple(components)), {each.name: each for each in conditions})

    @property
    def components(self) -> tuple[str, ...]:
        """The name of each column of amounts. Most often these are element symbols."""
        return self.composition.components

    @property
    def names(self) -> list[str]:
        """The components, then the conditions."""
        return [*self.components, *self.conditions]

    @property
    def feature_names(self) -> list[str]:
        """The name of each column of `Points.plain`."""
        of_conditions = (name for each in self.conditions.values() for name in each.feature_names)
        return [*self.components, *of_conditions]

    def widened(self, candidates: Sequence[Candidate]) -> "Schema":
        """Return a schema that also has the components and levels that these candidates add."""
        conditions = {name: each.widened(candidates) for name, each in self.conditions.items()}
        return Schema(self.composition.widened(candidates), conditions, self.has_structures)

    def covers(self, candidate: Candidate) -> bool:
        """Say whether the candidate can be encoded with no component or level left out."""
        return self.composition.covers(candidate) and not any(
            condition.unknown_to_models([candidate]) for condition in self.conditions.values()
        )

    def show(self, candidate: Candidate) -> str:
        """Write a candidate for people, with the unit of each input that has one."""
        if candidate.structure:
            return str(candidate)
        parts = [self.composition.show(candidate.composition)] if candidate.composition else []
        for name, value in candidate.conditions.items():
            condition = self.conditions.get(name)
            parts.append(f"{name}={condition.show(value) if condition else value}")
        return ", ".join(parts) or "blank"


@dataclass(frozen=True)
class Points:
    """Candidates as arrays, one a row.

    `amounts` has the shape (rows, components), on the space's basis. `conditions` has the shape
    (rows, conditions): a number in its declared unit, the index of a level, or NaN if unknown.
    """

    schema: Schema
    amounts: Floats
    conditions: Floats
    with_structures: NDArray[np.object_] | None = None  # the candidates, where those are structures

    @classmethod
    def of(cls, candidates: Sequence[Candidate], schema: Schema) -> "Points":
        """Encode candidates. What the schema lacks is left out, so widen it first to keep all."""
        conditions = np.empty((len(candidates), len(schema.conditions)))
        for column, condition in enumerate(schema.conditions.values()):
            conditions[:, column] = condition.encode(candidates)
        whole = StructureChoice.encode(candidates) if schema.has_structures else None
        return cls(schema, schema.composition.encode(candidates), conditions, whole)

    @classmethod
    def joined(cls, parts: Sequence["Points"]) -> "Points":
        """Stack points that share a schema."""
        whole = [part.with_structures for part in parts if part.with_structures is not None]
        return cls(
            parts[0].schema,
            np.concatenate([part.amounts for part in parts]),
            np.concatenate([part.conditions for part in parts]),
            np.concatenate(whole) if whole else None,
        )

    def __len__(self) -> int:
        return len(self.amounts)

    def __getitem__(self, rows: slice | Ints | Bools | list[int]) -> "Points":
        whole = None if self.with_structures is None else self.with_structures[rows]
        return Points(self.schema, self.amounts[rows], self.conditions[rows], whole)

    def structures(self) -> list[Structure]:
        """Return each row's structure, for a model that reads structures."""
        found = [each.structure for each in self.candidates() if each.structure]
        if len(found) < len(self):
            raise StateError("Some results are of compositions, but the model reads structures.")
        return found

    def candidates(self) -> list[Candidate]:
        """Decode each row. Unknown conditions are left out."""
        if self.with_structures is not None:
            return list(self.with_structures)
        candidates = []
        for amounts, codes in zip(self.amounts.tolist(), self.conditions.tolist(), strict=True):
            conditions = {
                condition.name: condition.decode(code)
                for condition, code in zip(self.schema.conditions.values(), codes, strict=True)
                if not np.isnan(code)
            }
            candidates.append(Candidate.of(self.schema.composition.decode(amounts), conditions))
        return candidates

    def under(self, wider: Schema) -> "Points":
        """Return the same candidates under a schema made from this one by `Schema.widened`."""
        added = len(wider.components) - len(self.schema.components)
        amounts = np.pad(self.amounts, ((0, 0), (0, added))) if added else self.amounts
        return Points(wider, amounts, self.conditions, self.with_structures)

    def encoded_conditions(self) -> tuple[list[str], Floats]:
        """Return the conditions' features: their names, and values of shape (rows, features)."""
        names: list[str] = []
        columns: list[Floats] = [np.empty((len(self), 0))]
        for condition, codes in zip(
            self.schema.conditions.values(), self.conditions.T, strict=True
        ):
            names += condition.feature_names
            columns.append(condition.features(codes))
        return names, np.hstack(columns)

    def plain(self) -> Floats:
        """Return amounts and encoded conditions side by side, for models that know no chemistry."""
        return np.hstack([self.amounts, self.encoded_conditions()[1]])

    def keys(self, precision: type = np.float64) -> Ints:
        """Return a 64-bit hash of each row, to find equal candidates without building them.

        Fits are stored with these, so they must not change between releases.
        """
        if self.with_structures is not None:
            return np.array([int(each.id[:16], 16) for each in self.with_structures], np.uint64)
        values = np.hstack([self.amounts, self.conditions]).astype(precision).astype(float)
        bits = (values + 0.0).view(np.uint64)  # adding zero turns -0.0 into 0.0
        odd = np.random.default_rng(0).integers(2**63, size=(2, bits.shape[1]), dtype=np.uint64) | 1
        mixed = (bits ^ (bits >> 32)) * odd[0]
        return np.asarray((mixed ^ (mixed >> 29)) @ odd[1])

    def groups(self) -> Ints:
        """Number the distinct candidates in order, so that replicates can be held out together."""
        _, first, group = np.unique(self.keys(np.float32), return_index=True, return_inverse=True)
        order_of_appearance = np.argsort(np.argsort(first))
        return np.asarray(order_of_appearance[group])

    def materials(self) -> Ints:
        """Like `groups`, but number compositions whatever their conditions, if there are any."""
        if not self.schema.components:
            return self.groups()
        return replace(self, conditions=self.conditions[:, :0], with_structures=None).groups()

    def averaged(self, values: Floats) -> tuple["Points", Floats]:
        """Return one row for each distinct candidate, with the mean of its `values`."""
        groups = self.groups()
        first_rows = np.unique(groups, return_index=True)[1]
        return self[first_rows], np.bincount(groups, values) / np.bincount(groups)

    def crossed(self, settings: "Points", materials: Ints, chosen: Ints) -> "Points":
        """Pair the amounts of rows `materials` with the conditions of `settings[chosen]`."""
        return Points(settings.schema, self.amounts[materials], settings.conditions[chosen])
