"""The keys of [instrument] that say what jobs compute, where they run, and how many."""

import math
import re
from dataclasses import dataclass
from typing import Literal

Quantity = Literal["energy", "energy_per_atom", "band_gap", "adsorption_energy"]

MOST_MULTIPLICITIES = 8
_POSITIVE = ("cores", "hours", "memory_gb", "max_jobs", "max_core_hours", "multiplicities")
_OWN_DIRECTIVES = re.compile(
    r"#SBATCH\s+(--(job-name|time|output|chdir|array|requeue|wait|mem)(?![\w-])|-[JtoDaW])"
)


class ExtraJobs:
    """Further single points, which are off here.

    This is no dataclass, so users can set one only where a code's settings have it as a field.
    """

    check_cutoff: float | None = None  # repeat the final single points at this cutoff
    hse06_between: tuple[float, float] | None = None  # a gap in this window, in eV, gets HSE06


@dataclass(frozen=True, kw_only=True)
class JobOptions(ExtraJobs):
    """The options that all codes share. docs/cluster.md and docs/dft.md explain each."""

    runner: Literal["local", "slurm", "export"] = "local"
    command: str | None = None  # the program, with its launcher
    cores: int = 1
    hours: float = 24
    memory_gb: float | None = None
    header: str = ""  # lines for the job script: #SBATCH directives, or any commands
    modules: tuple[str, ...] = ()
    max_jobs: int = 50  # queued or running
    max_core_hours: float | None = None
    retries: int = 2
    grace_seconds: float = 120  # for a job's files to appear once the scheduler has let it go
    property: Quantity | None = None
    relax: bool = True
    multiplicities: int = 1  # how many of the lowest to try

    def __post_init__(self) -> None:
        for name in _POSITIVE:
            value = getattr(self, name)
            if value is not None and not 0 < value < math.inf:
                raise ValueError(f"{name} must be above 0.")
        if self.retries < 0 or self.multiplicities > MOST_MULTIPLICITIES:
            raise ValueError(
                f"retries cannot be negative, nor multiplicities above {MOST_MULTIPLICITIES}."
            )
        if own := _OWN_DIRECTIVES.search(self.header):
            raise ValueError(
                f"header: catloop sets {own[1]} itself. Give limits as `hours` and `memory_gb`."
            )
        if self.runner == "local" and (self.header or self.modules):
            raise ValueError('header and modules need runner = "slurm" or "export".')
