"""Something that could be made, identified by its content."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from catloop.atomistic.structure import Structure
from catloop.canonical import Level, canonical, digest, spelled


@dataclass(frozen=True, eq=False)
class Candidate:
    """Amounts by component and levels by condition, in the space's units, or a structure.

    Build one with `of` or `of_structure`, which make equal content give an equal ID.
    """

    composition: dict[str, float]
    conditions: dict[str, Level]
    structure: Structure | None = None  # where there is one, it alone is the identity

    @classmethod
    def of(
        cls, composition: Mapping[str, float], conditions: Mapping[str, Level] | None = None
    ) -> "Candidate":
        """Return the candidate with these inputs, rounded, and without amounts of zero."""
        return cls(
            {name: canonical(amount) for name, amount in composition.items() if amount},
            {
                name: level if isinstance(level, str) else canonical(level)
                for name, level in (conditions or {}).items()
            },
        )

    @classmethod
    def of_structure(
        cls, structure: Structure, labels: Mapping[str, Level] | None = None
    ) -> "Candidate":
        """Return a structure as a candidate. Its composition is in atomic fractions."""
        shares = {x: canonical(n / len(structure)) for x, n in structure.counts.items()}
        return cls(shares, dict(labels or {}), structure)

    @classmethod
    def from_content(cls, content: dict[str, Any]) -> "Candidate":
        """Rebuild a candidate from its stored `content`."""
        structure = Structure.of(**content["structure"]) if "structure" in content else None
        return cls(content["composition"], content["conditions"], structure)

    @property
    def content(self) -> dict[str, Any]:
        """The candidate as JSON can hold it."""
        atoms = {"structure": self.structure.content} if self.structure else {}
        return {"composition": self.composition, "conditions": self.conditions} | atoms

    @cached_property
    def id(self) -> str:
        """The hash of the content. Stores hold it, so it never changes."""
        return self.structure.id if self.structure else digest(self.content)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Candidate):
            return False
        if self.structure or other.structure:
            return self.id == other.id
        return self.composition == other.composition and self.conditions == other.conditions

    def __hash__(self) -> int:
        return hash(self.id)

    def __str__(self) -> str:
        if self.structure:
            return self.structure.name or self.structure.formula
        formula = " ".join(f"{name}{amount:.4g}" for name, amount in self.composition.items())
        settings = [f"{name}={spelled(level)}" for name, level in self.conditions.items()]
        return ", ".join(filter(None, [formula, *settings])) or "blank"
