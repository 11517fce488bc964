"""Names for the array types that cross module borders."""

from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Value = TypeVar("Value")


def within(named: Mapping[str, Value], prefix: str) -> dict[str, Value]:
    """Return the arrays whose names begin with `prefix`, without that beginning."""
    return {name.removeprefix(prefix): x for name, x in named.items() if name.startswith(prefix)}


def under(named: Mapping[str, Value], prefix: str) -> dict[str, Value]:
    """Put `prefix` before each name, so that several parts can be saved in one file."""
    return {prefix + name: x for name, x in named.items()}
