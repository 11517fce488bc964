"""The keys of [instrument] for a plate."""

from dataclasses import dataclass
from typing import Literal

from pydantic import PositiveFloat, PositiveInt

from catloop.spec.section import Section


class RecipeOptions(Section):
    precursors: str = "precursors.csv"
    support: str = "support"
    support_g: PositiveFloat | None = None  # for amounts in mmol/g
    total_mmol: PositiveFloat | None = None  # for mole fractions
    volume_ul: PositiveFloat  # that each solution is topped up to
    capacity_ul: PositiveFloat | None = None
    smallest_ul: PositiveFloat = 1.0
    smallest_mg: PositiveFloat = 1.0


class RobotOptions(Section):
    model: Literal["OT-2", "Flex"] = "OT-2"
    labware: str | None = None


@dataclass(frozen=True)
class PlateOptions:
    layout: Literal["rack", 24, 48, 96, 384] | tuple[PositiveInt, PositiveInt] = "rack"
    recipe: RecipeOptions | None = None
    robot: RobotOptions | None = None
