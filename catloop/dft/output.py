"""What a code's output says, and whether it can be trusted as a final label."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypedDict

import numpy as np

from catloop.arrays import Floats
from catloop.atomistic.compressed import ARCHIVE_ERRORS, open_uncompressed
from catloop.atomistic.structure import Frame, Structure
from catloop.dft.endings import Ending

LONGEST_LINE = 10_000  # bytes; a longer one is read in pieces, so that no file can fill the memory
CUT_OFF = "the output is cut off before the run's end"
ELECTRON_PER_SQUARE_ANGSTROM = 16.02176634  # in C/m²


class OutputSummary(TypedDict):
    """An output as `catloop read --json` prints it. All after `steps` are None unless usable."""

    code: str
    usable: bool
    reason: str  # why it is not usable
    steps: int
    energy_eV: float | None
    band_gap_eV: float | None
    surface_charge_C_m2: float | None
    forces_eV_A: list[list[float]] | None
    mulliken: list[float] | None


@dataclass
class Output:
    """What was read from one run. It counts as cut off until `ended` says otherwise."""

    code: str  # the program's name
    ending: Ending = Ending.LOST
    reason: str = CUT_OFF
    energy: float | None = None  # the last, in eV
    band_gap: float | None = None  # eV
    steps: int = 0  # how many energies were computed
    stalled: bool = False  # the last SCF that it finished did not converge
    last: Structure | None = None  # the latest geometry, from which a run can go on
    forces: Floats | None = None  # the last: shape (atoms, 3), in eV/Å
    mulliken: Floats | None = None  # the last charges: shape (atoms,), in e
    frames: list[Frame] = field(default_factory=list)  # all that converged, even if unusable
    is_missing: bool = False  # the run wrote no output file at all

    @property
    def usable(self) -> bool:
        """Whether the run ended well, so that its energy and gap can be trusted."""
        return self.ending == Ending.DONE

    def ended(self, ending: Ending, reason: str = "") -> "Output":
        """Set how the run ended, and return this output."""
        self.ending = ending
        self.reason = reason
        return self

    def verdict(self) -> OutputSummary:
        """Sum the output up. An unusable run gives no values, so that none is taken by mistake."""
        trusted = self if self.usable else Output(self.code)
        return OutputSummary(
            code=self.code,
            usable=self.usable,
            reason=self.reason,
            steps=self.steps,
            energy_eV=trusted.energy,
            band_gap_eV=trusted.band_gap,
            surface_charge_C_m2=surface_charge_density(trusted.last) if trusted.last else None,
            forces_eV_A=None if trusted.forces is None else trusted.forces.tolist(),
            mulliken=None if trusted.mulliken is None else trusted.mulliken.tolist(),
        )


def surface_charge_density(structure: Structure) -> float | None:
    """Give a slab's charge over its area, in C/m², or None for anything but a slab."""
    if structure.periodic.sum() != 2:
        return None
    area = np.linalg.norm(np.cross(*structure.cell[structure.periodic]))
    return float(ELECTRON_PER_SQUARE_ANGSTROM * structure.charge / area)


def lines_of(path: Path) -> Iterator[str]:
    """Read lines with their ends. Raises an EOFError if the file is compressed and cut off."""
    with open_uncompressed(path) as file:
        while line := file.readline(LONGEST_LINE):
            yield line.decode("latin-1")


Reader = Callable[[Path, bool], Output]  # takes the file, and whether to keep its frames


def read_or_explain(reader: Reader, path: Path, with_frames: bool) -> Output:
    """Read an output. One that is damaged gets a verdict too, and raises nothing."""
    try:
        return reader(path, with_frames)
    except PermissionError:
        raise
    except (OSError, *ARCHIVE_ERRORS, ValueError, LookupError) as error:
        return Output("unknown").ended(Ending.LOST, f"the file is damaged ({error})")
