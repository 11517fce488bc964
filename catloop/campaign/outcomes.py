"""Check and record what an instrument reports. Files of results go through `ingest/` instead."""

import math

from catloop.campaign import calculations
from catloop.campaign.history import History
from catloop.campaign.setup import Setup
from catloop.errors import StateError, counted
from catloop.instruments.instrument import Outcome
from catloop.measurement import Measurement
from catloop.progress import track
from catloop.spec import Spec
from catloop.store.snapshot import Sample
from catloop.store.states import BatchState, Status
from catloop.store.transaction import NewMeasurement

ACCEPT_INGESTED = "If they are comparable, set accept_ingested = true under [instrument]."


def collect(history: History) -> list[str]:
    """Ask for the outcome of each running sample, record those that are in, and say what came."""
    setup = history.setup
    events = []
    for batch in history.snapshot.in_state(BatchState.DISPATCHED):
        running = history.rows(batch, Status.RUNNING)
        if not running:
            continue
        work = zip(running, history.orders(running), strict=True)
        measured = failed = 0
        for sample, order in track(work, len(running), f"Measuring batch {batch.cycle}"):
            if outcome := calculations.outcome_of(setup, order):
                outcome = _checked(outcome, setup.spec)
                _record(setup, sample, outcome)
                failed += bool(outcome.failure)
                measured += not outcome.failure
        if measured or failed:
            text = f"Collected {counted(measured, 'result')} of batch {batch.cycle}"
            events.append(f"{text}; {failed} failed." if failed else f"{text}.")
    return events


def _checked(outcome: Outcome, spec: Spec) -> Outcome:
    """Turn an outcome that has no believable value of any objective into a failure."""
    if outcome.failure:
        return outcome
    values = {name: x for name, x in outcome.values.items() if name in spec.objectives}
    for name, value in values.items():
        low, high = spec.objectives[name].range
        if math.isfinite(value) and not low <= value <= high:
            cause = f"{name} came out as {value:.10g}, outside its range of {low:g} to {high:g}"
            return Outcome(failure=cause)
    if not any(math.isfinite(value) for value in values.values()):
        return Outcome(failure=f"the instrument gave no number for {', '.join(spec.objectives)}")
    return outcome


def _record(setup: Setup, sample: Sample, outcome: Outcome) -> None:
    with setup.store.write() as transaction:
        if transaction.status_of(sample) != Status.RUNNING:  # a person got there first
            return
        if outcome.failure:
            transaction.change(
                [sample],
                status=Status.FAILED,
                note=outcome.failure,
                never_again=not outcome.may_retry,
            )
            return
        transaction.change([sample], status=Status.MEASURED, note=outcome.note)
        measurements = [
            NewMeasurement(sample.id, Measurement.of(name, value))
            for name, value in outcome.values.items()
        ]
        transaction.add_measurements(measurements, settings_hash=setup.instrument.settings_hash)


def computed_objectives(history: History) -> set[str]:
    """Name the objectives of which an instrument with a settings hash has computed some value."""
    return {
        stored.measurement.property
        for sample in history.measured
        for stored in sample.history
        if stored.active and stored.settings_hash
    }


def require_comparable(history: History) -> None:
    """Raise a StateError if today's instrument would mix two kinds of result."""
    setup = history.setup
    own_hash = setup.instrument.settings_hash
    stored = [each for sample in history.measured for each in sample.history if each.active]
    hashes = {each.settings_hash for each in stored if each.settings_hash}
    if own_hash and hashes - {own_hash}:
        raise StateError(
            "The [instrument] settings differ from those that computed the stored results, "
            "which cannot be mixed with new ones. Restore them, or start another campaign."
        )
    if not hashes:
        _require_instruments_unit(setup)
    if setup.spec.instrument.accept_ingested:
        return
    if not own_hash and computed_objectives(history) & setup.spec.objectives.keys():
        raise StateError(
            "The stored results were computed, and this instrument's would be mixed with them. "
            f"Restore [instrument], or start another campaign. {ACCEPT_INGESTED}"
        )
    if own_hash and not hashes and _has_results_of_another_instrument(history):
        raise StateError(
            "The stored results were not computed, and this instrument's would be mixed with them. "
            f"Restore [instrument], or start another campaign. {ACCEPT_INGESTED}"
        )


def _require_instruments_unit(setup: Setup) -> None:
    """A unit such as eV/atom only says what the value is for."""
    own = setup.instrument.result_unit
    for name, objective in setup.spec.objectives.items():
        declared = objective.unit.partition("/")[0].strip()
        if own and declared and declared.split()[0] != own:
            raise StateError(
                f'The instrument gives {name} in {own}, not {objective.unit}. Set unit = "{own}".'
            )


def _has_results_of_another_instrument(history: History) -> bool:
    """Results that were ingested to start a computing campaign are meant to be comparable."""
    kind = history.setup.spec.instrument.kind
    kinds = {
        each.id: each.content.get("instrument", {}).get("kind", "plate")
        for each in history.snapshot.settings
    }
    return any(
        kinds[stored.settings_id] != kind
        for sample in history.measured
        for stored in sample.history
        if stored.active and stored.measurement.property in history.setup.spec.objectives
    )
