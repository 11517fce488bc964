"""An attempt's folder, and what its files say. Every runner leaves the same marks in it."""

import re
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from catloop.dft.code import Files
from catloop.dft.endings import Ending
from catloop.tables.writing import write_whole

JOBS = "jobs"
STARTED = "started"  # a folder, which only one run can create, even on a network file system
FINISHED = "finished"  # the exit code and seconds, then a line with each file's size and name
PRINTED, SCHEDULER_LOG = "stdout.log", "scheduler.log"
_SIGNS = {
    Ending.MEMORY: r"oom[-_]kill|out of memory|Exceeded job memory|Cannot allocate memory"
    r"|bad_alloc|MemoryError|Error allocating|insufficient virtual memory",
    Ending.TIME_OUT: "DUE TO TIME LIMIT",
    Ending.LOST: "DUE TO (NODE FAILURE|PREEMPTION)",
    Ending.CANCELLED: r"JOB \d+ ON \S+ CANCELLED",
}
_EXIT_CODES = {124: Ending.TIME_OUT, 126: Ending.SET_UP, 127: Ending.SET_UP, 137: Ending.MEMORY}


class Finish(NamedTuple):
    code: int
    seconds: float


def fill(folder: Path, files: Files) -> None:
    for name, content in files.items():
        if isinstance(content, str):
            write_whole(folder / name, content.encode())
    for name, content in files.items():
        if isinstance(content, Path):
            shutil.copyfile(content, folder / name)


def has_started(folder: Path) -> bool:
    return (folder / STARTED).exists()


def bar(folder: Path) -> bool:
    """Keep any run from starting here. False if one already has."""
    try:
        (folder / STARTED).mkdir(parents=True)
    except FileExistsError:
        return False
    return True


def finish_of(folder: Path, output_name: str) -> Finish | None:
    """None until the run has ended and all of its output is here: a copy may be under way."""
    try:
        first, *listed = (folder / FINISHED).read_text(encoding="latin-1").splitlines()
        for size, name in (line.split(maxsplit=1) for line in listed):
            needed = name == output_name or name.endswith(".xyz")
            if needed and (folder / name).stat().st_size < int(size):
                return None
        code, seconds = first.split()
        return Finish(int(code), float(seconds))
    except (OSError, ValueError):
        return None


def seconds_since_start(folder: Path) -> float:
    with suppress(OSError):
        return max(time.time() - (folder / STARTED).stat().st_mtime, 0.0)
    return 0.0


def tail(path: Path, size: int = 8_000) -> str:
    with suppress(OSError), path.open("rb") as file:
        file.seek(max(path.stat().st_size - size, 0))
        return file.read().decode("utf-8", "replace")
    return ""


def ending_from_logs(folder: Path, finish: Finish | None) -> Ending | None:
    text = tail(folder / SCHEDULER_LOG) + tail(folder / PRINTED)
    found = (ending for ending, sign in _SIGNS.items() if re.search(sign, text, re.IGNORECASE))
    return next(found, finish and _EXIT_CODES.get(finish.code))
