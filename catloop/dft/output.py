"""What a code's output says, and whether it can be trusted as a final label."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from catloop.arrays import Floats
from catloop.atomistic.compressed import opened
from catloop.atomistic.structure import Frame, Structure
from catloop.dft.endings import Ending

LONGEST_LINE = 10_000
CUT_OFF = "the output is cut off before the run's end"


@dataclass
class Output:
    """Energies are in eV. `frames` are the converged ones, even of a run that is unusable."""

    code: str
    ending: Ending = Ending.LOST
    reason: str = CUT_OFF
    energy: float | None = None
    band_gap: float | None = None
    steps: int = 0
    stalled: bool = False  # the last SCF that it finished did not converge
    last: Structure | None = None  # the latest geometry, from which a run can go on
    forces: Floats | None = None
    mulliken: Floats | None = None
    frames: list[Frame] = field(default_factory=list)

    @property
    def usable(self) -> bool:
        return self.ending == Ending.DONE

    def ended(self, ending: Ending, reason: str = "") -> "Output":
        self.ending, self.reason = ending, reason
        return self

    def verdict(self) -> dict[str, Any]:
        """An unusable run gives no values, so that none is taken by mistake."""
        values = {
            "energy_eV": self.energy,
            "band_gap_eV": self.band_gap,
            "surface_charge_C_m2": self.last and surface_charge_density(self.last),
            "forces_eV_A": None if self.forces is None else self.forces.tolist(),
            "mulliken": None if self.mulliken is None else self.mulliken.tolist(),
        }
        head = {"code": self.code, "usable": self.usable, "reason": self.reason}
        return head | {"steps": self.steps} | (values if self.usable else dict.fromkeys(values))


def surface_charge_density(structure: Structure) -> float | None:
    """In C/m², for a slab."""
    if structure.periodic.sum() != 2:
        return None
    area = np.linalg.norm(np.cross(*structure.cell[structure.periodic]))
    return float(16.02176634 * structure.charge / area)


def lines_of(path: Path) -> Iterator[str]:
    """Raises an EOFError if the file is packed and cut off."""
    with opened(path) as file:
        for line in iter(partial(file.readline, LONGEST_LINE), b""):
            yield line.decode("latin-1")
