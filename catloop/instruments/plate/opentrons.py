"""A protocol that makes a batch's liquid additions on an Opentrons OT-2 or Flex."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from importlib.resources import files
from pprint import pformat
from string import Template
from typing import Any

from catloop.instruments.plate.layout import Layout
from catloop.instruments.plate.recipes import Recipe
from catloop.instruments.plate.sheets import transfers

TUBE_UL = 14_000  # drawn from one 15 mL tube
SPARE_UL = 500  # stays in it
MOST_TUBES = 96  # each takes one tip from a rack
SMALLEST_UL = 1.0  # of the smaller pipettes
RACK_PLACES = [f"{row}{column}" for column in range(1, 6) for row in "ABC"]

# Each pipette: its name, mount, tip rack, the rack's slot, and the least that it is used for.
DECKS: dict[str, dict[str, Any]] = {
    "OT-2": {
        "plate": "1",
        "tube_racks": ["2", "3", "4", "5", "6", "7", "8", "9"],
        "trash": None,
        "pipettes": [
            ["p300_single_gen2", "right", "opentrons_96_tiprack_300ul", "10", 20],
            ["p20_single_gen2", "left", "opentrons_96_tiprack_20ul", "11", 1],
        ],
    },
    "Flex": {
        "plate": "D1",
        "tube_racks": ["D2", "D3", "C1", "C2", "C3", "B1", "B2", "B3"],
        "trash": "A3",
        "pipettes": [
            ["flex_1channel_1000", "right", "opentrons_flex_96_tiprack_1000ul", "A1", 30],
            ["flex_1channel_50", "left", "opentrons_flex_96_tiprack_50ul", "A2", 1],
        ],
    },
}


@dataclass
class Tube:
    """One tube of liquid on the deck, and the volume in uL that it gives to each position."""

    step: int
    liquid: str
    rack: int
    place: str
    fill_ul: float = SPARE_UL
    wells: list[tuple[str, float]] = field(default_factory=list)

    def can_serve(self, step: int, liquid: str, volume_ul: float) -> bool:
        """Say whether the tube holds this liquid, and has room for that much more of it."""
        has_room = self.fill_ul + volume_ul <= TUBE_UL + SPARE_UL
        return step == self.step and liquid == self.liquid and has_room


@dataclass(frozen=True)
class Protocol:
    """The liquid additions of one batch, for a robot of this `model`."""

    model: str
    layout: Layout
    recipes: Sequence[Recipe]

    @cached_property
    def _tubes(self) -> list[Tube]:
        """The tubes in their order of use."""
        tubes: list[Tube] = []
        for order, addition in transfers(self.recipes):
            portions = math.ceil(addition.amount / TUBE_UL)
            volume_ul = round(addition.amount / portions, 2)
            for _ in range(portions):
                if not (tubes and tubes[-1].can_serve(addition.step, addition.what, volume_ul)):
                    rack, place = divmod(len(tubes), len(RACK_PLACES))
                    tubes.append(Tube(addition.step, addition.what, rack, RACK_PLACES[place]))
                tubes[-1].fill_ul = round(tubes[-1].fill_ul + volume_ul, 2)
                tubes[-1].wells.append((order.position, volume_ul))
        return tubes

    def problems(self) -> list[str]:
        """Say why the robot cannot make this batch, though each recipe is sound."""
        problems = []
        positions = [recipe.order.position for recipe in self.recipes]
        if missing := [each for each in positions if not self.layout.fits_labware(each)]:
            problems.append(
                f"{self.layout.labware} has no position {missing[0]}. Choose labware that fits "
                "the layout and the batch size."
            )
        if not self._tubes:
            problems.append("The robot has nothing to pipette.")
        if len(self._tubes) > MOST_TUBES:
            problems.append(
                f"The liquids take {len(self._tubes)} tubes, and the robot can serve {MOST_TUBES}."
            )
        return problems

    def script(self, name: str) -> bytes:
        """Write the protocol's Python file. Users' text enters it only as Python literals."""
        template = files(__package__).joinpath("opentrons.py.in").read_text(encoding="utf-8")
        values = {
            "name": name,
            "robot": self.model,
            "labware": self.layout.labware,
            "deck": DECKS[self.model],
            "tubes": [asdict(tube) for tube in self._tubes],
        }
        literals = {
            key: pformat(value, width=100, compact=True, sort_dicts=False)
            for key, value in values.items()
        }
        return Template(template).substitute(literals).encode()
