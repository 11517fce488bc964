"""Read the xyz files of positions and forces that CP2K writes beside its log.

Their frames are matched to the log by energy, which restarts cannot upset.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import numpy as np

from catloop.arrays import Floats
from catloop.dft.cp2k.log import Run
from catloop.dft.output import lines_of


@dataclass
class Trajectory:
    """The frames that belong to one log. Each has shape (atoms, 3), in the file's unit."""

    by_energy: dict[int, Floats] = field(default_factory=dict)  # see `energy_key`
    latest: Floats | None = None


def energy_key(energy: float) -> int:
    """Round an energy in hartree to the ten decimals of a trajectory's titles, as an integer."""
    return round(energy * 1e10) if np.isfinite(energy) else 0


def read_trajectory(log: Path, run: Run, kind: str, atom_count: int) -> Trajectory:
    """Read the frames of `kind`, "pos" or "frc", whose energies are among the run's."""
    trajectory = Trajectory()
    path = _file_beside(log, run.project, kind)
    if path is None:
        return trajectory
    keys_in_log = {energy_key(evaluation.energy) for evaluation in run.evaluations}
    for energy, values in _whole_frames(path, atom_count):
        key = energy_key(energy)
        for match in keys_in_log & {key - 1, key, key + 1}:  # the two may be rounded differently
            trajectory.by_energy[match] = values
            trajectory.latest = values
    return trajectory


def _file_beside(log: Path, project: str, kind: str) -> Path | None:
    """Find the project's trajectory, or else the folder's only one."""
    found = sorted(log.parent.glob(f"*-{kind}-1.xyz*"))
    for path in found:
        if path.name.startswith(f"{project}-{kind}"):
            return path
    return found[0] if len(found) == 1 else None


def _whole_frames(path: Path, atom_count: int) -> Iterator[tuple[float, Floats]]:
    """Yield each frame with the energy in its title, up to the first that is cut off or damaged."""
    lines = lines_of(path)
    frame_length = atom_count + 2
    with suppress(OSError, EOFError, ValueError):
        while len(frame := list(islice(lines, frame_length))) == frame_length:
            _count, title, *rows = frame
            energy = re.search(r"E =\s*(\S+)", title)
            if not energy or not frame[-1].endswith("\n"):
                return
            yield float(energy[1]), np.array([row.split()[1:4] for row in rows], dtype=float)
