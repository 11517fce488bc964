"""Read an OUTCAR line by line."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice, takewhile
from pathlib import Path

import numpy as np

from catloop.arrays import Floats
from catloop.atomistic.structure import NUMBERS
from catloop.dft.output import Output, lines_of
from catloop.dft.vasp.run import IonicStep, Run, number

_DECIMAL = re.compile(r"-?\d*\.\d+(?:E[-+]\d+)?|\*+")
_SETTING = re.compile(r"\s+(NELM|NSW|IBRION|EDIFFG?|ISPIN|NELECT)\s*=\s*([^\s;]+)")
_NOTABLE = re.compile(
    r"\s*(?:(?P<title>TITEL)|(?P<counts>ions per type)|(?P<valence>POMASS.*ZVAL)"
    r"|(?P<cell>direct lattice vectors)|(?P<iteration>-+ Iteration)|(?P<change>total energy-change)"
    r"|(?P<forces>POSITION +TOTAL-FORCE)|(?P<energies>FREE ENERGIE)|(?P<fermi>E-fermi)"
    r"|(?P<bands>band No\.)|(?P<relaxed>reached required accuracy)|(?P<stop>(?:soft|hard) stop enc)"
    r"|(?P<spinors>LNONCOLLINEAR = +T)|(?P<end>Voluntary context switches:.*\n))"
)


def _numbers(line: str, count: int) -> list[float]:
    """Read the line's first decimals, which may run together, with NaN for any that it lacks."""
    found = [number(text) for text in _DECIMAL.findall(line)[:count]]
    return found + [np.nan] * (count - len(found))


@dataclass
class _Reader:
    """Has a method for each group of `_NOTABLE`, which takes that line and may read further."""

    run: Run
    lines: Iterator[str]
    species: list[int] = field(default_factory=list)  # atomic numbers
    valences: list[float] = field(default_factory=list)  # of each species
    electrons_if_neutral: float = np.nan
    lattice: Floats = field(default_factory=lambda: np.zeros((3, 3)))
    positions_and_forces: Floats | None = None  # of the current step, shape (atoms, 6)
    scf_iterations: int = 0
    last_scf_change: float = np.inf
    # For each spin and k-point, each band's energy and occupation.
    levels: list[list[list[float]]] = field(default_factory=list)
    has_spinors: bool = False

    def title(self, line: str) -> None:
        potcar_name = line.split()[3]  # such as Fe_pv or H.75
        symbol = re.split(r"[_.\d]", potcar_name)[0]
        self.species.append(NUMBERS.get(symbol, 0))

    def valence(self, line: str) -> None:
        _mass, valence = _numbers(line, 2)
        self.valences.append(valence)

    def counts(self, line: str) -> None:
        counts = [int(word) for word in line.split("=")[1].split()]
        self.run.numbers = np.repeat(self.species[: len(counts)], counts).tolist()
        self.electrons_if_neutral = sum(
            count * valence for count, valence in zip(counts, self.valences, strict=False)
        )

    def cell(self, _: str) -> None:
        self.lattice = np.array([_numbers(line, 3) for line in islice(self.lines, 3)])

    def iteration(self, _: str) -> None:
        self.scf_iterations += 1
        self.last_scf_change = np.inf

    def change(self, line: str) -> None:
        [self.last_scf_change] = _numbers(line.split(":")[-1], 1)

    def forces(self, _: str) -> None:
        rows = islice(self.lines, 1, len(self.run.numbers) + 1)  # after a line of dashes
        self.positions_and_forces = np.array([_numbers(line, 6) for line in rows])

    def energies(self, _: str) -> None:
        """The energies close an ionic step."""
        block = list(islice(self.lines, 4))
        is_whole = len(block) == 4 and block[-1].endswith("\n")
        if is_whole and self.positions_and_forces is not None:
            _dashes, free_energy_line, _blank, energy_line = block
            [free_energy] = _numbers(free_energy_line, 1)
            _without_entropy, at_zero_smearing = _numbers(energy_line, 2)
            charge = self.electrons_if_neutral - self.run.settings["NELECT"]
            if np.isfinite(charge):
                self.run.charge = round(charge)
            step = IonicStep(
                cell=self.lattice,
                positions=self.positions_and_forces[:, :3],
                forces=self.positions_and_forces[:, 3:],
                energy=at_zero_smearing,
                free_energy=free_energy,
                scf_iterations=self.scf_iterations,
                last_scf_change=self.last_scf_change,
            )
            self.run.add_step(step)
        self.positions_and_forces = None
        self.scf_iterations = 0
        self.last_scf_change = np.inf

    def fermi(self, _: str) -> None:
        """A new listing of the bands begins."""
        self.levels = []

    def bands(self, _: str) -> None:
        rows = takewhile(str.strip, self.lines)  # up to an empty line
        self.levels.append([_numbers(line, 2) for line in rows])

    def spinors(self, _: str) -> None:
        self.has_spinors = True

    def relaxed(self, _: str) -> None:
        self.run.said_relaxed = True

    def stop(self, _: str) -> None:
        self.run.was_stopped = True

    def end(self, _: str) -> None:
        self.run.is_whole = True
        spins = int(self.run.settings["ISPIN"])
        if self.levels and len(self.levels) % spins == 0:
            k_points = len(self.levels) // spins
            values = np.array(self.levels).reshape(spins, k_points, -1, 2)
            electrons_in_full_band = 1 if spins == 2 or self.has_spinors else 2
            self.run.bands = (values[..., 0], values[..., 1] / electrons_in_full_band)


def read_outcar(path: Path, with_frames: bool = False) -> Output:
    """Read an OUTCAR. It does not tell which atoms are fixed, so its geometries fix none."""
    run = Run(str(path), with_frames, said_relaxed=False)
    reader = _Reader(run, lines_of(path))
    try:
        for line in reader.lines:
            if not line.endswith("\n"):
                continue
            if found := _NOTABLE.match(line):
                getattr(reader, found.lastgroup or "")(line)
            elif not run.output.steps and (found := _SETTING.match(line)):
                run.settings[found[1]] = number(found[2])
    except EOFError:
        run.is_whole = False
    return run.verdict()
