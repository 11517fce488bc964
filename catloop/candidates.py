"""Something that could be made, identified by its content."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

Level = float | str  # the value of one condition


@lru_cache(maxsize=65536)
def canonical(number: float) -> float:
    """Round to eight digits, so that 0.1 + 0.2 and 0.3 are the same amount."""
    return float(f"{number:.8g}") + 0.0


def spelled(value: Level) -> str:
    return value if isinstance(value, str) else f"{value:.12g}"


def digest(content: Any) -> str:
    """A short, stable hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:24]


@dataclass(frozen=True)
class Candidate:
    """Build these with `of`, which makes the content canonical."""

    composition: dict[str, float]
    conditions: dict[str, Level]

    @classmethod
    def of(
        cls, composition: Mapping[str, float], conditions: Mapping[str, Level] | None = None
    ) -> "Candidate":
        return cls(
            {name: canonical(amount) for name, amount in composition.items() if amount},
            {
                name: level if isinstance(level, str) else canonical(level)
                for name, level in (conditions or {}).items()
            },
        )

    @property
    def content(self) -> dict[str, Any]:
        return {"composition": self.composition, "conditions": self.conditions}

    @cached_property
    def id(self) -> str:
        return digest(self.content)

    def __hash__(self) -> int:
        return hash(self.id)

    def __str__(self) -> str:
        formula = " ".join(f"{name}{amount:.4g}" for name, amount in self.composition.items())
        settings = [f"{name}={spelled(level)}" for name, level in self.conditions.items()]
        return ", ".join(filter(None, [formula, *settings])) or "blank"
