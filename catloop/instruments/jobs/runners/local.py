"""Run jobs as processes on this machine. They go on when the step that began them has ended."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from threading import Thread

from filelock import FileLock, Timeout

from catloop.dft.code import Files
from catloop.instruments.jobs import folders
from catloop.instruments.jobs.runners import supervise
from catloop.instruments.jobs.runners.runner import Runner, SchedulerStatus
from catloop.store.job_book import Attempt
from catloop.tables.writing import write_once

_DETACHED = 0x00000208 if os.name == "nt" else 0  # no console, and a process group of its own


class LocalRunner(Runner):
    """Starts a supervisor for each attempt, which waits for free cores and keeps the time limit."""

    def script(self, name: str, command: str, memory_factor: int) -> Files:
        cores = self.options.cores
        own_command = self.options.command or ""
        starts_ranks = "mpirun" in own_command or "mpiexec" in own_command
        run = supervise.RunSettings(
            command=command,
            threads=1 if starts_ranks else cores,
            seconds=self.options.hours * 3600,
            slots=max((os.cpu_count() or 1) // cores, 1),
        )
        return {supervise.RUN: json.dumps(run, indent=2) + "\n"}

    def poll(self, attempts: Sequence[Attempt]) -> dict[str, SchedulerStatus]:
        return {
            attempt.name: SchedulerStatus(attempt.scheduler_id or "local", is_active=True)
            for attempt in attempts
            if _is_held(self.home / attempt.name / supervise.ALIVE)
        }

    def submit(self, name: str) -> str:
        with (self.home / name / folders.SCHEDULER_LOG).open("ab") as log:
            process = subprocess.Popen(
                [sys.executable, "-P", supervise.__file__],
                cwd=self.home / name,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                creationflags=_DETACHED,
            )
        Thread(target=process.wait, daemon=True).start()  # or a long run would gather zombies
        return str(process.pid)

    def cancel(self, attempts: Sequence[Attempt]) -> None:
        for attempt in attempts:
            write_once(self.home / attempt.name / supervise.STOP, b"")


def _is_held(lock: Path) -> bool:
    """A lock dies with its holder, while a process's number may be another's after a reboot."""
    try:
        with FileLock(lock, timeout=0):
            return False
    except Timeout:
        return True
