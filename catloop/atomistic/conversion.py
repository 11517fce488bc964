"""Between catloop's structures and ASE's atoms. In ASE, a counter-proton is kept in `info`."""

import numpy as np
from ase import Atoms
from ase.constraints import FixAtoms

from catloop.atomistic.structure import Structure


def to_atoms(structure: Structure) -> Atoms:
    atoms = Atoms(
        structure.numbers, structure.positions, cell=structure.cell, pbc=structure.periodic
    )
    if structure.fixed.any():
        atoms.set_constraint(FixAtoms(mask=structure.fixed))
    if structure.roles.any():
        atoms.set_array("role", structure.roles)
    given = {"name": structure.name, "charge": structure.charge}
    atoms.info |= {key: value for key, value in given.items() if value}
    if structure.proton is not None:
        atoms.info["proton"] = structure.proton
    return atoms


def from_atoms(atoms: Atoms, name: str = "") -> Structure:
    fixed = np.zeros(len(atoms), dtype=bool)
    for constraint in atoms.constraints:
        if isinstance(constraint, FixAtoms):
            fixed[constraint.index] = True
    charge = float(atoms.info.get("charge", atoms.get_initial_charges().sum()))
    return Structure.of(
        atoms.numbers,
        atoms.positions,
        atoms.cell.array,
        atoms.pbc,
        fixed,
        atoms.arrays.get("role", 0),
        round(charge),
        atoms.info.get("proton"),
        name,
    )
