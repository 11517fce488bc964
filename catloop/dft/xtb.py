"""tblite as an ASE calculator that also gives the gap and Mulliken charges."""

from typing import Any

import numpy as np
from ase import Atoms
from ase.calculators.calculator import Calculator, SCFError, all_changes
from ase.units import Bohr, Hartree, kB
from tblite.exceptions import TBLiteRuntimeError
from tblite.interface import Calculator as TightBinding


class XTB(Calculator):
    """Tight binding, in eV and Å. The electronic temperature is in K."""

    implemented_properties = ["energy", "forces", "charges", "band_gap"]

    def __init__(
        self,
        charge: int = 0,
        multiplicity: int | None = None,
        method: str = "GFN1-xTB",
        electronic_temperature: float = 1000,
        max_iterations: int = 250,
        mixer_damping: float = 0.2,
    ) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.charge = charge
        self.multiplicity = multiplicity
        self.method = method
        self.settings = {
            "verbosity": 0,
            "temperature": electronic_temperature * kB / Hartree,
            "max-iter": max_iterations,
            "mixer-damping": mixer_damping,
        }
        self._last: Any = None  # its density starts the next geometry

    def calculate(
        self, atoms: Atoms | None = None, properties: Any = (), system_changes: Any = all_changes
    ) -> None:
        super().calculate(atoms, properties, system_changes)  # type: ignore[no-untyped-call]
        assert self.atoms is not None
        periodic = self.atoms.pbc
        unpaired = self.multiplicity - 1 if self.multiplicity else None
        lattice = self.atoms.cell.array / Bohr if periodic.any() else None
        try:
            solver = TightBinding(
                self.method,
                self.atoms.numbers,
                self.atoms.positions / Bohr,
                self.charge,
                unpaired,
                lattice,
                np.full(3, periodic.any()),
            )
            for name, value in self.settings.items():
                solver.set(name, value)
            guess = None if "numbers" in system_changes else self._last
            found = solver.singlepoint(guess)
        except TBLiteRuntimeError as error:
            self._last = None
            if "SCF" in str(error):  # tblite has one class for all its errors
                raise SCFError(str(error)) from None
            raise
        self._last = found
        self.results = {
            "energy": float(found["energy"]) * Hartree,
            "forces": -found["gradient"] * Hartree / Bohr,
            "charges": found["charges"],
            "band_gap": _gap(found["orbital-energies"], found["orbital-occupations"], unpaired),
        }


def _gap(levels: Any, occupations: Any, unpaired: int | None) -> float:
    """The smaller of the two spins' gaps. They share their levels, so none lies between spins."""
    levels = np.ravel(levels)
    electrons = round(float(np.sum(occupations)))
    if unpaired is None:
        unpaired = electrons % 2
    spin_up = (electrons + unpaired) // 2
    gaps = [
        levels[filled] - levels[filled - 1]
        for filled in (spin_up, electrons - spin_up)
        if 0 < filled < len(levels)
    ]
    return float(min(gaps, default=0.0) * Hartree)
