"""Express what was recorded under earlier settings in the names and units of the latest."""

import math
from bisect import bisect
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from catloop.canonical import Level, canonical
from catloop.chemistry.units import Conversion
from catloop.measurement import Measurement
from catloop.spaces.candidate import Candidate
from catloop.store.lineage import Lineage, Quantity
from catloop.store.terms import Terms

SAME_SETTING = 1e-6  # relative; candidates keep eight digits, so 1/3 h is not quite 20 min


class Change(NamedTuple):
    """What a recorded name is called now, and what converts its values. None: it is left out."""

    name: str | None
    convert: Conversion = Conversion()


@dataclass
class Translation:
    """From any of `versions`, which are by settings ID and the oldest first, to the last."""

    versions: Mapping[int, Terms]
    _objective_changes: dict[tuple[int, str], Change] = field(default_factory=dict)
    _condition_changes: dict[tuple[int, str], Change] = field(default_factory=dict)

    @cached_property
    def objectives(self) -> Lineage:
        """The objectives, followed through every version."""
        return Lineage({number: terms.objectives for number, terms in self.versions.items()})

    @cached_property
    def conditions(self) -> Lineage:
        """The conditions, followed through every version."""
        return Lineage({number: terms.conditions for number, terms in self.versions.items()})

    def then(self, terms: Terms) -> "Translation":
        """Return the translation into `terms`, which follow all these versions."""
        return Translation({**self.versions, max(self.versions, default=0) + 1: terms})

    @property
    def changes_objectives(self) -> bool:
        """Whether any measurement or prediction could read differently now."""
        return any(
            self.objective(settings_id, name) != Change(name)
            for settings_id in self.versions
            for name in self.objectives.known
        )

    @property
    def changes_conditions(self) -> bool:
        """Whether any candidate could read differently now."""
        return any(
            self.condition(settings_id, name) != Change(name)
            for settings_id in self.versions
            for name in self.conditions.known
        )

    def objective(self, settings_id: int, name: str) -> Change:
        """Say what became of a property. One that is no longer an objective keeps its values."""
        key = (settings_id, name)
        if key not in self._objective_changes:
            self._objective_changes[key] = _change(self.objectives, self.objectives.known, *key)
        return self._objective_changes[key]

    def condition(self, settings_id: int, name: str) -> Change:
        """Say what became of a condition. A dropped one is left out, as it is in the space."""
        key = (settings_id, name)
        if key not in self._condition_changes:
            self._condition_changes[key] = _change(self.conditions, self.conditions.declared, *key)
        return self._condition_changes[key]

    def measurement(self, settings_id: int, recorded: Measurement) -> Measurement:
        """Translate a measurement that was recorded under those settings."""
        name, convert = self.objective(settings_id, recorded.property)
        value, uncertainty = recorded.value, recorded.uncertainty
        return recorded._replace(
            property=name or recorded.property,
            value=None if value is None else convert(value),
            uncertainty=None if uncertainty is None else Conversion(convert.factor)(uncertainty),
        )

    def candidate(self, settings_id: int, recorded: Candidate) -> Candidate:
        """Translate a candidate that was recorded under those settings. Its ID may change."""
        if recorded.structure:  # its conditions are mere labels
            return recorded
        conditions: dict[str, Level] = {}
        for old_name, level in recorded.conditions.items():
            name, convert = self.condition(settings_id, old_name)
            if name is None:
                continue
            if isinstance(level, str) or convert == Conversion():
                conditions[name] = level
            else:
                conditions[name] = self._as_offered(name, canonical(convert(level)))
        return Candidate(recorded.composition, conditions)

    def _as_offered(self, name: str, value: float) -> float:
        """Undo the rounding of a conversion, so that a candidate still equals the space's."""
        offered = self.conditions.declared[name].latest.offered
        above = bisect(offered, value)
        for neighbour in offered[max(above - 1, 0) : above + 1]:
            if math.isclose(neighbour, value, rel_tol=SAME_SETTING):
                return neighbour
        return value


def _change(lineage: Lineage, kept: Mapping[str, Quantity], settings_id: int, name: str) -> Change:
    quantity = lineage.quantity(settings_id, name)
    if quantity is None:
        return Change(name)
    if kept.get(quantity.name) is not quantity:
        return Change(None)
    return Change(quantity.name, quantity.conversion_from(settings_id))
