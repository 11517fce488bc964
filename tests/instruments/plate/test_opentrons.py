import json
import os
import subprocess
from pathlib import Path

import pandas as pd
import pytest

from catloop.instruments.instrument import Order, Shipment
from catloop.spaces.candidate import Candidate
from tests.support import ROOT, program

HOSTILE = 'x""\'); import os; os._exit(3) # ${name}'
STOCKS = f'element,formula,stock_mol_per_l,solvent,step\nNi,NiCl2,0.2,,\nCu,CuCl2,1,"{HOSTILE}",2\n'
VIALS = "opentrons_24_tuberack_eppendorf_2ml_safelock_snapcap"


def orders_on(instrument):
    """From 1% to 90% of a well of nickel stock, so that both pipettes work."""
    shares = [0.01 + 0.08 * number for number in range(12)]
    return [
        Order(f"X-{position}", Candidate.of({"Ni": share, "Cu": 0.1}), position)
        for share, position in zip(shares, instrument.positions(), strict=False)
    ]


def robot_plate(plate, layout, volume_ul, **robot):
    return plate(
        STOCKS, layout=layout, robot=robot, volume_ul=volume_ul, support_g=volume_ul / 5000
    )


@pytest.mark.parametrize(
    ("model", "layout", "labware", "volume_ul"),
    [
        ("OT-2", 24, None, 2400),
        ("OT-2", 384, None, 110),
        ("Flex", "rack", VIALS, 2000),
        ("Flex", 96, None, 350),
    ],
)
def test_the_protocol_runs_in_the_real_simulator(
    plate, tmp_path, model, layout, labware, volume_ul
):
    simulator = program("opentrons_simulate", ROOT / ".venv/opentrons/bin/opentrons_simulate")
    instrument = robot_plate(plate, layout, volume_ul, model=model, labware=labware)
    orders = orders_on(instrument)
    assert instrument.problems(orders) == []
    instrument.dispatch(Shipment("X", orders))
    command = [Path(simulator).with_name("python"), Path(__file__).with_name("simulate.py")]
    done = subprocess.run(
        [*command, tmp_path / "outbox/X-opentrons.py"],
        capture_output=True,
        text=True,
        env=os.environ | {"OT_API_CONFIG_DIR": str(tmp_path)},
    )
    assert done.returncode == 0, done.stderr
    run = json.loads(done.stdout.splitlines()[-1])
    draws, gifts = pd.DataFrame(run["draws"]), pd.DataFrame(run["gifts"])
    assert draws["rim_above_mm"].min() > 15 and draws["end_below_mm"].min() > 5
    assert volume_ul < 1000 or draws["tube_ul"].max() > 12_000
    assert gifts["dry_ul"].min() > volume_ul and run["pauses"] == 1
    worklist = pd.read_csv(tmp_path / "outbox/X-worklist.csv")
    if layout == "rack":  # along rows of six
        worklist["destination"] = [
            f"{'AB'[n // 6]}{n % 6 + 1}" for n in worklist["destination"] - 1
        ]
    wanted = worklist.groupby("destination")["volume_ul"].sum().to_dict()
    assert gifts.groupby("well")["ul"].sum().to_dict() == pytest.approx(wanted, abs=0.1)
    first = gifts[gifts["well"] == "A2"]["ul"].iloc[0]
    assert first == pytest.approx(0.09 * volume_ul, abs=0.01)


@pytest.mark.parametrize(
    ("layout", "labware", "cause"),
    [
        ("rack", "corning_6_wellplate_16.8ml_flat", "has no position 7"),
        (96, "corning_24_wellplate_3.4ml_flat", "has no position A7"),
        (96, "nest_96_wellplate_200ul_flat", "overfills a well of 200 uL"),
    ],
)
def test_labware_that_does_not_fit_blocks_the_batch(plate, layout, labware, cause):
    instrument = robot_plate(plate, layout, 300, labware=labware)
    assert cause in instrument.problems(orders_on(instrument))[0]
