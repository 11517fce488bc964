"""Run jobs on Slurm with sbatch, squeue and scancel, or write them out for someone who will."""

import getpass
import math
import re
import shlex
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from catloop.dft.code import Files
from catloop.dft.endings import Ending
from catloop.instruments.jobs import folders
from catloop.instruments.jobs.runners.runner import Runner, Sighting, Unreachable
from catloop.store.job_book import Attempt
from catloop.tables.writing import write_once

SCRIPT, RECEIPT, PREFIX = "job.sh", "receipt", "catloop-"
PATIENCE = 120  # seconds, for one of Slurm's commands
ENDED = {
    "COMPLETED": None,
    "FAILED": Ending.CRASHED,
    "TIMEOUT": Ending.TIME_OUT,
    "DEADLINE": Ending.TIME_OUT,
    "OUT_OF_MEMORY": Ending.MEMORY,
    "CANCELLED": Ending.CANCELLED,
    "NODE_FAIL": Ending.LOST,
    "BOOT_FAIL": Ending.LOST,
    "PREEMPTED": Ending.LOST,
}
SUBMIT_ALL = f"""#!/bin/bash
# Submit each job in this folder that has not been submitted. It is safe to run again.
cd "$(dirname "$0")" || exit
for job in */; do
    [ -s "$job/{RECEIPT}" ] || [ -e "$job/{folders.STARTED}" ] && continue
    (cd "$job" && sbatch --parsable {SCRIPT} > {RECEIPT}) || exit
done
"""


@cache
def _template() -> Any:
    from jinja2 import Template

    text = Path(__file__).with_name("job.sh.in").read_text(encoding="utf-8")
    return Template(text, trim_blocks=True, keep_trailing_newline=True)


class ExportRunner(Runner):
    """Folders are carried to a cluster and back, so a job is running until its files return."""

    def program(self, default: str) -> str:
        parallel = self.uses_mpi and self.options.cores > 1
        return self.options.command or "srun " * parallel + default

    def script(self, name: str, command: str, memory_factor: int) -> Files:
        options = self.options
        lines = [line.strip() for line in options.header.splitlines() if line.strip()]
        directives = [line for line in lines if line.startswith("#SBATCH")]
        modules = [f"module load {shlex.quote(x)} || exit 127" for x in options.modules]
        text = _template().render(
            name=name,
            minutes=math.ceil(options.hours * 60),
            uses_mpi=self.uses_mpi,
            cores=options.cores,
            megabytes=math.ceil((options.memory_gb or 0) * 1024 * memory_factor),
            directives=directives,
            commands=[*(x for x in lines if x not in directives), *modules, command],
        )
        return {SCRIPT: text}

    def survey(self, attempts: Sequence[Attempt]) -> dict[str, Sighting]:
        """A folder that was moved there, and not copied, is still a running job."""
        ended = (
            x
            for x in attempts
            if "CANCELLED" in folders.tail(self.home / x.name / folders.SCHEDULER_LOG)
        )
        killed = {x.name for x in ended if not (self.home / x.name / folders.FINISHED).exists()}
        away = (x for x in attempts if x.scheduler_id and x.name not in killed)
        return {x.name: Sighting("exported", active=True) for x in away}

    def submit(self, name: str) -> str:
        write_once(self.home / "submit.sh", SUBMIT_ALL.encode())
        return "exported"

    def cancel(self, attempts: Sequence[Attempt]) -> None:
        """Only a job that has not left can be stopped, which barring its folder does."""


class SlurmRunner(ExportRunner):
    _lock: int

    @contextmanager
    def turn(self) -> Iterator[None]:
        """An sbatch that outlives a killed step keeps this lock, so it is never raced."""
        import fcntl

        self.home.mkdir(exist_ok=True)
        with (self.home / "submit.lock").open("ab") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise Unreachable("an sbatch of an earlier step is still running") from None
            self._lock = lock.fileno()
            yield

    def _call(self, *command: str, **options: Any) -> str:
        options.setdefault("stdout", subprocess.PIPE)
        try:
            done = subprocess.run(
                command, stderr=subprocess.PIPE, errors="replace", timeout=PATIENCE, **options
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise Unreachable(f"{command[0]} failed: {error}") from None
        if done.returncode:
            raise Unreachable(" ".join(done.stderr.split()) or f"{command[0]} failed")
        return done.stdout

    def _receipt(self, name: str) -> str | None:
        found = re.search(r"^\d+", folders.tail(self.home / name / RECEIPT), re.MULTILINE)
        return found[0] if found else None

    def survey(self, attempts: Sequence[Attempt]) -> dict[str, Sighting]:
        listing = self._call(
            *("squeue", "--noheader", "--all", "--states=all", "--format=%i|%T|%j"),
            f"--user={getpass.getuser()}",
        )
        seen = {
            x.name: Sighting(number, active=False)
            for x in attempts
            if not x.scheduler_id and (number := self._receipt(x.name))
        }
        for row in re.finditer(rf"^(\d+)\|(\w+)\|{PREFIX}(\S+)$", listing, re.MULTILINE):
            number, state, name = row.groups()
            if name not in seen or not seen[name].active:
                seen[name] = Sighting(number, state not in ENDED, ENDED.get(state))
        return seen

    def submit(self, name: str) -> str:
        """sbatch writes the ID straight to a file, where it is found even if this step dies."""
        with (self.home / name / RECEIPT).open("ab") as receipt:
            self._call(
                *("sbatch", "--parsable", f"--job-name={PREFIX}{name}", SCRIPT),
                cwd=self.home / name,
                stdout=receipt,
                pass_fds=[self._lock],
            )
        if not (number := self._receipt(name)):
            raise Unreachable("sbatch gave no job ID")
        return number

    def cancel(self, attempts: Sequence[Attempt]) -> None:
        if numbers := [x.scheduler_id for x in attempts if x.scheduler_id]:
            self._call("scancel", "--quiet", *numbers)
