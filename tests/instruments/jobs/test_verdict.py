import pytest

from catloop.dft.endings import Ending
from catloop.dft.output import Output
from catloop.instruments.jobs.folders import ExitStatus
from catloop.instruments.jobs.verdict import judge

CUT_OFF = Output("X")
STALLED = Output("X", stalled=True)
MISSING = Output("X", Ending.SET_UP, "no file", is_missing=True)
BAD_KEYWORD = Output("X", Ending.SET_UP, "bad keyword")
UNCONVERGED = Output("X", Ending.UNCONVERGED, "bad SCF")


@pytest.mark.parametrize(
    ("output", "printed", "code", "reported", "ending", "detail"),
    [
        (CUT_OFF, "", 143, Ending.TIME_OUT, Ending.TIME_OUT, ""),
        (CUT_OFF, "DUE TO TIME LIMIT", None, Ending.CRASHED, Ending.TIME_OUT, ""),
        (STALLED, "", 124, None, Ending.UNCONVERGED, "it ran out of time, and its last SCF"),
        (CUT_OFF, "a\nsegfault", 139, None, Ending.CRASHED, "exit code 139: segfault"),
        (UNCONVERGED, "", 143, Ending.TIME_OUT, Ending.UNCONVERGED, "bad SCF"),
        (UNCONVERGED, "oom-kill", 1, None, Ending.MEMORY, ""),
        (MISSING, "not found", 127, None, Ending.SET_UP, "not found"),
        (MISSING, "no licence", 1, None, Ending.SET_UP, "no file: no licence"),
        (BAD_KEYWORD, "noise", 1, None, Ending.SET_UP, "bad keyword"),
        (MISSING, "", None, None, Ending.LOST, ""),
        (Output("X", Ending.DONE), "", 0, None, Ending.SET_UP, "the output has no geometry"),
    ],
)
def test_endings_are_told_apart(tmp_path, output, printed, code, reported, ending, detail):
    (tmp_path / "stdout.log").write_text(printed)
    exit_status = None if code is None else ExitStatus(code, 1.0)
    verdict = judge(output, "relax", tmp_path, exit_status, reported)
    assert verdict.ending == ending
    assert verdict.detail.startswith(detail) and bool(verdict.detail) == bool(detail)
