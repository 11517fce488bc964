"""Atoms in space, as plain arrays."""

import hashlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from catloop.arrays import Bools, Floats, Ints
from catloop.chemistry.grammar import or_one, parse_formula

SYMBOLS = [
    "X",
    "H",
    "He",
    "Li",
    "Be",
    "B",
    "C",
    "N",
    "O",
    "F",
    "Ne",
    "Na",
    "Mg",
    "Al",
    "Si",
    "P",
    "S",
    "Cl",
    "Ar",
    "K",
    "Ca",
    "Sc",
    "Ti",
    "V",
    "Cr",
    "Mn",
    "Fe",
    "Co",
    "Ni",
    "Cu",
    "Zn",
    "Ga",
    "Ge",
    "As",
    "Se",
    "Br",
    "Kr",
    "Rb",
    "Sr",
    "Y",
    "Zr",
    "Nb",
    "Mo",
    "Tc",
    "Ru",
    "Rh",
    "Pd",
    "Ag",
    "Cd",
    "In",
    "Sn",
    "Sb",
    "Te",
    "I",
    "Xe",
    "Cs",
    "Ba",
    "La",
    "Ce",
    "Pr",
    "Nd",
    "Pm",
    "Sm",
    "Eu",
    "Gd",
    "Tb",
    "Dy",
    "Ho",
    "Er",
    "Tm",
    "Yb",
    "Lu",
    "Hf",
    "Ta",
    "W",
    "Re",
    "Os",
    "Ir",
    "Pt",
    "Au",
    "Hg",
    "Tl",
    "Pb",
    "Bi",
    "Po",
    "At",
    "Rn",
    "Fr",
    "Ra",
    "Ac",
    "Th",
    "Pa",
    "U",
    "Np",
    "Pu",
]
NUMBERS = {symbol: number for number, symbol in enumerate(SYMBOLS) if number}
SUPPORT, METAL, ADSORBATE = 0, 1, 2  # an atom's role
MOST_CLUSTER_ATOMS = 55
PROTON_HEIGHT = 40.0  # Å above the lowest atom


@dataclass(frozen=True, eq=False)
class Structure:
    """Lengths are in Å. A charge of -1 is one extra electron, balanced by a distant proton."""

    numbers: Ints
    positions: Floats
    cell: Floats  # its rows are the vectors
    periodic: Bools
    fixed: Bools
    roles: Ints
    charge: int = 0
    proton: Floats | None = None  # where a calculation had it
    name: str = ""
    cache: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(
        cls,
        numbers: Any,
        positions: Any,
        cell: Any = None,
        periodic: Any = None,
        fixed: Any = False,
        roles: Any = SUPPORT,
        charge: int = 0,
        proton: Any = None,
        name: str = "",
    ) -> "Structure":
        """By default, a structure repeats along each cell vector that it has."""
        numbers = np.array(numbers, dtype=int)
        cell = np.zeros((3, 3)) if cell is None else np.array(cell, dtype=float).reshape(3, 3)
        return cls(
            numbers,
            np.array(positions, dtype=float).reshape(len(numbers), 3),
            cell,
            np.full(3, cell.any(axis=1) if periodic is None else periodic, dtype=bool),
            np.full(len(numbers), fixed, dtype=bool),
            np.full(len(numbers), roles, dtype=int),
            charge,
            None if proton is None else np.array(proton, dtype=float),
            name,
        )

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def content(self) -> dict[str, Any]:
        """For JSON; `Structure.of(**content)` reads it."""
        arrays = ("numbers", "positions", "cell", "periodic", "fixed", "roles", "proton")
        plain = {key: np.asarray(getattr(self, key)).tolist() for key in arrays}
        return plain | {"charge": self.charge, "name": self.name}

    @cached_property
    def id(self) -> str:
        """A hash that ignores the name, the atoms' order and differences under 0.0001 Å."""
        # The offset keeps numbers typed with five decimals off the edge between two bins.
        bins = [np.floor(x * 1e4 + 0.503).astype("<i8") for x in (self.positions, self.cell)]
        atoms = np.column_stack([self.numbers, bins[0], self.fixed]).astype("<i8")
        parts = [atoms[np.lexsort(atoms.T)], bins[1], self.periodic, np.int8(self.charge)]
        return hashlib.sha256(b"".join(part.tobytes() for part in parts)).hexdigest()[:24]

    @cached_property
    def counts(self) -> dict[str, int]:
        counts = np.bincount(self.numbers)
        return {SYMBOLS[z]: int(counts[z]) for z in counts.nonzero()[0]}

    @property
    def formula(self) -> str:
        """Reduced, so that a supercell has the same."""
        common = math.gcd(*self.counts.values())
        return "".join(f"{x}{n // common if n > common else ''}" for x, n in self.counts.items())

    @property
    def counter_proton(self) -> Floats | None:
        if not self.charge or self.proton is not None:
            return self.proton
        x, y, _ = self.positions.mean(axis=0)
        return np.array([x, y, self.positions[:, 2].min() + PROTON_HEIGHT])

    def changed(self, **changes: Any) -> "Structure":
        return replace(self, **changes)

    def part(self, atoms: Bools | Ints) -> "Structure":
        per_atom = ("numbers", "positions", "fixed", "roles")
        return self.changed(**{key: getattr(self, key)[atoms] for key in per_atom})

    def plus(self, numbers: Any, positions: Any, role: int) -> "Structure":
        added = Structure.of(numbers, positions, roles=role)
        return self.changed(
            **{
                key: np.concatenate([getattr(self, key), getattr(added, key)])
                for key in ("numbers", "positions", "fixed", "roles")
            }
        )

    def turned(self, matrix: Floats) -> "Structure":
        """Rotated or mirrored about the origin."""
        proton = self.counter_proton
        return self.changed(
            positions=self.positions @ matrix.T,
            cell=self.cell @ matrix.T,
            proton=None if proton is None else matrix @ proton,
        )


@dataclass(frozen=True, eq=False)
class Frame:
    """One converged calculation, in eV and Å. The proton has no force or charge here."""

    structure: Structure
    energy: float
    forces: Floats
    mulliken: Floats | None = None
    run: str = ""  # frames of one relaxation share it
    kind: Literal["total", "adsorption"] = "total"  # of the energy


def in_blocks(structures: Sequence[Structure], atoms: int) -> Iterator[Sequence[Structure]]:
    """Runs of structures with about so many atoms each."""
    first = count = 0
    for end, structure in enumerate(structures, 1):
        count += len(structure)
        if count >= atoms or end == len(structures):
            yield structures[first:end]
            first, count = end, 0


def cluster_of(name: str) -> tuple[int, int]:
    """The atomic number and the count in a name such as Pt or Ru4. "none" has no atoms."""
    if name == "none":
        return 0, 0
    try:
        [(symbol, amount)] = parse_formula(name)
        count = int(or_one(amount))
    except (ValueError, OverflowError):
        symbol, count = "", 0
    if name not in (symbol, f"{symbol}{count}") or not 1 <= count <= MOST_CLUSTER_ATOMS:
        raise ValueError(
            f'"{name}" is not an element, a cluster of up to {MOST_CLUSTER_ATOMS} such as Pt4, '
            'or "none".'
        )
    return NUMBERS[symbol], count
