"""What is kept of a queued job that has finished."""

from typing import TypedDict

from catloop.atomistic.adsorbates import mishap
from catloop.atomistic.structure import METAL
from catloop.dft.output import Output


class JobResult(TypedDict):
    """The values of a job's last geometry. It is stored as JSON, so its keys never change."""

    metal_at: list[float] | None  # the centre of the supported metal's atoms, in Å
    energy_eV: float
    band_gap_eV: float | None
    mishap: str  # what befell the adsorbate, or "" if it is still whole and bound
    folder: str  # of the attempt that gave these


def result_of(output: Output, folder_name: str) -> JobResult:
    """Sum up an output that was judged to be done, and so has a frame."""
    last = output.frames[-1].structure
    metal = last.positions[last.roles == METAL]
    return JobResult(
        metal_at=metal.mean(axis=0).round(3).tolist() if len(metal) else None,
        energy_eV=output.frames[-1].energy if output.energy is None else output.energy,
        band_gap_eV=output.band_gap,
        mishap=mishap(last),
        folder=folder_name,
    )
