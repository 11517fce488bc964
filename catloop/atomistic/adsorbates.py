"""The free adsorbates, and the three systems that make an adsorption energy."""

from typing import NamedTuple

import numpy as np

from catloop.atomistic.neighbours import bonds, covalent_radii, pairs_within
from catloop.atomistic.structure import ADSORBATE, NUMBERS, Structure

BROKE, LEFT = MISHAPS = ("the adsorbate broke apart", "the adsorbate desorbed")
DESORBED = 1.5  # times the sum of the covalent radii


class Molecule(NamedTuple):
    """It binds by its first atom, at the origin, and points along z."""

    symbols: str
    positions: list[tuple[float, float, float]]
    multiplicity: int

    @property
    def structure(self) -> Structure:
        return Structure.of([NUMBERS[x] for x in self.symbols], self.positions, roles=ADSORBATE)


MOLECULES = {
    "N": Molecule("N", [(0, 0, 0)], 4),
    "N2": Molecule("NN", [(0, 0, 0), (0, 0, 1.11)], 1),
    "H": Molecule("H", [(0, 0, 0)], 2),
    "H2": Molecule("HH", [(-0.38, 0, 0), (0.38, 0, 0)], 1),
    "NH": Molecule("NH", [(0, 0, 0), (0.4, 0, 0.97)], 3),
    "NH2": Molecule("NHH", [(0, 0, 0), (0.81, 0.2, 0.6), (-0.81, 0.2, 0.6)], 2),
    "NH3": Molecule(
        "NHHH", [(0, 0, 0), (0.94, 0, 0.39), (-0.47, 0.82, 0.39), (-0.47, -0.82, 0.39)], 1
    ),
}


class Systems(NamedTuple):
    """The adsorption energy is the first one's energy minus the other two's."""

    covered: Structure
    bare: Structure
    free: Structure


def molecule_in(structure: Structure) -> Molecule:
    held = sorted(structure.numbers[structure.roles == ADSORBATE])
    return next(
        x for x in MOLECULES.values() if sorted(map(NUMBERS.__getitem__, x.symbols)) == held
    )


def systems_of(covered: Structure) -> Systems:
    bare = covered.part(covered.roles != ADSORBATE)
    return Systems(covered, bare, molecule_in(covered).structure)


def mishap(relaxed: Structure) -> str:
    """What a relaxation did to the adsorbate, if it is no longer whole and bound."""
    held = relaxed.roles == ADSORBATE
    if not held.any() or held.all():
        return ""
    inner = bonds(relaxed.part(held), tolerance=1.7)  # H2 stretches far on a metal, yet holds
    if (inner.centres == 0).sum() < held.sum() - 1:
        return BROKE
    radii = DESORBED * covalent_radii()[relaxed.numbers]
    near = pairs_within(relaxed, 2 * radii.max())
    touching = near.distances < radii[near.centres] + radii[near.others]
    return "" if np.any(touching & held[near.centres] & ~held[near.others]) else LEFT
