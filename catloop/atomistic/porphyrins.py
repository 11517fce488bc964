"""Find porphyrin rings, and exchange the metals of a structure."""

from collections.abc import Iterator

import numpy as np

from catloop.arrays import Floats
from catloop.atomistic.neighbours import bonds
from catloop.atomistic.structure import NUMBERS, SUPPORT, Structure

CARBON, NITROGEN = 6, 7
CAVITY = 1.5  # Å around the centre: it holds the metal, or a free base's two hydrogens


def porphyrin_centres(structure: Structure) -> list[Floats]:
    """The middle of each ring of four pyrroles whose nitrogens are four bonds apart."""
    numbers, near = structure.numbers, bonds(structure)
    around: list[list[tuple[int, Floats]]] = [[] for _ in numbers]
    for centre, other, vector in zip(near.centres, near.others, near.vectors, strict=True):
        if {numbers[centre], numbers[other]} <= {CARBON, NITROGEN}:
            around[centre].append((other, vector))

    def walks(atom: int, steps: int, came_by: Floats) -> Iterator[tuple[int, Floats]]:
        """Where each walk ends that never turns straight back."""
        if not steps:
            yield atom, np.zeros(3)
        for other, vector in around[atom] if steps else ():
            if np.abs(vector + came_by).max() > 0.01:
                yield from ((end, vector + rest) for end, rest in walks(other, steps - 1, vector))

    pyrroles = {
        atom
        for atom in np.flatnonzero(numbers == NITROGEN).tolist()
        if any(np.abs(way).max() < 0.01 for _, way in walks(atom, 5, np.zeros(3)))
    }
    sides = {
        atom: [
            (end, way)
            for end, way in walks(atom, 4, np.zeros(3))
            if end in pyrroles and 2.4 < np.linalg.norm(way) < 3.5
        ]
        for atom in pyrroles
    }
    centres: dict[frozenset[int], Floats] = {}
    for first in sorted(pyrroles):
        across = [
            (second, third, way, way + onward)
            for second, way in sides[first]
            for third, onward in sides[second]
            if np.linalg.norm(way + onward) > 3.5
        ]
        for second, third, way, diagonal in across:
            for fourth, _, other_way, same in across:
                if np.allclose(diagonal, same, atol=0.01) and not np.allclose(way, other_way):
                    middle = structure.positions[first] + (way + diagonal + other_way) / 4
                    centres.setdefault(frozenset((first, second, third, fourth)), middle)
    return list(centres.values())


def emptied_porphyrins(structure: Structure) -> tuple[Structure, Floats]:
    """The structure with nothing in its rings, and the place of each ring's metal."""
    centres, repeating = porphyrin_centres(structure), structure.cell[structure.periodic]
    if not centres:
        raise ValueError('has no porphyrin ring. To exchange an element, give `replace = "Zn"`.')
    kept, places = np.ones(len(structure), dtype=bool), []
    for centre in centres:
        offsets = structure.positions - centre
        if len(repeating):
            offsets -= np.rint(offsets @ np.linalg.pinv(repeating)) @ repeating
        inside = np.linalg.norm(offsets, axis=1) < CAVITY
        metals = offsets[inside & (structure.numbers > 10)]
        places.append(centre + (metals[0] if len(metals) else 0))
        kept &= ~inside
    return structure.part(kept), np.array(places)


def substitutes(parent: Structure, replace: str, metals: list[str]) -> Iterator[Structure]:
    """`replace` is "porphyrin" or an element. All such places get the same metal."""
    if replace == "porphyrin":
        rest, places = emptied_porphyrins(parent)
    else:
        held = parent.numbers == NUMBERS[replace]
        if not held.any():
            raise ValueError(f"has no {replace}.")
        rest, places = parent.part(~held), parent.positions[held]
    for metal in metals:
        made = rest.plus([NUMBERS[metal]] * len(places), places, SUPPORT)
        yield made.changed(name=f"{parent.name}-{metal}")
