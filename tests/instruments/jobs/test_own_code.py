"""A code from outside catloop, written as the manual says."""

import json
from dataclasses import dataclass

import numpy as np
import pytest

from catloop.atomistic.structure import Frame
from catloop.dft.code import Code
from catloop.dft.endings import Ending
from catloop.dft.output import Output
from catloop.instruments.capabilities import positions_of
from catloop.instruments.instrument import Instrument
from catloop.instruments.jobs import codes
from catloop.instruments.jobs.instrument import JobInstrument
from catloop.instruments.jobs.options import JobOptions
from tests.structures import alloy_campaign, states


@dataclass(frozen=True, kw_only=True)
class ToySettings:
    check_cutoff: float | None = None


class Toy(Code):
    output_name, program = "toy.out", "cp toy.in toy.out"

    def physics(self):
        return {}

    def inputs(self, calculation, earlier):
        return {"toy.in": json.dumps(-9.0 if calculation.task == "check" else -8.0)}

    def read(self, folder, calculation):
        energy = json.loads((folder / self.output_name).read_text())
        last = calculation.structure.changed(positions=calculation.positions)
        frames = [Frame(last, energy, np.zeros((len(last), 3)))]
        return Output("Toy", energy=energy, last=last, frames=frames).ended(Ending.DONE)


class ToyInstrument(JobInstrument):
    code_class = Toy

    @dataclass(frozen=True, kw_only=True)
    class Options(ToySettings, JobOptions):
        pass


def test_it_runs_with_the_extra_jobs_that_its_settings_offer(tmp_path, monkeypatch):
    with pytest.raises(ValueError, match='unknown key "check_cutoff"'):
        alloy_campaign(tmp_path / "ase", 1, check_cutoff=5)
    monkeypatch.setattr(codes, "CP2KInstrument", ToyInstrument)  # where the entry point leads
    campaign = alloy_campaign(tmp_path / "toy", 1, kind="cp2k", runner="export", check_cutoff=5)
    campaign.step()
    for _ in ("the relaxation", "its check"):
        folder = campaign.folder / "jobs" / campaign.jobs()[-1]["folder"]
        (folder / "toy.in").rename(folder / "toy.out")
        (folder / "finished").write_text("0 1\n")
        campaign.step()
    [sample] = campaign.samples().to_dict("records")
    assert states(campaign) == ["done", "done"]
    assert (sample["energy"], sample["cutoff_shift_eV"]) == (-2.0, -0.25)


def test_an_instrument_has_positions_if_it_can_list_them():
    class Plain(Instrument):
        def collect(self, order, jobs):
            return None

    class Rack(Plain):
        def positions(self):
            return ["left", "right"]

    assert positions_of(Plain(None, None)) == []
    assert positions_of(Rack(None, None)) == ["left", "right"]
