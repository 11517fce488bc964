"""One step's dealings with the scheduler: judge what ended, stop what is unwanted, and submit."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from catloop.dft.endings import Ending
from catloop.errors import counted
from catloop.instruments.capabilities import Progress
from catloop.instruments.jobs import folders
from catloop.instruments.jobs.attempts import Attempts
from catloop.instruments.jobs.options import JobOptions
from catloop.instruments.jobs.runners.runner import Unreachable
from catloop.progress import track
from catloop.store.job_book import Job

BLAMELESS = (Ending.NEVER_STARTED, Ending.SET_UP, Ending.CANCELLED, Ending.WITHDRAWN)


def is_given_up(job: Job, options: JobOptions) -> bool:
    spent = sum(bool(x.outcome) and x.outcome not in BLAMELESS for x in job.attempts)
    return not job.result and spent > options.retries


def could_not_start(job: Job) -> bool:
    closed = [x for x in job.attempts if x.outcome]
    return bool(closed) and closed[-1].outcome == Ending.SET_UP


def affordable(jobs: Mapping[str, Job], options: JobOptions) -> int:
    """How many more fit under the cap, if each open one and each new one uses all its time."""
    if not options.max_core_hours:
        return options.max_jobs
    spent = sum(x.core_hours for job in jobs.values() for x in job.attempts)
    return int((options.max_core_hours - spent) / (options.cores * options.hours) + 1e-9)


def story(job: Job) -> str:
    last = job.attempts[-1]
    detail = f" ({last.detail})" if last.detail else ""
    return f"{job.label}: {folders.JOBS}/{last.name} {last.outcome}{detail}"


@dataclass
class Queue:
    attempts: Attempts
    jobs: Mapping[str, Job]
    progress: Progress = field(default_factory=Progress)
    _has_asked: bool = False

    @property
    def opened(self) -> list[Job]:
        return [job for job in self.jobs.values() if job.open_attempt]

    def settle(self) -> None:
        opened = self.opened
        seen = self.attempts.runner.survey([x.attempts[-1] for x in opened]) if opened else {}
        for job in opened:
            self.attempts.settle(job, job.attempts[-1], seen.get(job.attempts[-1].name))
            if job.attempts[-1].outcome not in (None, Ending.DONE):
                self.progress.warnings.append(story(job) + ".")
        self._count("Finished", sum(bool(job.result) for job in opened))
        self._has_asked = True

    def _count(self, verb: str, jobs: int) -> None:
        self.progress.events += [f"{verb} {counted(jobs, 'job')}."] if jobs else []

    def withdraw_all_but(self, wanted: Mapping[str, Job]) -> None:
        unwanted = [job for job in self.opened if job.id not in wanted and self._has_asked]
        running = [job.attempts[-1] for job in unwanted]
        self.attempts.runner.cancel([x for x in running if not x.missing_since])
        for job, attempt in zip(unwanted, running, strict=True):
            self.attempts.close(job, attempt, None, Ending.WITHDRAWN)
        self._count("Cancelled", len(unwanted))

    def _due(self, wanted: list[Job]) -> list[Job]:
        """One that may have been submitted is sent again only if the scheduler has denied it."""
        options = self.attempts.runner.options
        unsure = [x for x in wanted if x.open_attempt and not x.open_attempt.scheduler_id]
        waiting = [x for x in wanted if not x.open_attempt and not is_given_up(x, options)]
        if stuck := list(filter(could_not_start, wanted)):
            # All would fail alike, so only one is tried, and not in the step that found the fault.
            may_try = self._has_asked and not self.progress.warnings
            waiting = stuck[:1] if may_try and not any(x.open_attempt for x in stuck) else []
        room = min(options.max_jobs - len(self.opened), affordable(self.jobs, options))
        return [*(unsure if self._has_asked else ()), *waiting[: max(room, 0)]]

    def submit(self, wanted: list[Job]) -> None:
        due, count = self._due(wanted), 0
        try:
            for job in track(due, len(due), "Submitting") if due else ():
                self._submit(job)
                count += 1
        finally:
            self._count(
                "Wrote" if self.attempts.runner.options.runner == "export" else "Submitted", count
            )

    def _submit(self, job: Job) -> None:
        """An attempt is recorded before it is submitted, and again with the scheduler's answer."""
        attempts, runner = self.attempts, self.attempts.runner
        calculation = attempts.calculation(job)
        files = attempts.files(job, calculation, self.jobs.get(calculation.after or ""))
        reserved = runner.options.cores * runner.options.hours
        attempt = job.open_attempt or attempts.book.begin(job, attempts.next_name(job), reserved)
        folders.fill(attempts.folder(attempt), files)
        try:
            attempt.scheduler_id, attempt.detail = runner.submit(attempt.name), ""
        except Unreachable as error:
            attempt.detail = str(error)
            raise
        finally:
            attempts.book.update(attempt)
