"""Calculations that are run once, however many samples need them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any

from sqlalchemy import insert
from sqlalchemy import select as select_columns

from catloop import jobs
from catloop.canonical import digest
from catloop.store.database import Store
from catloop.store.schema import Attempt, Job, SampleJob
from catloop.store.snapshot import sample_name


@dataclass(frozen=True)
class SampleJobs:
    """For calculations that are quick enough to run inside a step."""

    store: Store
    sample_id: int

    def run_once(
        self, description: dict[str, Any], compute: Callable[[], dict[str, Any]]
    ) -> dict[str, Any]:
        with self.store.write() as transaction:
            session, key = transaction.session, digest(description)
            job = session.get(Job, key) or session.merge(Job(id=key, description=description))
            session.flush()
            session.merge(SampleJob(sample_id=self.sample_id, job_id=key))
            if job.result is not None:
                return job.result
            attempt = Attempt(job_id=key)
            session.add(attempt)
        try:
            job.result, attempt.outcome = compute(), jobs.Ending.DONE
            return job.result
        except Exception as error:
            attempt.outcome, attempt.detail = jobs.Ending.CRASHED, str(error)
            raise
        finally:
            with self.store.write() as transaction:
                transaction.session.add_all([job, attempt])


class StoredJobs:
    """The `JobBook` of a store."""

    def __init__(self, store: Store) -> None:
        self.store, self.code = store, store.code

    def load(self) -> dict[str, jobs.Job]:
        with self.store.connect() as connection:

            def rows(table: Any, *names: str) -> Any:
                columns = [getattr(table, name) for name in names]
                return connection.execute(select_columns(*columns).order_by(columns[0])).all()

            found = {
                x[0]: jobs.Job(*x) for x in rows(Job, "id", "label", "settings_hash", "result")
            }
            for row in rows(Attempt, *(x.name for x in fields(jobs.Attempt))):
                found[row[1]].attempts.append(jobs.Attempt(*row))
            for sample, job in rows(SampleJob, "sample_id", "job_id"):
                found[job].samples.add(sample_name(self.code, sample))
        return {key: job for key, job in found.items() if job.label}

    def description(self, job_id: str) -> dict[str, Any]:
        with self.store.read() as transaction:
            return transaction.session.get_one(Job, job_id).description

    def file(self, name: str) -> bytes:
        with self.store.read() as transaction:
            return transaction.file(name)

    def add(
        self, new: Sequence[tuple[jobs.Job, dict[str, Any]]], needs: Iterable[tuple[str, str]]
    ) -> None:
        described = [
            {"id": x.id, "label": x.label, "settings_hash": x.settings_hash, "description": text}
            for x, text in new
        ]
        links = [{"sample_id": int(x.rpartition("-")[2]), "job_id": job} for x, job in needs]
        with self.store.connect(write=True) as connection:
            for table, rows in ((Job, described), (SampleJob, links)):
                if rows:
                    connection.execute(insert(table), rows)

    def begin(self, job: jobs.Job, name: str, core_hours: float) -> jobs.Attempt:
        with self.store.write() as transaction:
            transaction.session.add(row := Attempt(job_id=job.id, name=name, core_hours=core_hours))
        job.attempts.append(jobs.Attempt(row.id, job.id, name, core_hours=core_hours))
        return job.attempts[-1]

    def update(
        self,
        attempt: jobs.Attempt,
        result: dict[str, Any] | None = None,
        files: Mapping[str, bytes] | None = None,
    ) -> None:
        with self.store.write() as transaction:
            for column, content in (files or {}).items():
                setattr(attempt, column, transaction.keep_file(content))
            transaction.session.get_one(Attempt, attempt.id).sqlmodel_update(asdict(attempt))
            if result is not None:
                transaction.session.get_one(Job, attempt.job_id).result = result
