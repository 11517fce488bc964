"""Follow a CP2K log line by line, in the layouts of versions 2.6 to 2025."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from catloop.arrays import Floats

Lines = Iterator[str]
TABLE_HEAD = 6  # lines between a table's title and its first row, at most


@dataclass
class Evaluation:
    """One energy, in CP2K's atomic units but for the gap."""

    converged: bool | None = None
    energy: float = np.nan
    gap: float | None = None
    forces: Floats | None = None
    mulliken: Floats | None = None
    cell: Floats | None = None


@dataclass
class Run:
    """A log to which several runs were appended is read as the last of them."""

    keep_all: bool
    run_type: str = ""
    project: str = ""
    charge: int = 0
    solver: str = ""
    periodicity: str = "XYZ"
    cell: Floats = field(default_factory=lambda: np.zeros((3, 3)))
    kinds_seen: int = 0
    without_basis: set[int] = field(default_factory=set)  # kinds
    atoms: Floats | None = None  # kind, atomic number and position
    evaluations: list[Evaluation] = field(default_factory=list)
    count: int = 0
    pending: Evaluation = field(default_factory=Evaluation)
    began_scf: bool = False
    abort: str = ""
    marks: set[str] = field(default_factory=set)


def _table(lines: Lines, row: re.Pattern[str]) -> Floats | None:
    """The groups of consecutive matching lines. A cut or overflowed table is shorter."""
    rows: list[tuple[str, ...]] = []
    for skipped, line in enumerate(lines):
        if found := row.match(line):
            rows.append(found.groups())
        elif rows or skipped > TABLE_HEAD:
            break
    return np.array(rows, dtype=float) if rows else None


_NUMBER = r"\s*(-?\d+\.\d+(?:E[-+]\d+)?)"
_ATOM = re.compile(rf"\s*\d+\s+(\d+)\s+\w+\s+(\d+){_NUMBER * 3}\s")
_FORCE = re.compile(rf"\s*(?:FORCES\|\s+\d+|\d+\s+\d+\s+\w+){_NUMBER * 3}\s")
_POPULATION = re.compile(
    rf"\s*\d+\s+\w+\s+\d+\s+(?:\S+\s+(?=\S+\s+\S+\s+\S+\s*$))?\S+\s{_NUMBER}(?:\s+\S+)?\s*\n"
)


def _energy(run: Run, line: str, _: Lines) -> None:
    run.pending.energy, run.pending.cell = _last_number(line), run.cell.copy()
    run.evaluations = run.evaluations if run.keep_all else []
    run.evaluations.append(run.pending)
    run.pending, run.count = Evaluation(), run.count + 1


def _last_number(line: str) -> float:
    try:
        return float(line.split()[-1])
    except ValueError:
        return np.nan


def _scf(run: Run, line: str, _: Lines) -> None:
    run.pending.converged = "NOT" not in line and "FAILED" not in line


def _forces(run: Run, _: str, lines: Lines) -> None:
    if run.evaluations:
        run.evaluations[-1].forces = _table(lines, _FORCE)


def _mulliken(run: Run, _: str, lines: Lines) -> None:
    found = _table(lines, _POPULATION)
    run.pending.mulliken = None if found is None else found[:, 0]


def _gap(run: Run, line: str, _: Lines) -> None:
    gap = _last_number(line)
    run.pending.gap = max(min(gap, gap if run.pending.gap is None else run.pending.gap), 0.0)


def _vector(run: Run, line: str, _: Lines) -> None:
    numbers = np.array(re.findall(r"-?\d+\.\d+", line), dtype=float)
    if len(numbers) == 4 and (length := np.linalg.norm(numbers[:3])):
        # The length is printed with more digits than the components.
        run.cell["abc".index(line.split()[2])] = numbers[:3] * numbers[3] / length


def _kind(run: Run, line: str, _: Lines) -> None:
    run.kinds_seen = int(line.split(".")[0])


def _abort(run: Run, _: str, lines: Lines) -> None:
    message = [line[9:-2].strip() for _, line in zip(range(3), lines, strict=False)]
    run.abort = " ".join(filter(None, message)) or "no message"


def _setting(name: str, read: Callable[[str], object] = str) -> "Reader":
    return lambda run, line, _: setattr(run, name, read(line.split()[-1]))


def _mark(name: str) -> "Reader":
    return lambda run, *_: run.marks.add(name)


Reader = Callable[[Run, str, Lines], None]
_READERS: dict[str, Reader] = {
    r"ENERGY\| Total FORCE_EVAL": _energy,
    r"\*\*\* .*SCF run (?:NOT )?converged|outer SCF loop FAILED": _scf,
    r"SCF WAVEFUNCTION OPTIMIZATION": lambda run, *_: setattr(run, "began_scf", True),
    r"ATOMIC FORCES in|FORCES\| Atomic forces": _forces,
    r"(?:Mulliken Population Analysis|MULLIKEN POPULATION ANALYSIS)": _mulliken,
    r"HOMO - LUMO gap": _gap,
    r"CELL\| Vector [abc] ": _vector,
    r"MODULE QUICKSTEP: +ATOMIC COORDINATES IN (?i:angstrom)": lambda run, _, lines: setattr(
        run, "atoms", _table(lines, _ATOM)
    ),
    r"\d+\. Atomic kind:": _kind,
    r"Orbital Basis Set +NONE": lambda run, *_: run.without_basis.add(run.kinds_seen),
    r"GLOBAL\| Run type": _setting("run_type"),
    r"GLOBAL\| Project name": _setting("project"),
    r"DFT\| Charge +-?\d+\s": _setting("charge", int),
    r"POISSON\| Solver": _setting("solver"),
    r"POISSON\| Periodicity": _setting("periodicity"),
    r"\* \[ABORT\]": _abort,
    r"\*\*\* +GEOMETRY OPTIMIZATION COMPLETED|\* +run converged!": _mark("relaxed"),
    r"\*\*\* MAXIMUM NUMBER OF OPTIMIZATION STEPS": _mark("step limit"),
    r"\*\*\* .*exceeded requested execution time": _mark("wall time"),
    r"\*\*\* .*run terminated by external request": _mark("stopped"),
    r"[* ]+PROGRAM STOPPED IN.*\n": _mark("ended"),
    r"[* ]+PROGRAM STARTED AT": lambda run, *_: vars(run).update(vars(Run(run.keep_all))),
}
_ANY = re.compile("|".join(f"({pattern})" for pattern in _READERS))


def follow(lines: Lines, run: Run) -> None:
    readers = [None, *_READERS.values()]
    for line in lines:
        if (found := _ANY.match(line.lstrip(" "))) and (reader := readers[found.lastindex or 0]):
            reader(run, line, lines)
