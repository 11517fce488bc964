"""Run jobs on Slurm with sbatch, squeue and scancel."""

import getpass
import re
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from catloop.dft.endings import Ending
from catloop.instruments.jobs import folders
from catloop.instruments.jobs.runners.runner import SchedulerError, SchedulerStatus
from catloop.instruments.jobs.runners.slurm_script import RECEIPT, SCRIPT, SlurmScriptRunner
from catloop.store.job_book import Attempt

NAME_PREFIX = "catloop-"
COMMAND_TIMEOUT = 120  # seconds
# Slurm's final states. A job in any other state is active.
FINAL_STATES = {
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
_QUEUE_ROW = re.compile(rf"^(\d+)\|(\w+)\|{NAME_PREFIX}(\S+)$", re.MULTILINE)  # ID, state, name


class SlurmRunner(SlurmScriptRunner):
    """Submits each attempt under a name of its own, by which it is found again after a crash."""

    _lock_descriptor: int

    @contextmanager
    def submission_lock(self) -> Iterator[None]:
        """An sbatch that outlives a killed step keeps this lock, so it is never raced."""
        import fcntl

        self.home.mkdir(exist_ok=True)
        with (self.home / "submit.lock").open("ab") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise SchedulerError("an sbatch of an earlier step is still running") from None
            self._lock_descriptor = lock.fileno()
            yield

    def poll(self, attempts: Sequence[Attempt]) -> dict[str, SchedulerStatus]:
        user = f"--user={getpass.getuser()}"
        listing = _call(
            ["squeue", "--noheader", "--all", "--states=all", "--format=%i|%T|%j", user]
        )
        statuses = {}
        # A receipt proves a submission even after Slurm has forgotten the job.
        for attempt in attempts:
            if not attempt.scheduler_id and (slurm_id := self._id_on_receipt(attempt.name)):
                statuses[attempt.name] = SchedulerStatus(slurm_id, is_active=False)
        for slurm_id, state, name in _QUEUE_ROW.findall(listing):
            if name in statuses and statuses[name].is_active:
                continue  # of two submissions under one name, the active one counts
            statuses[name] = SchedulerStatus(
                slurm_id, is_active=state not in FINAL_STATES, ending=FINAL_STATES.get(state)
            )
        return statuses

    def submit(self, name: str) -> str:
        """sbatch writes the ID straight to a file, where it is found even if this step dies."""
        with (self.home / name / RECEIPT).open("ab") as receipt:
            _call(
                ["sbatch", "--parsable", f"--job-name={NAME_PREFIX}{name}", SCRIPT],
                cwd=self.home / name,
                stdout=receipt,
                pass_fds=[self._lock_descriptor],
            )
        if not (slurm_id := self._id_on_receipt(name)):
            raise SchedulerError("sbatch gave no job ID")
        return slurm_id

    def cancel(self, attempts: Sequence[Attempt]) -> None:
        if slurm_ids := [attempt.scheduler_id for attempt in attempts if attempt.scheduler_id]:
            _call(["scancel", "--quiet", *slurm_ids])

    def _id_on_receipt(self, name: str) -> str | None:
        found = re.search(r"^\d+", folders.tail(self.home / name / RECEIPT), re.MULTILINE)
        return found[0] if found else None


def _call(command: list[str], **options: Any) -> str:
    """Run one of Slurm's commands and return what it printed. `options` go to subprocess.run."""
    options.setdefault("stdout", subprocess.PIPE)
    try:
        done = subprocess.run(
            command, stderr=subprocess.PIPE, errors="replace", timeout=COMMAND_TIMEOUT, **options
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise SchedulerError(f"{command[0]} failed: {error}") from None
    if done.returncode:
        raise SchedulerError(" ".join(done.stderr.split()) or f"{command[0]} failed")
    return done.stdout
