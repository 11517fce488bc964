"""The keys of [instrument] for a plate."""

from dataclasses import dataclass
from typing import Literal, Self

from pydantic import PositiveFloat, PositiveInt, model_validator

from catloop.spec.section import Section

UNNAMED = "support"


class SupportOptions(Section):
    """What differs for one support, where the support is a condition."""

    volume_ul: PositiveFloat | None = None
    support_g: PositiveFloat | None = None


class RecipeOptions(Section):
    """[instrument.recipe]: the scale of a sample, and the limits of the bench."""

    precursors: str = "precursors.csv"
    support: str = UNNAMED  # its name, where all samples share one
    support_condition: str | None = None  # None: look for it. Empty: no condition is the support.
    supports: dict[str, SupportOptions] = {}
    support_g: PositiveFloat | None = None  # for amounts in mmol/g
    total_mmol: PositiveFloat | None = None  # for mole fractions
    volume_ul: PositiveFloat | None = None  # that each solution is topped up to
    capacity_ul: PositiveFloat | None = None
    smallest_ul: PositiveFloat = 1.0
    smallest_mg: PositiveFloat = 1.0
    most_impregnations: PositiveInt = 3  # that one solution may be split into
    slurry: bool = False  # True if precursors need not dissolve, and may precipitate

    @model_validator(mode="after")
    def _has_a_volume(self) -> Self:
        if self.volume_ul is None and not self.supports:
            raise ValueError("needs volume_ul, the volume of each solution.")
        return self


class RobotOptions(Section):
    """[instrument.robot]: an Opentrons robot, and its name for the plate or rack."""

    model: Literal["OT-2", "Flex"] = "OT-2"
    labware: str | None = None


@dataclass(frozen=True)
class PlateOptions:
    """[instrument]: where samples stand, and what else is written for each batch."""

    layout: Literal["rack", 24, 48, 96, 384] | tuple[PositiveInt, PositiveInt] = "rack"
    recipe: RecipeOptions | None = None
    robot: RobotOptions | None = None
