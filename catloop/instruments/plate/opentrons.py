"""A protocol that makes a batch's liquid additions on an Opentrons OT-2 or Flex."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from pprint import pformat
from string import Template
from typing import Any

from catloop.instruments.plate.layout import Layout
from catloop.instruments.plate.options import RobotOptions
from catloop.instruments.plate.recipes import Recipe
from catloop.instruments.plate.sheets import transfers

TUBE_UL = 14_000  # drawn from one 15 mL tube
SPARE_UL = 500
TUBES = [f"{row}{column}" for column in range(1, 6) for row in "ABC"]
SMALLEST_UL = 1.0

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


@dataclass(frozen=True)
class Protocol:
    robot: RobotOptions
    layout: Layout
    recipes: Sequence[Recipe]

    @cached_property
    def _tubes(self) -> list[dict[str, Any]]:
        """Each tube of liquid, with the wells that it serves, in the order of use."""
        tubes: list[dict[str, Any]] = []
        for order, addition in transfers(self.recipes):
            portions = math.ceil(addition.amount / TUBE_UL)
            for volume in [round(addition.amount / portions, 2)] * portions:
                same = tubes and (tubes[-1]["step"], tubes[-1]["liquid"]) == (
                    addition.step,
                    addition.what,
                )
                if not same or tubes[-1]["fill_ul"] + volume > TUBE_UL + SPARE_UL:
                    rack, place = divmod(len(tubes), len(TUBES))
                    tube = {
                        "step": addition.step,
                        "liquid": addition.what,
                        "rack": rack,
                        "place": TUBES[place],
                    }
                    tubes.append(tube | {"fill_ul": SPARE_UL, "wells": []})
                tubes[-1]["fill_ul"] = round(tubes[-1]["fill_ul"] + volume, 2)
                tubes[-1]["wells"].append([order.position, volume])
        return tubes

    def problems(self) -> list[str]:
        """The simulator accepts what the robot cannot do, so that is checked here."""
        problems = [
            f"{order.sample_id}: {addition.amount:.3g} uL of {addition.what} is too little "
            "for the robot."
            for order, addition in transfers(self.recipes)
            if addition.amount < SMALLEST_UL
        ]
        if not self._tubes:
            problems.append("The robot has nothing to pipette.")
        if len(self._tubes) > 96:  # one tip a tube from a rack of 96
            problems.append(
                f"The liquids take {len(self._tubes)} tubes, and the robot can serve 96."
            )
        return problems

    def script(self, name: str) -> bytes:
        """Users' text enters the script only as Python literals."""
        template = files(__package__).joinpath("opentrons.py.in").read_text(encoding="utf-8")
        values = {
            "name": name,
            "robot": self.robot.model,
            "labware": self.robot.labware or self.layout.labware,
            "deck": DECKS[self.robot.model],
            "tubes": self._tubes,
        }
        literals = {
            key: pformat(x, width=100, compact=True, sort_dicts=False) for key, x in values.items()
        }
        return Template(template).substitute(literals).encode()
