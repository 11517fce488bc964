"""Find the model, rule and instrument that a campaign names, and check that they fit together."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cache, partial
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from catloop.agents.model import Model
from catloop.agents.selection import RULES
from catloop.agents.selection.rule import Rule
from catloop.errors import CatloopError, SpecError, suggestion
from catloop.instruments.instrument import Instrument, Lab
from catloop.points import Schema
from catloop.spec import FILE_NAME, Spec, explain
from catloop.spec.campaign import AgentSpec, InstrumentSpec
from catloop.spec.section import refuse_unknown_keys

MODELS, INSTRUMENTS = "catloop.models", "catloop.instruments"


@cache
def _all_entry_points() -> Any:
    return entry_points()


def installed(group: str) -> dict[str, EntryPoint]:
    return {point.name: point for point in _all_entry_points().select(group=group)}


def _refuse_unknown(key: str, name: str, known: list[str]) -> None:
    if name not in known:
        listed = f"{suggestion(name, known)} Known: {', '.join(sorted(known))}."
        raise SpecError(f'{FILE_NAME}: {key}: "{name}" is not known.{listed}')


def _options(plugin: Any, given: Any, within: str, siblings: list[str]) -> Any:
    """Check the user's keys against the plug-in's Options dataclass."""
    try:
        if not given:
            return plugin.Options()
    except TypeError:
        pass  # an option is required; pydantic says which
    try:
        if isinstance(given, dict):
            refuse_unknown_keys(
                given, [*(field.name for field in fields(plugin.Options)), *siblings]
            )
        return TypeAdapter(plugin.Options).validate_python(given)
    except ValidationError as error:
        raise explain(error, within) from None
    except ValueError as error:
        raise SpecError(f"{FILE_NAME}: {within}: {error}") from None


@dataclass(frozen=True)
class Agent:
    name: str
    options: Any
    new_model: Callable[[], Model]
    rule: type[Rule]


def load_agent(spec: Spec, schema: Schema, folder: Path) -> Agent:
    models, given = installed(MODELS), spec.agent
    _refuse_unknown("agent.model", given.model, ["auto", *models])
    _refuse_unknown("agent.select", given.select, list(RULES))
    try:
        refuse_unknown_keys(given.others, [*models, *AgentSpec.keys()])
    except ValueError as error:
        raise SpecError(f"{FILE_NAME}: agent: {error}") from None
    name = given.model if given.model != "auto" else "afe" if schema.components else "trees"
    options = {
        each: _options(models[each].load(), given.others.get(each, {}), f"agent.{each}", [])
        for each in {name, *given.others}
    }
    kind, rule = models[name].load(), RULES[given.select]
    if kind.reads != "tables":
        raise SpecError(
            f"{FILE_NAME}: the {name} model reads {kind.reads}, but the space gives tables."
        )
    for need in rule.needs:
        if not issubclass(kind, need):
            raise SpecError(
                f'{FILE_NAME}: select = "{given.select}" needs a model that '
                f"{need.__name__.lower()}, and {name} does not."
            )
    if given.threshold is not None and given.select != "fps":
        raise SpecError(f'{FILE_NAME}: agent.threshold applies only to select = "fps".')
    agent = Agent(name, options[name], partial(kind, options[name], spec.seed, folder), rule)
    try:
        agent.new_model().check(schema)
    except CatloopError as error:
        raise SpecError(f"{FILE_NAME}: the {name} model cannot be used:\n{error}") from None
    return agent


def load_instrument(lab: Lab) -> Instrument:
    instruments, given = installed(INSTRUMENTS), lab.spec.instrument
    _refuse_unknown("instrument.kind", given.kind, list(instruments))
    kind: type[Instrument] = instruments[given.kind].load()
    options = _options(kind, given.others, "instrument", InstrumentSpec.keys())
    try:
        return kind(options, lab)
    except SpecError as error:
        raise SpecError(f"{FILE_NAME}: instrument: {error}") from None
