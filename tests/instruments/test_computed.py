import pandas as pd
import pytest
from ase.build import bulk
from ase.calculators.emt import EMT
from scipy.optimize import minimize_scalar
from sqlmodel import select

from catloop.errors import StateError
from catloop.instruments.alloys import Alloys
from catloop.instruments.ase import ASEInstrument
from catloop.store.schema import Attempt
from tests.support import edit, rows, text_file

ALLOYS = {"kind": "mixtures", "elements": ["Cu", "Pt"], "step": 0.5}
AUTO = {"size": 3, "approval": "auto"}


def run(campaign):
    campaign.step()
    campaign.step()
    return campaign.samples().set_index("Pt").sort_index()


def test_a_bulk_energy_equals_ases_own():
    def energy(constant):
        return EMT().get_potential_energy(bulk("Cu", a=constant))

    expected = minimize_scalar(energy, bounds=(3.3, 3.9)).fun
    assert Alloys(ASEInstrument.Options()).compute("bulk", {"Cu": 1})["energy_eV"] == pytest.approx(
        expected, abs=1e-3
    )


def test_pure_metals_have_no_mixing_energy(make):
    found = run(
        make(space=ALLOYS, batch=AUTO, instrument={"kind": "ase", "property": "mixing_energy"})
    )["y"]
    assert found[0] == found[1] == 0 and abs(found[0.5]) > 1e-3


def test_reference_jobs_run_once_and_settings_are_never_mixed(make):
    campaign = make(space=ALLOYS, batch=AUTO, instrument={"kind": "ase", "relative_to": "Pt"})
    found = run(campaign)["y"]
    assert found[1] == 0 and 0.01 < abs(found[0]) < 1
    with campaign.setup.store.read() as ledger:
        assert [x.outcome for x in ledger.session.exec(select(Attempt))] == ["done"] * 7
    edit(campaign, instrument={"kind": "ase", "adsorbate": "N"})
    with pytest.raises(StateError, match="cannot be mixed"):
        campaign.step()


def test_an_unconverged_relaxation_is_no_result(make):
    samples = run(make(space=ALLOYS, batch=AUTO, instrument={"kind": "ase", "steps": 1}))
    assert set(samples["status"]) == {"failed"} and samples["y"].isna().all()
    assert "did not converge" in samples["note"].iloc[0]


def test_an_element_that_the_calculator_lacks_blocks_the_batch(make):
    campaign = make(batch=AUTO, instrument={"kind": "ase"})
    campaign.step()
    assert 'no parameters for "Co"' in campaign.batch()["problems"][0]


def test_replay_answers_only_what_its_table_holds(make, tmp_path):
    text_file(tmp_path, "Cu,Pt,y\n1,0,2\n1,0,4\n0,1,7\n", "answers.csv")
    campaign = make(
        space=ALLOYS, batch=AUTO, instrument={"kind": "replay", "file": "../answers.csv"}
    )
    campaign.step()
    assert rows(campaign, "running")["y"].isna().all()
    assert run(campaign)["y"].equals(pd.Series({0: 3, 0.5: None, 1: 7}, dtype=float))
    assert campaign.status()["exhausted"]
