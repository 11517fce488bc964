"""Find the model, rule and instrument that a campaign names, and check that they fit together."""

from dataclasses import dataclass, fields, is_dataclass
from functools import cache, cached_property
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any, get_args

from pydantic import TypeAdapter, ValidationError

from catloop.agents.model import Model
from catloop.agents.selection import RULES
from catloop.agents.selection.rule import Rule
from catloop.arrays import Floats
from catloop.errors import CatloopError, SpecError, suggestion
from catloop.instruments.instrument import Instrument, Lab
from catloop.points import Points, Schema
from catloop.results.source import read_source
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


def _refuse_unknown_options(options: Any, given: Any, siblings: list[str]) -> None:
    if isinstance(given, dict):
        refuse_unknown_keys(given, [*(field.name for field in fields(options)), *siblings])
        for field in fields(options):
            for nested in filter(is_dataclass, get_args(field.type)):
                _refuse_unknown_options(nested, given.get(field.name), [])


def _options(plugin: Any, given: Any, within: str, siblings: list[str]) -> Any:
    """Check the user's keys against the plug-in's Options dataclass."""
    try:
        if not given:
            return plugin.Options()
    except TypeError:
        pass  # an option is required; pydantic says which
    try:
        _refuse_unknown_options(plugin.Options, given, siblings)
        return TypeAdapter(plugin.Options).validate_python(given)
    except ValidationError as error:
        raise explain(error, within) from None
    except ValueError as error:
        raise SpecError(f"{FILE_NAME}: {within}: {error}") from None


@dataclass(frozen=True)
class Recipe:
    """One kind of model with its options. Calling it gives a new, unfitted model."""

    name: str
    options: Any
    seed: int
    folder: Path
    components: tuple[str, ...]

    @property
    def kind(self) -> type[Model]:
        return installed(MODELS)[self.name].load()

    @cached_property
    def _source(self) -> tuple[Points, Floats]:
        return read_source(self.options.transfer, self.components, self.folder)

    def __call__(self) -> Model:
        return self.kind(self.options, self.seed, self.folder, lambda: self._source)


@dataclass(frozen=True)
class Agent:
    recipes: dict[str, Recipe]  # by objective
    rule: type[Rule]

    @property
    def name(self) -> str:
        return ", ".join(dict.fromkeys(recipe.name for recipe in self.recipes.values()))

    @property
    def options(self) -> list[Any]:
        return [recipe.options for recipe in self.recipes.values()]


def load_agent(spec: Spec, schema: Schema, folder: Path) -> Agent:
    models, given = installed(MODELS), spec.agent
    _refuse_unknown("agent.select", given.select, list(RULES))
    for name in given.objectives:
        _refuse_unknown("agent.objectives", name, list(spec.objectives))
    try:
        refuse_unknown_keys(given.others, [*models, *AgentSpec.keys()])
    except ValueError as error:
        raise SpecError(f"{FILE_NAME}: agent: {error}") from None
    for name, options in given.others.items():
        _options(models[name].load(), options, f"agent.{name}", [])
    if given.threshold is not None and given.select != "fps":
        raise SpecError(f'{FILE_NAME}: agent.threshold applies only to select = "fps".')
    return Agent(
        {name: _recipe(spec, name, schema, folder) for name in spec.objectives}, RULES[given.select]
    )


def _recipe(spec: Spec, objective: str, schema: Schema, folder: Path) -> Recipe:
    given, own = spec.agent, dict(spec.agent.objectives.get(objective, {}))
    within = f"agent.objectives.{objective}" if own else "agent"
    name = str(own.pop("model", given.model))
    _refuse_unknown(f"{within}.model", name, list(installed(MODELS)))
    if name == "auto" and schema.has_structures:
        name = "potential" if spec.space.kind == "adsorption" else "crystals"
    if name == "auto" and "afe" in given.others:
        own.setdefault("afe", given.others["afe"])
    kind = installed(MODELS)[name].load()
    options = _options(kind, given.others.get(name, {}) | own, within, ["model"])
    if kind.reads != "tables" and not schema.has_structures:
        raise SpecError(
            f"{FILE_NAME}: the {name} model reads {kind.reads}, but the space gives tables."
        )
    for need in RULES[given.select].needs:
        if not issubclass(kind, need):
            raise SpecError(
                f'{FILE_NAME}: select = "{given.select}" needs a model that '
                f"{need.__name__.lower()}, and {name} does not."
            )
    recipe = Recipe(name, options, spec.seed, folder, schema.components)
    try:
        recipe().check(schema)
    except CatloopError as error:
        raise SpecError(f"{FILE_NAME}: the {name} model cannot be used:\n{error}") from None
    return recipe


def load_instrument(lab: Lab) -> Instrument:
    instruments, given = installed(INSTRUMENTS), lab.spec.instrument
    _refuse_unknown("instrument.kind", given.kind, list(instruments))
    kind: type[Instrument] = instruments[given.kind].load().for_space(lab.space)
    options = _options(kind, given.others, "instrument", InstrumentSpec.keys())
    try:
        return kind(options, lab)
    except SpecError as error:
        raise SpecError(f"{FILE_NAME}: instrument: {error}") from None
