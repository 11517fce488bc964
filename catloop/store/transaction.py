"""Everything that can be changed within one transaction."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sqlalchemy import delete, func, insert, update
from sqlmodel import Session, col, select

from catloop.measurement import Measurement
from catloop.spaces.candidate import Candidate
from catloop.store import schema
from catloop.store.codes import code_after
from catloop.store.loading import sample_names
from catloop.store.queries import Queries, file_hash
from catloop.store.schema import Batch, Fit
from catloop.store.snapshot import Sample
from catloop.store.states import BatchState, DecisionKind, Role, Status, require_legal
from catloop.store.terms import Terms

__all__ = ["NewMeasurement", "NewSample", "Transaction", "file_hash"]


@dataclass(slots=True)
class NewSample:
    """A sample to record. `starts` holds the packed geometries that a model has relaxed for it."""

    candidate: Candidate
    role: Role
    reason: str
    status: Status = Status.PROPOSED
    note: str = ""
    position: str = ""
    never_again: bool = False
    nearest_id: int | None = None
    starts: bytes | None = None
    predictions: dict[str, tuple[float, ...]] = field(default_factory=dict)
    member_predictions: dict[str, dict[str, float]] = field(default_factory=dict)


class NewMeasurement(NamedTuple):
    """A measurement to record, with the row of the file that gave it."""

    sample_id: int
    measurement: Measurement
    source_row: int | None = None


class Transaction(Queries):
    """Changes the record, wholly or not at all. Each new value is stored with its unit.

    `use_settings` must have recorded the settings, here or earlier, before values are added.
    """

    def __init__(self, session: Session, terms: Terms) -> None:
        super().__init__(session, terms)
        self._settings_id: int | None = None

    def use_settings(self, content: dict[str, Any]) -> int:
        """Record the settings, unless they are the last on record. Return their ID."""
        newest_first = select(schema.Settings).order_by(col(schema.Settings.id).desc())
        row = self.session.exec(newest_first.limit(1)).first()
        if row is None or row.content != content:
            row = schema.Settings(content=content, terms=self.terms.content)
        else:  # a migration cannot know a table's columns, so they are filled in here
            row.terms = self.terms.content
        self._settings_id = self._add(row)
        return self._settings_id

    def _settings_in_force(self) -> int:
        """Another process may have recorded an edit since this one read campaign.toml."""
        if self._settings_id is None:
            versions = self.recorded_terms().versions
            self._settings_id = max(key for key, each in versions.items() if each == self.terms)
        return self._settings_id

    def keep_file(self, content: bytes) -> str:
        """Store a file, unless it is there already. Return its hash."""
        name = file_hash(content)
        if not self.session.exec(select(schema.File.hash).where(schema.File.hash == name)).first():
            self._insert(schema.File, [{"hash": name, "content": content}])
        return name

    def add_ingest(
        self, content: bytes, name: str, by: str, reading_plan: dict[str, Any] | None = None
    ) -> int:
        """Keep a file of results as it came, with how it was read. Return the ingest's ID."""
        kept = self.keep_file(content)
        return self._add(schema.Ingest(file_hash=kept, name=name, by=by, reading_plan=reading_plan))

    def add_fit(self, archive: bytes, **columns: Any) -> int:
        """Keep trained models. Return the fit's ID."""
        return self._add(Fit(archive_hash=self.keep_file(archive), **columns))

    def add_batch(self, **columns: Any) -> Batch:
        """Record a batch that has no samples yet."""
        return self.session.merge(Batch(**columns))

    def set_state(self, batch: Batch, state: BatchState) -> None:
        """Move a batch to another state, if that is legal."""
        require_legal(f"Batch {batch.cycle}", batch.state, state)
        if state == BatchState.DISPATCHING and batch.state != state:
            batch.code = self._code_for_sheets(batch)
        if state == BatchState.DISPATCHED:
            batch.dispatched_at = schema.now()
        batch.state = state
        self.session.add(batch)

    def _code_for_sheets(self, batch: Batch) -> str:
        """A batch goes by its samples' code, unless it was amended, as a copy's may not be."""
        table, names = schema.Sample, sample_names(self.session.connection())
        rows = self.session.exec(select(table.id, table.status).where(table.cycle == batch.cycle))
        statuses = dict(rows.all())
        codes = {names.code_of(number) for number in statuses}
        if len(codes) == 1 and Status.REJECTED not in statuses.values():
            return codes.pop()
        return self._new_code()

    def _new_code(self) -> str:
        newest_first = select(schema.Series.code).order_by(
            col(schema.Series.first_sample_id).desc()
        )
        last = self.session.exec(newest_first.limit(1)).first()
        return code_after(last or self.session.exec(select(schema.Identity.code)).one())

    def add_candidates(self, candidates: Iterable[Candidate]) -> None:
        """Store those of these candidates that are new."""
        known = set(self.session.exec(select(schema.Candidate.id)))
        new = {each.id: each for each in candidates if each.id not in known}
        rows = [{"id": key, "content": json.dumps(each.content)} for key, each in new.items()]
        self._insert(schema.Candidate, rows)

    def add_samples(self, samples: Sequence[NewSample], **shared: int | None) -> range:
        """Record samples under a new code, and return their numbers.

        `shared` may give the cycle, settings_id and fit_id.
        """
        first = (self.session.exec(select(func.max(schema.Sample.id))).one() or 0) + 1
        if not samples:
            return range(first, first)
        self.add_candidates(sample.candidate for sample in samples)
        self._insert(schema.Series, [{"first_sample_id": first, "code": self._new_code()}])
        common = shared | self._units_of_inputs("planned") | self._units_of_inputs("actual")
        rows, predictions = [], []
        for number, sample in enumerate(samples, first):
            rows.append(self._sample_row(number, sample))
            if sample.predictions:
                predictions += self._prediction_rows(number, sample)
        self._insert(schema.Sample, [common | row for row in rows])
        self._insert(schema.Prediction, predictions)
        return range(first, first + len(samples))

    def _units_of_inputs(self, which: str) -> dict[str, Any]:
        """`which` is "planned" or "actual". The two may be recorded under different settings."""
        return {
            f"{which}_units": self.terms.input_units,
            f"{which}_settings_id": self._settings_in_force(),
        }

    def _sample_row(self, number: int, sample: NewSample) -> dict[str, Any]:
        return {
            "id": number,
            "planned_id": sample.candidate.id,
            "actual_id": sample.candidate.id,
            "status": sample.status,
            "role": sample.role,
            "reason": sample.reason,
            "note": sample.note,
            "position": sample.position,
            "never_again": sample.never_again,
            "nearest_id": sample.nearest_id,
            "starts_hash": self.keep_file(sample.starts) if sample.starts else None,
        }

    def _prediction_rows(self, number: int, sample: NewSample) -> list[dict[str, Any]]:
        return [
            {
                "sample_id": number,
                "objective": objective,
                "mean": mean,
                "std": std,
                "low": low,
                "high": high,
                "members": sample.member_predictions.get(objective, {}),
                "unit": self.terms.unit_of(objective),
                "settings_id": self._settings_in_force(),
            }
            for objective, (mean, std, low, high) in sample.predictions.items()
        ]

    def change(self, samples: Iterable[Sample], **columns: Any) -> None:
        """Give all these samples the same new columns."""
        self.change_each((sample, columns) for sample in samples)

    def change_each(self, changes: Iterable[tuple[Sample, Mapping[str, Any]]]) -> None:
        """Change samples, in the store and in the objects given. A new status must be legal."""
        rows = []
        candidate_ids = set()
        for sample, columns in changes:
            if "status" in columns:
                require_legal(f"Sample {sample.id}", sample.status, columns["status"])
            row = {"id": sample.id, **columns}
            for which in ("planned", "actual"):
                if f"{which}_id" in columns:
                    candidate_ids |= {getattr(sample, f"{which}_id"), columns[f"{which}_id"]}
                    row |= self._units_of_inputs(which)
            for name, value in columns.items():
                setattr(sample, name, value)
            if columns:
                rows.append(row)
        if candidate_ids:  # after an edit, the snapshot shows some in a form that is not stored
            known = filter(self.snapshot.knows, candidate_ids)
            self.add_candidates(map(self.snapshot.candidate, known))
        self._update(schema.Sample, rows)

    def add_measurements(self, measurements: Iterable[NewMeasurement], **shared: Any) -> None:
        """Record measurements. `shared` may give the ingest_id and settings_hash."""
        rows = [
            {
                "sample_id": sample_id,
                "source_row": source_row,
                "unit": self.terms.unit_of(measurement.property),
                **measurement._asdict(),
            }
            for sample_id, measurement, source_row in measurements
        ]
        if rows:
            common = shared | {"at": schema.now(), "settings_id": self._settings_in_force()}
            self._insert(schema.Measurement, [common | row for row in rows])

    def supersede(self, measurement_ids: Iterable[int], decision_id: int) -> None:
        """Withdraw measurements, which stay on record with the decision that withdrew them."""
        rows = [{"id": number, "superseded_by": decision_id} for number in measurement_ids]
        self._update(schema.Measurement, rows)

    def decide(
        self,
        kind: DecisionKind,
        by: str,
        reason: str = "",
        cycle: int | None = None,
        **detail: Any,
    ) -> int:
        """Record a decision, and return its ID. `detail` must be fit for JSON."""
        return self._add(
            schema.Decision(
                kind=DecisionKind(kind), by=by, reason=reason, cycle=cycle, detail=detail
            )
        )

    def set_refusals(self, problems_by_name: Mapping[str, str]) -> None:
        """Replace the list of inbox files that could not be recorded."""
        self.session.exec(delete(schema.Refusal))
        rows = [{"name": name, "problems": text} for name, text in problems_by_name.items()]
        self._insert(schema.Refusal, rows)

    def mark_notice_sent(self, key: str) -> None:
        """Record that a notice was sent, so that it is not sent again."""
        self.session.merge(schema.Notice(key=key))

    def _add(self, row: schema.Numbered) -> int:
        self.session.add(row)
        self.session.flush()
        return row.id

    def _insert(self, table: type[schema.Base], rows: list[dict[str, Any]]) -> None:
        self.session.flush()
        if rows:
            self.session.connection().execute(insert(table), rows)

    def _update(self, table: type[schema.Base], rows: list[dict[str, Any]]) -> None:
        if rows:
            self.session.exec(update(table), params=rows)
