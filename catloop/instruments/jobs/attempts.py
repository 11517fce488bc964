"""Prepare an attempt at a job, notice when it has ended, and record what came of it."""

import gzip
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from catloop.atomistic.packing import pack_frames, unpack_frames
from catloop.dft.code import Calculation, Code, Earlier, Files
from catloop.dft.endings import Ending
from catloop.instruments.jobs import folders
from catloop.instruments.jobs.folders import ExitStatus
from catloop.instruments.jobs.results import result_of
from catloop.instruments.jobs.runners.runner import Runner, SchedulerStatus
from catloop.instruments.jobs.verdict import judge, judge_unstarted
from catloop.store.job_book import Attempt, Job, JobBook

LARGEST_KEPT_OUTPUT = 20_000_000  # bytes; a larger one stays only in its folder
UNKNOWN_ID = "unknown"  # stands for the scheduler's ID of a run that started without giving one


@dataclass
class Attempts:
    """The attempts at one code's jobs: from their input files to their entries in the job book."""

    code: Code
    runner: Runner
    book: JobBook

    def folder(self, attempt: Attempt) -> Path:
        """Give the folder that the attempt runs in."""
        return self.runner.home / attempt.name

    def calculation(self, job: Job) -> Calculation:
        """Load what the job computes."""
        return Calculation.from_content(self.book.description(job.id))

    def next_name(self, job: Job) -> str:
        """Name the job's open attempt, or else its next. No two campaigns share a name."""
        return f"{self.book.campaign_code}-{job.id[:10]}-{len(job.endings) + 1}"

    def input_files(self, job: Job, calculation: Calculation, parent: Job | None) -> Files:
        """Give the inputs and the script of the job's next attempt.

        It goes on from the last geometry that the job has reached, or else that of its `parent`,
        which is the job that `calculation.after` names.
        """
        before = list(parent.attempts) if parent else []
        before += [attempt for attempt in job.attempts if attempt.outcome]
        ran = [attempt for attempt in before if attempt.core_hours > 0]

        if frame_files := [attempt.frames_hash for attempt in ran if attempt.frames_hash]:
            last_frame = unpack_frames(self.book.file(frame_files[-1]))[-1]
            calculation = calculation.from_geometry(last_frame.structure)
        earlier = Earlier(self.folder(ran[-1]), job.endings) if ran else None

        command = self.code.command(self.runner.program(self.code.program), calculation)
        memory_factor = 2 ** job.endings.count(Ending.MEMORY)
        script = self.runner.script(self.next_name(job), command, memory_factor)
        return self.code.inputs(calculation, earlier) | script

    def close_if_ended(self, job: Job, attempt: Attempt, status: SchedulerStatus | None) -> None:
        """Bring an open attempt up to date. `status` is None if the scheduler does not list it.

        The scheduler must have been asked before this call. Otherwise a job that ends between
        the reading of its files and the question would look lost.
        """
        before = replace(attempt)
        self._recover_scheduler_id(attempt, status)

        now = datetime.now(UTC).replace(tzinfo=None)
        is_active = status is not None and status.is_active
        has_left_queue = bool(attempt.scheduler_id) and not is_active
        if not has_left_queue:
            attempt.missing_since = None
        elif attempt.missing_since is None:
            attempt.missing_since = now

        exit_status = folders.exit_status(self.folder(attempt), self.code.output_name)
        reported = status.ending if status else None
        if self._has_ended(attempt, exit_status, reported, now):
            self.close(job, attempt, exit_status, reported)
        elif attempt != before:
            self.book.update(attempt)

    def _recover_scheduler_id(self, attempt: Attempt, status: SchedulerStatus | None) -> None:
        """A step may have died after it submitted the attempt, and before it stored the ID."""
        if attempt.scheduler_id:
            return
        if status or folders.has_started(self.folder(attempt)):
            attempt.scheduler_id = status.scheduler_id if status else UNKNOWN_ID
            attempt.detail = ""

    def _has_ended(
        self,
        attempt: Attempt,
        exit_status: ExitStatus | None,
        reported: Ending | None,
        now: datetime,
    ) -> bool:
        if attempt.missing_since is None:  # it is still in the queue, or was never submitted
            if exit_status is None:
                return False
            # Slurm says why it stopped a job only a moment after the job's own last word.
            is_reason_to_come = (
                exit_status.code == folders.TERMINATED and not self.runner.is_carried_by_hand
            )
            return not is_reason_to_come

        was_stopped = reported not in (None, Ending.CRASHED)
        if exit_status or was_stopped:
            return True
        # On a network file system, the files of a job can appear well after it has left the queue.
        return (now - attempt.missing_since).total_seconds() >= self.runner.options.grace_seconds

    def close(
        self, job: Job, attempt: Attempt, exit_status: ExitStatus | None, reported: Ending | None
    ) -> None:
        """Judge an attempt, and store its ending, cost, frames and output with the job's result.

        `reported` is why the scheduler, or catloop itself, says that it ended.
        """
        folder = self.folder(attempt)
        if exit_status is None and folders.prevent_start(folder):
            attempt.outcome, attempt.detail = judge_unstarted(folder, reported)
            attempt.core_hours = 0.0
            self.book.update(attempt)
            return

        calculation = self.calculation(job)
        output = self.code.result(folder, calculation)
        verdict = judge(output, calculation.task, folder, exit_status, reported)
        attempt.outcome, attempt.detail = verdict
        attempt.core_hours = self._core_hours_used(folder, exit_status)
        job.result = result_of(output, attempt.name) if verdict.ending == Ending.DONE else None

        frames = [replace(frame, run=job.id) for frame in output.frames]
        self.book.update(
            attempt,
            result=job.result,
            frames=pack_frames(frames) if frames else None,
            output=_gzipped_if_small(folder / self.code.output_name),
        )

    def _core_hours_used(self, folder: Path, exit_status: ExitStatus | None) -> float:
        """At least a second's worth, since only an attempt that never ran has used none."""
        options = self.runner.options
        seconds = exit_status.seconds if exit_status else folders.seconds_since_start(folder)
        hours = max(seconds, 1) / 3600
        return options.cores * min(hours, options.hours)


def _gzipped_if_small(path: Path) -> bytes | None:
    if not path.is_file() or path.stat().st_size > LARGEST_KEPT_OUTPUT:
        return None
    return gzip.compress(path.read_bytes(), compresslevel=3, mtime=0)
