"""Calculations that are run once, however many samples need them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from catloop.candidates import digest
from catloop.store.database import Store
from catloop.store.tables import Attempt, Job, SampleJob


@dataclass(frozen=True)
class SampleJobs:
    store: Store
    sample_id: int

    def run_once(
        self, description: dict[str, Any], compute: Callable[[], dict[str, Any]]
    ) -> dict[str, Any]:
        with self.store.write() as ledger:
            session, key = ledger.session, digest(description)
            job = session.get(Job, key) or session.merge(Job(id=key, description=description))
            session.flush()
            session.merge(SampleJob(sample_id=self.sample_id, job_id=key))
            if job.result is not None:
                return job.result
            attempt = Attempt(job_id=key)
            session.add(attempt)
        try:
            job.result, attempt.outcome = compute(), "done"
            return job.result
        except Exception as error:
            attempt.outcome = f"failed: {error}"
            raise
        finally:
            with self.store.write() as ledger:
                ledger.session.add_all([job, attempt])
