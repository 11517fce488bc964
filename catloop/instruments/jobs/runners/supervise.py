"""Run this folder's job once a core is free. Many of these wait at a time, so it imports little."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock, Timeout

RUN, ALIVE, STOP = "run.json", "alive.lock", "stop"
POLL_SECONDS = 0.1
TIMED_OUT = 124


def _free_slot(slots: int) -> BaseFileLock | None:
    while not Path(STOP).exists() and Path(RUN).exists():
        for number in range(slots):
            with suppress(Timeout):
                return FileLock(Path("..", f"slot-{number}.lock")).acquire(timeout=0).lock
        time.sleep(POLL_SECONDS)
    return None


def _execute(run: dict[str, Any]) -> int:
    threads = {"OMP_NUM_THREADS": str(run["threads"])}
    with Path("stdout.log").open("wb") as log:
        child = subprocess.Popen(
            run["command"],
            shell=True,
            stdout=log,
            stderr=log,
            env=os.environ | threads,
            process_group=None if os.name == "nt" else 0,
        )
    deadline = time.monotonic() + run["seconds"]
    while time.monotonic() < deadline and not Path(STOP).exists() and Path(RUN).exists():
        with suppress(subprocess.TimeoutExpired):
            code = child.wait(POLL_SECONDS)
            return code if code >= 0 else 128 - code
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(child.pid)], check=False)
    else:
        os.killpg(child.pid, signal.SIGTERM)  # which lets mpirun stop its ranks
        time.sleep(1)
        with suppress(OSError):
            os.killpg(child.pid, signal.SIGKILL)
    child.wait()
    return TIMED_OUT


def main() -> None:
    run = json.loads(Path(RUN).read_bytes())
    with suppress(Timeout, FileExistsError), FileLock(ALIVE, timeout=10):
        if slot := _free_slot(run["slots"]):
            Path("started").mkdir()
            began, code = time.monotonic(), _execute(run)
            Path("finished.part").write_text(f"{code} {time.monotonic() - began:.1f}\n")
            Path("finished.part").replace("finished")
            slot.release()


if __name__ == "__main__":
    main()
