"""Judge a CP2K run, and gather its frames from the log and the trajectory beside it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np

from catloop.arrays import Bools, Floats
from catloop.atomistic.structure import Frame, Structure
from catloop.dft.cp2k.log import Evaluation, Run, follow
from catloop.dft.endings import Ending
from catloop.dft.output import CUT_OFF, Output, lines_of

HARTREE, BOHR = 27.211386245988, 0.529177210903
LEAST_MARGIN = 3.0  # Å beyond twice the atoms' span; 4 is safe, and relaxing uses some of it
RELAXATIONS = ("GEO_OPT", "CELL_OPT")


def short_axes(positions: Floats, lengths: Floats, periodic: Bools, margin: float) -> list[str]:
    """Martyna and Tuckerman's solver needs twice the room that the charges take up."""
    needed = 2 * np.ptp(positions, axis=0) + margin
    return [
        f"the cell is too short along {axis}: {length:.1f} Å, where these atoms need {need:.1f} Å"
        for axis, length, need, repeats in zip("xyz", lengths, needed, periodic, strict=True)
        if not repeats and length < need - 1e-6
    ]


def read_cp2k(path: Path, with_frames: bool = False) -> Output:
    run = Run(keep_all=with_frames)
    try:
        follow(lines_of(path), run)
    except EOFError:
        run.marks.discard("ended")
    output = Output("CP2K", steps=run.count)
    final = run.evaluations[-1] if run.evaluations else Evaluation()
    output.energy, output.band_gap = final.energy * HARTREE, final.gap
    if final.forces is not None:
        output.forces = final.forces * HARTREE / BOHR
    output.mulliken, output.stalled = final.mulliken, final.converged is False
    if short := _too_short(run):
        return output.ended(Ending.SET_UP, short)
    if run.atoms is not None and (run.atoms[:, 1] > 0).all():
        _add_geometries(output, run, path, with_frames)
    return output.ended(*_verdict(run, final))


def _periodic(run: Run) -> Bools:
    return np.array([axis in run.periodicity for axis in "XYZ"])


def _too_short(run: Run) -> str:
    if run.solver != "(MT)" or run.atoms is None:
        return ""
    lengths = np.abs(run.cell.diagonal())
    return "; ".join(short_axes(run.atoms[:, 2:], lengths, _periodic(run), LEAST_MARGIN))


def _verdict(run: Run, final: Evaluation) -> tuple[Ending, str]:
    if "SCF run NOT converged" in run.abort:
        return Ending.UNCONVERGED, "the SCF did not converge"
    if run.abort:
        ending = Ending.CRASHED if run.began_scf else Ending.SET_UP
        return ending, f"CP2K aborted: {run.abort}"
    if "wall time" in run.marks:
        return Ending.TIME_OUT, "CP2K stopped at its WALLTIME"
    if "stopped" in run.marks:
        return Ending.CANCELLED, "the run was stopped by request"
    if "ended" not in run.marks or not run.run_type:
        return Ending.LOST, CUT_OFF
    if not np.isfinite(final.energy):
        return Ending.CRASHED, "the run gave no energy"
    if not final.converged:
        said = "did not converge" if final.converged is False else "is not said to have converged"
        return Ending.UNCONVERGED, f"the last SCF {said}"
    if "step limit" in run.marks:
        return Ending.STEP_LIMIT, "the relaxation stopped at its step limit"
    if run.run_type in RELAXATIONS and "relaxed" not in run.marks:
        return Ending.STEP_LIMIT, "the relaxation ended before it converged"
    return Ending.DONE, ""


def _trajectory(path: Path, atoms: int) -> Iterator[tuple[float, Floats]]:
    """Each whole frame of an xyz file, with the energy in its title."""
    lines = lines_of(path)
    with suppress(OSError, EOFError, ValueError):
        while len(block := list(islice(lines, atoms + 2))) == atoms + 2 and block[-1][-1] == "\n":
            if not (energy := re.search(r"E =\s*(\S+)", block[1])):
                return
            yield float(energy[1]), np.array([x.split()[1:4] for x in block[2:]], dtype=float)


def _key(energy: float) -> int:
    """To the ten decimals of a trajectory's titles."""
    return round(energy * 1e10) if np.isfinite(energy) else 0


def _beside(log: Path, run: Run, kind: str) -> Path:
    """The project's trajectory, or else the folder's only one."""
    found = sorted(log.parent.glob(f"*-{kind}-1.xyz*"))
    own = [x for x in found if x.name.startswith(f"{run.project}-{kind}")]
    return own[0] if own else found[0] if len(found) == 1 else log.with_name("absent")


def _add_geometries(output: Output, run: Run, log: Path, with_frames: bool) -> None:
    """Geometries are matched to the log by energy, which restarts cannot upset."""
    assert run.atoms is not None
    table, wanted = run.atoms, {_key(x.energy) for x in run.evaluations}
    protons = np.isin(table[:, 0], list(run.without_basis)) & (table[:, 1] == 1)

    def structure(positions: Floats, cell: Floats | None) -> Structure:
        return Structure.of(
            table[~protons, 1],
            positions[~protons],
            cell,
            _periodic(run),
            charge=run.charge - int(protons.sum()),
            proton=positions[protons][0] if protons.any() else None,
        )

    found: dict[str, dict[int, Floats]] = {"pos": {}, "frc": {}}
    latest = table[:, 2:]
    for kind, by_energy in found.items() if "ENERGY" not in run.run_type else ():
        for energy, values in _trajectory(_beside(log, run, kind), len(table)):
            for key in wanted & {_key(energy) + rounding for rounding in (-1, 0, 1)}:
                by_energy[key], latest = values, values if kind == "pos" else latest
    output.last = structure(latest, run.cell)
    for number, each in enumerate(run.evaluations if with_frames else ()):
        key = _key(each.energy)
        forces = found["frc"].get(key) if each.forces is None else each.forces
        # A line search computes one geometry several times.
        positions = (
            None if forces is None else found["pos"].pop(key, None if number else table[:, 2:])
        )
        if (
            each.converged
            and positions is not None
            and forces is not None
            and len(forces) == len(table)
        ):
            whole = each.mulliken is not None and len(each.mulliken) == len(table)
            output.frames.append(
                Frame(
                    structure(positions, each.cell),
                    each.energy * HARTREE,
                    forces[~protons] * HARTREE / BOHR,
                    each.mulliken[~protons] if whole and each.mulliken is not None else None,
                    str(log),
                )
            )
