"""What is kept of a queued job that has finished."""

from typing import TypedDict


class JobResult(TypedDict):
    """The values of a job's last geometry. It is stored as JSON, so its keys never change."""

    metal_at: list[float] | None  # the centre of the supported metal's atoms, in Å
    energy_eV: float
    band_gap_eV: float | None
    mishap: str  # what befell the adsorbate, or "" if it is still whole and bound
    folder: str  # of the attempt that gave these
