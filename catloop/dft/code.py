"""A calculation, and what a code must do to run one. How it is run is not the code's concern."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from catloop.arrays import Floats
from catloop.atomistic.structure import Structure
from catloop.canonical import digest
from catloop.dft.endings import Ending
from catloop.dft.output import Output

# All but a relaxation are single points: plain, with the band gap, with the gap by HSE06, or
# repeated at a higher cutoff as a check.
Task = Literal["relax", "single", "gap", "hse06", "check"]
EXTRA_TASKS: tuple[Task, ...] = ("hse06", "check")  # their energies are on another scale
Files = dict[str, str | Path]  # by name: its text, or a file to copy
VACUUM = 15.0  # Å, along each axis that does not repeat


class Box(NamedTuple):
    """Where a code puts a structure, in Å. A slab has the same one with and without adsorbate."""

    cell: Floats  # shape (3, 3), with a vector in each row
    shift: Floats  # shape (3,), added to the positions
    proton: Floats | None = None  # shape (3,): the counter-proton's position before the shift

    @classmethod
    def around(cls, structure: Structure, lengths: Floats, low: Floats) -> "Box":
        """Along each axis that does not repeat, take this length, with the lowest atom at `low`.

        Both arrays have shape (3,). Axes that repeat keep the structure's own vectors.
        """
        is_finite = ~structure.periodic
        cell = np.where(is_finite[:, None], np.diag(lengths.round(3)), structure.cell)
        shift = np.where(is_finite, low - structure.positions.min(axis=0), 0.0)
        return cls(cell, shift)


@dataclass(frozen=True)
class Calculation:
    """What one job computes."""

    task: Task
    structure: Structure  # as it was built; with `box`, this is what names the job
    box: Box
    multiplicity: int | None = None  # by default, the code's own choice
    after: str | None = None  # the ID of the job whose last geometry it takes
    start: Floats | None = None  # positions to begin from instead: shape (atoms, 3), in Å
    stiffness: list[list[float]] | None = None  # a model's Hessian of metal and adsorbate, eV/Å²
    is_free_molecule: bool = field(default=False, kw_only=True)

    def id(self, settings_hash: str) -> str:
        """Give the job's ID, which stores hold. Where a relaxation starts is no part of it."""
        box = [
            None if array is None else array.round(3).tolist()
            for array in (self.box.cell, self.box.shift, self.box.proton)
        ]
        return digest(
            [settings_hash, self.task, self.structure.id, box, self.multiplicity, self.after]
        )

    @property
    def positions(self) -> Floats:
        """Where the atoms begin inside the box: shape (atoms, 3), in Å."""
        unshifted = self.structure.positions if self.start is None else self.start
        return unshifted + self.box.shift

    @property
    def content(self) -> dict[str, Any]:
        """The calculation as plain values for JSON, which `from_content` reads."""
        return vars(self) | {
            "structure": self.structure.content,
            "box": [None if array is None else array.tolist() for array in self.box],
            "start": None if self.start is None else self.start.tolist(),
        }

    @classmethod
    def from_content(cls, content: dict[str, Any]) -> "Calculation":
        """Rebuild a calculation from its stored `content`."""
        cell, shift, proton = content["box"]
        rebuilt: dict[str, Any] = {
            "structure": Structure.of(**content["structure"]),
            "box": Box(np.array(cell), np.array(shift), _array_or_none(proton)),
            "start": _array_or_none(content["start"]),
        }
        return cls(**(content | rebuilt))

    def from_geometry(self, geometry: Structure) -> "Calculation":
        """Give the same calculation, going on from where another left off."""
        cell = np.where(self.structure.periodic[:, None], geometry.cell, self.box.cell)
        return replace(self, start=geometry.positions, box=self.box._replace(cell=cell))


def _array_or_none(values: list[Any] | None) -> Floats | None:
    return None if values is None else np.array(values)


class Earlier(NamedTuple):
    """The last attempt that ran before a calculation: its own, or that of the job it follows."""

    folder: Path  # where any restart files lie
    endings: Sequence[Ending]  # of this job's own attempts so far

    @property
    def last_ending(self) -> Ending | None:
        """How this job's last attempt ended, or None if this is its first."""
        return self.endings[-1] if self.endings else None

    @property
    def needs_careful_scf(self) -> bool:
        """Whether the quick SCF solver has failed on this job."""
        return Ending.UNCONVERGED in self.endings or Ending.CRASHED in self.endings


def lowest_multiplicity(structure: Structure) -> int:
    """Give 1 for an even number of electrons, and 2 for an odd one.

    A pseudopotential's core holds whole pairs, so it leaves the parity as it is.
    """
    electrons = int(structure.numbers.sum() - structure.charge)
    return electrons % 2 + 1


class Code(ABC):
    """Writes the inputs of one electronic-structure program, and reads its outputs.

    `options` are the instrument's, and `folder` is the campaign's, where templates lie.
    """

    output_name: ClassVar[str]  # the main output file, which is kept in the store
    program: ClassVar[str]  # the default command
    uses_mpi: ClassVar[bool] = True
    relaxes_cell = False
    # The name inside the stored hashes of settings and jobs. It is by default the name of the
    # class, and is never inherited. Set it to the old name before you rename a class.
    stored_name: ClassVar[str]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "stored_name" not in vars(cls):
            cls.stored_name = cls.__name__

    def __init__(self, options: Any, folder: Path) -> None:
        self.options = options
        self.folder = folder

    @abstractmethod
    def physics(self) -> dict[str, Any]:
        """Give, for JSON, whatever changes a converged result. Its hash keeps unlike results apart.

        Stores hold that hash. So name each key, and add a new setting only when it is not at the
        default that gives the old results.
        """

    def box(self, bare: Structure) -> Box:
        """Choose the box for a structure, which must also suit it once it has an adsorbate."""
        lengths = np.ptp(bare.positions, axis=0) + VACUUM
        return Box.around(bare, lengths, low=np.full(3, VACUUM / 3))

    def problems(self, calculation: Calculation) -> list[str]:
        """Say why this cannot be computed rightly, in clauses with no full stop."""
        return []

    def missing(self, calculations: Sequence[Calculation]) -> list[str]:
        """Say what this machine lacks for these, besides the program."""
        return []

    @abstractmethod
    def inputs(self, calculation: Calculation, earlier: Earlier | None) -> Files:
        """Give the input files of an attempt, with any restart files to copy from `earlier`."""

    def command(self, program: str, calculation: Calculation) -> str:
        """Give the shell command that runs `program` in the attempt's folder."""
        return program

    @abstractmethod
    def read(self, folder: Path, calculation: Calculation) -> Output:
        """Read an attempt's output. Its geometries are the calculation's atoms, in order, boxed."""

    def result(self, folder: Path, calculation: Calculation) -> Output:
        """Like `read`, but safe for any folder, and with geometries taken out of the box again."""
        if not (folder / self.output_name).is_file():
            missing = Output(self.program, is_missing=True)
            return missing.ended(Ending.SET_UP, f"it wrote no {self.output_name}")
        output = self.read(folder, calculation)
        if output.last:
            if not np.array_equal(output.last.numbers, calculation.structure.numbers):
                return Output(output.code).ended(Ending.SET_UP, "the output is of other atoms")
            output.last = self._unboxed(output.last, calculation)
        output.frames = [
            replace(frame, structure=self._unboxed(frame.structure, calculation))
            for frame in output.frames
        ]
        return output

    def _unboxed(self, found: Structure, calculation: Calculation) -> Structure:
        built = calculation.structure
        # Codes print a cell with few digits, so the built one stands unless it was relaxed.
        cell = found.cell if self.relaxes_cell else calculation.box.cell
        return built.changed(
            positions=found.positions - calculation.box.shift,
            cell=cell * built.periodic[:, None],  # no vector along an axis that does not repeat
            proton=calculation.box.proton,
        )
