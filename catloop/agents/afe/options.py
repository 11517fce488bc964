"""The settings of automatic feature engineering."""

from dataclasses import dataclass

from catloop.errors import SpecError

_LIMITS = {
    "features": (1, 30),
    "members": (1, 2000),
    "epsilon": (1, 100),
    "order": (1, 2),
    "effort": (0, 1000),
}


@dataclass(frozen=True)
class AFEOptions:
    features: int = 8
    members: int = 120
    epsilon: float = 1.0
    order: int = 1
    effort: float = 1.0
    table: str = "builtin"

    def __post_init__(self) -> None:
        for name, (low, high) in _LIMITS.items():
            if not low <= getattr(self, name) <= high:
                raise SpecError(f"{name} must be from {low} to {high}, not {getattr(self, name)}.")
