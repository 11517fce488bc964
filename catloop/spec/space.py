"""[space]: what could be tried."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveFloat, field_validator, model_validator

from catloop.errors import suggestion
from catloop.spec.conditions import AnyCondition, refuse_repeats
from catloop.spec.section import Section
from catloop.spec.structures import Adsorption, Structures, Substitutions

MAX_COMPONENTS = 500

Share = Annotated[float, Field(ge=0, le=1)]
SpaceBasis = Literal["mole fraction", "mmol/g"]
SLOT_AMOUNT = 1.0  # of an element in one slot, unless [space] amount says otherwise


class Constraints(Section):
    """[space.constraints]: which elements must, and must not, be in a material."""

    require: tuple[str, ...] = ()
    ban: tuple[str, ...] = ()
    require_pairs: tuple[tuple[str, str], ...] = ()  # both or neither
    ban_pairs: tuple[tuple[str, str], ...] = ()
    bounds: dict[str, tuple[Share, Share]] = {}  # on an element's fraction, where it is present

    @property
    def does_more_than_ban(self) -> bool:
        """A ban needs no filter, since a composition leaves its banned elements out itself."""
        return bool(set(self.elements) - set(self.ban))

    @property
    def elements(self) -> list[str]:
        """Every element that a constraint names."""
        paired = [name for pair in (*self.require_pairs, *self.ban_pairs) for name in pair]
        return [*self.require, *self.ban, *paired, *self.bounds]


class _OfCompositions(Section):
    elements: tuple[str, ...] = Field(min_length=1, max_length=MAX_COMPONENTS)
    conditions: dict[str, AnyCondition] = {}
    constraints: Constraints | None = None

    @model_validator(mode="after")
    def _distinct_names(self) -> Self:
        refuse_repeats([*self.elements, *self.conditions])
        for name in self.constraints.elements if self.constraints else ():
            if name not in self.elements:
                hint = suggestion(name, self.elements)
                raise ValueError(f'constraints: "{name}" is not an element of the space.{hint}')
        return self


class CombinationsSettings(_OfCompositions):
    """Slots that each hold `amount` of an element, or nothing."""

    kind: Literal["combinations"]
    slots: int = Field(3, ge=1, le=30)
    amount: PositiveFloat = SLOT_AMOUNT
    basis: SpaceBasis = "mmol/g"


class MixturesSettings(_OfCompositions):
    """Mole fractions in steps of `step`, of as many elements as `components` allows."""

    kind: Literal["mixtures"]
    components: tuple[int, int] = (1, MAX_COMPONENTS)
    step: float = Field(0.1, ge=0.0001, le=1)
    basis: Literal["mole fraction"] = "mole fraction"

    @field_validator("components", mode="before")
    @classmethod
    def _one_number_is_exact(cls, given: Any) -> Any:
        return (given, given) if isinstance(given, int) else given

    @property
    def shares(self) -> int:
        """How many steps make the whole."""
        return round(1 / self.step)

    @model_validator(mode="after")
    def _can_be_mixed(self) -> Self:
        if abs(self.shares * self.step - 1) > 1e-3:
            raise ValueError(f"step must divide 1 evenly, and {self.step} does not.")
        fewest, most = self.components
        if not 1 <= fewest <= min(most, len(self.elements), self.shares):
            raise ValueError(
                f"no mixture has {fewest} to {most} components with {len(self.elements)} "
                f"elements and a step of {self.step}."
            )
        return self


class TableSettings(_OfCompositions):
    """One candidate for each row of `file`."""

    kind: Literal["table"]
    file: str
    elements: tuple[str, ...] = Field((), max_length=MAX_COMPONENTS)
    ignore: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()  # columns that are shown and never modelled
    names: tuple[str, ...] = ()  # inputs that are names, though they look like numbers or IDs
    basis: SpaceBasis | None = None
    sheet: str | None = None
    decimal: Literal[".", ","] | None = None

    @model_validator(mode="after")
    def _one_meaning_a_column(self) -> Self:
        refuse_repeats([*self.elements, *self.ignore, *self.labels, *self.names])
        return self


SpaceSpec = Annotated[
    CombinationsSettings
    | MixturesSettings
    | TableSettings
    | Structures
    | Substitutions
    | Adsorption,
    Field(discriminator="kind"),
]
