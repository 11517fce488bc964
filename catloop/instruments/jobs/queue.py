"""One step's dealings with the scheduler: judge what ended, stop what is unwanted, and submit."""

from collections.abc import Iterable, Mapping

from catloop.dft.endings import Ending
from catloop.errors import counted
from catloop.instruments.capabilities import Progress
from catloop.instruments.jobs import folders
from catloop.instruments.jobs.attempts import Attempts
from catloop.instruments.jobs.options import JobOptions
from catloop.instruments.jobs.runners.runner import SchedulerError
from catloop.progress import track
from catloop.store.job_book import Attempt, Job


def is_out_of_retries(job: Job, options: JobOptions) -> bool:
    """Whether the job has failed so often, by its own fault, that it is not tried again."""
    failures = sum(ending.uses_a_retry for ending in job.endings)
    return not job.result and failures > options.retries


def could_not_start(job: Job) -> bool:
    """Whether the job's last closed attempt met a wrong command, module or keyword."""
    return job.endings[-1:] == [Ending.SET_UP]


def jobs_within_budget(jobs: Iterable[Job], options: JobOptions) -> int:
    """Count the jobs that still fit under `max_core_hours`, if these and all open ones time out."""
    if not options.max_core_hours:
        return options.max_jobs
    used_or_reserved = sum(attempt.core_hours for job in jobs for attempt in job.attempts)
    fitting = (options.max_core_hours - used_or_reserved) / (options.cores * options.hours)
    return int(fitting + 1e-9)  # so that rounding cannot refuse a job that fits exactly


def describe_ending(job: Job) -> str:
    """Say how the job's last attempt ended and where its files are, with no full stop."""
    last = job.attempts[-1]
    detail = f" ({last.detail})" if last.detail else ""
    return f"{job.label}: {folders.JOBS}/{last.name} {last.outcome}{detail}"


class Queue:
    """Changes `jobs`, which holds all of the campaign's by ID, and says so in `progress`.

    Whatever talks to the scheduler may raise a `SchedulerError`.
    """

    def __init__(self, attempts: Attempts, jobs: Mapping[str, Job]) -> None:
        self.progress = Progress()
        self._attempts = attempts
        self._runner = attempts.runner
        self._options = attempts.runner.options
        self._jobs = jobs
        self._has_polled = False

    def open_attempts(self) -> list[tuple[Job, Attempt]]:
        """List the jobs that are queued or running, or may be, each with its open attempt."""
        return [(job, job.open_attempt) for job in self._jobs.values() if job.open_attempt]

    def poll(self) -> None:
        """Ask the scheduler once about all open attempts, and close those that have ended."""
        opened = self.open_attempts()
        statuses = self._runner.poll([attempt for _, attempt in opened]) if opened else {}
        for job, attempt in opened:
            self._attempts.close_if_ended(job, attempt, statuses.get(attempt.name))
            if attempt.outcome not in (None, Ending.DONE):
                self.progress.warnings.append(f"{describe_ending(job)}.")
        self._report("Finished", sum(1 for job, _ in opened if job.result))
        self._has_polled = True

    def withdraw_all_but(self, wanted: Mapping[str, Job]) -> None:
        """Stop the open jobs that are not `wanted`. It takes a poll to know which still run."""
        if not self._has_polled:
            return
        unwanted = [(job, attempt) for job, attempt in self.open_attempts() if job.id not in wanted]
        self._runner.cancel([attempt for _, attempt in unwanted if not attempt.missing_since])
        for job, attempt in unwanted:
            self._attempts.close(job, attempt, exit_status=None, reported=Ending.WITHDRAWN)
        self._report("Cancelled", len(unwanted))

    def submit(self, wanted: list[Job]) -> None:
        """Submit, in order, as many of these jobs as the limits allow."""
        due = self._unconfirmed(wanted) + self._next_to_start(wanted)
        if not due:
            return
        submitted = 0
        try:
            for job in track(due, len(due), "Submitting"):
                self._submit(job)
                submitted += 1
        finally:
            self._report("Wrote" if self._runner.is_carried_by_hand else "Submitted", submitted)

    def _unconfirmed(self, wanted: list[Job]) -> list[Job]:
        """Attempts that may have been submitted are sent again only if a poll did not find them."""
        if not self._has_polled:
            return []
        return [job for job in wanted if job.open_attempt and not job.open_attempt.scheduler_id]

    def _next_to_start(self, wanted: list[Job]) -> list[Job]:
        if misconfigured := [job for job in wanted if could_not_start(job)]:
            # All would fail alike, so only one is tried, and not in the step that found the fault.
            is_being_tried = any(job.open_attempt for job in misconfigured)
            is_calm = self._has_polled and not self.progress.warnings
            waiting = misconfigured[:1] if is_calm and not is_being_tried else []
        else:
            idle = [job for job in wanted if not job.open_attempt]
            waiting = [job for job in idle if not is_out_of_retries(job, self._options)]
        free_places = self._options.max_jobs - len(self.open_attempts())
        room = min(free_places, jobs_within_budget(self._jobs.values(), self._options))
        return waiting[: max(room, 0)]

    def _submit(self, job: Job) -> None:
        """An attempt is recorded before it is submitted, and again with the scheduler's answer."""
        attempts = self._attempts
        calculation = attempts.calculation(job)
        parent = self._jobs.get(calculation.after) if calculation.after else None
        files = attempts.input_files(job, calculation, parent)

        attempt = job.open_attempt
        if attempt is None:
            reserved = self._options.cores * self._options.hours
            attempt = attempts.book.begin(job, attempts.next_name(job), reserved)
        folders.fill(attempts.folder(attempt), files)
        try:
            attempt.scheduler_id = self._runner.submit(attempt.name)
            attempt.detail = ""
        except SchedulerError as error:
            attempt.detail = str(error)
            raise
        finally:
            attempts.book.update(attempt)

    def _report(self, verb: str, count: int) -> None:
        if count:
            self.progress.events.append(f"{verb} {counted(count, 'job')}.")
