"""Tables of a fitted agent's predictions, as columns by name."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from catloop.agents.agent import Agent
from catloop.agents.selection.acquisition import ParetoFront, ProbabilityOfImprovement
from catloop.agents.selection.fronts import on_front
from catloop.atomistic.adsorbates import MISHAPS
from catloop.campaign.batches.planning import request_for
from catloop.campaign.history import History
from catloop.errors import DataError
from catloop.points import Points
from catloop.spaces.candidate import Candidate

Columns = dict[str, Any]
PREDICTION_SUFFIXES = ("_pred", "_std", "_low", "_high")
SAME_SYSTEM = ("support", "metal", "adsorbate", "charge")  # the labels that a set of sites shares


def refuse_unknown_inputs(
    history: History, agent: Agent, candidates: Sequence[Candidate], source: str
) -> None:
    """Raise a DataError if the models could say nothing of a level or a component."""
    unknown = [
        f'{name} = "{level}"'
        for name, condition in agent.schema.conditions.items()
        for level in condition.unknown_to_models(candidates)
    ]
    if not all(surrogate.model.knows_chemistry for surrogate in agent.surrogates.values()):
        unknown += agent.schema.widened(candidates).components[len(agent.schema.components) :]
    if unknown:
        model = history.setup.agent.name
        raise DataError(source, f"the {model} model knows nothing of {', '.join(unknown)}.")


def prediction_columns(history: History, agent: Agent, candidates: Sequence[Candidate]) -> Columns:
    """Return the candidates' inputs, and then each objective's predictions."""
    schema = agent.schema.widened(candidates)
    points = Points.of(candidates, schema)
    columns: Columns = {}
    if schema.has_structures:
        columns["structure"] = [str(candidate) for candidate in candidates]
    else:
        columns.update(zip(schema.components, points.amounts.T, strict=True))
    for name in schema.conditions:
        columns[name] = [candidate.conditions.get(name) for candidate in candidates]
    for name in history.setup.spec.objectives:
        headings = [name + suffix for suffix in PREDICTION_SUFFIXES]
        surrogate = agent.surrogates.get(name)
        if not (surrogate and candidates):
            columns.update(dict.fromkeys(headings, np.full(len(points), np.nan)))
            continue
        columns.update(zip(headings, surrogate.predict(points), strict=True))
        if (excess := surrogate.model.excess_distance(points)) is not None:
            columns[f"{name}_in_domain"] = excess == 0
        if (flags := surrogate.model.flags(points)) is not None:
            columns[f"{name}_flags"] = flags
    return columns


def rank(history: History, agent: Agent, top: int, pareto: bool) -> tuple[Columns, str]:
    """Return the best untried candidates by summed log PI, or their front, and a note."""
    pending = [history.made(sample) for sample in history.pending]
    rule = ParetoFront if pareto else ProbabilityOfImprovement
    _, found = agent.search(history.allowed, pending, top, request_for(history, 0), rule)
    points, terms = found.leaders.points, found.leaders.terms
    rows = np.flatnonzero(on_front(terms)) if pareto else np.arange(len(points))
    columns = prediction_columns(history, agent, points[rows].candidates())
    optimised = [name for name in agent.surrogates if agent.objectives[name].goal.is_optimised]
    for name, term in zip(optimised, terms, strict=False):  # an empty result has one term
        columns[f"{name}_log_pi"] = term[rows]
    columns["log_pi"] = terms[:, rows].sum(axis=0)
    return columns, found.note


def adsorption_rows(history: History, agent: Agent) -> list[dict[str, Any]]:
    """Return each site's energy in eV, computed or predicted, and mark each set's lowest."""
    name = agent.lead
    candidates = [each for block in history.setup.space.blocks() for each in block.candidates()]
    blank = {name: np.nan, "low": np.nan, "high": np.nan, "source": "", "note": ""}
    rows: dict[str, dict[str, Any]] = {each.id: {**each.conditions, **blank} for each in candidates}
    for sample, value in zip(history.measured, history.values[name], strict=True):
        if sample.actual_id in rows:
            computed = {name: value, "source": history.snapshot.name(sample), "note": sample.note}
            rows[sample.actual_id].update(computed)
    untried = [each for each in candidates if not rows[each.id]["source"]]
    if untried and agent.surrogates:
        found = prediction_columns(history, agent, untried)
        flags = found.get(f"{name}_flags", [""] * len(untried))
        for number, candidate in enumerate(untried):
            row = rows[candidate.id]
            row[name] = found[f"{name}_pred"][number]
            row["low"] = found[f"{name}_low"][number]
            row["high"] = found[f"{name}_high"][number]
            row["source"] = "predicted"
            row["note"] = flags[number]
    systems = defaultdict(list)
    for row in rows.values():
        systems[tuple(row[label] for label in SAME_SYSTEM)].append(row)
    for sites in systems.values():
        _mark_lowest(sites, name)
    return [row for sites in systems.values() for row in sites]


def _mark_lowest(sites: list[dict[str, Any]], energy: str) -> None:
    """A site where the adsorbate broke or left is the lowest only if all sites are so."""

    def order(row: dict[str, Any]) -> tuple[bool, float]:
        return any(mishap in row["note"] for mishap in MISHAPS), row[energy]

    lowest = min((row for row in sites if not np.isnan(row[energy])), key=order, default=None)
    for row in sites:
        row["lowest"] = row is lowest
