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
DOWNLOADED = "materials-project"  # as the `oxides` setting, in place of a file


@dataclass(frozen=True)
class Descriptors:
    """Describes a composition by the amount-weighted means of its components' properties."""

    tables: dict[str, PropertyTable]  # by the name of their set
    fractions: tuple[str, ...]  # the components whose plain fractions are descriptors

    @classmethod
    def load(
        cls, sets: Sequence[DescriptorSet], oxides: str, components: Sequence[str], folder: Path
    ) -> "Descriptors":
        """Load these sets. `oxides` is DOWNLOADED, or a file in the campaign's `folder`."""
        if not components:
            return cls({}, ())
        tables: dict[str, PropertyTable] = {}
        for name in sets:
            if name == "oxides" and oxides == DOWNLOADED:
                tables[name] = oxide_table(components, folder)
            elif name == "oxides":
                tables[name] = load_properties(folder / oxides)
            elif name != "fractions":
                tables[name] = builtin_elements(name)
        return cls(tables, tuple(components) if "fractions" in sets else ())

    @property
    def names(self) -> list[str]:
        """The name of each descriptor: the fractions, then each set's properties."""
        names = list(self.fractions)
        for set_name, table in self.tables.items():
            names += [f"{set_name}.{name}" for name in table.properties]
        return names

    def of_components(self, components: Sequence[str]) -> Floats:
        """Return the descriptors of each pure component, shape (components, descriptors)."""
        is_itself = [[name == each for each in self.fractions] for name in components]
        fractions = np.array(is_itself, dtype=float).reshape(len(components), len(self.fractions))
        return np.hstack([fractions, *(table.rows(components) for table in self.tables.values())])

    def covers(self, components: Sequence[str]) -> Bools:
        """Tell for each component whether every table has it, shape (components,)."""
        tables = self.tables.values()
        is_covered = [all(name in table.components for table in tables) for name in components]
        return np.array(is_covered, dtype=bool)

    def __call__(self, points: "Points") -> Floats:
        """Return each candidate's descriptors, shape (rows, descriptors).

        A blank has no fractions, and the components' mean for every property.
        """
        of_pure = self.of_components(points.schema.components)
        totals = points.amounts.sum(axis=1, keepdims=True)
        averages = points.amounts @ of_pure / np.where(totals > 0, totals, 1)
        if len(of_pure) and not totals.all():
            properties = slice(len(self.fractions), None)
            averages[totals[:, 0] == 0, properties] = of_pure[:, properties].mean(axis=0)
        return averages
