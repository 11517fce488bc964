"""Run the job.json of this folder: python -m catloop.dft.ase_job. Each step is one line of JSON."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from ase.calculators.calculator import CalculatorError, SCFError
from ase.optimize import BFGS, LBFGS

from catloop.atomistic.conversion import to_atoms
from catloop.atomistic.structure import SUPPORT, Structure
from catloop.dft.ase_code import ASE
from catloop.dft.calculators import calculator_named
from catloop.dft.endings import Ending

MOST_ATOMS_FOR_BFGS = 300


def run(job: dict[str, Any]) -> Iterator[dict[str, Any]]:
    structure = Structure.of(**job["structure"])
    atoms = to_atoms(structure)
    if not structure.periodic.any():
        atoms.cell = None
    try:
        atoms.calc = calculator_named(
            job["calculator"], job["settings"], structure.charge, job["multiplicity"]
        )
    except Exception as error:  # each calculator has its own ways to be missing
        yield {"ending": Ending.SET_UP, "reason": str(error)}
        return
    optimiser = (BFGS if len(atoms) <= MOST_ATOMS_FOR_BFGS else LBFGS)(atoms, logfile=None)
    if job["stiffness"] and isinstance(optimiser, BFGS):
        rows = np.flatnonzero(np.repeat(structure.roles != SUPPORT, 3))
        optimiser.H0[np.ix_(rows, rows)] = job["stiffness"]
    converged = False
    try:
        for converged in optimiser.irun(job["fmax"] or np.inf, job["steps"]):  # noqa: B007
            forces, energy = atoms.get_forces(apply_constraint=False), atoms.get_potential_energy()
            if not np.isfinite(forces.sum() + energy):
                raise CalculatorError("the energy or a force is not a number")
            charges = atoms.calc.results.get("charges")
            yield {
                "positions": atoms.positions.tolist(),
                "energy": float(energy),
                "forces": forces.tolist(),
                "charges": None if charges is None else charges.tolist(),
            }
    except CalculatorError as error:
        ending = Ending.UNCONVERGED if isinstance(error, SCFError) else Ending.CRASHED
        yield {"ending": ending, "reason": str(error)}
        return
    if not converged:
        yield {"ending": Ending.STEP_LIMIT, "reason": "the relaxation stopped at its step limit"}
    elif job["gap"] and not (
        "band_gap" in atoms.calc.results or hasattr(atoms.calc, "get_eigenvalues")
    ):
        yield {"ending": Ending.SET_UP, "reason": f"{job['calculator']} gives no band gap"}
    else:
        yield {
            "ending": Ending.DONE,
            "reason": "",
            "band_gap": _gap(atoms.calc) if job["gap"] else None,
        }


def _gap(calculator: Any) -> float:
    if "band_gap" in calculator.results:
        return float(calculator.results["band_gap"])
    from ase.dft.bandgap import bandgap

    return float(bandgap(calculator)[0])


if __name__ == "__main__":
    with Path(ASE.output_name).open("w", encoding="utf-8", buffering=1) as steps:
        for row in run(json.loads(Path("job.json").read_bytes())):
            print(json.dumps(row), file=steps)
