"""Run a protocol in Opentrons' simulator, with Opentrons' own Python, and print what it did.

Heights of liquid come from the labware's published inner geometry, not from the protocol.
"""

import json
import math
import runpy
import sys

from opentrons import simulate
from opentrons.protocol_api import InstrumentContext, Well
from opentrons_shared_data.labware import load_definition

TUBE = load_definition("opentrons_15_tuberack_falcon_15ml_conical", 2)
SLICE_MM = 0.1
left_ul, draws, gifts = {}, [], []


def surface_mm(volume_ul):
    height = 0.8  # the rounded end holds next to nothing
    sections = TUBE["innerLabwareGeometry"]["conicalWell"]["sections"]
    while volume_ul > 0:
        cone = next(each for each in sections if each["bottomHeight"] <= height)
        share = (height - cone["bottomHeight"]) / (cone["topHeight"] - cone["bottomHeight"])
        diameter = cone["bottomDiameter"] + share * (cone["topDiameter"] - cone["bottomDiameter"])
        volume_ul -= math.pi * diameter**2 / 4 * SLICE_MM
        height += SLICE_MM
    return height


def aspirate(pipette, volume, location, real=InstrumentContext.aspirate):
    well = location.labware.as_well()
    height = location.point.z - well.bottom().point.z
    tip = load_definition(pipette.tip_racks[0].load_name, 1)["parameters"]
    before = left_ul[str(well)]
    left_ul[str(well)] -= volume
    draws.append(
        {
            "tube_ul": before,
            "rim_above_mm": height + tip["tipLength"] - tip["tipOverlap"] - surface_mm(before),
            "end_below_mm": surface_mm(before - volume) - height,
        }
    )
    return real(pipette, volume, location)


def dispense(pipette, location, real=InstrumentContext.dispense):
    well = location.labware.as_well()
    share = (location.point.z - well.bottom().point.z) / well.depth
    gift = {"well": well.well_name, "ul": pipette.current_volume, "dry_ul": share * well.max_volume}
    gifts.append(gift)
    return real(pipette, location=location)


def main(path):
    def load_liquid(well, liquid, volume, real=Well.load_liquid):
        left_ul[str(well)] = volume
        real(well, liquid, volume)

    InstrumentContext.aspirate = aspirate
    InstrumentContext.dispense = dispense
    Well.load_liquid = load_liquid
    script = runpy.run_path(path)
    needs = script["requirements"]
    protocol = simulate.get_protocol_api(needs["apiLevel"], robot_type=needs["robotType"])
    script["run"](protocol)
    pauses = sum(command.startswith("Pausing") for command in protocol.commands())
    print(json.dumps({"draws": draws, "gifts": gifts, "pauses": pauses}))


main(sys.argv[1])
