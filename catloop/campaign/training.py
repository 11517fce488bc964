"""Fit the agent to the campaign's results, or restore the fit that was saved for the same data."""

import io
from functools import cache, partial
from importlib.metadata import version
from typing import NamedTuple

import numpy as np

from catloop.agents.agent import FEWEST_CANDIDATES, FEWEST_RESULTS, Agent
from catloop.agents.model import Arrays
from catloop.agents.observations import Observations
from catloop.agents.surrogate import TrainingSet
from catloop.arrays import Floats
from catloop.atomistic.structure import Frame
from catloop.campaign import calculations
from catloop.campaign.history import History
from catloop.campaign.setup import Setup
from catloop.canonical import digest
from catloop.errors import StateError
from catloop.points import Points
from catloop.store.transaction import file_hash


class Fitted(NamedTuple):
    """A fitted agent, and the ID of its fit in the store. With too few results there is none."""

    agent: Agent
    id: int | None


def observations_of(history: History) -> Observations:
    """Return the measured samples as the agent takes them, in the order of `history.measured`."""
    made = [history.made(sample) for sample in history.measured]
    schema = history.setup.space.schema.widened(made)
    return Observations(
        points=Points.of(made, schema),
        values=history.values,
        meets_limits=history.meets_limits,
        failed=Points.of([history.made(sample) for sample in history.failed], schema),
        member_predictions={name: _member_predictions(history, name) for name in history.values},
        frames=_frames(history),
    )


def fit_agent(history: History) -> Fitted:
    """Fit the agent, and store the fit.

    One that was made from the same data is restored instead.
    """
    setup = history.setup
    agent = setup.agent.new_agent()
    observations = observations_of(history)
    training_sets = agent.training_sets(observations)
    if not training_sets:
        return Fitted(agent.fit(observations), None)
    key = _key_of_fit(history, observations, training_sets)
    with setup.store.read() as transaction:
        stored = transaction.fit_with(key)
    if stored:
        return Fitted(agent.restore(observations, archive_of(setup, stored.id)), stored.id)
    agent.fit(observations)
    return Fitted(agent, _store_fit(history, key, agent, training_sets))


def fit_or_refuse(history: History) -> Agent:
    """Like `fit_agent`, but raise a StateError if there are too few results for a model."""
    agent = fit_agent(history).agent
    if not agent.surrogates:
        raise too_few_results(history)
    return agent


def too_few_results(history: History) -> StateError:
    """Return the error for a command that needs a model before there can be one."""
    return StateError(
        f"A model needs {FEWEST_RESULTS} results for {history.setup.spec.lead}, on at least "
        f"{FEWEST_CANDIDATES} different candidates. Ingest more first."
    )


def agreement(history: History, fit_id: int) -> float | None:
    """Return Pearson's r, over the space, between this fit and the last other one to propose."""
    fit_ids = (batch.fit_id for batch in history.snapshot.batches.values())
    earlier = [each for each in fit_ids if each and each != fit_id]
    if not earlier:
        return None
    old = archive_of(history.setup, earlier[-1])
    new = archive_of(history.setup, fit_id)
    is_same_space = np.array_equal(old["overview_keys"], new["overview_keys"])
    if not (is_same_space and np.ptp(old["overview"]) and np.ptp(new["overview"])):
        return None
    return float(np.corrcoef(old["overview"], new["overview"])[0, 1])


def _member_predictions(history: History, objective: str) -> dict[str, Floats]:
    found: dict[str, Floats] = {}
    for row, sample in enumerate(history.measured):
        for member, mean in sample.member_predictions.get(objective, {}).items():
            if member not in found:
                found[member] = np.full(len(history.measured), np.nan)
            found[member][row] = mean
    return found


def _frame_files(history: History) -> dict[str, list[str]]:
    choices = history.setup.agent.models.values()
    reads_frames = any(choice.kind.reads == "frames" for choice in choices)
    return calculations.frame_files(history) if reads_frames else {}


def _frames(history: History) -> dict[str, list[Frame]]:
    read = cache(partial(calculations.read_frame_file, history.setup))  # candidates share files
    return {
        candidate_id: [frame for name in names for frame in read(name)]
        for candidate_id, names in _frame_files(history).items()
    }


def _key_of_fit(
    history: History, observations: Observations, training_sets: dict[str, TrainingSet]
) -> str:
    """Hash everything that determines the models. A fit by another release is never restored."""
    setup = history.setup
    data = []
    for name, each in training_sets.items():
        values = np.array([each.y, *each.member_predictions.values()])
        content = each.points.keys().tobytes() + values.tobytes()
        data.append([name, each.value_range, file_hash(content)])
    models = [
        [choice.name for choice in setup.agent.models.values()],
        repr(setup.agent.options),
        setup.hashes_of_files(setup.agent.options),
    ]
    inputs = observations.points.schema.feature_names
    return digest(
        [version("catloop"), setup.spec.seed, models, inputs, data, _frame_files(history)]
    )


def _store_fit(
    history: History, key: str, agent: Agent, training_sets: dict[str, TrainingSet]
) -> int:
    setup = history.setup
    overview = setup.space.overview()
    # Before the agent is saved, since a potential keeps the energies that it has relaxed for this.
    predicted = agent.surrogates[agent.lead].predict(overview.under(agent.schema)).mean
    measurement_ids = [x.id for sample in history.measured for x in sample.history if x.active]
    arrays = agent.save() | {
        "measurements": np.array(measurement_ids),
        # These two let a later fit, even of a later release, measure its agreement with this one.
        "overview_keys": overview.keys(),
        "overview": predicted,
    }
    archive = io.BytesIO()
    np.savez_compressed(archive, allow_pickle=False, **arrays)
    summary = {
        name: {"results": len(training_sets[name].y), "description": surrogate.model.describe()}
        for name, surrogate in agent.surrogates.items()
    }
    with setup.store.write() as transaction:
        return transaction.add_fit(
            archive.getvalue(),
            key=key,
            model=setup.agent.name,
            version=version("catloop"),
            settings_id=setup.record_settings(transaction),
            summary=summary,
        )


def archive_of(setup: Setup, fit_id: int) -> Arrays:
    """Load the arrays of a stored fit."""
    with setup.store.read() as transaction:
        content = transaction.file(transaction.fit(fit_id).archive_hash)
    return dict(np.load(io.BytesIO(content), allow_pickle=False))
