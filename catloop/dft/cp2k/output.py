"""Judge a CP2K run, and gather its frames from the log and the trajectory beside it."""

from pathlib import Path

import numpy as np

from catloop.arrays import Bools, Floats
from catloop.atomistic.structure import Frame, Structure
from catloop.dft.cp2k.log import ATOMIC_NUMBER, KIND, POSITION, Evaluation, Event, Run, follow
from catloop.dft.cp2k.trajectory import Trajectory, energy_key, read_trajectory
from catloop.dft.endings import Ending
from catloop.dft.output import CUT_OFF, Output, lines_of

HARTREE = 27.211386245988  # eV
BOHR = 0.529177210903  # Å
LEAST_MARGIN = 3.0  # Å beyond twice the atoms' span; 4 is safe, and relaxing uses some of it
RELAXATIONS = ("GEO_OPT", "CELL_OPT")


def short_axes(positions: Floats, lengths: Floats, periodic: Bools, margin: float) -> list[str]:
    """Say which finite axes are under twice the atoms' span plus `margin`, all in Å.

    Martyna and Tuckerman's solver needs that room. `positions` has shape (atoms, 3), and `lengths`
    and `periodic` have shape (3,).
    """
    needed = 2 * np.ptp(positions, axis=0) + margin
    return [
        f"the cell is too short along {axis}: {length:.1f} Å, where these atoms need {need:.1f} Å"
        for axis, length, need, repeats in zip("xyz", lengths, needed, periodic, strict=True)
        if not repeats and length < need - 1e-6
    ]


def read_cp2k(path: Path, with_frames: bool = False) -> Output:
    """Read a CP2K log, with the trajectories that lie beside it."""
    run = Run(keep_all=with_frames)
    try:
        follow(lines_of(path), run)
    except EOFError:
        run.events.discard(Event.ENDED)

    final = run.evaluations[-1] if run.evaluations else Evaluation()
    output = Output(
        "CP2K",
        steps=run.evaluation_count,
        energy=final.energy * HARTREE,
        band_gap=final.gap,
        forces=None if final.forces is None else final.forces * HARTREE / BOHR,
        mulliken=final.mulliken,
        stalled=final.converged is False,
    )
    if too_short := _axes_too_short(run):  # every energy is then wrong, so no frame is kept
        return output.ended(Ending.SET_UP, "; ".join(too_short))

    if run.atoms is not None and (run.atoms[:, ATOMIC_NUMBER] > 0).all():
        geometries = _Geometries(run, run.atoms, path)
        output.last = geometries.last()
        if with_frames:
            output.frames = geometries.frames()
    return output.ended(*_ending(run, final))


def _axes_too_short(run: Run) -> list[str]:
    if run.poisson_solver != "(MT)" or run.atoms is None:
        return []
    lengths = np.abs(run.cell.diagonal())
    return short_axes(run.atoms[:, POSITION], lengths, run.periodic, LEAST_MARGIN)


def _ending(run: Run, final: Evaluation) -> tuple[Ending, str]:
    """CP2K exits with 0 after most failures, so only the log tells."""
    if "SCF run NOT converged" in run.abort_message:
        return Ending.UNCONVERGED, "the SCF did not converge"
    if run.abort_message:
        ending = Ending.CRASHED if Event.BEGAN_SCF in run.events else Ending.SET_UP
        return ending, f"CP2K aborted: {run.abort_message}"
    if Event.HIT_WALL_TIME in run.events:
        return Ending.TIME_OUT, "CP2K stopped at its WALLTIME"
    if Event.WAS_STOPPED in run.events:
        return Ending.CANCELLED, "the run was stopped by request"
    if Event.ENDED not in run.events or not run.run_type:
        return Ending.LOST, CUT_OFF
    if not np.isfinite(final.energy):
        return Ending.CRASHED, "the run gave no energy"
    if final.converged is None:
        return Ending.UNCONVERGED, "the last SCF is not said to have converged"
    if not final.converged:
        return Ending.UNCONVERGED, "the last SCF did not converge"
    if Event.HIT_STEP_LIMIT in run.events:
        return Ending.STEP_LIMIT, "the relaxation stopped at its step limit"
    if run.run_type in RELAXATIONS and Event.RELAXED not in run.events:
        return Ending.STEP_LIMIT, "the relaxation ended before it converged"
    return Ending.DONE, ""


class _Geometries:
    """Joins a log's energies to its trajectories. A counter-proton is no atom of the results."""

    def __init__(self, run: Run, atoms: Floats, log: Path) -> None:
        self._run = run
        self._atoms = atoms
        self._log = log
        has_no_basis = np.isin(atoms[:, KIND], list(run.kinds_without_basis))
        self._is_proton = has_no_basis & (atoms[:, ATOMIC_NUMBER] == 1)
        self._positions = self._trajectory("pos")
        self._forces = self._trajectory("frc")

    def _trajectory(self, kind: str) -> Trajectory:
        is_single_point = "ENERGY" in self._run.run_type
        if is_single_point:  # any trajectory beside it is another run's
            return Trajectory()
        return read_trajectory(self._log, self._run, kind, len(self._atoms))

    def last(self) -> Structure:
        positions = self._positions.latest
        if positions is None:
            positions = self._atoms[:, POSITION]
        return self._structure(positions, self._run.cell)

    def frames(self) -> list[Frame]:
        """Give each converged evaluation whose positions and whole forces are known."""
        frames = []
        unused_positions = dict(self._positions.by_energy)
        for index, evaluation in enumerate(self._run.evaluations):
            key = energy_key(evaluation.energy)
            forces = evaluation.forces
            if forces is None:
                forces = self._forces.by_energy.get(key)
            if forces is None:
                continue
            # A line search computes one geometry several times, so each is taken only once.
            positions = unused_positions.pop(key, None)
            if positions is None and index == 0:  # only the log has the starting geometry
                positions = self._atoms[:, POSITION]
            if evaluation.converged and positions is not None and len(forces) == len(self._atoms):
                frames.append(self._frame(evaluation, positions, forces))
        return frames

    def _frame(self, evaluation: Evaluation, positions: Floats, forces: Floats) -> Frame:
        mulliken = None
        if evaluation.mulliken is not None and len(evaluation.mulliken) == len(self._atoms):
            mulliken = evaluation.mulliken[~self._is_proton]
        return Frame(
            self._structure(positions, evaluation.cell),
            evaluation.energy * HARTREE,
            forces[~self._is_proton] * HARTREE / BOHR,
            mulliken,
            run=str(self._log),
        )

    def _structure(self, positions: Floats, cell: Floats | None) -> Structure:
        protons = positions[self._is_proton]
        return Structure.of(
            self._atoms[~self._is_proton, ATOMIC_NUMBER],
            positions[~self._is_proton],
            cell,
            self._run.periodic,
            charge=self._run.charge - len(protons),  # each has given its electron to the rest
            proton=protons[0] if len(protons) else None,
        )
