"""One spelling and one hash for equal content. Stored IDs depend on these, so they never change."""

import hashlib
import json
from functools import lru_cache
from typing import Any

Level = float | str  # the value of one condition
_SORTED_JSON = json.JSONEncoder(sort_keys=True)


@lru_cache(maxsize=65536)
def canonical(number: float) -> float:
    """Round to eight digits, so that 0.1 + 0.2 and 0.3 are the same amount."""
    return float(f"{number:.8g}") + 0.0


def spelled(value: Level) -> str:
    """Return a level as people write it: 400 and not 400.0."""
    return value if isinstance(value, str) else f"{value:.12g}"


def digest(content: Any) -> str:
    """A short, stable hash of anything that JSON can hold."""
    return hashlib.sha256(_SORTED_JSON.encode(content).encode()).hexdigest()[:24]
