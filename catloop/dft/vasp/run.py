"""What both of VASP's outputs tell of a run, and the verdict on it."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from catloop.arrays import Bools, Floats
from catloop.atomistic.structure import Frame, Structure
from catloop.dft.endings import Ending
from catloop.dft.gaps import band_gap
from catloop.dft.output import CUT_OFF, Output

FORCE_SLACK = 1.1  # on the largest force, which VASP tests before it removes their drift
RELAXING_IBRION = (1, 2, 3)


class IonicStep(NamedTuple):
    """One geometry and its SCF, in eV and Å."""

    cell: Floats  # shape (3, 3)
    positions: Floats  # shape (atoms, 3)
    forces: Floats  # shape (atoms, 3)
    energy: float  # extrapolated to zero smearing
    free_energy: float
    scf_iterations: int
    last_scf_change: float  # of the energy


@dataclass
class Run:
    """Gathers what a reader finds in one file, step by step."""

    source: str  # the file's path
    with_frames: bool
    settings: dict[str, float] = field(default_factory=dict)  # by INCAR tag
    numbers: list[int] = field(default_factory=list)  # atomic
    movable: Bools | None = None  # shape (atoms, 3), where the run has selective dynamics
    charge: int = 0
    bands: tuple[Floats, Floats] | None = None  # as `band_gap` takes them
    said_relaxed: bool | None = None  # None for a kind of file that never says
    was_stopped: bool = False
    is_whole: bool = False  # the file has its end
    scf_converged: bool = False  # in the last step
    free_energies: list[float] = field(default_factory=list)  # of the last two steps
    output: Output = field(default_factory=lambda: Output("VASP"))

    def add_step(self, step: IonicStep) -> None:
        """Take this step as the latest, and keep its frame if its SCF converged."""
        output = self.output
        output.steps += 1
        output.energy = step.energy
        output.forces = step.forces
        self.free_energies = [*self.free_energies[-1:], step.free_energy]
        self.scf_converged = (
            step.scf_iterations < self.settings["NELM"]
            or abs(step.last_scf_change) < self.settings["EDIFF"]
        )
        if not np.isfinite(step.positions).all():
            return
        fixed = False if self.movable is None else ~self.movable.any(axis=1)
        output.last = Structure.of(
            self.numbers, step.positions, step.cell, periodic=True, fixed=fixed, charge=self.charge
        )
        is_finite = np.isfinite(step.forces.sum() + step.energy)
        if self.with_frames and self.scf_converged and is_finite:
            output.frames.append(Frame(output.last, step.energy, step.forces, run=self.source))

    @property
    def _is_at_step_limit(self) -> bool:
        return self.output.steps >= self.settings["NSW"]

    def _is_relaxed(self) -> bool:
        """True also for a run that was not meant to relax."""
        if self.settings["NSW"] == 0 or self.settings["IBRION"] not in RELAXING_IBRION:
            return True
        if self.said_relaxed is not None:
            return self.said_relaxed
        limit = self.settings["EDIFFG"]  # on forces if it is negative, and else on the energy
        forces = self.output.forces
        if limit < 0 and forces is not None:
            if self.movable is not None:
                forces = forces * self.movable
            return bool(np.linalg.norm(forces, axis=1).max() <= FORCE_SLACK * abs(limit))
        # VASP does not test the energy between every two steps, so the last change may be larger.
        allowed = limit if self._is_at_step_limit else 10 * limit
        return len(self.free_energies) == 2 and bool(np.ptp(self.free_energies) <= allowed)

    def verdict(self) -> Output:
        """Judge the run, once the whole file has been read."""
        output = self.output
        if not self.is_whole:
            return output.ended(Ending.LOST, CUT_OFF)
        if self.was_stopped:
            return output.ended(Ending.CANCELLED, "the run was stopped by a STOPCAR")
        if output.energy is None or output.forces is None:
            return output.ended(Ending.CRASHED, "the run gave no energy and forces")
        if not np.isfinite(output.energy + output.forces.sum()):
            return output.ended(Ending.CRASHED, "the last energy or forces overflowed")
        if not self.scf_converged:
            return output.ended(Ending.UNCONVERGED, "the last SCF did not converge")
        if not self._is_relaxed():
            if self._is_at_step_limit:
                return output.ended(Ending.STEP_LIMIT, "the relaxation stopped at its step limit")
            return output.ended(Ending.STEP_LIMIT, "the relaxation ended before it converged")
        if self.bands and np.isfinite(self.bands).all():
            output.band_gap = band_gap(*self.bands)
        return output.ended(Ending.DONE)


def number(text: str | None) -> float:
    """Read a number, or NaN: Fortran prints asterisks for one that does not fit."""
    try:
        return float(text or "")
    except ValueError:
        return np.nan
