"""What both of VASP's outputs tell of a run, and the verdict on it."""

from dataclasses import dataclass, field

import numpy as np

from catloop.arrays import Bools, Floats
from catloop.atomistic.structure import Frame, Structure
from catloop.dft.endings import Ending
from catloop.dft.gaps import band_gap
from catloop.dft.output import CUT_OFF, Output

SLACK = 1.1  # on the largest force, which VASP tests before it removes their drift


@dataclass
class Run:
    source: str
    with_frames: bool
    settings: dict[str, float] = field(default_factory=dict)
    numbers: list[int] = field(default_factory=list)
    free: Bools | None = None  # atoms by axes
    charge: int = 0
    bands: tuple[Floats, Floats] | None = None  # as `band_gap` takes them
    relaxed: bool | None = None  # if the file says
    stopped: bool = False
    whole: bool = False
    scf_converged: bool = False
    free_energies: list[float] = field(default_factory=list)  # the last two
    output: Output = field(default_factory=lambda: Output("VASP"))

    def add_step(
        self,
        cell: Floats,
        positions: Floats,
        forces: Floats,
        energies: tuple[float, float],
        scf: tuple[int, float],
    ) -> None:
        """`energies`: at zero smearing, and free. `scf`: its iterations, and their last change."""
        output, fixed = self.output, False if self.free is None else ~self.free.any(axis=1)
        output.steps += 1
        output.energy, output.forces = energies[0], forces
        self.free_energies = [*self.free_energies[-1:], energies[1]]
        self.scf_converged = scf[0] < self.settings["NELM"] or abs(scf[1]) < self.settings["EDIFF"]
        if np.isfinite(positions).all():
            output.last = Structure.of(
                self.numbers, positions, cell, True, fixed, charge=self.charge
            )
            if self.with_frames and self.scf_converged and np.isfinite(forces.sum() + energies[0]):
                output.frames.append(Frame(output.last, energies[0], forces, None, self.source))

    def _is_relaxed(self) -> bool:
        settings, forces = self.settings, self.output.forces
        if settings["NSW"] == 0 or settings["IBRION"] not in (1, 2, 3):
            return True
        if self.relaxed is not None:
            return self.relaxed
        limit = settings["EDIFFG"]
        if limit < 0 and forces is not None:
            moving = forces if self.free is None else forces * self.free
            return bool(np.linalg.norm(moving, axis=1).max() <= -SLACK * limit)
        # VASP does not test the energy between every two steps, so the last change may be larger.
        allowed = limit if self.output.steps >= settings["NSW"] else 10 * limit
        return len(self.free_energies) == 2 and bool(np.ptp(self.free_energies) <= allowed)

    def verdict(self) -> Output:
        output = self.output
        if not self.whole:
            return output.ended(Ending.LOST, CUT_OFF)
        if self.stopped:
            return output.ended(Ending.CANCELLED, "the run was stopped by a STOPCAR")
        if output.energy is None or output.forces is None:
            return output.ended(Ending.CRASHED, "the run gave no energy and forces")
        if not np.isfinite(output.energy + output.forces.sum()):
            return output.ended(Ending.CRASHED, "the last energy or forces overflowed")
        if not self.scf_converged:
            return output.ended(Ending.UNCONVERGED, "the last SCF did not converge")
        if not self._is_relaxed():
            at_limit = output.steps >= self.settings["NSW"]
            said = "stopped at its step limit" if at_limit else "ended before it converged"
            return output.ended(Ending.STEP_LIMIT, f"the relaxation {said}")
        if self.bands and np.isfinite(self.bands).all():
            output.band_gap = band_gap(*self.bands)
        return output.ended(Ending.DONE)


def number(text: str | None) -> float:
    """Fortran prints asterisks for a number that does not fit."""
    try:
        return float(text or "")
    except ValueError:
        return np.nan
