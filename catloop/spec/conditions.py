"""[space.conditions]: the ways to write one condition."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import Annotated, Any, Self

from pydantic import (
    Field,
    PlainSerializer,
    PlainValidator,
    PositiveFloat,
    field_validator,
    model_validator,
)

from catloop.canonical import canonical
from catloop.spec.section import Section

MOST_NUMBERS = 100_000
MOST_NAMES = 1_000
SETTABLE_STEPS = 100  # a continuous range has from this many values to ten times as many


def refuse_repeats(names: Iterable[str]) -> None:
    """Raise ValueError if a name stands twice."""
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f'"{name}" is listed twice.')


class ConditionSettings(Section):
    """What every condition may have. `was` is the name under which its results were recorded."""

    was: str | None = None

    def recorded(self) -> Any:
        """Return the settings as the store keeps them, in a form that can be read again."""
        return self.model_dump(exclude_unset=True, by_alias=True)


class NameList(ConditionSettings):
    """Names, such as `["silica", "alumina"]` or `{ values = [...] }`."""

    values: tuple[str, ...] = Field(min_length=1, max_length=MOST_NAMES)

    @field_validator("values", mode="before")
    @classmethod
    def _as_names(cls, given: list[Any]) -> list[str]:
        names = [str(value).strip() for value in given]
        if "" in names:
            raise ValueError('holds an empty name; write "none" if that is meant.')
        refuse_repeats(name.casefold() for name in names)
        return names

    def recorded(self) -> Any:
        return super().recorded() if self.was else list(self.values)


class NumberSettings(ConditionSettings):
    """What numbers may have, however they are listed."""

    unit: str = ""
    log: bool = False

    def offered(self) -> tuple[float, ...]:
        """Return every value that the space may propose."""
        raise NotImplementedError

    def recorded(self) -> Any:
        return super().recorded() if self.was or self.unit or self.log else list(self.offered())


class NumberList(NumberSettings):
    """Numbers, such as `[600, 700]` or `{ values = [600, 700], unit = "°C" }`."""

    values: tuple[float, ...] = Field(min_length=1, max_length=MOST_NUMBERS)

    @model_validator(mode="after")
    def _usable(self) -> Self:
        refuse_repeats(map(str, self.offered()))
        if self.log and min(self.values) <= 0:
            raise ValueError("values on a log scale must be above 0.")
        return self

    def offered(self) -> tuple[float, ...]:
        return tuple(map(canonical, self.values))


class NumberRange(NumberSettings):
    """Numbers `from` one `to` another, in steps of `step`. Without a step it is continuous."""

    start: float = Field(alias="from")
    to: float
    step: PositiveFloat | None = None

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if self.log and self.start <= 0:
            raise ValueError("values on a log scale must be above 0.")
        if self.step is None and self.start >= self.to:
            raise ValueError("from must be below to.")
        if self.step and not 0 <= (self.to - self.start) / self.step < MOST_NUMBERS - 1e-9:
            raise ValueError(f"from, to and step must give 1 to {MOST_NUMBERS:,} values.")
        return self

    def offered(self) -> tuple[float, ...]:
        if self.step:
            steps = int((self.to - self.start) / self.step + 1e-9)
            values = (self.start + i * self.step for i in range(steps + 1))
            # Rounding far below the step removes what floats add, as in -0.3 + 3 × 0.1.
            digits = max(12, 8 - math.floor(math.log10(self.step)))
            return tuple(canonical(round(value, digits)) for value in values)
        inner = self._three_digit_values() if self.log else self._round_values()
        inside = (value for value in inner if self.start < value < self.to)
        return tuple(dict.fromkeys(map(canonical, [self.start, *inside, self.to])))

    def _round_values(self) -> list[float]:
        """Multiples of a power of ten: whole degrees from 200 to 350, hundredths from 0 to 1."""
        step = 10.0 ** math.floor(math.log10((self.to - self.start) / SETTABLE_STEPS) + 1e-9)
        return [i * step for i in range(int(self.start / step), int(self.to / step) + 1)]

    def _three_digit_values(self) -> list[float]:
        decades = range(math.floor(math.log10(self.start)), math.floor(math.log10(self.to)) + 1)
        return [digits * 10.0 ** (decade - 2) for decade in decades for digits in range(100, 1000)]

    def recorded(self) -> Any:
        return super().recorded() if self.step else ConditionSettings.recorded(self)


def _settings_of(given: Any) -> ConditionSettings:
    """Tell from its shape which way a condition is written."""
    keys = given if isinstance(given, dict) else {"values": given}
    if "values" not in keys:
        return NumberRange.model_validate(keys)
    values = keys["values"] if isinstance(keys["values"], list) else [keys["values"]]
    if not values:
        raise ValueError("needs at least one value.")
    are_numbers = all(type(value) in (int, float) for value in values)
    return (NumberList if are_numbers else NameList).model_validate(keys | {"values": values})


AnyCondition = Annotated[
    ConditionSettings,
    PlainValidator(_settings_of),
    PlainSerializer(lambda settings: settings.recorded()),
]
