"""Everything that can be read within one transaction."""

import hashlib
import json
from functools import cached_property
from typing import NamedTuple

from sqlalchemy import exists
from sqlalchemy import select as select_columns
from sqlmodel import Session, col, select

from catloop.spaces.candidate import Candidate
from catloop.store import schema
from catloop.store.damage import damaged, reading_rows
from catloop.store.loading import load_snapshot, objects_of, rows_of
from catloop.store.schema import Batch, Fit
from catloop.store.snapshot import Sample, Snapshot
from catloop.store.states import Status
from catloop.store.terms import Terms
from catloop.store.translation import Translation

NEVER_MADE = (Status.PROPOSED, Status.APPROVED, Status.REJECTED)


class RecordedProperty(NamedTuple):
    """A name under which measurements were stored, by an instrument or from a file."""

    settings_id: int
    name: str
    by_instrument: bool


class RecordedInputs(NamedTuple):
    """The inputs of a sample that was made, as they were stored."""

    settings_id: int
    candidate: Candidate


def file_hash(content: bytes) -> str:
    """Return the name under which a file is stored."""
    return hashlib.sha256(content).hexdigest()


class Queries:
    """Reads the record of one moment. `terms` are today's names and units."""

    def __init__(self, session: Session, terms: Terms) -> None:
        self.session = session
        self.terms = terms

    @cached_property
    def snapshot(self) -> Snapshot:
        """The record as it stood when this was first read. Rows added later do not show in it."""
        return load_snapshot(self.session, self.recorded_terms().then(self.terms))

    def recorded_terms(self) -> Translation:
        """Return the terms of each version of the settings on record."""
        with reading_rows():
            rows = rows_of(self.session.connection(), schema.Settings.id, schema.Settings.terms)
            return Translation({number: Terms.from_content(content) for number, content in rows})

    def recorded_properties(self) -> list[RecordedProperty]:
        """List what has been measured, under the names that it was stored with."""
        table = schema.Measurement
        query = select(table.settings_id, table.property, col(table.ingest_id).is_(None))
        return [RecordedProperty(*row) for row in self.session.exec(query.distinct())]

    def recorded_inputs(self) -> list[RecordedInputs]:
        """List the different inputs of all samples that were made, or are being made."""
        table = schema.Sample
        query = (
            select(table.actual_settings_id, schema.Candidate.content)
            .join(schema.Candidate, col(schema.Candidate.id) == table.actual_id)
            .where(col(table.status).not_in(NEVER_MADE))
        )
        with reading_rows():
            return [
                RecordedInputs(settings_id, Candidate.from_content(json.loads(content)))
                for settings_id, content in self.session.exec(query.distinct())
            ]

    def running_cycles(self) -> list[int]:
        """List the batches of which some result is still to come."""
        is_running = exists().where(
            col(schema.Sample.cycle) == Batch.cycle, col(schema.Sample.status) == Status.RUNNING
        )
        return sorted(self.session.exec(select(Batch.cycle).where(is_running)))

    def file(self, name: str) -> bytes:
        """Return a stored file, after checking it against its hash."""
        query = select(schema.File.content).where(schema.File.hash == name)
        with reading_rows():
            content = self.session.exec(query).first()
            if content is None or file_hash(content) != name:
                raise damaged(f"the stored file {name[:12]} is lost or changed")
        return content

    def ingests(self) -> list[schema.Ingest]:
        """List every recorded file of results, the oldest first."""
        return objects_of(self.session, schema.Ingest, schema.Ingest.id)

    def settings(self) -> list[schema.Settings]:
        """List each version of campaign.toml on record, the oldest first."""
        return objects_of(self.session, schema.Settings, schema.Settings.id)

    def job_outputs(self) -> dict[str, str]:
        """Return the hash of each attempt's stored output, by the name of the attempt's folder."""
        table = schema.Attempt
        query = select_columns(col(table.name), col(table.output_hash)).order_by(col(table.id))
        return {name: kept for name, kept in self.session.connection().execute(query) if kept}

    def fit(self, fit_id: int) -> Fit:
        """Return the fit that a batch or a sample names."""
        with reading_rows():
            return self.session.get_one(Fit, fit_id)

    def fit_with(self, key: str) -> Fit | None:
        """Return a fit to the same data under the same settings, if there is one."""
        with reading_rows():
            return self.session.exec(select(Fit).where(Fit.key == key)).first()

    def batch(self, cycle: int) -> Batch:
        """Return a batch as it is now, which may differ from the snapshot's."""
        with reading_rows():
            return self.session.get_one(Batch, cycle)

    def status_of(self, sample: Sample) -> Status:
        """Return a sample's status as it is now, which may differ from the object's."""
        with reading_rows():
            return self.session.get_one(schema.Sample, sample.id).status

    def notice_was_sent(self, key: str) -> bool:
        """Say whether people have already been told of this."""
        with reading_rows():
            return self.session.get(schema.Notice, key) is not None
