"""Candidates as arrays: what a model sees."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from catloop.arrays import Bools, Floats, Ints
from catloop.atomistic.structure import Structure
from catloop.canonical import Level
from catloop.errors import StateError
from catloop.spaces.candidate import Candidate


@dataclass(frozen=True)
class Schema:
    """The names of the inputs. A condition has levels if it is categorical, otherwise None."""

    components: tuple[str, ...] = ()
    conditions: dict[str, tuple[str, ...] | None] = field(default_factory=dict)
    has_structures: bool = False

    @property
    def names(self) -> list[str]:
        return [*self.components, *self.conditions]

    def widened(self, candidates: Iterable[Candidate]) -> "Schema":
        """Append the components and levels that these candidates add."""
        components: set[str] = set()
        used: dict[str, set[Level]] = {name: set() for name in self.conditions}
        for candidate in candidates:
            components.update(candidate.composition)
            for name in used.keys() & candidate.conditions:
                used[name].add(candidate.conditions[name])
        return Schema(
            (*self.components, *sorted(components.difference(self.components))),
            {
                name: levels and (*levels, *sorted({str(x) for x in used[name]} - set(levels)))
                for name, levels in self.conditions.items()
            },
            self.has_structures,
        )


@dataclass(frozen=True)
class Points:
    """One candidate a row. A categorical condition holds its level's index; NaN is unknown."""

    schema: Schema
    amounts: Floats
    conditions: Floats
    held: NDArray[np.object_] | None = None  # the candidates themselves, if they are structures

    @classmethod
    def of(cls, candidates: Sequence[Candidate], schema: Schema) -> "Points":
        column = {name: i for i, name in enumerate(schema.components)}
        amounts = np.zeros((len(candidates), len(column)))
        for row, candidate in enumerate(candidates):
            for name, amount in candidate.composition.items():
                amounts[row, column[name]] = amount
        conditions = np.empty((len(candidates), len(schema.conditions)))
        for i, (name, levels) in enumerate(schema.conditions.items()):
            values = [candidate.conditions.get(name) for candidate in candidates]
            if levels:
                codes = {level: code for code, level in enumerate(levels)}
                conditions[:, i] = [codes.get(str(value), np.nan) for value in values]
            else:
                conditions[:, i] = [x if isinstance(x, float) else np.nan for x in values]
        held = np.fromiter(candidates, object, len(candidates)) if schema.has_structures else None
        return cls(schema, amounts, conditions, held)

    @classmethod
    def joined(cls, parts: Sequence["Points"]) -> "Points":
        held = [part.held for part in parts if part.held is not None]
        return cls(
            parts[0].schema,
            np.concatenate([part.amounts for part in parts]),
            np.concatenate([part.conditions for part in parts]),
            np.concatenate(held) if held else None,
        )

    def __len__(self) -> int:
        return len(self.amounts)

    def __getitem__(self, rows: slice | Ints | Bools | list[int]) -> "Points":
        held = None if self.held is None else self.held[rows]
        return Points(self.schema, self.amounts[rows], self.conditions[rows], held)

    def structures(self) -> list[Structure]:
        found = [each.structure for each in self.candidates() if each.structure]
        if len(found) < len(self):
            raise StateError("Some results are of compositions, but the model reads structures.")
        return found

    def candidates(self) -> list[Candidate]:
        if self.held is not None:
            return list(self.held)
        return [
            Candidate.of(
                dict(zip(self.schema.components, amounts, strict=True)),
                {
                    name: levels[int(value)] if levels else value
                    for (name, levels), value in zip(
                        self.schema.conditions.items(), values, strict=True
                    )
                },
            )
            for amounts, values in zip(self.amounts.tolist(), self.conditions.tolist(), strict=True)
        ]

    def under(self, wider: Schema) -> "Points":
        """The same candidates under a schema made from this one by `widened`."""
        added = len(wider.components) - len(self.schema.components)
        amounts = np.pad(self.amounts, ((0, 0), (0, added))) if added else self.amounts
        return Points(wider, amounts, self.conditions, self.held)

    def encoded_conditions(self) -> tuple[list[str], Floats]:
        """Names and values of the numeric conditions, and of a 0-or-1 column for each level."""
        names: list[str] = []
        columns = [np.empty((len(self), 0))]
        for (name, levels), values in zip(
            self.schema.conditions.items(), self.conditions.T, strict=True
        ):
            names += [f"[{name}={level}]" for level in levels] if levels else [name]
            columns.append(values[:, None] == np.arange(len(levels)) if levels else values[:, None])
        return names, np.hstack(columns)

    def plain(self) -> Floats:
        """Amounts and encoded conditions side by side, for models that know no chemistry."""
        return np.hstack([self.amounts, self.encoded_conditions()[1]])

    def keys(self, precision: type = np.float64) -> Ints:
        """A 64-bit hash of each row, to find equal candidates without building them."""
        if self.held is not None:
            return np.array([int(each.id[:16], 16) for each in self.held], dtype=np.uint64)
        values = np.hstack([self.amounts, self.conditions]).astype(precision).astype(float) + 0.0
        bits = values.view(np.uint64)
        odd = np.random.default_rng(0).integers(2**63, size=(2, bits.shape[1]), dtype=np.uint64) | 1
        mixed = (bits ^ (bits >> 32)) * odd[0]
        return np.asarray((mixed ^ (mixed >> 29)) @ odd[1])

    def materials(self) -> Ints:
        """Like `groups`, but whatever the conditions; without compositions, the same."""
        alike = replace(self, conditions=self.conditions[:, :0], held=None)
        return (alike if self.schema.components else self).groups()

    def crossed(self, settings: "Points", materials: Ints, chosen: Ints) -> "Points":
        """These rows' amounts, each with the conditions of a row of `settings`."""
        return Points(settings.schema, self.amounts[materials], settings.conditions[chosen])

    def groups(self) -> Ints:
        """Number the distinct candidates in order, so that replicates can be held out together."""
        _, first, group = np.unique(self.keys(np.float32), return_index=True, return_inverse=True)
        return np.asarray(np.argsort(np.argsort(first))[group])
