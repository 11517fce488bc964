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

_PERIODIC_TABLE = """
    H He
    Li Be B C N O F Ne
    Na Mg Al Si P S Cl Ar
    K Ca Sc Ti V Cr Mn Fe Co Ni Cu Zn Ga Ge As Se Br Kr
    Rb Sr Y Zr Nb Mo Tc Ru Rh Pd Ag Cd In Sn Sb Te I Xe
    Cs Ba La Ce Pr Nd Pm Sm Eu Gd Tb Dy Ho Er Tm Yb Lu Hf Ta W Re Os Ir Pt Au Hg Tl Pb Bi Po At Rn
    Fr Ra Ac Th Pa U Np Pu
"""
SYMBOLS = ["X", *_PERIODIC_TABLE.split()]  # by atomic number
NUMBERS = {symbol: number for number, symbol in enumerate(SYMBOLS) if number}

# An atom's role. Outside an adsorption space, every atom counts as support.
SUPPORT = 0
METAL = 1
ADSORBATE = 2

PER_ATOM = ("numbers", "positions", "fixed", "roles")  # the fields with a row for each atom
NO_METAL = "none"
MOST_CLUSTER_ATOMS = 55
PROTON_HEIGHT = 40.0  # Å above the lowest atom


@dataclass(frozen=True, eq=False)
class Structure:
    """A crystal, slab, cluster or molecule. Lengths are in Å.

    A charge of -1 is one extra electron, which a distant counter-proton balances. That proton is
    not one of the atoms.
    """

    numbers: Ints  # atomic, shape (atoms,)
    positions: Floats  # Cartesian, shape (atoms, 3)
    cell: Floats  # shape (3, 3), with a vector in each row
    periodic: Bools  # shape (3,): whether it repeats along each vector
    fixed: Bools  # shape (atoms,): the atoms that a relaxation must not move
    roles: Ints  # shape (atoms,): SUPPORT, METAL or ADSORBATE
    charge: int = 0
    proton: Floats | None = None  # shape (3,): where a calculation had the counter-proton
    name: str = ""
    # What has been worked out from the atoms, such as neighbours. A changed copy starts with none.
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
        """Make a structure from lists or arrays. One value of a flag or role stands for all.

        By default, it repeats along each cell vector that is not zero.
        """
        numbers = np.array(numbers, dtype=int)
        cell = np.zeros((3, 3)) if cell is None else np.array(cell, dtype=float).reshape(3, 3)
        if periodic is None:
            periodic = cell.any(axis=1)
        return cls(
            numbers=numbers,
            positions=np.array(positions, dtype=float).reshape(len(numbers), 3),
            cell=cell,
            periodic=np.full(3, periodic, dtype=bool),
            fixed=np.full(len(numbers), fixed, dtype=bool),
            roles=np.full(len(numbers), roles, dtype=int),
            charge=charge,
            proton=None if proton is None else np.array(proton, dtype=float),
            name=name,
        )

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def content(self) -> dict[str, Any]:
        """The structure as plain values for JSON, which `Structure.of(**content)` reads."""
        return {
            "numbers": self.numbers.tolist(),
            "positions": self.positions.tolist(),
            "cell": self.cell.tolist(),
            "periodic": self.periodic.tolist(),
            "fixed": self.fixed.tolist(),
            "roles": self.roles.tolist(),
            "proton": None if self.proton is None else self.proton.tolist(),
            "charge": self.charge,
            "name": self.name,
        }

    @cached_property
    def id(self) -> str:
        """A hash that ignores the name, the roles, the atoms' order and shifts under 0.0001 Å.

        Stores hold it, so it must never change.
        """
        atoms = np.column_stack([self.numbers, _binned(self.positions), self.fixed]).astype("<i8")
        sorted_atoms = atoms[np.lexsort(atoms.T)]
        parts = [sorted_atoms, _binned(self.cell), self.periodic, np.int8(self.charge)]
        return hashlib.sha256(b"".join(part.tobytes() for part in parts)).hexdigest()[:24]

    @cached_property
    def counts(self) -> dict[str, int]:
        """How many atoms it has of each element, the lightest first."""
        counts = np.bincount(self.numbers)
        return {SYMBOLS[number]: int(counts[number]) for number in np.flatnonzero(counts)}

    @property
    def formula(self) -> str:
        """The reduced formula, so that a supercell has the same."""
        units = math.gcd(*self.counts.values())
        return "".join(
            symbol if count == units else f"{symbol}{count // units}"
            for symbol, count in self.counts.items()
        )

    @property
    def counter_proton(self) -> Floats | None:
        """Where the counter-proton is, or would be by default: shape (3,). None if it has none."""
        if not self.charge or self.proton is not None:
            return self.proton
        x, y, _ = self.positions.mean(axis=0)
        return np.array([x, y, self.positions[:, 2].min() + PROTON_HEIGHT])

    def changed(self, **changes: Any) -> "Structure":
        """Make a copy with these fields replaced."""
        return replace(self, **changes)

    def part(self, atoms: Bools | Ints) -> "Structure":
        """Keep the atoms of this mask, or of these indices in their order."""
        return self.changed(**{key: getattr(self, key)[atoms] for key in PER_ATOM})

    def plus(self, numbers: Any, positions: Any, role: int) -> "Structure":
        """Add atoms at the end, which are free to move."""
        added = Structure.of(numbers, positions, roles=role)
        return self.changed(
            **{key: np.concatenate([getattr(self, key), getattr(added, key)]) for key in PER_ATOM}
        )

    def turned(self, matrix: Floats) -> "Structure":
        """Rotate or mirror it about the origin, by an orthogonal matrix of shape (3, 3)."""
        proton = self.counter_proton
        return self.changed(
            positions=self.positions @ matrix.T,
            cell=self.cell @ matrix.T,
            proton=None if proton is None else matrix @ proton,
        )


def _binned(lengths: Floats) -> Ints:
    """In units of 0.0001 Å. The offset keeps numbers typed with five decimals off a bin's edge."""
    return np.floor(lengths * 1e4 + 0.503).astype("<i8")


@dataclass(frozen=True, eq=False)
class Frame:
    """One geometry with its converged energy and forces. A counter-proton has no row here."""

    structure: Structure
    energy: float  # eV
    forces: Floats  # shape (atoms, 3), in eV/Å
    mulliken: Floats | None = None  # charges: shape (atoms,), in e
    run: str = ""  # frames of one relaxation share it
    kind: Literal["total", "adsorption"] = "total"  # of the energy


def in_blocks(structures: Sequence[Structure], atoms: int) -> Iterator[Sequence[Structure]]:
    """Cut the structures, in order, into blocks that each end once they have so many atoms."""
    start = 0
    atoms_in_block = 0
    for end, structure in enumerate(structures, start=1):
        atoms_in_block += len(structure)
        if atoms_in_block >= atoms or end == len(structures):
            yield structures[start:end]
            start = end
            atoms_in_block = 0


def cluster_of(name: str) -> tuple[int, int]:
    """Give the atomic number and the count in a name such as Pt or Ru4. "none" has no atoms."""
    if name == NO_METAL:
        return 0, 0
    try:
        [(symbol, amount)] = parse_formula(name)
        count = int(or_one(amount))
    except (ValueError, OverflowError):
        symbol, count = "", 0
    is_plain = symbol in NUMBERS and name in (symbol, f"{symbol}{count}")  # not (Pt)2 or Pt2.5
    if not is_plain or not 1 <= count <= MOST_CLUSTER_ATOMS:
        raise ValueError(
            f'"{name}" is not an element, a cluster of up to {MOST_CLUSTER_ATOMS} such as Pt4, '
            'or "none".'
        )
    return NUMBERS[symbol], count
