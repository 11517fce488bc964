"""[space]: what could be tried."""

import math
from collections import Counter
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveFloat, field_validator, model_validator

from catloop.canonical import Level, canonical
from catloop.errors import suggestion
from catloop.spec.section import Section
from catloop.spec.structures import Adsorption, Structures, Substitutions

MAX_COMPONENTS = 500
MAX_LEVELS = 100_000
MAX_CATEGORIES = 1_000

Share = Annotated[float, Field(ge=0, le=1)]
SpaceBasis = Literal["mole fraction", "mmol/g"]


class Steps(Section):
    start: float = Field(alias="from")
    to: float
    step: PositiveFloat

    def levels(self) -> list[float]:
        intervals = (self.to - self.start) / self.step + 1e-9
        if not 0 <= intervals < MAX_LEVELS:
            raise ValueError(f"from, to and step must give 1 to {MAX_LEVELS:,} values.")
        return [round(self.start + i * self.step, 12) for i in range(int(intervals) + 1)]


def _levels(given: Any) -> tuple[Level, ...]:
    values = Steps.model_validate(given).levels() if isinstance(given, dict) else given
    values = values if isinstance(values, list) else [values]
    if not values:
        raise ValueError("needs at least one value.")
    levels: tuple[Level, ...]
    if all(type(value) in (int, float) for value in values):
        if not all(map(math.isfinite, values)):
            raise ValueError("must hold finite numbers.")
        levels = tuple(canonical(value) for value in values)
    else:
        levels = tuple(str(value).strip() for value in values)
        if len(levels) > MAX_CATEGORIES:
            raise ValueError(f"has more than {MAX_CATEGORIES:,} names.")
        if "" in levels:
            raise ValueError('holds an empty name; write "none" if that is meant.')
    _refuse_repeats([str(level).casefold() for level in levels])
    return levels


def _refuse_repeats(names: list[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f'"{repeated[0]}" is listed twice.')


class Constraints(Section):
    require: tuple[str, ...] = ()
    ban: tuple[str, ...] = ()
    require_pairs: tuple[tuple[str, str], ...] = ()  # both or neither
    ban_pairs: tuple[tuple[str, str], ...] = ()
    bounds: dict[str, tuple[Share, Share]] = {}  # on an element's fraction, where it is present

    @property
    def elements(self) -> list[str]:
        paired = [name for pair in (*self.require_pairs, *self.ban_pairs) for name in pair]
        return [*self.require, *self.ban, *paired, *self.bounds]


class _Space(Section):
    elements: tuple[str, ...] = Field(min_length=1, max_length=MAX_COMPONENTS)
    conditions: dict[str, Annotated[tuple[Level, ...], BeforeValidator(_levels)]] = {}
    constraints: Constraints | None = None

    @model_validator(mode="after")
    def _distinct_names(self) -> Self:
        _refuse_repeats([*self.elements, *self.conditions])
        for name in self.constraints.elements if self.constraints else ():
            if name not in self.elements:
                hint = suggestion(name, self.elements)
                raise ValueError(f'constraints: "{name}" is not an element of the space.{hint}')
        return self


class Combinations(_Space):
    kind: Literal["combinations"]
    slots: int = Field(3, ge=1, le=30)
    amount: PositiveFloat = 1.0
    basis: SpaceBasis = "mmol/g"


class Mixtures(_Space):
    kind: Literal["mixtures"]
    components: tuple[int, int] = (1, MAX_COMPONENTS)
    step: float = Field(0.1, ge=0.0001, le=1)
    basis: Literal["mole fraction"] = "mole fraction"

    @field_validator("components", mode="before")
    @classmethod
    def _one_number_is_exact(cls, given: Any) -> Any:
        return (given, given) if isinstance(given, int) else given

    @property
    def parts(self) -> int:
        return round(1 / self.step)

    @model_validator(mode="after")
    def _can_be_mixed(self) -> Self:
        if abs(self.parts * self.step - 1) > 1e-3:
            raise ValueError(f"step must divide 1 evenly, and {self.step} does not.")
        fewest, most = self.components
        if not 1 <= fewest <= min(most, len(self.elements), self.parts):
            raise ValueError(
                f"no mixture has {fewest} to {most} components with {len(self.elements)} "
                f"elements and a step of {self.step}."
            )
        return self


class Pool(_Space):
    kind: Literal["table"]
    file: str
    elements: tuple[str, ...] = Field((), max_length=MAX_COMPONENTS)
    ignore: tuple[str, ...] = ()
    basis: SpaceBasis | None = None


SpaceSpec = Annotated[
    Combinations | Mixtures | Pool | Structures | Substitutions | Adsorption,
    Field(discriminator="kind"),
]
