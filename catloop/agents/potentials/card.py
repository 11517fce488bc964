"""A potential's model card, which is saved beside its weights."""

from dataclasses import dataclass, field
from typing import Any

from catloop.atomistic.structure import Structure

CHARGE = "charge"  # in `Card.offsets`, beside the element symbols


@dataclass(frozen=True)
class Card:
    """Which network a potential is, how its outputs become eV and eV/Å, and what it has seen.

    An energy is `energy_shift + energy_scale * output`, plus an offset for each atom and each unit
    of charge. The fields' names are part of the weights format.
    """

    network: str  # a key of `architectures.NETWORKS`
    shape: dict[str, Any] = field(default_factory=dict)  # the arguments of that network's class
    kind: str = "total"  # of the energies; or "adsorption"
    energy_shift: float = 0.0  # eV
    energy_scale: float = 1.0  # eV
    force_scale: float = 1.0  # eV/Å
    offsets: dict[str, float] = field(default_factory=dict)  # eV, by element symbol or CHARGE
    elements: list[str] | None = None  # that it was trained on, where that is known
    knows_charge: bool = False  # whether it was trained on charged structures
    training: list[dict[str, Any]] = field(default_factory=list)  # each stage's data and settings


def offset_counts(structure: Structure) -> dict[str, int]:
    """Return how many times each of `Card.offsets` counts in this structure's energy."""
    return structure.counts | {CHARGE: structure.charge}
