"""The Slurm script of an attempt, whether catloop submits it or a person does."""

import math
import shlex
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from catloop.dft.code import Files
from catloop.instruments.jobs.runners.runner import Runner

if TYPE_CHECKING:
    from jinja2 import Template

SCRIPT = "job.sh"
RECEIPT = "receipt"  # the file that takes what sbatch prints: the job's ID


@cache
def _template() -> "Template":
    from jinja2 import Template

    text = Path(__file__).with_name("job.sh.in").read_text(encoding="utf-8")
    return Template(text, trim_blocks=True, keep_trailing_newline=True)


class SlurmScriptRunner(Runner):
    """The base of the runners whose attempts are scripts for sbatch."""

    def program(self, default: str) -> str:
        if self.options.command:
            return self.options.command
        if self.uses_mpi and self.options.cores > 1:
            return f"srun {default}"
        return default

    def script(self, name: str, command: str, memory_factor: int) -> Files:
        options = self.options
        header = [line.strip() for line in options.header.splitlines() if line.strip()]
        # sbatch stops reading directives at the first command, so they all go first.
        directives = [line for line in header if line.startswith("#SBATCH")]
        commands = [line for line in header if line not in directives]
        commands += [f"module load {shlex.quote(module)} || exit 127" for module in options.modules]
        text = _template().render(
            name=name,
            minutes=math.ceil(options.hours * 60),
            uses_mpi=self.uses_mpi,
            cores=options.cores,
            megabytes=math.ceil((options.memory_gb or 0) * 1024 * memory_factor),
            directives=directives,
            commands=[*commands, command],
        )
        return {SCRIPT: text}
