"""Samples and batches, as people and programs read them."""

import math
from collections.abc import Iterator
from typing import Any, TypedDict

from catloop.campaign.decisions import approval
from catloop.campaign.decisions.common import seen_code
from catloop.campaign.history import History
from catloop.campaign.predictions import PREDICTION_SUFFIXES
from catloop.measurement import EXACT
from catloop.store.schema import Batch
from catloop.store.snapshot import Sample
from catloop.store.states import UNDISPATCHED, Status


class SampleView(TypedDict):
    """A sample and its results. A result is a number, a text such as "<0.1", or None."""

    sample_id: str
    cycle: int  # 0 for an earlier result
    candidate: str
    results: dict[str, float | str | None]


class PredictionView(TypedDict):
    """A frozen prediction, in the objective's unit. `low` to `high` is its 90% interval."""

    pred: float
    std: float
    low: float
    high: float


class RowView(TypedDict):
    """One row of a batch. `nearest` is the measured sample that is most like it."""

    sample_id: str
    position: str
    candidate: str
    role: str
    reason: str
    predictions: dict[str, PredictionView]
    nearest: SampleView | None


class BatchView(TypedDict):
    """What a person sees before deciding. `seen` is a code that names exactly these rows."""

    cycle: int
    state: str
    seen: str
    note: str
    problems: list[str]
    rows: list[RowView]


def _result(history: History, sample: Sample, name: str) -> tuple[float, str]:
    """Return a number, or NaN and a text.

    A limit is never shown as the number that it trains as.
    """
    own = [measurement for measurement in sample.measurements if measurement.property == name]
    if not own:
        return math.nan, ""
    if all(measurement.qualifier != EXACT for measurement in own):
        return math.nan, str(own[-1])
    return history.value(sample, name), ""


def sample_view(history: History, sample: Sample) -> SampleView:
    """Describe one sample."""
    results: dict[str, float | str | None] = {}
    for name in history.setup.spec.objectives:
        value, text = _result(history, sample, name)
        results[name] = (text or None) if math.isnan(value) else value
    return SampleView(
        sample_id=history.snapshot.name(sample),
        cycle=sample.cycle or 0,
        candidate=history.show(history.made(sample)),
        results=results,
    )


def batch_view(history: History, batch: Batch) -> BatchView:
    """Describe a batch as it stands, or as it was sent."""
    is_waiting = batch.state in UNDISPATCHED
    if is_waiting:
        rows = history.waiting_rows(batch)
    else:
        rows = [x for x in history.snapshot.by_cycle[batch.cycle] if x.status != Status.REJECTED]
    return BatchView(
        cycle=batch.cycle,
        state=str(batch.state),
        seen=seen_code(history, batch),
        note=batch.note,
        problems=approval.problems(history, batch) if is_waiting else [],
        rows=[_row_view(history, row) for row in rows],
    )


def _row_view(history: History, row: Sample) -> RowView:
    nearest = history.snapshot.samples[row.nearest_id] if row.nearest_id else None
    return RowView(
        sample_id=history.snapshot.name(row),
        position=row.position,
        candidate=history.show(history.made(row)),
        role=str(row.role),
        reason=row.reason,
        predictions={
            name: PredictionView(pred=mean, std=std, low=low, high=high)
            for name, (mean, std, low, high) in row.predictions.items()
        },
        nearest=sample_view(history, nearest) if nearest else None,
    )


def export_rows(history: History) -> Iterator[list[Any]]:
    """Yield the header, and then one row for each sample, in the order proposed."""
    snapshot = history.snapshot
    objectives = history.setup.spec.objectives
    made = [history.made(sample) for sample in snapshot.samples.values()]
    schema = history.setup.space.schema.widened(made)
    conditions = dict.fromkeys([*schema.conditions, *(x for each in made for x in each.conditions)])
    measured = {each.property for sample in history.measured for each in sample.measurements}
    further = sorted(measured - objectives.keys())  # what else a calculation gave

    header = ["sample_id", "cycle", "status", "reason"]
    if schema.has_structures:
        header.append("structure")
    header += [*schema.components, *conditions, *objectives]
    header += [name + x for name in objectives for x in (*PREDICTION_SUFFIXES, "_qualifier")]
    header += [*further, "role", "position", "nearest", "note"]
    materials = history.setup.space.materials
    taken = {heading.casefold() for heading in header}
    labels = [label for label in materials.labels if label.casefold() not in taken]
    yield [*header, *labels]

    no_prediction = [math.nan] * len(PREDICTION_SUFFIXES)
    for sample, candidate in zip(snapshot.samples.values(), made, strict=True):
        row: list[Any] = [
            snapshot.name(sample),
            sample.cycle or 0,
            str(sample.status),
            sample.reason,
        ]
        if schema.has_structures:
            row.append(str(candidate))
        row += [candidate.composition.get(name, 0.0) for name in schema.components]
        row += [candidate.conditions.get(name) for name in conditions]
        results = {name: _result(history, sample, name) for name in objectives}
        row += [value for value, _ in results.values()]
        for name, (_, qualifier) in results.items():
            row += [*sample.predictions.get(name, no_prediction), qualifier]
        for name in further:
            row.append(next((x.value for x in sample.measurements if x.property == name), None))
        nearest = snapshot.name(snapshot.samples[sample.nearest_id]) if sample.nearest_id else ""
        row += [str(sample.role), sample.position, nearest, sample.note]
        text_of = dict(zip(materials.labels, materials.labels_of(candidate), strict=True))
        yield [*row, *(text_of[label] for label in labels)]
