"""Run this folder's job once a core is free. Many of these wait at a time, so it imports little.

The local runner starts this file as a script. It leaves the marks that folders.py reads.
"""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import TypedDict

from filelock import BaseFileLock, FileLock, Timeout

RUN = "run.json"
ALIVE = "alive.lock"  # held for as long as this process lives
STOP = "stop"  # a file that cancels the job
POLL_SECONDS = 0.1
TIMED_OUT = 124  # the exit code that timeout(1) gives


class RunSettings(TypedDict):
    """What run.json holds."""

    command: str
    threads: int
    seconds: float  # the time limit
    slots: int  # how many jobs may run at once


def _is_wanted() -> bool:
    """False once the job is cancelled, or its folder deleted."""
    return not Path(STOP).exists() and Path(RUN).exists()


def _wait_for_slot(slots: int) -> BaseFileLock | None:
    while _is_wanted():
        for number in range(slots):
            with suppress(Timeout):
                return FileLock(Path("..", f"slot-{number}.lock")).acquire(timeout=0).lock
        time.sleep(POLL_SECONDS)
    return None


def _execute(run: RunSettings) -> int:
    """Run the command, and return its exit code as a shell would give it."""
    with Path("stdout.log").open("wb") as log:
        child = subprocess.Popen(
            run["command"],
            shell=True,
            stdout=log,
            stderr=log,
            env=os.environ | {"OMP_NUM_THREADS": str(run["threads"])},
            process_group=None if os.name == "nt" else 0,
        )
    deadline = time.monotonic() + run["seconds"]
    while time.monotonic() < deadline and _is_wanted():
        with suppress(subprocess.TimeoutExpired):
            code = child.wait(POLL_SECONDS)
            was_killed_by_signal = code < 0
            return 128 + abs(code) if was_killed_by_signal else code
    _kill_with_children(child)
    return TIMED_OUT


def _kill_with_children(child: "subprocess.Popen[bytes]") -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(child.pid)], check=False)
    else:
        os.killpg(child.pid, signal.SIGTERM)  # which lets mpirun stop its ranks
        time.sleep(1)
        with suppress(OSError):
            os.killpg(child.pid, signal.SIGKILL)
    child.wait()


def main() -> None:
    """Wait for a slot, claim the folder, run the command, and write how it ended."""
    run: RunSettings = json.loads(Path(RUN).read_bytes())
    # Either error means that another run has this folder, so that there is nothing to do.
    with suppress(Timeout, FileExistsError), FileLock(ALIVE, timeout=10):
        if slot := _wait_for_slot(run["slots"]):
            Path("started").mkdir()
            began = time.monotonic()
            code = _execute(run)
            Path("finished.part").write_text(f"{code} {time.monotonic() - began:.1f}\n")
            Path("finished.part").replace("finished")
            slot.release()


if __name__ == "__main__":
    main()
