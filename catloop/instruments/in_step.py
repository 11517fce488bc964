"""Jobs that are quick enough to run inside a step. They share the job book with queued ones."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from catloop.canonical import digest
from catloop.dft.endings import Ending
from catloop.store.job_book import Job, JobBook, Link, NewJob


@dataclass(frozen=True)
class InStepJobs:
    """The `Jobs` that an instrument is given when it collects one sample."""

    book: JobBook
    sample_id: str

    def run_once(
        self, description: dict[str, Any], compute: Callable[[], dict[str, Any]]
    ) -> dict[str, Any]:
        """Return the job's stored result, or else compute it in a recorded attempt."""
        job = self._registered(description)
        if job.result is not None:
            return dict(job.result)
        attempt = self.book.begin(job)
        try:
            result = compute()
        except Exception as error:
            attempt.outcome = Ending.CRASHED
            attempt.detail = str(error)
            self.book.update(attempt)
            raise
        attempt.outcome = Ending.DONE
        self.book.update(attempt, result=result)
        return result

    def _registered(self, description: dict[str, Any]) -> Job:
        job_id = digest(description)
        link = Link(self.sample_id, job_id)
        job = self.book.find(job_id)
        if job is None:
            job = Job(job_id)
            self.book.add([NewJob(job, description)], [link])
        elif self.sample_id not in job.samples:
            self.book.add([], [link])
        return job
