"""How far the measurements, and the predictions made before them, can be trusted."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple, TypedDict

import numpy as np

from catloop.agents.evaluation.metrics import coverage_of, mean_absolute_error
from catloop.arrays import Floats
from catloop.campaign.decisions.common import AUTOMATIC
from catloop.campaign.history import History
from catloop.measurement import EXACT, Measurement
from catloop.store.snapshot import Sample
from catloop.store.states import DecisionKind, Role

FALSE_ALARMS = 0.01  # for each of the two tests of drift
SURPRISING = 5  # standard deviations from the prediction
FEWEST_CYCLES_FOR_A_TREND = 4


class Noise(TypedDict):
    """The pooled standard deviation among samples of one candidate, and its degrees of freedom."""

    sd: float
    replicates: int


class TrackRecord(TypedDict):
    """How the predictions that were frozen for untried candidates have held."""

    predictions: int
    mae: float
    coverage: float  # the share of 90% intervals that held


class Surprise(NamedTuple):
    """A result far from its prediction. A slip of the pen looks just like a discovery."""

    sample_id: str
    objective: str
    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return (
            f"{self.sample_id}: {self.objective} is {self.value:.4g}, where {self.low:.3g} to "
            f"{self.high:.3g} was predicted. If that is a mistake, correct or retract it."
        )


def noise(history: History, name: str, leaving_out: str | None = None) -> Noise | None:
    """Measure an objective's noise by its replicates. `leaving_out` is a candidate's ID."""
    group_of: dict[str, int] = {}
    groups = np.array(
        [group_of.setdefault(sample.planned_id, len(group_of)) for sample in history.measured], int
    )
    values = history.values[name]
    used = ~np.isnan(values) & (groups != group_of.get(leaving_out or "", -1))
    groups, values = groups[used], values[used]
    counts = np.bincount(groups)
    freedom = len(values) - int(np.count_nonzero(counts))
    if not freedom:
        return None
    means = np.bincount(groups, values) / np.maximum(counts, 1)
    deviations = values - means[groups]
    return Noise(sd=math.sqrt(deviations @ deviations / freedom), replicates=freedom)


def track_record(history: History, name: str) -> TrackRecord | None:
    """Score the frozen predictions for candidates that had never been measured."""
    rows = [
        (value, *sample.predictions[name])
        for sample, value in zip(history.measured, history.values[name], strict=True)
        if sample.role in (Role.NEW, Role.ADDED)
        and name in sample.predictions
        and not math.isnan(value)
    ]
    if not rows:
        return None
    value, mean, _, low, high = np.array(rows).T
    return TrackRecord(
        predictions=len(rows),
        mae=mean_absolute_error(mean, value),
        coverage=coverage_of(low, high, value),
    )


def surprise(history: History, sample: Sample, name: str, value: float) -> Surprise | None:
    """Return the surprise that this value of an objective would be for the sample, if any."""
    if name not in sample.predictions:
        return None
    mean, std, low, high = sample.predictions[name]
    if abs(value - mean) > SURPRISING * std:
        return Surprise(history.snapshot.name(sample), name, value, low, high)
    return None


def is_plain_value(measurement: Measurement) -> bool:
    """Say whether a measurement is one number for the whole sample, as a prediction is."""
    return measurement.qualifier == EXACT and not measurement.conditions


def _ingested_surprises(history: History) -> Iterator[tuple[Sample, int, Surprise]]:
    """Yield each with its sample and the ID of its measurement.

    Nobody mistypes a computed value.
    """
    for sample in history.measured:
        for stored in sample.history if sample.predictions else ():
            measurement = stored.measurement
            if not (stored.active and stored.ingest_id and measurement.property in history.values):
                continue
            if is_plain_value(measurement) and measurement.value is not None:
                value = measurement.value
            else:
                value = history.value(sample, measurement.property)
            if found := surprise(history, sample, measurement.property, value):
                yield sample, stored.id, found


def _last_reviewed_measurement(history: History) -> int:
    """A person who approves a batch has accepted the results that were in by then."""
    for decision in reversed(history.snapshot.decisions):
        if decision.kind == DecisionKind.APPROVE and decision.by != AUTOMATIC and decision.cycle:
            at_proposal = history.snapshot.batches[decision.cycle].last_measurement_id
            return int(decision.detail.get("last_measurement_id", at_proposal))
    return 0


def unreviewed_surprises(history: History) -> list[Surprise]:
    """List the surprises that came in since a person last approved a batch."""
    reviewed = _last_reviewed_measurement(history)
    return [found for _, number, found in _ingested_surprises(history) if number > reviewed]


def recent_surprises(history: History) -> list[Surprise]:
    """List the unreviewed surprises, and those of the latest batch that has results."""
    reviewed = _last_reviewed_measurement(history)
    latest = max((sample.cycle or 0 for sample in history.measured), default=0)
    found = _ingested_surprises(history)
    recent = (each for sample, number, each in found if sample.cycle == latest or number > reviewed)
    return list(dict.fromkeys(recent))


def drift(history: History) -> list[str]:
    """Describe each reference whose results have jumped, or trend with the cycle."""
    flags = []
    for name, values in history.values.items():
        series: dict[str, list[tuple[int, float]]] = defaultdict(list)
        for sample, value in zip(history.measured, values, strict=True):
            if sample.role == Role.REFERENCE and not math.isnan(value):
                series[sample.planned_id].append((sample.cycle or 0, value))
        for candidate_id, points in series.items():
            cycles, results = np.array(points).T
            if _has_jumped(cycles, results, noise(history, name, leaving_out=candidate_id)):
                cause = "has jumped by more than the noise explains"
            elif _has_trend(cycles, results):
                cause = "is drifting steadily"
            else:
                continue
            reference = history.show(history.snapshot.candidate(candidate_id))
            shown = ", ".join(f"{result:.4g}" for result in results[-6:])
            flags.append(f"{name} of the reference {reference} {cause}: {shown}.")
    return flags


def _critical_t(freedom: int) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(freedom, 1 - FALSE_ALARMS / 2))


def _has_jumped(cycles: Floats, results: Floats, others: Noise | None) -> bool:
    """A t-test of the latest cycle against the rest. Other replicates help to gauge the noise."""
    latest = results[cycles == cycles[-1]]
    before = results[cycles != cycles[-1]]
    if not len(before):
        return False
    freedom = len(before) - 1
    squares = len(before) * before.var()
    if others:
        freedom += others["replicates"]
        squares += others["replicates"] * others["sd"] ** 2
    if not freedom:
        return False
    standard_error = math.sqrt(squares / freedom * (1 / len(latest) + 1 / len(before)))
    return bool(abs(latest.mean() - before.mean()) > _critical_t(freedom) * standard_error + 1e-12)


def _has_trend(cycles: Floats, results: Floats) -> bool:
    """A t-test of the correlation between the results and their cycles."""
    if len(set(cycles)) < FEWEST_CYCLES_FOR_A_TREND or not np.ptp(results):
        return False
    r = abs(np.corrcoef(cycles, results)[0, 1])
    freedom = len(results) - 2
    return bool(r * math.sqrt(freedom) > _critical_t(freedom) * math.sqrt(max(1 - r**2, 0)))
