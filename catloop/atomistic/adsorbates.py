"""The free adsorbates, and the three systems that make an adsorption energy."""

from typing import NamedTuple

import numpy as np

from catloop.atomistic.neighbours import bonds
from catloop.atomistic.structure import ADSORBATE, NUMBERS, SYMBOLS, Structure

# What a relaxation can do to an adsorbate. Jobs' results and samples' notes store these words.
BROKE = "the adsorbate broke apart"
LEFT = "the adsorbate desorbed"
MISHAPS = (BROKE, LEFT)

# Distances, as multiples of the sum of two atoms' covalent radii.
DESORBED = 1.5
BROKEN = 1.7  # H2 stretches far on a metal, yet holds


class Molecule(NamedTuple):
    """An adsorbate. It binds by its first atom, at the origin, and points along z."""

    symbols: str  # one letter for each atom
    positions: list[tuple[float, float, float]]  # Å
    multiplicity: int  # of the free molecule

    @property
    def structure(self) -> Structure:
        """The free molecule, with no cell."""
        numbers = [NUMBERS[symbol] for symbol in self.symbols]
        return Structure.of(numbers, self.positions, roles=ADSORBATE)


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
    """Find the molecule that has the same atoms as the structure's adsorbate."""
    symbols = sorted(SYMBOLS[number] for number in structure.numbers[structure.roles == ADSORBATE])
    return next(each for each in MOLECULES.values() if sorted(each.symbols) == symbols)


def systems_of(covered: Structure) -> Systems:
    """Give the two references of a covered surface. The bare one keeps its cell and charge."""
    bare = covered.part(covered.roles != ADSORBATE)
    return Systems(covered, bare, molecule_in(covered).structure)


def mishap(relaxed: Structure) -> str:
    """Say which of `MISHAPS` befell the adsorbate, or "" if it is still whole and bound."""
    is_adsorbate = relaxed.roles == ADSORBATE
    if not is_adsorbate.any() or is_adsorbate.all():
        return ""
    # In every molecule here, all other atoms are bonded to the first.
    inner = bonds(relaxed.part(is_adsorbate), tolerance=BROKEN)
    if (inner.centres == 0).sum() < is_adsorbate.sum() - 1:
        return BROKE
    contacts = bonds(relaxed, tolerance=DESORBED)
    is_bound = np.any(is_adsorbate[contacts.centres] & ~is_adsorbate[contacts.others])
    return "" if is_bound else LEFT
