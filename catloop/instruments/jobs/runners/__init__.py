"""Where jobs run: on this machine, on Slurm, or in folders that a person carries.

To add a scheduler, subclass `Runner`, and list it below and in `JobOptions.runner`.
"""

from catloop.instruments.jobs.runners.export import ExportRunner
from catloop.instruments.jobs.runners.local import LocalRunner
from catloop.instruments.jobs.runners.runner import Runner
from catloop.instruments.jobs.runners.slurm import SlurmRunner

RUNNERS: dict[str, type[Runner]] = {
    "local": LocalRunner,
    "slurm": SlurmRunner,
    "export": ExportRunner,
}
