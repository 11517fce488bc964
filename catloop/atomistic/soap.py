"""Likeness of whole structures by their average SOAP."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from catloop.arrays import Floats, Ints
from catloop.atomistic.structure import NUMBERS, Structure
from catloop.errors import missing_extra
from catloop.progress import track

# One species for each kind of element: with all 79 of QMOF, a descriptor has 250,000 numbers.
KINDS = ("H", "C B Si", "N P As", "O S Se Te", "F Cl Br I")
MOST_CENTRES = 64  # atoms of one structure whose surroundings are averaged


@cache
def _descriptor() -> tuple[Any, Ints]:
    """Give DScribe's descriptor, and by atomic number the species that stands for each element."""
    with missing_extra("soap"):
        from dscribe.descriptors import SOAP

    species = np.full(len(NUMBERS) + 1, NUMBERS["Zn"])  # for all that are of no listed kind
    for members in map(str.split, KINDS):
        species[[NUMBERS[symbol] for symbol in members]] = NUMBERS[members[0]]
    descriptor = SOAP(
        r_cut=4.0, n_max=4, l_max=3, sigma=0.4, species=set(species.tolist()), periodic=True
    )
    return descriptor, species


def average_soap(structure: Structure) -> Floats:
    """Describe a structure by one vector, of unit length so that an inner product is the kernel."""
    if "soap" not in structure.cache:
        descriptor, species = _descriptor()
        # DScribe takes only ASE's atoms, which its own System class stands for.
        from dscribe.core import System

        cell = structure.cell if structure.periodic.any() else 100 * np.eye(3)
        system = System(
            numbers=species[structure.numbers],
            positions=structure.positions,
            cell=cell,
            pbc=structure.periodic,
        )
        # Even steps through the atoms in order of element give each element its share of centres.
        by_element = np.argsort(structure.numbers, kind="stable")
        count = min(MOST_CENTRES, len(structure))
        centres = by_element[np.linspace(0, len(structure) - 1, count).astype(int)]
        mean = descriptor.create(system, centres.tolist()).mean(axis=0)
        structure.cache["soap"] = (mean / np.linalg.norm(mean)).astype(np.float32)
    return structure.cache["soap"]


def most_similar(pool: Sequence[Structure], targets: Sequence[Structure], count: int) -> Ints:
    """Give the indices of the `count` in the pool that are most like the targets, best first."""
    target = np.mean([average_soap(each) for each in targets], axis=0)
    likeness = [
        average_soap(each) @ target for each in track(pool, len(pool), "Comparing structures")
    ]
    return np.argsort(-np.array(likeness), kind="stable")[:count]
