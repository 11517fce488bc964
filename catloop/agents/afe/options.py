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
    """The keys of [agent.afe]."""

    features: int = 8  # that each member selects
    members: int = 120  # of the committee; 1 gives the paper's single model
    epsilon: float = 1.0  # Huber's threshold; 1 is least absolute deviations
    order: int = 1  # 2 also offers the products of two features
    effort: float = 1.0  # multiplies the length of each search
    table: str = "builtin"  # of the components' properties; or "xenonpy", or a file

    def __post_init__(self) -> None:
        for name, (low, high) in _LIMITS.items():
            if not low <= getattr(self, name) <= high:
                raise SpecError(f"{name} must be from {low} to {high}, not {getattr(self, name)}.")
