"""A consistent view of the record at one moment, as plain objects."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from sqlalchemy import select as select_columns
from sqlmodel import Session, select

from catloop.measurement import Measurement
from catloop.spaces.candidate import Candidate
from catloop.store import schema
from catloop.store.schema import Batch, Decision, Settings
from catloop.store.states import BatchState

Row = TypeVar("Row", bound=schema.Base)


class StoredMeasurement(NamedTuple):
    id: int
    measurement: Measurement
    active: bool
    settings_hash: str | None


@dataclass(slots=True)
class Sample:
    id: int
    cycle: int | None
    planned_id: str
    actual_id: str
    status: str
    role: str
    reason: str
    note: str
    position: str
    never_again: bool
    nearest_id: int | None
    starts_hash: str | None
    history: list[StoredMeasurement] = field(default_factory=list)
    predictions: dict[str, tuple[float, ...]] = field(default_factory=dict)
    member_predictions: dict[str, dict[str, float]] = field(default_factory=dict)

    @property
    def measurements(self) -> list[Measurement]:
        return [each.measurement for each in self.history if each.active]


def sample_name(code: str, number: int) -> str:
    return f"{code}-{number:04d}"


@dataclass
class Snapshot:
    code: str
    samples: dict[int, Sample]
    batches: dict[int, Batch]
    decisions: list[Decision]
    settings: list[Settings]
    refusals: dict[str, str]
    last_measurement_id: int
    _contents: dict[str, str]
    _candidates: dict[str, Candidate] = field(default_factory=dict)

    def candidate(self, candidate_id: str) -> Candidate:
        if candidate_id not in self._candidates:
            self._candidates[candidate_id] = Candidate.from_content(
                json.loads(self._contents[candidate_id])
            )
        return self._candidates[candidate_id]

    def knows(self, candidate_id: str) -> bool:
        return candidate_id in self._contents

    def name(self, sample: Sample) -> str:
        return sample_name(self.code, sample.id)

    def find(self, name: str) -> Sample | None:
        code, _, number = name.strip().upper().rpartition("-")
        known = code == self.code and number.isdecimal() and len(number) < 12
        return self.samples.get(int(number)) if known else None

    @cached_property
    def by_cycle(self) -> dict[int | None, list[Sample]]:
        grouped = defaultdict(list)
        for sample in self.samples.values():
            grouped[sample.cycle].append(sample)
        return grouped

    def in_state(self, *states: BatchState) -> list[Batch]:
        return [batch for batch in self.batches.values() if batch.state in states]

    @property
    def banned(self) -> set[str]:
        latest = {d.detail["element"]: d.kind for d in self.decisions if d.kind in ("ban", "unban")}
        return {element for element, kind in latest.items() if kind == "ban"}


def load_snapshot(session: Session) -> Snapshot:
    # The large tables are read as tuples: building ORM objects would take ten times as long.
    def rows(table: type[schema.Base], names: str) -> Any:
        columns = [getattr(table, name) for name in names.split()]
        return session.connection().execute(select_columns(*columns).order_by(columns[0])).all()

    def objects(table: type[Row], key: str) -> list[Row]:
        return list(session.exec(select(table).order_by(getattr(table, key))))

    names = "id cycle planned_id actual_id status role reason note position never_again nearest_id"
    names += " starts_hash"
    samples = {row[0]: Sample(*row) for row in rows(schema.Sample, names)}
    names = (
        "id sample_id superseded_by settings_hash property value qualifier conditions uncertainty"
    )
    number = 0
    for number, sample, superseded_by, settings_hash, *measurement in rows(
        schema.Measurement, names
    ):
        measured = StoredMeasurement(
            number, Measurement(*measurement), superseded_by is None, settings_hash
        )
        samples[sample].history.append(measured)
    for sample, objective, members, *values in rows(
        schema.Prediction, "sample_id objective members mean std low high"
    ):
        samples[sample].predictions[objective] = tuple(values)
        samples[sample].member_predictions[objective] = members
    return Snapshot(
        objects(schema.Identity, "code")[0].code,
        samples,
        {batch.cycle: batch for batch in objects(Batch, "cycle")},
        objects(Decision, "id"),
        objects(Settings, "id"),
        dict(rows(schema.Refusal, "name problems")),
        number,
        dict(rows(schema.Candidate, "id content")),
    )
