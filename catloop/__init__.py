"""Closed-loop discovery campaigns for catalysts and materials."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from catloop.errors import CatloopError

if TYPE_CHECKING:
    from catloop.agents.afe.regressor import AFERegressor
    from catloop.agents.crystals.predictor import Predictor
    from catloop.agents.potentials.potential import Potential
    from catloop.atomistic.files import read_structures
    from catloop.campaign import Campaign
    from catloop.dft.calculators import PotentialCalculator
    from catloop.dft.runs import read_frames, read_output

__all__ = [
    "AFERegressor",
    "Campaign",
    "CatloopError",
    "Potential",
    "PotentialCalculator",
    "Predictor",
    "read_frames",
    "read_output",
    "read_structures",
]

# Imported on first use, so that `catloop --help` need not wait for scikit-learn.
_HOMES = {
    "AFERegressor": "catloop.agents.afe.regressor",
    "Campaign": "catloop.campaign",
    "Potential": "catloop.agents.potentials.potential",
    "PotentialCalculator": "catloop.dft.calculators",
    "Predictor": "catloop.agents.crystals.predictor",
    "read_frames": "catloop.dft.runs",
    "read_output": "catloop.dft.runs",
    "read_structures": "catloop.atomistic.files",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'catloop' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
