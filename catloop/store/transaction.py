"""Everything that can be read or changed within one transaction."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from sqlalchemy import delete, func, insert, update
from sqlmodel import Session, col, select

from catloop.measurement import Measurement
from catloop.spaces.candidate import Candidate
from catloop.store import schema
from catloop.store.schema import Batch, Fit
from catloop.store.snapshot import Sample, Snapshot, load_snapshot
from catloop.store.states import BatchState, Status, require_legal


@dataclass(slots=True)
class NewSample:
    candidate: Candidate
    role: str
    reason: str
    status: str = Status.PROPOSED
    note: str = ""
    position: str = ""
    never_again: bool = False
    nearest_id: int | None = None
    starts: bytes | None = None
    predictions: dict[str, tuple[float, ...]] = field(default_factory=dict)
    member_predictions: dict[str, dict[str, float]] = field(default_factory=dict)


class NewMeasurement(NamedTuple):
    sample_id: int
    measurement: Measurement
    source_row: int | None = None


def file_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


class Transaction:
    def __init__(self, session: Session) -> None:
        self.session = session

    @cached_property
    def snapshot(self) -> Snapshot:
        """The record as it stood when this was first read. Rows added later do not show in it."""
        return load_snapshot(self.session)

    def _add(self, row: schema.Numbered) -> int:
        self.session.add(row)
        self.session.flush()
        return row.id

    def _insert(self, table: type[schema.Base], rows: list[dict[str, Any]]) -> None:
        self.session.flush()
        if rows:
            self.session.connection().execute(insert(table), rows)

    def use_settings(self, content: dict[str, Any]) -> int:
        latest = self.session.exec(
            select(schema.Settings).order_by(col(schema.Settings.id).desc())
        ).first()
        same = latest is not None and latest.content == content
        return latest.id if latest and same else self._add(schema.Settings(content=content))

    def keep_file(self, content: bytes) -> str:
        name = file_hash(content)
        if not self.session.exec(select(schema.File.hash).where(schema.File.hash == name)).first():
            self._insert(schema.File, [{"hash": name, "content": content}])
        return name

    def file(self, name: str) -> bytes:
        return self.session.get_one(schema.File, name).content

    def ingests(self) -> list[schema.Ingest]:
        return list(self.session.exec(select(schema.Ingest).order_by(col(schema.Ingest.id))))

    def add_ingest(self, content: bytes, name: str, by: str) -> int:
        return self._add(schema.Ingest(file_hash=self.keep_file(content), name=name, by=by))

    def fit(self, fit_id: int) -> Fit:
        return self.session.get_one(Fit, fit_id)

    def fit_with(self, key: str) -> Fit | None:
        return self.session.exec(select(Fit).where(Fit.key == key)).first()

    def add_fit(self, archive: bytes, **columns: Any) -> int:
        return self._add(Fit(archive_hash=self.keep_file(archive), **columns))

    def batch(self, cycle: int) -> Batch:
        return self.session.get_one(Batch, cycle)

    def add_batch(self, **columns: Any) -> Batch:
        return self.session.merge(Batch(**columns))

    def status_of(self, sample: Sample) -> str:
        return self.session.get_one(schema.Sample, sample.id).status

    def set_state(self, batch: Batch, state: BatchState) -> None:
        """Move a batch to another state, if that is legal."""
        require_legal(f"Batch {batch.cycle}", batch.state, state)
        batch.state = state
        if state == BatchState.DISPATCHED:
            batch.dispatched_at = schema.now()
        self.session.add(batch)

    def add_candidates(self, candidates: Iterable[Candidate]) -> None:
        known = set(self.session.exec(select(schema.Candidate.id)))
        new = {each.id: each for each in candidates if each.id not in known}
        rows = [{"id": key, "content": json.dumps(each.content)} for key, each in new.items()]
        self._insert(schema.Candidate, rows)

    def add_samples(self, samples: Sequence[NewSample], **shared: int | None) -> range:
        """Return their IDs. `shared` may give the cycle, settings_id and fit_id."""
        self.add_candidates(sample.candidate for sample in samples)
        first = (self.session.exec(select(func.max(schema.Sample.id))).one() or 0) + 1
        copied = ("role", "reason", "status", "note", "position", "never_again", "nearest_id")
        rows, predictions = [], []
        for number, sample in enumerate(samples, first):
            ids = {
                "id": number,
                "planned_id": sample.candidate.id,
                "actual_id": sample.candidate.id,
                "starts_hash": sample.starts and self.keep_file(sample.starts),
            }
            rows.append(ids | shared | {name: getattr(sample, name) for name in copied})
            for objective, values in sample.predictions.items():
                frozen = dict(zip(("mean", "std", "low", "high"), values, strict=True))
                members = sample.member_predictions.get(objective, {})
                predictions.append(
                    frozen | {"sample_id": number, "objective": objective, "members": members}
                )
        self._insert(schema.Sample, rows)
        self._insert(schema.Prediction, predictions)
        return range(first, first + len(samples))

    def change(self, samples: Iterable[Sample], **columns: Any) -> None:
        """Give all these samples the same new columns."""
        self.change_each((sample, columns) for sample in samples)

    def change_each(self, changes: Iterable[tuple[Sample, Mapping[str, Any]]]) -> None:
        """Change samples, in the store and in the objects given. A new status must be legal."""
        rows = []
        for sample, columns in changes:
            if "status" in columns:
                require_legal(f"Sample {sample.id}", sample.status, columns["status"])
            for name, value in columns.items():
                setattr(sample, name, value)
            if columns:
                rows.append({"id": sample.id, **columns})
        self._update(schema.Sample, rows)

    def _update(self, table: type[schema.Base], rows: list[dict[str, Any]]) -> None:
        if rows:
            self.session.exec(update(table), params=rows)

    def add_measurements(self, measurements: Iterable[NewMeasurement], **shared: Any) -> None:
        """`shared` may give the ingest_id and settings_hash."""
        shared["at"] = schema.now()
        self._insert(
            schema.Measurement,
            [
                shared | measurement._asdict() | {"sample_id": sample_id, "source_row": row}
                for sample_id, measurement, row in measurements
            ],
        )

    def supersede(self, measurement_ids: Iterable[int], decision_id: int) -> None:
        rows = [{"id": number, "superseded_by": decision_id} for number in measurement_ids]
        self._update(schema.Measurement, rows)

    def decide(
        self, kind: str, by: str, reason: str = "", cycle: int | None = None, **detail: Any
    ) -> int:
        return self._add(
            schema.Decision(kind=kind, by=by, reason=reason, cycle=cycle, detail=detail)
        )

    def set_refusals(self, problems_by_name: Mapping[str, str]) -> None:
        self.session.exec(delete(schema.Refusal))
        rows = [{"name": name, "problems": text} for name, text in problems_by_name.items()]
        self._insert(schema.Refusal, rows)

    def notice_was_sent(self, key: str) -> bool:
        return self.session.get(schema.Notice, key) is not None

    def mark_notice_sent(self, key: str) -> None:
        self.session.merge(schema.Notice(key=key))
