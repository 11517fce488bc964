"""The tables. A change here needs a migration; see docs/store.md. Times are UTC.

Each value is kept as it was recorded, beside its unit and the ID of the settings then in force.
"""

from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import (
    JSON,
    Column,
    DateTime,
    Dialect,
    Double,
    LargeBinary,
    MetaData,
    String,
    TypeDecorator,
)
from sqlmodel import Field, SQLModel

from catloop.store.states import BatchState, DecisionKind, Role, Status


def now() -> datetime:
    """Return the time as the tables hold it: in UTC, without a zone."""
    return datetime.now(UTC).replace(tzinfo=None)


class EnumText(TypeDecorator[Any]):
    """Plain text that is read as a member of `kind`. A new member needs no migration."""

    impl = String
    cache_ok = True

    def __init__(self, kind: type[StrEnum]) -> None:
        super().__init__()
        self.kind = kind

    def bind_processor(self, dialect: Dialect) -> Any:
        return str

    def result_processor(self, dialect: Dialect, coltype: Any) -> Any:
        return {member.value: member for member in self.kind}.__getitem__


def _one_of(kind: type[StrEnum]) -> Column[Any]:
    return Column(EnumText(kind), nullable=False)


class Base(SQLModel):
    """Any table of the record."""

    # Named constraints let a later migration alter them on SQLite.
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "ix": "ix_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_name)s",
        }
    )


class Numbered(Base):
    """A table whose rows are numbered and timed as they are added."""

    id: int = Field(default=None, primary_key=True)
    at: datetime = Field(default_factory=now, sa_type=DateTime)


class Identity(Base, table=True):
    """One row. Its code names the campaign's jobs and deployments."""

    code: str = Field(primary_key=True)


class Series(Base, table=True):
    """Samples that were added together. Their IDs begin with `code`."""

    first_sample_id: int = Field(primary_key=True, sa_column_kwargs={"autoincrement": False})
    code: str


class Settings(Numbered, table=True):
    """campaign.toml, recorded each time that it has changed."""

    content: dict[str, Any] = Field(sa_type=JSON)
    terms: dict[str, Any] = Field(sa_type=JSON)  # see `Terms`


class File(Base, table=True):
    """An original, an output, frames or a model's archive, named by its SHA-256."""

    hash: str = Field(primary_key=True)
    content: bytes = Field(sa_type=LargeBinary)


class Ingest(Numbered, table=True):
    """One recording of a file of results, and how that file was read."""

    file_hash: str = Field(foreign_key="file.hash")
    name: str
    by: str
    reading_plan: dict[str, Any] | None = Field(default=None, sa_type=JSON)


class Candidate(Base, table=True):
    """Inputs, named by their hash. Their units are kept with each sample that has them."""

    id: str = Field(primary_key=True)
    content: str  # JSON


class Fit(Numbered, table=True):
    """Trained models. The archive holds them and the IDs of the measurements they saw."""

    key: str = Field(index=True)  # a hash of everything that determines the models
    model: str
    version: str
    settings_id: int = Field(foreign_key="settings.id")
    archive_hash: str = Field(foreign_key="file.hash")
    summary: dict[str, Any] = Field(sa_type=JSON)


class Batch(Base, table=True):
    """Samples that are proposed, approved and dispatched together."""

    cycle: int = Field(primary_key=True, sa_column_kwargs={"autoincrement": False})
    state: BatchState = Field(default=BatchState.PROPOSED, sa_column=_one_of(BatchState))
    code: str = ""  # begins the names of its sheets, once it is dispatched
    size: int  # struck rows are refilled up to this
    settings_id: int = Field(foreign_key="settings.id")
    fit_id: int | None = Field(default=None, foreign_key="fit.id")
    last_measurement_id: int  # at the time of the proposal
    agreement: float | None = Field(default=None, sa_type=Double)
    note: str = ""
    proposed_at: datetime = Field(default_factory=now, sa_type=DateTime)
    dispatched_at: datetime | None = Field(default=None, sa_type=DateTime)


class Sample(Base, table=True):
    """One making of a candidate: the inputs that were planned, and those really used."""

    id: int = Field(primary_key=True, sa_column_kwargs={"autoincrement": False})
    cycle: int | None = Field(default=None, foreign_key="batch.cycle", index=True)
    planned_id: str = Field(foreign_key="candidate.id")
    planned_units: str  # JSON, with the basis and each condition's unit
    planned_settings_id: int
    actual_id: str = Field(foreign_key="candidate.id")
    actual_units: str
    actual_settings_id: int
    status: Status = Field(sa_column=_one_of(Status))
    role: Role = Field(sa_column=_one_of(Role))
    reason: str  # why it was picked
    note: str = ""  # why it was struck, failed or retracted
    position: str = ""
    never_again: bool = False
    settings_id: int | None = Field(default=None, foreign_key="settings.id")
    fit_id: int | None = Field(default=None, foreign_key="fit.id")
    nearest_id: int | None = Field(default=None, foreign_key="sample.id")
    starts_hash: str | None = Field(default=None, foreign_key="file.hash")  # relaxed by the model


class Prediction(Base, table=True):
    """Frozen when the sample is proposed."""

    sample_id: int = Field(primary_key=True, foreign_key="sample.id")
    objective: str = Field(primary_key=True)
    mean: float = Field(sa_type=Double)
    std: float = Field(sa_type=Double)
    low: float = Field(sa_type=Double)
    high: float = Field(sa_type=Double)
    members: dict[str, float] = Field(sa_type=JSON)  # what each member of a blend said
    unit: str
    settings_id: int


class Decision(Numbered, table=True):
    """What someone decided, and why. `detail` names the samples or the element."""

    kind: DecisionKind = Field(sa_column=_one_of(DecisionKind))
    by: str
    reason: str = ""
    cycle: int | None = Field(default=None, foreign_key="batch.cycle")
    detail: dict[str, Any] = Field(default_factory=dict, sa_type=JSON)


class Measurement(Numbered, table=True):
    """Never changed or deleted, except to say which decision withdrew or superseded it."""

    sample_id: int = Field(foreign_key="sample.id", index=True)
    property: str
    value: float | None = Field(default=None, sa_type=Double)
    qualifier: str = ""
    conditions: str = ""
    uncertainty: float | None = Field(default=None, sa_type=Double)
    unit: str
    settings_id: int
    settings_hash: str | None = None  # of the instrument that computed it
    ingest_id: int | None = Field(default=None, foreign_key="ingest.id")
    source_row: int | None = None
    superseded_by: int | None = Field(default=None, foreign_key="decision.id")


class Job(Base, table=True):
    """One calculation, named by a hash of its description, so that samples can share it."""

    id: str = Field(primary_key=True)
    label: str = ""  # empty if it runs inside a step
    settings_hash: str | None = None
    description: dict[str, Any] = Field(sa_type=JSON)
    result: dict[str, Any] | None = Field(default=None, sa_type=JSON)


class Attempt(Numbered, table=True):
    """Recorded before it starts. One with no outcome is running or was interrupted."""

    job_id: str = Field(foreign_key="job.id", index=True)
    name: str = ""
    scheduler_id: str | None = None
    outcome: str | None = None
    detail: str = ""
    core_hours: float = Field(default=0.0, sa_type=Double)
    missing_since: datetime | None = Field(default=None, sa_type=DateTime)
    frames_hash: str | None = Field(default=None, foreign_key="file.hash")
    output_hash: str | None = Field(default=None, foreign_key="file.hash")


class SampleJob(Base, table=True):
    """Says that a sample needs a job."""

    sample_id: int = Field(primary_key=True, foreign_key="sample.id")
    job_id: str = Field(primary_key=True, foreign_key="job.id")


class Notice(Base, table=True):
    """Something that a person should hear of once."""

    key: str = Field(primary_key=True)
    sent_at: datetime = Field(default_factory=now, sa_type=DateTime)


class Refusal(Base, table=True):
    """A file that lies in the inbox and could not be recorded."""

    name: str = Field(primary_key=True)
    problems: str
