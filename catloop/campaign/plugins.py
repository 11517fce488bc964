"""Find the models, rule and instrument that the settings name, and check that they fit together."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import cache, cached_property
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any, get_args

from pydantic import TypeAdapter, ValidationError

from catloop.agents.agent import Agent, AgentObjective
from catloop.agents.goals import goal_for
from catloop.agents.model import Model
from catloop.agents.selection import RULES
from catloop.arrays import Floats
from catloop.errors import CatloopError, SpecError, suggestion
from catloop.instruments.instrument import Instrument, Lab
from catloop.points import Points, Schema
from catloop.results.source import read_source
from catloop.spec import FILE_NAME, Spec, explain
from catloop.spec.campaign import AgentSpec, InstrumentSpec
from catloop.spec.section import refuse_unknown_keys

MODELS, INSTRUMENTS = "catloop.models", "catloop.instruments"  # groups of entry points


@dataclass(frozen=True)
class ModelChoice:
    """One kind of model with its options. Calling it gives a new, unfitted model."""

    name: str
    options: Any
    seed: int
    folder: Path
    components: tuple[str, ...]

    @property
    def kind(self) -> type[Model]:
        """The class that the name stands for."""
        return installed(MODELS)[self.name].load()

    @cached_property
    def _source(self) -> tuple[Points, Floats]:
        return read_source(self.options.transfer, self.components, self.folder)

    def __call__(self) -> Model:
        return self.kind(self.options, self.seed, self.folder, lambda: self._source)


@dataclass(frozen=True)
class AgentChoice:
    """The agent that the settings describe, with the model of each objective."""

    spec: Spec
    models: Mapping[str, ModelChoice]

    @classmethod
    def load(cls, spec: Spec, schema: Schema, folder: Path) -> "AgentChoice":
        """Check [agent], and raise a SpecError if it is wrong or cannot learn from these inputs."""
        given = spec.agent
        _refuse_unknown("agent.select", given.select, list(RULES))
        for name in given.objectives:
            _refuse_unknown("agent.objectives", name, list(spec.objectives))
        try:
            refuse_unknown_keys(given.others, [*installed(MODELS), *AgentSpec.keys()])
        except ValueError as error:
            raise SpecError(f"{FILE_NAME}: agent: {error}") from None
        for name, options in given.others.items():
            _options(installed(MODELS)[name].load(), options, f"agent.{name}")
        if given.threshold is not None and given.select != "fps":
            raise SpecError(f'{FILE_NAME}: agent.threshold applies only to select = "fps".')
        return cls(spec, {x: _model_choice(spec, x, schema, folder) for x in spec.objectives})

    @property
    def name(self) -> str:
        """The names of its models, for people."""
        return ", ".join(dict.fromkeys(choice.name for choice in self.models.values()))

    @property
    def options(self) -> list[Any]:
        """The options of each objective's model."""
        return [choice.options for choice in self.models.values()]

    def new_agent(self, seed: int | None = None) -> Agent:
        """Return an unfitted agent, with the settings' seed unless another is given."""
        spec = self.spec
        objectives = {}
        for name in sorted(self.models, key=lambda name: name != spec.lead):
            given = spec.objectives[name]
            model = self.models[name] if seed is None else replace(self.models[name], seed=seed)
            objectives[name] = AgentObjective(
                goal_for(given.goal, given.limits), model, given.range
            )
        return Agent(
            objectives,
            RULES[spec.agent.select],
            spec.seed if seed is None else seed,
            spec.agent.threshold,
            spec.agent.scan_limit,
        )


def load_instrument(lab: Lab) -> Instrument:
    """Check [instrument], and build the instrument that it names."""
    given = lab.spec.instrument
    _refuse_unknown("instrument.kind", given.kind, list(installed(INSTRUMENTS)))
    kind: type[Instrument] = installed(INSTRUMENTS)[given.kind].load().for_space(lab.space)
    options = _options(kind, given.others, "instrument", InstrumentSpec.keys())
    try:
        return kind(options, lab)
    except SpecError as error:
        raise SpecError(f"{FILE_NAME}: instrument: {error}") from None


@cache
def _all_entry_points() -> Any:
    return entry_points()


@cache
def installed(group: str) -> dict[str, EntryPoint]:
    """Return the entry points of a group by name, from catloop and from plug-ins."""
    return {point.name: point for point in _all_entry_points().select(group=group)}


def _model_choice(spec: Spec, objective: str, schema: Schema, folder: Path) -> ModelChoice:
    given = spec.agent
    own = dict(given.objectives.get(objective, {}))
    within = f"agent.objectives.{objective}" if own else "agent"
    name = str(own.pop("model", given.model))
    _refuse_unknown(f"{within}.model", name, list(installed(MODELS)))
    if name == "auto" and schema.has_structures:
        name = "potential" if spec.space.kind == "adsorption" else "crystals"
    if name == "auto" and "afe" in given.others:
        own.setdefault("afe", given.others["afe"])
    kind: type[Model] = installed(MODELS)[name].load()
    options = _options(kind, given.others.get(name, {}) | own, within, ["model"])
    if kind.reads != "tables" and not schema.has_structures:
        raise SpecError(
            f"{FILE_NAME}: the {name} model reads {kind.reads}, but the space gives tables."
        )
    for capability in RULES[given.select].needs:
        if not kind.can(capability):
            raise SpecError(
                f'{FILE_NAME}: select = "{given.select}" needs a model that '
                f"{capability.name.lower()}, and {name} does not."
            )
    choice = ModelChoice(name, options, spec.seed, folder, schema.components)
    try:
        choice().check(schema)
    except CatloopError as error:
        raise SpecError(f"{FILE_NAME}: the {name} model cannot be used:\n{error}") from None
    return choice


def _refuse_unknown(key: str, name: str, known: list[str]) -> None:
    if name not in known:
        listed = f"{suggestion(name, known)} Known: {', '.join(sorted(known))}."
        raise SpecError(f'{FILE_NAME}: {key}: "{name}" is not known.{listed}')


def _options(plugin: Any, given: Any, within: str, sibling_keys: Sequence[str] = ()) -> Any:
    """Check the user's keys against the plug-in's Options dataclass, and return those options."""
    if not given:
        with suppress(TypeError):  # an option is required, and pydantic then says which
            return plugin.Options()
    try:
        _refuse_unknown_options(plugin.Options, given, sibling_keys)
        return TypeAdapter(plugin.Options).validate_python(given)
    except ValidationError as error:
        raise explain(error, within) from None
    except ValueError as error:
        raise SpecError(f"{FILE_NAME}: {within}: {error}") from None


def _refuse_unknown_options(options: Any, given: Any, sibling_keys: Sequence[str] = ()) -> None:
    if not isinstance(given, dict):
        return
    refuse_unknown_keys(given, [*(field.name for field in fields(options)), *sibling_keys])
    for field in fields(options):
        for nested in filter(is_dataclass, get_args(field.type)):
            _refuse_unknown_options(nested, given.get(field.name))
