"""Closed-loop discovery campaigns for catalysts and materials."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from catloop.errors import CatloopError

if TYPE_CHECKING:
    from catloop.agents.afe.regressor import AFERegressor
    from catloop.campaign import Campaign

__all__ = ["AFERegressor", "Campaign", "CatloopError"]

# Imported on first use, so that `catloop --help` need not wait for scikit-learn.
_HOMES = {"AFERegressor": "catloop.agents.afe.regressor", "Campaign": "catloop.campaign"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'catloop' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
