"""Judge the campaign's models and agent on its own results: validate, compare and backtest."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypedDict

import numpy as np

from catloop.agents.evaluation import compare as comparing
from catloop.agents.evaluation import validate as validating
from catloop.agents.evaluation.backtest import START, Backtest, Run, RunsSummary
from catloop.agents.models.design import DesignOptions
from catloop.arrays import Floats
from catloop.campaign.history import History
from catloop.campaign.plugins import AgentChoice, ModelChoice
from catloop.campaign.training import fit_or_refuse, observations_of, too_few_results
from catloop.campaign.values import Valuation
from catloop.campaign.views import quality
from catloop.errors import DataError, StateError, suggestion
from catloop.measurement import Measurement
from catloop.parallel import run_all
from catloop.points import Points, Schema
from catloop.results.files import Source
from catloop.spaces.candidate import Candidate
from catloop.spec import Spec

FEWEST_IN_A_POOL = 20
MOST_EXPERIMENTS = 100  # in a backtest, by default
RANDOM_RUNS = 200


class ValidationView(validating.HeldOutScores):
    """One objective's held-out errors, beside its noise and its past predictions' record."""

    model: str
    description: str
    noise: quality.Noise | None
    track_record: quality.TrackRecord | None


class BacktestView(TypedDict):
    """How each agent, and "random", did on a pool of `candidates`."""

    objective: str
    best_label: str
    candidates: int
    hits_possible: int
    start: int
    batch: int
    experiments: int
    seeds: int
    agents: dict[str, RunsSummary]


def validate(history: History, folds: int) -> dict[str, ValidationView]:
    """Cross-validate the model of each objective that has one."""
    if folds < 2:
        raise StateError("Validation needs at least 2 folds.")
    agent = fit_or_refuse(history)
    return {
        name: {
            **validating.validate(data, folds),
            "model": history.setup.agent.models[name].name,
            "description": agent.surrogates[name].model.describe(),
            "noise": quality.noise(history, name),
            "track_record": quality.track_record(history, name),
        }
        for name, data in agent.training_sets(agent.observations).items()
    }


def compare(
    history: History, folds: int, models: Sequence[str]
) -> dict[str, comparing.ComparisonResult]:
    """Rank these descriptor models, or all, for each objective."""
    known = comparing.MODELS
    for name in models:
        if name not in known:
            raise StateError(f'"{name}" is not one of {", ".join(known)}.{suggestion(name, known)}')
    choice = history.setup.agent
    training_sets = choice.new_agent().training_sets(observations_of(history))
    if not training_sets:
        raise too_few_results(history)
    found = {}
    for name, data in training_sets.items():
        own = choice.models[name]
        given = own.options if isinstance(own.options, DesignOptions) else DesignOptions()
        comparison = comparing.Comparison(data, given, partial(_varied, own, given), folds)
        found[name] = comparison.run(models or known)
    return found


def _varied(own: ModelChoice, given: DesignOptions, variant: comparing.Variant) -> ModelChoice:
    """The campaign's own model keeps its other options. The rest get their defaults."""
    other = replace(own, name=variant.model)
    options: Any = given if variant.model == own.name else other.kind.Options()
    options = replace(
        options, descriptors=variant.descriptors, oxides=given.oxides, transfer=variant.transfer
    )
    return replace(other, options=options)


def backtest(
    history: History,
    table: Source | None,
    agents: Sequence[str],
    seeds: int,
    experiments: int | None,
    batch: int | None,
) -> BacktestView:
    """Replay the results, or a table, with each "model/rule" or with the campaign's agent."""
    setup = history.setup
    spec = setup.spec
    points, y = _pool(history, table)
    total = min(experiments or min(MOST_EXPERIMENTS, max(len(y) // 2, START + 5)), len(y))
    if total <= START or seeds < 1 or (batch or 1) < 1:
        raise StateError(
            f"A backtest needs a seed, a batch, and more than the {START} starting experiments."
        )
    size = batch or min(spec.batch.size, max(1, (total - START) // 4))
    test = Backtest(points, y, setup.goals[spec.lead], size, total)
    specs = {name: _with_agent(spec, name) for name in agents}
    own_name = f"{setup.agent.models[spec.lead].name}/{spec.agent.select}"
    summaries = {}
    for name, chosen in (specs or {own_name: spec}).items():
        choice = _for_lead_alone(chosen, points.schema, history)
        runs = run_all(partial(_run, test, choice), range(seeds), f"Replaying {name}", remote=True)
        summaries[name] = test.summary(runs)
    summaries["random"] = test.summary([test.at_random(seed) for seed in range(RANDOM_RUNS)])
    return BacktestView(
        objective=spec.lead,
        best_label=test.goal.label_of_best(spec.lead),
        candidates=len(y),
        hits_possible=int(test.is_hit.sum()),
        start=START,
        batch=size,
        experiments=total,
        seeds=seeds,
        agents=summaries,
    )


def _run(test: Backtest, choice: AgentChoice, seed: int) -> Run:
    return test.run(choice.new_agent(seed))


def _with_agent(spec: Spec, name: str) -> Spec:
    model, _, rule = name.partition("/")
    changes: dict[str, Any] = {
        "model": model,
        "select": rule or "auto",
        "threshold": None,
        "objectives": {},
    }
    return spec.model_copy(update={"agent": spec.agent.model_copy(update=changes)})


def _for_lead_alone(spec: Spec, schema: Schema, history: History) -> AgentChoice:
    choice = AgentChoice.load(spec, schema, history.setup.folder)
    return replace(choice, models={spec.lead: choice.models[spec.lead]})


def _pool(history: History, table: Source | None) -> tuple[Points, Floats]:
    """Return one row for each candidate, with the mean of its results for the lead objective."""
    if table is None:
        points = observations_of(history).points
        y = history.values[history.setup.spec.lead]
    else:
        points, y = _read_pool(history, table)
    known = ~np.isnan(y)
    if len(np.unique(points[known].keys())) < FEWEST_IN_A_POOL:
        raise StateError(f"A backtest needs results for {FEWEST_IN_A_POOL} different candidates.")
    return points[known].averaged(y[known])


def _read_pool(history: History, table: Source) -> tuple[Points, Floats]:
    spec, space = history.setup.spec, history.setup.space
    entries = table.whole_results(spec, space)
    names_samples = any(entry.sample_id or entry.position for entry in entries)
    if names_samples and not any(entry.amounts or entry.conditions for entry in entries):
        raise DataError(table.name, "must give each row's inputs.")
    measurements: dict[Candidate, list[Measurement]] = defaultdict(list)
    for entry in entries:
        measurements[entry.candidate()] += [
            x for _, x in entry.measurements if x.property == spec.lead
        ]
    everything = (each for own in measurements.values() for each in own)
    valuation = Valuation.among(spec.objectives[spec.lead], everything)
    candidates = list(measurements)
    y = np.array([valuation.of_all(own).estimate for own in measurements.values()], dtype=float)
    return Points.of(candidates, space.schema.widened(candidates)), y
