"""Descriptor sets: mole-weighted averages of the components' properties."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np

from catloop.arrays import Bools, Floats
from catloop.chemistry.elements import PropertyTable, builtin_elements, load_properties
from catloop.chemistry.materials_project import oxide_table

if TYPE_CHECKING:
    from catloop.points import Points

DescriptorSet = Literal["fractions", "periodic", "pymatgen", "oxides"]
DOWNLOADED = "materials-project"


@dataclass(frozen=True)
class Descriptors:
    tables: dict[str, PropertyTable]
    fractions: tuple[str, ...]  # the components whose plain fractions are descriptors

    @classmethod
    def load(
        cls, sets: Sequence[DescriptorSet], oxides: str, components: Sequence[str], folder: Path
    ) -> "Descriptors":
        tables: dict[str, PropertyTable] = {}
        for name in sets if components else ():
            if name == "oxides":
                downloads = oxides == DOWNLOADED
                tables[name] = (
                    oxide_table(components, folder)
                    if downloads
                    else load_properties(folder / oxides)
                )
            elif name != "fractions":
                tables[name] = builtin_elements(name)
        return cls(tables, tuple(components) if "fractions" in sets else ())

    @property
    def names(self) -> list[str]:
        return [
            *self.fractions,
            *(f"{key}.{x}" for key, table in self.tables.items() for x in table.properties),
        ]

    def of_components(self, components: Sequence[str]) -> Floats:
        """Components by descriptors."""
        own = np.array(
            [[name == each for each in self.fractions] for name in components], dtype=float
        )
        parts = [own.reshape(len(components), len(self.fractions))]
        return np.hstack(parts + [table.rows(components) for table in self.tables.values()])

    def covers(self, components: Sequence[str]) -> Bools:
        return np.array(
            [all(x in table.components for table in self.tables.values()) for x in components],
            dtype=bool,
        )

    def __call__(self, points: "Points") -> Floats:
        """A blank gets the mean over the components."""
        values = self.of_components(points.schema.components)
        totals = points.amounts.sum(axis=1, keepdims=True)
        averages = points.amounts @ values / np.where(totals > 0, totals, 1)
        if len(values) and not totals.all():
            averages[totals[:, 0] == 0, len(self.fractions) :] = values[
                :, len(self.fractions) :
            ].mean(axis=0)
        return averages
