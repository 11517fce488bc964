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
from catloop.dft.vasp.run import Run, number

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
    return ([number(x) for x in _DECIMAL.findall(line)] + [np.nan] * count)[:count]


@dataclass
class _Reader:
    """Each of its methods takes the line that `_NOTABLE` names after it."""

    run: Run
    lines: Iterator[str]
    species: list[int] = field(default_factory=list)
    valences: list[float] = field(default_factory=list)
    electrons: float = np.nan
    lattice: Floats = field(default_factory=lambda: np.zeros((3, 3)))
    table: Floats | None = None
    scf: tuple[int, float] = (0, np.inf)
    levels: list[list[list[float]]] = field(default_factory=list)
    has_spinors: bool = False

    def title(self, line: str) -> None:
        self.species.append(NUMBERS.get(re.split(r"[_.\d]", line.split()[3])[0], 0))

    def valence(self, line: str) -> None:
        self.valences.append(_numbers(line, 2)[1])

    def counts(self, line: str) -> None:
        counts = [int(x) for x in line.split("=")[1].split()]
        self.run.numbers = np.repeat(self.species[: len(counts)], counts).tolist()
        self.electrons = sum(n * valence for n, valence in zip(counts, self.valences, strict=False))

    def cell(self, _: str) -> None:
        self.lattice = np.array([_numbers(line, 3) for line in islice(self.lines, 3)])

    def iteration(self, _: str) -> None:
        self.scf = (self.scf[0] + 1, np.inf)

    def change(self, line: str) -> None:
        self.scf = (self.scf[0], _numbers(line.split(":")[-1], 1)[0])

    def forces(self, _: str) -> None:
        rows = islice(self.lines, 1, len(self.run.numbers) + 1)
        self.table = np.array([_numbers(line, 6) for line in rows])

    def energies(self, _: str) -> None:
        free, _, cold = ["", "", "", *islice(self.lines, 4)][-3:]
        if self.table is not None and cold.endswith("\n"):
            if np.isfinite(excess := self.electrons - self.run.settings["NELECT"]):
                self.run.charge = round(excess)
            values = _numbers(cold, 2)[1], _numbers(free, 1)[0]
            self.run.add_step(self.lattice, self.table[:, :3], self.table[:, 3:], values, self.scf)
        self.table, self.scf = None, (0, np.inf)

    def fermi(self, _: str) -> None:
        self.levels = []

    def bands(self, _: str) -> None:
        self.levels.append([_numbers(line, 2) for line in takewhile(str.strip, self.lines)])

    def spinors(self, _: str) -> None:
        self.has_spinors = True

    def relaxed(self, _: str) -> None:
        self.run.relaxed = True

    def stop(self, _: str) -> None:
        self.run.stopped = True

    def end(self, _: str) -> None:
        self.run.whole, spins = True, int(self.run.settings["ISPIN"])
        if self.levels and len(self.levels) % spins == 0:
            values = np.array(self.levels).reshape(spins, len(self.levels) // spins, -1, 2)
            full = 1 if spins == 2 or self.has_spinors else 2
            self.run.bands = values[..., 0], values[..., 1] / full


def read_outcar(path: Path, with_frames: bool = False) -> Output:
    run = Run(str(path), with_frames, relaxed=False)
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
        run.whole = False
    return run.verdict()
