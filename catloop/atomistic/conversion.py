"""Between catloop's structures and ASE's atoms. In ASE, a counter-proton is kept in `info`."""

import numpy as np
from ase import Atoms
from ase.constraints import FixAtoms

from catloop.atomistic.structure import SUPPORT, Structure


def to_atoms(structure: Structure) -> Atoms:
    """Make ASE's atoms, with the roles as an array, and the name and charge in `info`."""
    atoms = Atoms(
        structure.numbers, structure.positions, cell=structure.cell, pbc=structure.periodic
    )
    if structure.fixed.any():
        atoms.set_constraint(FixAtoms(mask=structure.fixed))
    if structure.roles.any():
        atoms.set_array("role", structure.roles)
    if structure.name:
        atoms.info["name"] = structure.name
    if structure.charge:
        atoms.info["charge"] = structure.charge
    if structure.proton is not None:
        atoms.info["proton"] = structure.proton
    return atoms


def from_atoms(atoms: Atoms, name: str = "") -> Structure:
    """Make a structure. Its charge is that in `info`, or else the sum of the initial charges."""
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
        fixed=fixed,
        roles=atoms.arrays.get("role", SUPPORT),
        charge=round(charge),
        proton=atoms.info.get("proton"),
        name=name,
    )
