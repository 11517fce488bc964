"""The record of jobs: calculations that are run once, however many samples need them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, insert, select
from sqlmodel import col

from catloop.dft.endings import Ending
from catloop.store import schema
from catloop.store.damage import reading_rows
from catloop.store.database import Store
from catloop.store.loading import sample_names


@dataclass(slots=True)
class Attempt:
    """One try at a job. It is recorded before it starts, and is open until it has an outcome.

    An open one with no scheduler ID may or may not have been submitted.
    """

    id: int
    job_id: str
    name: str  # of its folder, and in the scheduler
    scheduler_id: str | None = None
    outcome: Ending | None = None
    detail: str = ""  # more on its outcome, or why it could not be submitted
    core_hours: float = 0.0  # reserved while it is open, and used once it is closed
    missing_since: datetime | None = None  # when the scheduler first stopped listing it, in UTC
    frames_hash: str | None = None  # names the stored file of its converged frames
    output_hash: str | None = None  # names the stored file of its main output, gzipped


@dataclass(slots=True)
class Job:
    """One calculation, with its attempts in order. Its ID is a hash of what it computes."""

    id: str
    label: str = ""  # for people; empty for a job that runs inside a step
    settings_hash: str | None = None
    result: Mapping[str, Any] | None = None  # set once an attempt is done
    attempts: list[Attempt] = field(default_factory=list)
    samples: set[str] = field(default_factory=set)  # the IDs of those that need it

    @property
    def last_attempt(self) -> Attempt | None:
        """The latest attempt, whether open or closed."""
        return self.attempts[-1] if self.attempts else None

    @property
    def open_attempt(self) -> Attempt | None:
        """The attempt that has not ended. Only the last can be open."""
        last = self.last_attempt
        return last if last and not last.outcome else None

    @property
    def endings(self) -> list[Ending]:
        """How its closed attempts ended, in order."""
        return [attempt.outcome for attempt in self.attempts if attempt.outcome]


class NewJob(NamedTuple):
    """A job to record, with everything that is needed to run it."""

    job: Job
    description: dict[str, Any]


class Link(NamedTuple):
    """Says that a sample needs a job."""

    sample_id: str
    job_id: str


_IS_QUEUED = col(schema.Job.label) != ""


class JobBook:
    """Reads and writes the jobs of one store. Each call is one transaction."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.campaign_code = store.code

    def queued_jobs(self) -> dict[str, Job]:
        """Load, by ID, all jobs that go to a runner, finished or not."""
        return self._load(_IS_QUEUED)

    def find(self, job_id: str) -> Job | None:
        """Load one job, whether it goes to a runner or runs inside a step."""
        return self._load(col(schema.Job.id) == job_id).get(job_id)

    def _load(self, which: ColumnElement[bool]) -> dict[str, Job]:
        # Descriptions hold whole structures, so they are left in the store until one is needed.
        job_columns = _columns(schema.Job, ["id", "label", "settings_hash", "result"])
        attempt_columns = _columns(schema.Attempt, [each.name for each in fields(Attempt)])
        link_columns = _columns(schema.SampleJob, ["sample_id", "job_id"])
        with self._store.connect() as connection, reading_rows():

            def rows(columns: list[Any]) -> Sequence[Any]:
                query = select(*columns)
                if columns is not job_columns:
                    query = query.join(schema.Job)
                return connection.execute(query.where(which).order_by(columns[0])).all()

            jobs = {row[0]: Job(*row) for row in rows(job_columns)}
            for row in rows(attempt_columns):
                attempt = Attempt(*row)
                if attempt.outcome:
                    attempt.outcome = Ending(attempt.outcome)
                jobs[attempt.job_id].attempts.append(attempt)
            names = sample_names(connection)
            for sample_number, job_id in rows(link_columns):
                jobs[job_id].samples.add(names.of(sample_number))
        return jobs

    def description(self, job_id: str) -> dict[str, Any]:
        """Load what was recorded about a job so that it can be run."""
        with self._store.read() as transaction:
            return transaction.session.get_one(schema.Job, job_id).description

    def described(self, key: str) -> dict[str, str]:
        """Load one text of each queued job's description, by job ID, and none of the rest."""
        text = col(schema.Job.description)[key].as_string()
        with self._store.connect() as connection:
            rows = connection.execute(select(col(schema.Job.id), text).where(_IS_QUEUED))
            return {row[0]: row[1] for row in rows}

    def file(self, file_hash: str) -> bytes:
        """Load a stored file, such as an attempt's frames."""
        with self._store.read() as transaction:
            return transaction.file(file_hash)

    def add(self, new_jobs: Iterable[NewJob], links: Iterable[Link]) -> None:
        """Record jobs and links that are not yet in the book."""
        job_rows = [
            {
                "id": job.id,
                "label": job.label,
                "settings_hash": job.settings_hash,
                "description": description,
            }
            for job, description in new_jobs
        ]
        link_rows = [
            {"sample_id": int(link.sample_id.rpartition("-")[2]), "job_id": link.job_id}
            for link in links
        ]
        with self._store.connect(write=True) as connection:
            if job_rows:
                connection.execute(insert(schema.Job), job_rows)
            if link_rows:
                connection.execute(insert(schema.SampleJob), link_rows)

    def begin(self, job: Job, name: str = "", core_hours: float = 0.0) -> Attempt:
        """Record a new, open attempt with the core-hours that it reserves, and add it to `job`."""
        row = schema.Attempt(job_id=job.id, name=name, core_hours=core_hours)
        with self._store.write() as transaction:
            transaction.session.add(row)
        attempt = Attempt(row.id, job.id, name, core_hours=core_hours)
        job.attempts.append(attempt)
        return attempt

    def update(
        self,
        attempt: Attempt,
        *,
        result: Mapping[str, Any] | None = None,
        frames: bytes | None = None,
        output: bytes | None = None,
    ) -> None:
        """Store the attempt as it now is, with the job's result and the files that it leaves."""
        with self._store.write() as transaction:
            if frames is not None:
                attempt.frames_hash = transaction.keep_file(frames)
            if output is not None:
                attempt.output_hash = transaction.keep_file(output)
            transaction.session.get_one(schema.Attempt, attempt.id).sqlmodel_update(asdict(attempt))
            if result is not None:
                transaction.session.get_one(schema.Job, attempt.job_id).result = dict(result)


def _columns(table: type[schema.Base], names: list[str]) -> list[Any]:
    return [getattr(table, name) for name in names]
