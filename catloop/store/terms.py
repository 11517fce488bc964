"""The names and units in which results are recorded, under one version of the settings."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Declaration:
    """What the settings say of one objective or condition.

    `was` is the name that it had before. `in_table` marks a column of a table space, which
    campaign.toml does not list. `offered` holds a condition's sorted numbers, and is not stored.
    """

    unit: str = ""
    was: str | None = None
    is_number: bool = True
    in_table: bool = False
    offered: Sequence[float] = field(default=(), compare=False, repr=False)

    @property
    def content(self) -> dict[str, Any]:
        """The form in which it is stored."""
        return {
            "unit": self.unit,
            "was": self.was,
            "is_number": self.is_number,
            "in_table": self.in_table,
        }


@dataclass(frozen=True)
class Terms:
    """All in the settings that decides what a stored value means.

    `kind` and `basis` are the space's. `slot_amount` is what each element of a name such as Ni-Fe
    stands for, in a space of combinations.
    """

    objectives: dict[str, Declaration]
    conditions: dict[str, Declaration]
    kind: str
    basis: str = ""
    slot_amount: float | None = None

    @classmethod
    def from_content(cls, content: dict[str, Any]) -> "Terms":
        """Read what `content` gave."""
        return cls(
            {name: Declaration(**each) for name, each in content["objectives"].items()},
            {name: Declaration(**each) for name, each in content["conditions"].items()},
            content["kind"],
            content["basis"],
            content["slot_amount"],
        )

    @property
    def content(self) -> dict[str, Any]:
        """The form in which they are stored."""
        return {
            "objectives": {name: each.content for name, each in self.objectives.items()},
            "conditions": {name: each.content for name, each in self.conditions.items()},
            "kind": self.kind,
            "basis": self.basis,
            "slot_amount": self.slot_amount,
        }

    def unit_of(self, objective: str) -> str:
        """Return an objective's unit. It is empty if none is declared, as for other properties."""
        declaration = self.objectives.get(objective)
        return declaration.unit if declaration else ""

    @property
    def input_units(self) -> str:
        """The units of a sample's inputs, as the JSON that is stored beside it."""
        units = {name: each.unit for name, each in self.conditions.items() if each.unit}
        return json.dumps({"basis": self.basis, "conditions": units}, ensure_ascii=False)
