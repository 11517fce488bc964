"""How far the measurements, and the predictions made before them, can be trusted."""

from collections import defaultdict
from typing import Any

import numpy as np

from catloop.arrays import Floats
from catloop.campaign.history import History
from catloop.store.snapshot import Sample
from catloop.store.states import Role

FALSE_ALARMS = 0.01  # for each of the two tests of drift
SURPRISING = 5  # standard deviations from the prediction


def noise(history: History, name: str, leaving_out: str | None = None) -> dict[str, Any] | None:
    """The pooled standard deviation among samples of the same candidate."""
    groups: dict[str, int] = {}
    values = history.values[name]
    group = np.array(
        [groups.setdefault(x.planned_id, len(groups)) for x in history.measured], dtype=int
    )
    used = ~np.isnan(values) & (group != groups.get(leaving_out or "", -1))
    group, values = group[used], values[used]
    counts = np.bincount(group)
    if not (freedom := len(values) - np.count_nonzero(counts)):
        return None
    deviations = values - (np.bincount(group, values) / np.maximum(counts, 1))[group]
    return {"sd": float(np.sqrt(deviations @ deviations / freedom)), "replicates": int(freedom)}


def track_record(history: History, name: str) -> dict[str, Any] | None:
    """Score the frozen predictions for candidates that had never been measured."""
    rows = [
        (value, *sample.predictions[name])
        for sample, value in zip(history.measured, history.values[name], strict=True)
        if sample.role in (Role.NEW, Role.ADDED) and name in sample.predictions and value == value
    ]
    if not rows:
        return None
    value, mean, _, low, high = np.array(rows).T
    return {
        "predictions": len(rows),
        "mae": float(np.abs(value - mean).mean()),
        "coverage": float(((low <= value) & (value <= high)).mean()),
    }


def surprise(history: History, sample: Sample, name: str, value: float) -> str | None:
    """A slip of the pen looks just like a discovery, so a person is told and the result is kept."""
    if name not in sample.predictions or not history.setup.instrument.needs_people:
        return None
    mean, std, low, high = sample.predictions[name]
    if not abs(value - mean) > SURPRISING * std:
        return None
    return (
        f"{history.snapshot.name(sample)}: {name} is {value:.4g}, where {low:.3g} to {high:.3g} "
        "was predicted. If that is a mistake, correct or retract it."
    )


def surprises(history: History) -> list[str]:
    """Among the results of the latest batch that has any."""
    latest = max((x.cycle or 0 for x in history.measured), default=0)
    found = (
        surprise(history, sample, name, value)
        for name, values in history.values.items()
        for sample, value in zip(history.measured, values, strict=True)
        if sample.cycle == latest
    )
    return list(filter(None, found))


def drift(history: History) -> list[str]:
    flags = []
    for name, values in history.values.items():
        series: dict[str, list[tuple[int, float]]] = defaultdict(list)
        for sample, value in zip(history.measured, values, strict=True):
            if sample.role == Role.REFERENCE and value == value:
                series[sample.planned_id].append((sample.cycle or 0, value))
        for key, points in series.items():
            cycles, results = np.array(points).T
            if cause := _drifting(cycles, results, noise(history, name, leaving_out=key)):
                shown = ", ".join(f"{result:.4g}" for result in results[-6:])
                flags.append(
                    f"{name} of the reference {history.snapshot.candidate(key)} {cause}: {shown}."
                )
    return flags


def _drifting(cycles: Floats, results: Floats, others: dict[str, Any] | None) -> str | None:
    latest, before = results[cycles == cycles[-1]], results[cycles != cycles[-1]]
    if not len(before):
        return None
    from scipy.special import stdtrit

    freedom = len(before) - 1 + (others["replicates"] if others else 0)
    squares = len(before) * before.var() + (
        others["replicates"] * others["sd"] ** 2 if others else 0
    )
    if freedom:
        expected = np.sqrt(squares / freedom * (1 / len(latest) + 1 / len(before)))
        if (
            abs(latest.mean() - before.mean())
            > stdtrit(freedom, 1 - FALSE_ALARMS / 2) * expected + 1e-12
        ):
            return "has jumped by more than the noise explains"
    if len(set(cycles)) >= 4 and np.ptp(results):
        r, freedom = abs(np.corrcoef(cycles, results)[0, 1]), len(results) - 2
        if r * np.sqrt(freedom) > stdtrit(freedom, 1 - FALSE_ALARMS / 2) * np.sqrt(
            max(1 - r**2, 0)
        ):
            return "is drifting steadily"
    return None
