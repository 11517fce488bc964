"""Judge an attempt that has ended, from its output, its logs and the scheduler's word."""

import re
from pathlib import Path
from typing import NamedTuple

from catloop.dft.code import Task
from catloop.dft.endings import Ending
from catloop.dft.output import Output
from catloop.instruments.jobs import folders
from catloop.instruments.jobs.folders import TERMINATED, ExitStatus

# What schedulers, kernels and run-time libraries print. The first that matches is believed.
_LOG_PATTERNS = {
    Ending.MEMORY: r"oom[-_]kill|out of memory|Exceeded job memory|Cannot allocate memory"
    r"|bad_alloc|MemoryError|Error allocating|insufficient virtual memory",
    Ending.TIME_OUT: "DUE TO TIME LIMIT",
    Ending.LOST: "DUE TO (NODE FAILURE|PREEMPTION)",
    Ending.CANCELLED: r"JOB \d+ ON \S+ CANCELLED",
}
_EXIT_CODES = {
    124: Ending.TIME_OUT,  # as timeout(1) and the local runner give it
    126: Ending.SET_UP,  # the command cannot be executed
    127: Ending.SET_UP,  # the command or module was not found
    137: Ending.MEMORY,  # SIGKILL, as from the kernel when memory runs out
}


class Verdict(NamedTuple):
    """How an attempt ended, with a detail for people."""

    ending: Ending
    detail: str = ""


def judge_unstarted(folder: Path, reported: Ending | None) -> Verdict:
    """Judge an attempt whose script never ran. `reported` is the scheduler's reason, if any."""
    if reported is None:
        ending = Ending.NEVER_STARTED
    elif reported == Ending.CRASHED:
        ending = Ending.SET_UP
    else:
        ending = reported
    return Verdict(ending, folders.last_printed_line(folder))


def judge(
    output: Output,
    task: Task,
    folder: Path,
    exit_status: ExitStatus | None,
    reported: Ending | None,
) -> Verdict:
    """Judge an attempt that ran. Only a usable output can be done, whatever the exit code.

    `exit_status` is None if the run was killed before it could write one, and `reported` is the
    scheduler's reason for the end, if it gave one.
    """
    if output.usable:
        return _judge_usable(output, task)

    # An output that is cut off or absent does not say why. What stopped the run from outside does.
    is_cut_off = output.ending == Ending.LOST
    has_not_begun = output.ending == Ending.SET_UP
    cause = _outside_cause(folder, exit_status, reported)
    last_line = folders.last_printed_line(folder)

    if cause == Ending.MEMORY:  # a code that is denied memory fails in any number of ways
        return Verdict(cause)
    if cause == Ending.TIME_OUT and is_cut_off and output.stalled:
        # A relaxation goes on past such an SCF, so more time would only repeat the failure.
        return Verdict(Ending.UNCONVERGED, "it ran out of time, and its last SCF did not converge")
    if cause and (is_cut_off or has_not_begun):
        return Verdict(cause, last_line if cause == Ending.SET_UP else "")
    if is_cut_off and exit_status and exit_status.code not in (0, TERMINATED):
        return Verdict(Ending.CRASHED, f"exit code {exit_status.code}: {last_line}")
    if has_not_begun and (exit_status is None or exit_status.code == TERMINATED):
        return Verdict(Ending.LOST)
    if output.is_missing and last_line:
        return Verdict(output.ending, f"{output.reason}: {last_line}")
    return Verdict(output.ending, output.reason)


def _judge_usable(output: Output, task: Task) -> Verdict:
    """A run can end well and still lack what was asked for, if its input was changed."""
    if task in ("gap", "hse06") and output.band_gap is None:
        return Verdict(Ending.SET_UP, "the output has no band gap")
    if not output.frames:
        return Verdict(Ending.SET_UP, "the output has no geometry with forces")
    return Verdict(Ending.DONE)


def _outside_cause(
    folder: Path, exit_status: ExitStatus | None, reported: Ending | None
) -> Ending | None:
    """Find what stopped the run, other than the code itself."""
    if reported not in (None, Ending.CRASHED):  # a scheduler's "failed" gives no reason
        return reported
    logs = folders.log_tails(folder)
    for ending, pattern in _LOG_PATTERNS.items():
        if re.search(pattern, logs, re.IGNORECASE):
            return ending
    return _EXIT_CODES.get(exit_status.code) if exit_status else None
