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
MOST_CENTRES = 64


@cache
def _descriptor() -> tuple[Any, Ints]:
    with missing_extra("soap"):
        from dscribe.descriptors import SOAP

    species = np.full(len(NUMBERS) + 1, NUMBERS["Zn"])
    for members in map(str.split, KINDS):
        species[[NUMBERS[x] for x in members]] = NUMBERS[members[0]]
    return SOAP(4.0, 4, 3, 0.4, species=set(species.tolist()), periodic=True), species


def average_soap(structure: Structure) -> Floats:
    """Of unit length, so that an inner product is the kernel."""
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
        order = np.argsort(structure.numbers, kind="stable")  # so that the centres are a fair share
        centres = order[np.linspace(0, len(order) - 1, min(MOST_CENTRES, len(order))).astype(int)]
        mean = descriptor.create(system, centres.tolist()).mean(axis=0)
        structure.cache["soap"] = (mean / np.linalg.norm(mean)).astype(np.float32)
    return structure.cache["soap"]


def most_similar(pool: Sequence[Structure], targets: Sequence[Structure], count: int) -> Ints:
    """The rows of the pool with the highest mean likeness to the targets."""
    target = np.mean([average_soap(x) for x in targets], axis=0)
    likeness = [average_soap(x) @ target for x in track(pool, len(pool), "Comparing structures")]
    return np.argsort(-np.array(likeness), kind="stable")[:count]
