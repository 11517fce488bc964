"""Prepare an attempt at a job, and judge it from its files when it has ended."""

import gzip
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from catloop.atomistic.adsorbates import mishap
from catloop.atomistic.packing import pack_frames, unpack_frames
from catloop.atomistic.structure import METAL
from catloop.dft.code import Calculation, Code, Earlier, Files
from catloop.dft.endings import Ending
from catloop.dft.output import Output
from catloop.instruments.jobs import folders
from catloop.instruments.jobs.runners.runner import Runner, Sighting
from catloop.store.job_book import Attempt, Job, JobBook

LARGEST_KEPT_OUTPUT = 20_000_000  # bytes; a larger one stays only in its folder
UNFINISHED = (Ending.LOST, Ending.SET_UP)  # what an output says when something else stopped it


@dataclass
class Attempts:
    code: Code
    runner: Runner
    book: JobBook

    def folder(self, attempt: Attempt) -> Path:
        return self.runner.home / attempt.name

    def calculation(self, job: Job) -> Calculation:
        return Calculation.from_content(self.book.description(job.id))

    def next_name(self, job: Job) -> str:
        closed = sum(bool(x.outcome) for x in job.attempts)
        return f"{self.book.campaign_code}-{job.id[:10]}-{closed + 1}"

    def files(self, job: Job, calculation: Calculation, parent: Job | None) -> Files:
        """It goes on from the last geometry that it, or else its parent, has reached."""
        closed = [x for x in job.attempts if x.outcome]
        endings = [Ending(x.outcome) for x in closed if x.outcome]
        ran = [x for x in (*(parent.attempts if parent else ()), *closed) if x.core_hours]
        if reached := [x.frames_hash for x in ran if x.frames_hash]:
            last = unpack_frames(self.book.file(reached[-1]))[-1]
            calculation = calculation.from_geometry(last.structure)
        earlier = Earlier(self.folder(ran[-1]), endings) if ran else None
        command = self.code.command(self.runner.program(self.code.program), calculation)
        script = self.runner.script(self.next_name(job), command, 2 ** endings.count(Ending.MEMORY))
        return self.code.inputs(calculation, earlier) | script

    def settle(self, job: Job, attempt: Attempt, seen: Sighting | None) -> None:
        """Close the attempt if it has ended. The scheduler was asked before its files are read."""
        folder, before = self.folder(attempt), replace(attempt)
        if not attempt.scheduler_id and (seen or folders.has_started(folder)):
            attempt.scheduler_id, attempt.detail = seen.scheduler_id if seen else "unknown", ""
        is_gone = bool(attempt.scheduler_id) and not (seen and seen.active)
        now = datetime.now(UTC).replace(tzinfo=None)
        attempt.missing_since = (attempt.missing_since or now) if is_gone else None
        waited = (now - (attempt.missing_since or now)).total_seconds()
        finish = folders.finish_of(folder, self.code.output_name)
        was_stopped = seen and seen.ending not in (None, Ending.CRASHED)
        # Slurm says why it stopped a job only a moment after the job's own last word.
        is_over = finish and (is_gone or finish.code != 143 or attempt.scheduler_id == "exported")
        if is_over or (is_gone and (was_stopped or waited >= self.runner.options.grace_seconds)):
            self.close(job, attempt, finish, seen and seen.ending)
        elif attempt != before:
            self.book.update(attempt)

    def close(
        self, job: Job, attempt: Attempt, finish: folders.Finish | None, told: Ending | None
    ) -> None:
        folder, options = self.folder(attempt), self.runner.options
        if not finish and folders.bar(folder):
            never = {None: Ending.NEVER_STARTED, Ending.CRASHED: Ending.SET_UP}.get(told, told)
            attempt.outcome, attempt.core_hours = never, 0.0
            attempt.detail = _last_line(folder)
            self.book.update(attempt)
            return
        calculation = self.calculation(job)
        output = self.code.result(folder, calculation)
        attempt.outcome, attempt.detail = _judged(output, calculation, folder, finish, told)
        seconds = finish.seconds if finish else folders.seconds_since_start(folder)
        attempt.core_hours = options.cores * min(max(seconds, 1) / 3600, options.hours)
        job.result = _result(output, attempt) if attempt.outcome == Ending.DONE else None
        kept, path = {}, folder / self.code.output_name
        if output.frames:
            kept["frames_hash"] = pack_frames([replace(x, run=job.id) for x in output.frames])
        if path.is_file() and path.stat().st_size <= LARGEST_KEPT_OUTPUT:
            kept["output_hash"] = gzip.compress(path.read_bytes(), 3, mtime=0)
        self.book.update(
            attempt,
            result=job.result,
            frames=kept.get("frames_hash"),
            output=kept.get("output_hash"),
        )


def _last_line(folder: Path) -> str:
    text = folders.tail(folder / folders.SCHEDULER_LOG) + folders.tail(folder / folders.PRINTED)
    return (text.strip().splitlines() or [""])[-1].strip()[:300]


def _judged(
    output: Output,
    calculation: Calculation,
    folder: Path,
    finish: folders.Finish | None,
    told: Ending | None,
) -> tuple[Ending, str]:
    if output.usable and output.band_gap is None and calculation.task in ("gap", "hse06"):
        return Ending.SET_UP, "the output has no band gap"
    if output.usable and not output.frames:
        return Ending.SET_UP, "the output has no geometry with forces"
    if output.usable:
        return Ending.DONE, ""
    outside = folders.ending_from_logs(folder, finish) if told in (None, Ending.CRASHED) else told
    if outside == Ending.TIME_OUT and output.ending == Ending.LOST and output.stalled:
        # A relaxation goes on past such an SCF, so more time would only repeat the failure.
        return Ending.UNCONVERGED, "it ran out of time, and its last SCF did not converge"
    if outside and (output.ending in UNFINISHED or outside == Ending.MEMORY):
        return outside, _last_line(folder) if outside == Ending.SET_UP else ""
    if output.ending == Ending.LOST and finish and finish.code not in (0, 143):
        return Ending.CRASHED, f"exit code {finish.code}: {_last_line(folder)}"
    if output.ending == Ending.SET_UP and (not finish or finish.code == 143):
        return Ending.LOST, ""
    is_silent = output.ending == Ending.SET_UP and output.reason.startswith("it wrote no")
    return output.ending, ": ".join(filter(None, [output.reason, _last_line(folder) * is_silent]))


def _result(output: Output, attempt: Attempt) -> dict[str, Any]:
    last = output.frames[-1].structure
    metal = last.positions[last.roles == METAL]
    return {
        "metal_at": metal.mean(axis=0).round(3).tolist() if len(metal) else None,
        "energy_eV": output.energy,
        "band_gap_eV": output.band_gap,
        "mishap": mishap(last),
        "folder": attempt.name,
    }
