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

Task = Literal["relax", "single", "gap", "hse06", "check"]  # a check is at a higher cutoff
Files = dict[str, str | Path]  # by name: its text, or a file to copy
VACUUM = 15.0


class Box(NamedTuple):
    """Where a code puts a structure. A slab has the same one with and without its adsorbate."""

    cell: Floats
    shift: Floats  # added to the positions
    proton: Floats | None = None  # before the shift

    @classmethod
    def around(cls, structure: Structure, lengths: Floats, low: Floats) -> "Box":
        """Along each axis that does not repeat, this length, with the lowest atom at `low`."""
        closed = ~structure.periodic
        cell = np.where(closed[:, None], np.diag(lengths.round(3)), structure.cell)
        return cls(cell, np.where(closed, low - structure.positions.min(axis=0), 0.0))


@dataclass(frozen=True)
class Calculation:
    task: Task
    structure: Structure  # as it was built; with `box`, this is what names the job
    box: Box
    multiplicity: int | None = None  # by default, the code's own choice
    after: str | None = None  # the job whose last geometry it takes
    start: Floats | None = None  # positions to begin from instead
    stiffness: list[list[float]] | None = None  # a model's Hessian of the metal and adsorbate
    is_free_molecule: bool = field(default=False, kw_only=True)

    def id(self, settings_hash: str) -> str:
        box = [None if x is None else x.round(3).tolist() for x in self.box]
        named = [self.task, self.structure.id, box, self.multiplicity, self.after]
        return digest([settings_hash, *named])

    @property
    def positions(self) -> Floats:
        """Where the atoms begin, inside the box."""
        return (self.structure.positions if self.start is None else self.start) + self.box.shift

    @property
    def content(self) -> dict[str, Any]:
        return vars(self) | {
            "structure": self.structure.content,
            "box": [None if x is None else x.tolist() for x in self.box],
            "start": None if self.start is None else self.start.tolist(),
        }

    @classmethod
    def from_content(cls, content: dict[str, Any]) -> "Calculation":
        arrays: dict[str, Any] = {
            "structure": Structure.of(**content["structure"]),
            "box": Box._make(x and np.array(x) for x in content["box"]),
            "start": content["start"] and np.array(content["start"]),
        }
        return cls(**content | arrays)

    def from_geometry(self, geometry: Structure) -> "Calculation":
        """The same calculation, going on from where another left off."""
        cell = np.where(self.structure.periodic[:, None], geometry.cell, self.box.cell)
        return replace(self, start=geometry.positions, box=self.box._replace(cell=cell))


class Earlier(NamedTuple):
    """An attempt that a calculation can go on from."""

    folder: Path
    endings: Sequence[Ending]  # of this job's attempts so far


def lowest_multiplicity(structure: Structure) -> int:
    """A pseudopotential's core holds whole pairs, so it leaves the parity as it is."""
    return int(structure.numbers.sum() - structure.charge) % 2 + 1


class Code(ABC):
    output_name: ClassVar[str]
    program: ClassVar[str]
    uses_mpi: ClassVar[bool] = True
    relaxes_cell = False
    stored_name: ClassVar[str]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "stored_name" not in vars(cls):
            cls.stored_name = cls.__name__

    def __init__(self, options: Any, folder: Path) -> None:
        self.options, self.folder = options, folder

    @abstractmethod
    def physics(self) -> dict[str, Any]:
        """Whatever changes a converged result. Its hash keeps unlike results apart."""

    def box(self, bare: Structure) -> Box:
        lengths = np.ptp(bare.positions, axis=0) + VACUUM
        return Box.around(bare, lengths, np.full(3, VACUUM / 3))

    def problems(self, calculation: Calculation) -> list[str]:
        """Why this cannot be computed rightly."""
        return []

    def missing(self, calculations: Sequence[Calculation]) -> list[str]:
        """What this machine lacks for these, besides the program."""
        return []

    @abstractmethod
    def inputs(self, calculation: Calculation, earlier: Earlier | None) -> Files: ...

    def command(self, program: str, calculation: Calculation) -> str:
        return program

    @abstractmethod
    def read(self, folder: Path, calculation: Calculation) -> Output:
        """Its geometries are the calculation's atoms, in their order, inside the box."""

    def result(self, folder: Path, calculation: Calculation) -> Output:
        """Like `read`, with geometries taken out of the box again."""
        if not (folder / self.output_name).is_file():
            return Output(self.program).ended(Ending.SET_UP, f"it wrote no {self.output_name}")
        output, built = self.read(folder, calculation), calculation.structure

        def unboxed(found: Structure) -> Structure:
            # Codes print a cell with few digits, so the built one stands unless it was relaxed.
            cell = found.cell if self.relaxes_cell else calculation.box.cell
            return built.changed(
                positions=found.positions - calculation.box.shift,
                cell=cell * built.periodic[:, None],
                proton=calculation.box.proton,
            )

        if output.last and not np.array_equal(output.last.numbers, built.numbers):
            return Output(output.code).ended(Ending.SET_UP, "the output is of other atoms")
        output.last = output.last and unboxed(output.last)
        output.frames = [replace(x, structure=unboxed(x.structure)) for x in output.frames]
        return output
