import json
import os

import numpy as np
import pytest
import torch

from catloop.agents.potentials.oc20_checkpoints import DERIVED
from catloop.agents.potentials.potential import Potential
from catloop.atomistic.structure import Structure
from catloop.errors import DataError
from tests.support import shared

NAMES = {"equiformer_v2": "equiformer_v2", "gemnet_dt": "gemnet_t"}


def reference(name):
    saved = torch.load(shared(f"potentials/{name}_tiny.pt"), weights_only=True)
    checkpoint = {
        "state_dict": {f"module.module.{key}": x for key, x in saved["sd"].items()},
        "config": {"model": NAMES[name], "model_attributes": saved["cfg"]},
    }
    wanted = {key: x.detach().numpy() for key, x in saved["out"].items()}
    return checkpoint, [Structure.of(**atoms) for atoms in saved["atoms"]], wanted


def loaded(checkpoint, folder):
    torch.save(checkpoint, folder / "model.pt")
    return Potential.load(folder / "model.pt", "cpu")


def agrees(found, wanted):
    return np.abs(found - wanted).max() < 1e-4 * np.abs(wanted).max()


@pytest.mark.parametrize("name", NAMES)
def test_fairchems_outputs_are_reproduced(name, tmp_path):
    checkpoint, structures, wanted = reference(name)
    energies, forces = loaded(checkpoint, tmp_path).predict(structures)
    assert agrees(energies, wanted["energy"].ravel()) and agrees(
        np.concatenate(forces), wanted["forces"]
    )


@pytest.mark.parametrize("name", NAMES)
def test_normalisers_and_averaged_weights_are_applied(name, tmp_path):
    checkpoint, structures, wanted = reference(name)
    weights = checkpoint["state_dict"]
    learned = [x for x in weights if not DERIVED.search(x) and "scale_factor" not in x]
    checkpoint["ema"] = {"shadow_params": [weights[x] for x in learned]}
    weights |= {x: torch.zeros_like(weights[x]) for x in learned}
    checkpoint["normalizers"] = {
        "target": {"mean": torch.tensor(-0.75), "std": torch.tensor(2.9)},
        "grad_target": {"mean": torch.tensor(0.0), "std": torch.tensor(2.0)},
    }
    potential = loaded(checkpoint, tmp_path)
    energies, forces = potential.predict(structures)
    assert (
        agrees(energies, 2.9 * wanted["energy"].ravel() - 0.75)
        and potential.card.kind == "adsorption"
    )
    assert agrees(np.concatenate(forces), 2 * wanted["forces"])


@pytest.mark.parametrize(
    ("name", "keys"), [("equiformer_v2", "equiformer_v2_31m"), ("gemnet_dt", "gemnet_dt")]
)
def test_the_full_size_keys_and_shapes_all_fit(name, keys, tmp_path):
    listed = json.loads(shared(f"potentials/{keys}_keys.json").read_text())
    shapes = next(x for key, x in listed.items() if isinstance(x, dict) and key != "config")
    weights = {
        key: torch.zeros(1).expand(x["shape"] or 1).view(x["shape"])
        for key, x in shapes.items()
        if 0 not in x["shape"]
    }
    config = {"model": listed["config"] | {"name": NAMES[name]}}
    state = loaded({"state_dict": weights, "config": config}, tmp_path).network.state_dict()
    assert (
        sum(x.numel() for key, x in state.items() if "proton" not in key) == listed["n_parameters"]
    )
    assert sum("proton" in key for key in state) == (21 if name == "equiformer_v2" else 0)


def test_gemnets_scale_factors_may_stand_in_a_file_beside_it(tmp_path):
    checkpoint, structures, wanted = reference("gemnet_dt")
    checkpoint["state_dict"] = {
        k: x for k, x in checkpoint["state_dict"].items() if "scale_f" not in k
    }
    with pytest.raises(DataError, match="scale_factor is missing"):
        loaded(checkpoint, tmp_path)
    (tmp_path / "model.json").write_bytes(shared("potentials/gemnet_dt_scales.json").read_bytes())
    assert agrees(loaded(checkpoint, tmp_path).predict(structures)[0], wanted["energy"].ravel())


def test_whatever_does_not_fit_is_named(tmp_path):
    checkpoint, _, _ = reference("equiformer_v2")
    weights = checkpoint["state_dict"]
    weights["extra"] = weights.pop("module.module.norm.affine_weight")
    weights["module.module.blocks.1.ga.alpha_dot"] = torch.zeros(3, 3)
    with pytest.raises(DataError) as error:
        loaded(checkpoint, tmp_path)
    assert sorted(problem.cause for problem in error.value.problems) == [
        "blocks.1.ga.alpha_dot is [3, 3], not [2, 4].",
        "extra has no place in the model.",
        "norm.affine_weight is missing.",
    ]
    checkpoint["config"]["model_attributes"]["use_gate_act"] = True
    with pytest.raises(DataError, match="use_gate_act is True"):
        loaded(checkpoint, tmp_path)


def test_no_code_runs_from_a_checkpoint(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with pytest.raises(DataError, match="runs no code"):
        loaded({"state_dict": MakesAFolder()}, tmp_path)
    assert not (tmp_path / "ran").exists()
