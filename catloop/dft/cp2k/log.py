"""Follow a CP2K log line by line, in the layouts of versions 2.6 to 2025."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import islice

import numpy as np

from catloop.arrays import Bools, Floats

Lines = Iterator[str]
TABLE_HEAD = 6  # lines between a table's title and its first row, at most
KIND, ATOMIC_NUMBER, POSITION = 0, 1, slice(2, 5)  # the columns of `Run.atoms`


class Event(Enum):
    """Something that a log announces of its run."""

    BEGAN_SCF = auto()
    RELAXED = auto()
    HIT_STEP_LIMIT = auto()
    HIT_WALL_TIME = auto()
    WAS_STOPPED = auto()
    ENDED = auto()  # the log has its last line


@dataclass
class Evaluation:
    """One SCF and what was printed of it. Arrays include any counter-proton."""

    converged: bool | None = None  # None if the log does not say
    energy: float = np.nan  # hartree
    gap: float | None = None  # eV
    forces: Floats | None = None  # shape (atoms, 3), in hartree/bohr
    mulliken: Floats | None = None  # shape (atoms,), in e
    cell: Floats | None = None  # shape (3, 3), in Å


@dataclass
class Run:
    """What a log has said so far. One to which several runs were appended is read as the last."""

    keep_all: bool  # whether to keep every evaluation, or only the latest
    run_type: str = ""
    project: str = ""
    charge: int = 0
    poisson_solver: str = ""
    periodicity: str = "XYZ"
    cell: Floats = field(default_factory=lambda: np.zeros((3, 3)))  # Å
    current_kind: int = 0  # the number of the atomic kind that is being listed
    kinds_without_basis: set[int] = field(default_factory=set)
    atoms: Floats | None = None  # shape (atoms, 5): kind, atomic number, and first position in Å
    evaluations: list[Evaluation] = field(default_factory=list)
    evaluation_count: int = 0
    pending: Evaluation = field(default_factory=Evaluation)  # its energy is still to come
    abort_message: str = ""
    events: set[Event] = field(default_factory=set)

    @property
    def periodic(self) -> Bools:
        """Which axes repeat, shape (3,)."""
        return np.array([axis in self.periodicity for axis in "XYZ"])


# A reader takes the run, the line that matched its pattern, and the lines after that.
Reader = Callable[[Run, str, Lines], None]

_NUMBER = r"\s*(-?\d+\.\d+(?:E[-+]\d+)?)"
_ATOM_ROW = re.compile(rf"\s*\d+\s+(\d+)\s+\w+\s+(\d+){_NUMBER * 3}\s")
_FORCE_ROW = re.compile(rf"\s*(?:FORCES\|\s+\d+|\d+\s+\d+\s+\w+){_NUMBER * 3}\s")
# The net charge follows one population, or two where there is spin; a spin moment may follow it.
_POPULATION_ROW = re.compile(
    rf"\s*\d+\s+\w+\s+\d+\s+(?:\S+\s+(?=\S+\s+\S+\s+\S+\s*$))?\S+\s{_NUMBER}(?:\s+\S+)?\s*\n"
)


def _table(lines: Lines, row: re.Pattern[str]) -> Floats | None:
    """Read the groups of consecutive matching lines. A cut or overflowed table is shorter."""
    rows: list[tuple[str, ...]] = []
    for lines_read, line in enumerate(lines):
        if found := row.match(line):
            rows.append(found.groups())
        elif rows or lines_read > TABLE_HEAD:
            break
    return np.array(rows, dtype=float) if rows else None


def _last_number(line: str) -> float:
    try:
        return float(line.split()[-1])
    except ValueError:
        return np.nan


def _energy(run: Run, line: str, _: Lines) -> None:
    """The energy closes an evaluation. Only its forces come later."""
    run.pending.energy = _last_number(line)
    run.pending.cell = run.cell.copy()
    if not run.keep_all:
        run.evaluations.clear()
    run.evaluations.append(run.pending)
    run.evaluation_count += 1
    run.pending = Evaluation()


def _convergence(run: Run, line: str, _: Lines) -> None:
    run.pending.converged = "NOT" not in line and "FAILED" not in line


def _forces(run: Run, _: str, lines: Lines) -> None:
    if run.evaluations:
        run.evaluations[-1].forces = _table(lines, _FORCE_ROW)


def _mulliken(run: Run, _: str, lines: Lines) -> None:
    charges = _table(lines, _POPULATION_ROW)
    run.pending.mulliken = None if charges is None else charges[:, 0]


def _gap(run: Run, line: str, _: Lines) -> None:
    """Each spin has a line, and the smaller gap counts."""
    gap = _last_number(line)
    if run.pending.gap is not None:
        gap = min(gap, run.pending.gap)
    run.pending.gap = max(gap, 0.0)


def _cell_vector(run: Run, line: str, _: Lines) -> None:
    numbers = np.array(re.findall(r"-?\d+\.\d+", line), dtype=float)
    if len(numbers) != 4:
        return
    vector, printed_length = numbers[:3], numbers[3]
    if length := np.linalg.norm(vector):
        # The length is printed with more digits than the components.
        axis = "abc".index(line.split()[2])
        run.cell[axis] = vector * printed_length / length


def _atoms(run: Run, _: str, lines: Lines) -> None:
    run.atoms = _table(lines, _ATOM_ROW)


def _kind(run: Run, line: str, _: Lines) -> None:
    run.current_kind = int(line.split(".")[0])


def _no_basis(run: Run, _line: str, _lines: Lines) -> None:
    run.kinds_without_basis.add(run.current_kind)


def _abort(run: Run, _: str, lines: Lines) -> None:
    beside_the_drawing = [line[9:-2].strip() for line in islice(lines, 3)]
    run.abort_message = " ".join(filter(None, beside_the_drawing)) or "no message"


def _start_anew(run: Run, _line: str, _lines: Lines) -> None:
    vars(run).update(vars(Run(run.keep_all)))


def _setting(name: str, convert: Callable[[str], object] = str) -> Reader:
    """Make a reader that keeps its line's last word in this field of the run."""
    return lambda run, line, _: setattr(run, name, convert(line.split()[-1]))


def _event(event: Event) -> Reader:
    return lambda run, _line, _lines: run.events.add(event)


# By how a line begins. No pattern may have a capturing group.
_READERS: dict[str, Reader] = {
    r"ENERGY\| Total FORCE_EVAL": _energy,
    r"\*\*\* .*SCF run (?:NOT )?converged|outer SCF loop FAILED": _convergence,
    r"SCF WAVEFUNCTION OPTIMIZATION": _event(Event.BEGAN_SCF),
    r"ATOMIC FORCES in|FORCES\| Atomic forces": _forces,
    r"(?:Mulliken Population Analysis|MULLIKEN POPULATION ANALYSIS)": _mulliken,
    r"HOMO - LUMO gap": _gap,
    r"CELL\| Vector [abc] ": _cell_vector,
    r"MODULE QUICKSTEP: +ATOMIC COORDINATES IN (?i:angstrom)": _atoms,
    r"\d+\. Atomic kind:": _kind,
    r"Orbital Basis Set +NONE": _no_basis,
    r"GLOBAL\| Run type": _setting("run_type"),
    r"GLOBAL\| Project name": _setting("project"),
    r"DFT\| Charge +-?\d+\s": _setting("charge", int),
    r"POISSON\| Solver": _setting("poisson_solver"),
    r"POISSON\| Periodicity": _setting("periodicity"),
    r"\* \[ABORT\]": _abort,
    r"\*\*\* +GEOMETRY OPTIMIZATION COMPLETED|\* +run converged!": _event(Event.RELAXED),
    r"\*\*\* MAXIMUM NUMBER OF OPTIMIZATION STEPS": _event(Event.HIT_STEP_LIMIT),
    r"\*\*\* .*exceeded requested execution time": _event(Event.HIT_WALL_TIME),
    r"\*\*\* .*run terminated by external request": _event(Event.WAS_STOPPED),
    r"[* ]+PROGRAM STOPPED IN.*\n": _event(Event.ENDED),
    r"[* ]+PROGRAM STARTED AT": _start_anew,
}
# One match for each line is far faster than one for each pattern. Group n is reader n's pattern.
_ANY_PATTERN = re.compile("|".join(f"({pattern})" for pattern in _READERS))
_READER_OF_GROUP = dict(enumerate(_READERS.values(), start=1))


def follow(lines: Lines, run: Run) -> None:
    """Add what these lines say to `run`, which keeps all that was read if they end in an error."""
    for line in lines:
        found = _ANY_PATTERN.match(line.lstrip(" "))
        if found and found.lastindex:
            _READER_OF_GROUP[found.lastindex](run, line, lines)
