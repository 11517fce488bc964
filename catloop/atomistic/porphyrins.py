"""Find porphyrin rings, and exchange the metals of a structure."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from catloop.arrays import Floats
from catloop.atomistic.neighbours import bonds
from catloop.atomistic.structure import NUMBERS, SUPPORT, Structure

PORPHYRIN = "porphyrin"  # stands where an element to replace would
CARBON = NUMBERS["C"]
NITROGEN = NUMBERS["N"]

# Lengths in Å. A porphyrin's four nitrogens make a square.
SHORTEST_SIDE = 2.4
LONGEST_SIDE = 3.5  # its diagonals are longer
SAME_PLACE = 0.01
CAVITY = 1.5  # around the centre: it holds the metal, or a free base's two hydrogens


class _Hop(NamedTuple):
    """Leads to an atom. The vector tells its periodic images apart."""

    atom: int
    vector: Floats


class _Skeleton:
    """The bonds among a structure's carbon and nitrogen atoms."""

    def __init__(self, structure: Structure) -> None:
        numbers = structure.numbers
        pairs = bonds(structure)
        self._bonds: list[list[_Hop]] = [[] for _ in numbers]
        for centre, other, vector in zip(pairs.centres, pairs.others, pairs.vectors, strict=True):
            if {numbers[centre], numbers[other]} <= {CARBON, NITROGEN}:
                self._bonds[centre].append(_Hop(other, vector))

    def walks(self, start: int, steps: int, came_by: Floats | None = None) -> Iterator[_Hop]:
        """Yield the end of each walk along so many bonds that never turns straight back."""
        if steps == 0:
            yield _Hop(start, np.zeros(3))
            return
        for bond in self._bonds[start]:
            if came_by is None or np.abs(bond.vector + came_by).max() > SAME_PLACE:
                for rest in self.walks(bond.atom, steps - 1, came_by=bond.vector):
                    yield _Hop(rest.atom, bond.vector + rest.vector)

    def is_in_five_ring(self, atom: int) -> bool:
        return any(np.abs(walk.vector).max() < SAME_PLACE for walk in self.walks(atom, 5))


def porphyrin_centres(structure: Structure) -> list[Floats]:
    """Find the middle of each ring of four pyrroles whose nitrogens are four bonds apart.

    Each has shape (3,), in Å.
    """
    skeleton = _Skeleton(structure)
    nitrogens = np.flatnonzero(structure.numbers == NITROGEN).tolist()
    pyrroles = {atom for atom in nitrogens if skeleton.is_in_five_ring(atom)}
    sides = {
        atom: [
            walk
            for walk in skeleton.walks(atom, 4)
            if walk.atom in pyrroles and SHORTEST_SIDE < np.linalg.norm(walk.vector) < LONGEST_SIDE
        ]
        for atom in pyrroles
    }
    centres: dict[frozenset[int], Floats] = {}  # by the ring's nitrogens, so that it counts once
    for first in sorted(pyrroles):
        for corners in _squares_from(first, sides):
            ring = frozenset([first, *(corner.atom for corner in corners)])
            to_middle = sum(corner.vector for corner in corners) / 4
            centres.setdefault(ring, structure.positions[first] + to_middle)
    return list(centres.values())


def _squares_from(first: int, sides: dict[int, list[_Hop]]) -> Iterator[tuple[_Hop, _Hop, _Hop]]:
    """Yield the other three corners wherever two different paths reach the same far corner."""
    paths = [
        (beside, _Hop(onward.atom, beside.vector + onward.vector))
        for beside in sides[first]
        for onward in sides[beside.atom]
        if np.linalg.norm(beside.vector + onward.vector) > LONGEST_SIDE
    ]
    for left, far in paths:
        for right, other_far in paths:
            do_meet = np.allclose(far.vector, other_far.vector, atol=SAME_PLACE)
            if do_meet and not np.allclose(left.vector, right.vector):
                yield left, far, right


def emptied_porphyrins(structure: Structure) -> tuple[Structure, Floats]:
    """Give the structure with nothing in its rings, and each ring's metal site: shape (rings, 3).

    The site is where the ring's own metal was, or else the ring's middle.
    """
    centres = porphyrin_centres(structure)
    if not centres:
        raise ValueError('has no porphyrin ring. To exchange an element, give `replace = "Zn"`.')
    repeating = structure.cell[structure.periodic]
    is_kept = np.ones(len(structure), dtype=bool)
    sites = []
    for centre in centres:
        offsets = structure.positions - centre
        if len(repeating):  # take each atom's nearest image
            offsets -= np.rint(offsets @ np.linalg.pinv(repeating)) @ repeating
        is_inside = np.linalg.norm(offsets, axis=1) < CAVITY
        metal_offsets = offsets[is_inside & (structure.numbers > NUMBERS["Ne"])]
        sites.append(centre + metal_offsets[0] if len(metal_offsets) else centre)
        is_kept &= ~is_inside
    return structure.part(is_kept), np.array(sites)


def substitutes(parent: Structure, replace: str, metals: list[str]) -> Iterator[Structure]:
    """Yield the parent with each metal in turn, in all places that `replace` names.

    That is "porphyrin" for the middle of every ring, or else an element.
    """
    if replace == PORPHYRIN:
        rest, sites = emptied_porphyrins(parent)
    else:
        is_replaced = parent.numbers == NUMBERS[replace]
        if not is_replaced.any():
            raise ValueError(f"has no {replace}.")
        rest = parent.part(~is_replaced)
        sites = parent.positions[is_replaced]
    for metal in metals:
        substituted = rest.plus([NUMBERS[metal]] * len(sites), sites, SUPPORT)
        yield substituted.changed(name=f"{parent.name}-{metal}")
