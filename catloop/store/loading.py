"""Read the record into a snapshot."""

from collections.abc import Sequence
from functools import cache
from typing import Any, TypeVar

from sqlalchemy import Connection
from sqlalchemy import select as select_columns
from sqlmodel import Session, select

from catloop.chemistry.units import Conversion
from catloop.measurement import Measurement
from catloop.store import schema
from catloop.store.codes import SampleNames
from catloop.store.damage import reading_rows
from catloop.store.snapshot import Sample, Snapshot, StoredMeasurement
from catloop.store.translation import Translation

Row = TypeVar("Row", bound=schema.Base)


def rows_of(connection: Connection, *columns: Any) -> Sequence[Any]:
    """Return these columns as tuples, ordered by the first. ORM objects take ten times as long."""
    return connection.execute(select_columns(*columns).order_by(columns[0])).all()


def objects_of(session: Session, table: type[Row], key: Any) -> list[Row]:
    """Return every row of a small table, ordered by the column `key`."""
    with reading_rows():
        return list(session.exec(select(table).order_by(key)))


def sample_names(connection: Connection) -> SampleNames:
    """Read the codes that begin the samples' IDs."""
    return SampleNames(dict(rows_of(connection, schema.Series.first_sample_id, schema.Series.code)))


def load_snapshot(session: Session, translation: Translation) -> Snapshot:
    """Read the record, in the names and units that `translation` leads to."""
    connection = session.connection()
    with reading_rows():
        samples = _samples(connection)
        last_measurement_id = _add_measurements(connection, samples)
        _add_predictions(connection, samples, translation)
        batches = objects_of(session, schema.Batch, schema.Batch.cycle)
        snapshot = Snapshot(
            code=rows_of(connection, schema.Identity.code)[0].code,
            samples=samples,
            batches={batch.cycle: batch for batch in batches},
            decisions=objects_of(session, schema.Decision, schema.Decision.id),
            settings=objects_of(session, schema.Settings, schema.Settings.id),
            refusals=dict(rows_of(connection, schema.Refusal.name, schema.Refusal.problems)),
            last_measurement_id=last_measurement_id,
            _names=sample_names(connection),
            _contents=_candidate_contents(connection),
        )
        if translation.changes_objectives:
            _translate_measurements(snapshot, translation)
        if translation.changes_conditions:
            _translate_candidates(connection, snapshot, translation)
    return snapshot


def _candidate_contents(connection: Connection) -> dict[str, str]:
    """Their IDs are hashes, so reading them in order would jump all over the file."""
    query = select(schema.Candidate.id, schema.Candidate.content)
    return dict(connection.execute(query).all())


def _samples(connection: Connection) -> dict[int, Sample]:
    table = schema.Sample
    rows = rows_of(
        connection,
        table.id,
        table.cycle,
        table.planned_id,
        table.actual_id,
        table.status,
        table.role,
        table.reason,
        table.note,
        table.position,
        table.never_again,
        table.nearest_id,
        table.starts_hash,
    )
    return {row[0]: Sample(*row) for row in rows}


def _add_measurements(connection: Connection, samples: dict[int, Sample]) -> int:
    """Give each sample its history. Return the ID of the last measurement, or 0."""
    table = schema.Measurement
    rows = rows_of(
        connection,
        table.id,
        table.sample_id,
        table.superseded_by,
        table.settings_hash,
        table.settings_id,
        table.ingest_id,
        table.source_row,
        table.property,
        table.value,
        table.qualifier,
        table.conditions,
        table.uncertainty,
    )
    for row in rows:
        number, sample_id, superseded_by = row[:3]
        is_active = superseded_by is None
        stored = StoredMeasurement(number, Measurement._make(row[7:]), is_active, *row[3:7])
        samples[sample_id].history.append(stored)
    return rows[-1].id if rows else 0


def _add_predictions(
    connection: Connection, samples: dict[int, Sample], translation: Translation
) -> None:
    table = schema.Prediction
    for sample_id, settings_id, objective, members, mean, std, low, high in rows_of(
        connection,
        table.sample_id,
        table.settings_id,
        table.objective,
        table.members,
        table.mean,
        table.std,
        table.low,
        table.high,
    ):
        name, convert = translation.objective(settings_id, objective)
        if name is None:
            continue
        if convert != Conversion():
            mean, low, high = (convert(value) for value in (mean, low, high))
            std *= convert.factor
            members = {member: convert(value) for member, value in members.items()}
        samples[sample_id].predictions[name] = (mean, std, low, high)
        samples[sample_id].member_predictions[name] = members


def _translate_measurements(snapshot: Snapshot, translation: Translation) -> None:
    for sample in snapshot.samples.values():
        for place, stored in enumerate(sample.history):
            translated = translation.measurement(stored.settings_id, stored.measurement)
            sample.history[place] = stored._replace(measurement=translated)


def _translate_candidates(
    connection: Connection, snapshot: Snapshot, translation: Translation
) -> None:
    """One stored candidate can become two, as when 700 was recorded both in °C and in K."""

    @cache
    def translated(settings_id: int, candidate_id: str) -> str:
        recorded = snapshot.candidate(candidate_id)
        return snapshot.remember(translation.candidate(settings_id, recorded))

    table = schema.Sample
    for number, planned_under, actual_under in rows_of(
        connection, table.id, table.planned_settings_id, table.actual_settings_id
    ):
        sample = snapshot.samples[number]
        sample.planned_id = translated(planned_under, sample.planned_id)
        sample.actual_id = translated(actual_under, sample.actual_id)
