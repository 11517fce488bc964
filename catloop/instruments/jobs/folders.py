"""An attempt's folder, and the marks that a run leaves in it. All runners leave the same ones."""

import shutil
import time
from pathlib import Path
from typing import NamedTuple

from catloop.dft.code import Files
from catloop.tables.writing import write_whole

JOBS = "jobs"  # in the campaign's folder; it holds a folder for each attempt
STARTED = "started"  # a folder, which only one run can create, even on a network file system
FINISHED = "finished"  # the exit code and seconds, then a line with each file's size and name
PRINTED = "stdout.log"
SCHEDULER_LOG = "scheduler.log"

TERMINATED = 143  # the exit code after a SIGTERM, by which schedulers stop a job
TAIL_BYTES = 8_000
LONGEST_DETAIL = 300  # characters


class ExitStatus(NamedTuple):
    """What a run wrote of its own end: its command's exit code, and its wall time."""

    code: int
    seconds: float


def fill(folder: Path, files: Files) -> None:
    """Write the inputs, which creates the folder, and then copy the restart files into it."""
    for name, content in files.items():
        if isinstance(content, str):
            write_whole(folder / name, content.encode())
    for name, content in files.items():
        if isinstance(content, Path):
            shutil.copyfile(content, folder / name)


def has_started(folder: Path) -> bool:
    """Whether a run has claimed this folder."""
    return (folder / STARTED).exists()


def has_finished(folder: Path) -> bool:
    """Whether a run has ended here, though some of its files may still be on their way."""
    return (folder / FINISHED).exists()


def prevent_start(folder: Path) -> bool:
    """Claim the folder, so that no run can start in it. Return False if one already has."""
    try:
        (folder / STARTED).mkdir(parents=True)
    except FileExistsError:
        return False
    return True


def exit_status(folder: Path, output_name: str) -> ExitStatus | None:
    """Return None until the run has ended and its whole output is here: a copy may be under way."""
    try:
        first_line, *file_lines = (folder / FINISHED).read_text(encoding="latin-1").splitlines()
        for line in file_lines:
            size, name = line.split(maxsplit=1)
            is_needed = name == output_name or name.endswith(".xyz")
            if is_needed and (folder / name).stat().st_size < int(size):
                return None
        code, seconds = first_line.split()
        return ExitStatus(int(code), float(seconds))
    except (OSError, ValueError):
        return None


def seconds_since_start(folder: Path) -> float:
    """Give the time since a run claimed the folder, or 0 if none has."""
    try:
        return max(time.time() - (folder / STARTED).stat().st_mtime, 0.0)
    except OSError:
        return 0.0


def tail(path: Path) -> str:
    """Read the end of a text file. A missing file reads as empty."""
    try:
        with path.open("rb") as file:
            file.seek(max(path.stat().st_size - TAIL_BYTES, 0))
            return file.read().decode("utf-8", "replace")
    except OSError:
        return ""


def log_tails(folder: Path) -> str:
    """Read the end of what the scheduler printed, and then of what the command printed."""
    return tail(folder / SCHEDULER_LOG) + tail(folder / PRINTED)


def last_printed_line(folder: Path) -> str:
    """Give the last line of the logs, which most often says why a run failed."""
    lines = log_tails(folder).strip().splitlines()
    return lines[-1].strip()[:LONGEST_DETAIL] if lines else ""
