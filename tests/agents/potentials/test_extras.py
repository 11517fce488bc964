"""SevenNet and fairchem, against their makers' own calculators."""

import copy
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest
import torch

from catloop.agents.potentials.learning import FINE_TUNING, TuningOptions, evaluate, finetune
from catloop.agents.potentials.potential import Potential
from catloop.atomistic.conversion import to_atoms
from catloop.atomistic.structure import Frame
from catloop.errors import SpecError
from tests.structures import alloys, molecule
from tests.support import need

pytestmark = pytest.mark.filterwarnings("ignore")
ESEN = {
    "_target_": "fairchem.core.models.base.HydraModel",
    "pass_through_head_outputs": True,
    "backbone": {
        "model": "fairchem.core.models.uma.escn_md.eSCNMDBackbone",
        "sphere_channels": 8,
        "hidden_channels": 8,
        "edge_channels": 8,
        "num_distance_basis": 8,
        "direct_forces": False,
        "dataset_list": ["oc20"],
        "otf_graph": True,
        "always_use_pbc": False,
    },
    "heads": {"efs": {"module": "fairchem.core.models.uma.escn_md.MLP_EFS_Head"}},
}


def fine_tunes_only_its_last_block(potential, frames, folder, frozen):
    schedule = replace(FINE_TUNING, epochs=6, rate=2e-3)
    tuned = finetune(potential, frames, TuningOptions("L7"), schedule)
    assert evaluate(tuned, frames)["force_mae"] < evaluate(potential, frames)["force_mae"]
    before, after = (x.network.state_dict() for x in (potential, tuned))
    kept = [key for key in before if key.startswith(frozen)]
    assert kept and all(before[key].equal(after[key]) for key in kept)
    tuned.save(folder / "tuned.safetensors")
    assert evaluate(Potential.load(folder / "tuned.safetensors"), frames) == pytest.approx(
        evaluate(tuned, frames), abs=1e-4
    )


def test_sevennet(tmp_path):
    need(find_spec("sevenn"), "the sevennet extra")
    from sevenn.calculator import SevenNetCalculator

    potential, structures = Potential.load("sevennet", "cpu"), [*alloys(1), molecule()]
    theirs = SevenNetCalculator("7net-0", device="cpu")
    for structure, energy, forces in zip(structures, *potential.predict(structures), strict=True):
        assert energy == pytest.approx(theirs.get_potential_energy(to_atoms(structure)), abs=1e-3)
        assert np.allclose(forces, theirs.get_forces(to_atoms(structure)), atol=1e-3)
    lone = structures[1].part(np.arange(len(structures[1])) == 0)
    assert potential.predict([lone])[0] == pytest.approx(
        potential.predict([lone, *structures])[0][0]
    )
    frames = [Frame(structures[1], -500.0, 0.5 * forces)]
    fine_tunes_only_its_last_block(potential, frames, tmp_path, "model.3_")


def tiny_esen(path, config):
    import hydra
    from fairchem.core.units.mlip_unit.api.inference import MLIPInferenceCheckpoint
    from omegaconf import OmegaConf

    def task(name, level, width):
        return {
            "_target_": "fairchem.core.units.mlip_unit.mlip_unit.Task",
            "name": name,
            "property": name,
            "level": level,
            "datasets": ["oc20"],
            "out_spec": {"dim": [width], "dtype": "float32"},
            "normalizer": {
                "_target_": "fairchem.core.modules.normalization.normalizer.Normalizer",
                "mean": 0.0,
                "rmsd": 1.7,
            },
        }

    references = {
        "_target_": "fairchem.core.modules.normalization.element_references.ElementReferences",
        "element_references": {"_target_": "torch.DoubleTensor", "_args_": [list(range(100))]},
    }
    tasks = [
        task("energy", "system", 1) | {"element_references": references},
        task("forces", "atom", 3),
    ]
    torch.manual_seed(0)
    model = hydra.utils.instantiate(copy.deepcopy(ESEN))
    averaged = torch.optim.swa_utils.AveragedModel(model).state_dict()
    configs = OmegaConf.create(config), OmegaConf.create(tasks)
    torch.save(MLIPInferenceCheckpoint(configs[0], model.state_dict(), averaged, configs[1]), path)
    return path


def test_fairchem(tmp_path):
    need(find_spec("fairchem"), "the fairchem extra")
    from fairchem.core import FAIRChemCalculator
    from fairchem.core.units.mlip_unit import load_predict_unit

    path, [crystal] = tiny_esen(tmp_path / "esen.pt", ESEN), alloys(1)
    theirs = FAIRChemCalculator(load_predict_unit(str(path), "batch", device="cpu"), "oc20")
    potential = Potential.load(path, "cpu")
    energies, forces = potential.predict([crystal, molecule(), molecule(charge=-1)])
    assert energies[0] == pytest.approx(theirs.get_potential_energy(to_atoms(crystal)), abs=1e-3)
    assert np.allclose(forces[0], theirs.get_forces(to_atoms(crystal)), atol=1e-4)
    assert abs(energies[1] - energies[2]) > 1e-4
    frames = [Frame(molecule(charge=-1), 3.0, forces[2] * 3)]
    fine_tunes_only_its_last_block(potential, frames, tmp_path, "model.backbone.blocks.0")
    with pytest.raises(SpecError, match="not a fairchem model"):
        Potential.load(tiny_esen(path, ESEN | {"heads": {"efs": {"module": "pathlib.Path"}}}))
