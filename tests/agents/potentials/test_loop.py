import json

import numpy as np

from catloop import Campaign, templates
from tests.structures import finish, states
from tests.support import edit, fitted, open_campaign, program, rows


def small_plasma(folder, **sections):
    templates.write("plasma", folder)
    campaign = Campaign.open(folder)
    space = campaign.spec.space.model_dump(exclude_unset=True)
    space |= {"metals": ["Ag", "Cu", "Ni", "Pt"], "adsorbates": ["H"]}
    edit(campaign, space=space, agent={"potential": {"updates": 10}}, **sections)
    edit(campaign, instrument={"kind": "ase", "calculator": "tblite", "fmax": 0.3})
    finish(campaign)
    return campaign


def test_frames_teach_the_potential_before_there_are_results_enough_to_predict(tmp_path):
    campaign = small_plasma(tmp_path, batch={"size": 5, "approval": "auto"}, stop={"cycles": 2})
    samples = rows(campaign, "measured")
    unseen = samples["reason"].str.contains("never saw a charge").groupby(samples["cycle"]).any()
    assert unseen.tolist() == [True, False] and samples["adsorption_energy_pred"].isna().all()


def test_the_plasma_template_fine_tunes_relaxes_and_reports_every_candidate(tmp_path):
    campaign = small_plasma(tmp_path, stop={"experiments": 14})
    picks = rows(campaign, "measured").query("cycle == 2")
    assert (
        len(picks) == 2
        and (picks["adsorption_energy_pred"] - picks["adsorption_energy"]).abs().max() < 1.5
    )
    assert any(sample.starts_hash for sample in campaign.history().measured)
    table = campaign.adsorption()
    predicted = table.query("source == 'predicted'")
    assert len(table) == 16 and table["lowest"].sum() == 8
    assert len(predicted) == 2 and (predicted["low"] < predicted["high"]).all()
    assert campaign.adsorption().equals(table)  # from the stored fit
    [description] = [x.model.describe() for x in fitted(campaign).surrogates.values()]
    assert f"fine-tuned on {len(campaign.frames()):,} frames" in description


def test_a_cycle_of_real_cp2k_with_the_proton_trains_the_potential(tmp_path):
    (tmp_path / "sheet.extxyz").write_text(
        '2\nLattice="4 0 0 0 4 0 0 0 0" pbc="T T F"\nO 0 0 0\nH 0.98 0 0\n'
    )
    space = {"kind": "adsorption", "file": "sheet.extxyz", "metals": ["none"], "sites": []}
    space |= {"adsorbates": ["H2"], "charges": [-1], "points": {"top": [2.4, 2, 0]}}
    instrument = {
        "kind": "cp2k",
        "cutoff": 150,
        "relative_cutoff": 30,
        "basis": "SZV-MOLOPT-SR-GTH",
    }
    campaign = open_campaign(
        tmp_path,
        objectives={"binding": {"goal": "min"}},
        space=space,
        agent={"potential": {"updates": 15, "rate": 3e-3}},
        batch={"approval": "auto"},
        instrument=instrument
        | {"command": program("cp2k.psmp"), "proton_height": 6, "relax": False},
    )
    finish(campaign)
    assert states(campaign) == ["done"] * 3, json.dumps(campaign.jobs())
    seen, frames = fitted(campaign).observations, campaign.frames()
    model = campaign.setup.agent.models["binding"]()
    model.study(seen.frames)
    model.fit(seen.points, seen.values["binding"])
    assert (
        sum(x.structure.proton is not None for x in frames) == 2
        and model.potential.card.knows_charge
    )
    found = model.potential.predict([x.structure for x in frames])[0]
    assert np.abs(found - [x.energy for x in frames]).max() < 2
