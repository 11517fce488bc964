"""Run the job.json of this folder: python -m catloop.dft.ase_job. Each step is one line of JSON.

The scripts of queued jobs name this module, so it must stay where it is.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from ase import Atoms
from ase.calculators.calculator import CalculatorError, SCFError
from ase.optimize import BFGS, LBFGS

from catloop.atomistic.conversion import to_atoms
from catloop.atomistic.structure import SUPPORT, Structure
from catloop.dft.ase_code import ASE, INPUT_NAME, ASEInput
from catloop.dft.calculators import calculator_named
from catloop.dft.endings import Ending

MOST_ATOMS_FOR_BFGS = 300  # beyond this, its Hessian is too slow to diagonalise
Row = dict[str, Any]


def run(job: ASEInput) -> Iterator[Row]:
    """Yield a row for each geometry, in eV and Å, and then one that says how the run ended."""
    structure = Structure.of(**job["structure"])
    atoms = to_atoms(structure)
    if not structure.periodic.any():
        atoms.cell = None
    try:
        atoms.calc = calculator_named(
            job["calculator"], job["settings"], structure.charge, job["multiplicity"]
        )
    except Exception as error:  # each calculator has its own ways to be missing
        yield _last_row(Ending.SET_UP, str(error))
        return

    optimiser = _optimiser(atoms, structure, job["stiffness"])
    fmax = job["fmax"] or np.inf  # a single point is a relaxation that any force satisfies
    converged = False
    try:
        for converged in optimiser.irun(fmax, job["steps"]):  # noqa: B007
            yield _geometry_row(atoms)
    except CalculatorError as error:
        ending = Ending.UNCONVERGED if isinstance(error, SCFError) else Ending.CRASHED
        yield _last_row(ending, str(error))
        return

    if not converged:
        yield _last_row(Ending.STEP_LIMIT, "the relaxation stopped at its step limit")
    elif not job["gap"]:
        yield _last_row(Ending.DONE)
    elif (gap := _band_gap(atoms.calc)) is None:
        yield _last_row(Ending.SET_UP, f"{job['calculator']} gives no band gap")
    else:
        yield _last_row(Ending.DONE, band_gap=gap)


def _optimiser(atoms: Atoms, structure: Structure, stiffness: list[list[float]] | None) -> Any:
    if len(atoms) > MOST_ATOMS_FOR_BFGS:
        return LBFGS(atoms, logfile=None)
    optimiser = BFGS(atoms, logfile=None)
    if stiffness:
        coordinates = np.flatnonzero(np.repeat(structure.roles != SUPPORT, 3))
        optimiser.H0[np.ix_(coordinates, coordinates)] = stiffness
    return optimiser


def _geometry_row(atoms: Atoms) -> Row:
    forces = atoms.get_forces(apply_constraint=False)
    energy = atoms.get_potential_energy()
    if not np.isfinite(forces.sum() + energy):
        raise CalculatorError("the energy or a force is not a number")
    charges = atoms.calc.results.get("charges")
    return {
        "positions": atoms.positions.tolist(),
        "energy": float(energy),
        "forces": forces.tolist(),
        "charges": None if charges is None else charges.tolist(),
    }


def _last_row(ending: Ending, reason: str = "", band_gap: float | None = None) -> Row:
    return {"ending": ending, "reason": reason, "band_gap": band_gap}


def _band_gap(calculator: Any) -> float | None:
    """In eV, or None if the calculator gives neither a gap nor eigenvalues."""
    if "band_gap" in calculator.results:
        return float(calculator.results["band_gap"])
    if not hasattr(calculator, "get_eigenvalues"):
        return None
    from ase.dft.bandgap import bandgap

    return float(bandgap(calculator)[0])


if __name__ == "__main__":
    with Path(ASE.output_name).open("w", encoding="utf-8", buffering=1) as steps:
        for row in run(json.loads(Path(INPUT_NAME).read_bytes())):
            print(json.dumps(row), file=steps)
