"""Load OC20's checkpoints strictly, without running any code from the file."""

import json
import re
from dataclasses import fields
from pathlib import Path
from typing import Any

import torch

from catloop.agents.neural.weights import Tensors, load_strictly
from catloop.agents.potentials import equiformer, gemnet_layers
from catloop.agents.potentials.potential import Card, Potential
from catloop.errors import CatloopError, DataError

# Constants that the networks work out for themselves, and a second name for `layers`.
DERIVED = re.compile(
    r"SO3_rotation\.|SO3_grid\.|mappingReduced\.|\.seq_energy\."
    r"|\.(offset|expand_index|balance_degree_weight)$"
)
# Other values would compute something else from the same weights.
REQUIRED: dict[str, dict[str, Any]] = {
    "equiformer": {
        "norm_type": "layer_norm_sh",
        "use_grid_mlp": True,
        "use_sep_s2_act": True,
        "use_gate_act": False,
        "use_s2_act_attn": False,
        "use_m_share_rad": False,
        "use_attn_renorm": True,
        "distance_function": "gaussian",
        "enforce_max_neighbors_strictly": True,
    },
    "gemnet": {
        "direct_forces": True,
        "extensive": True,
        "activation": "silu",
        "rbf": {"name": "gaussian"},
        "cbf": {"name": "spherical_harmonics"},
        "envelope": {"name": "polynomial", "exponent": 5},
    },
}
SCALE_NAMES = {
    r"TripInteraction_(\d+)_had_rbf": "int_blocks.{}.trip_interaction.scale_rbf",
    r"TripInteraction_(\d+)_sum_cbf": "int_blocks.{}.trip_interaction.scale_cbf_sum",
    r"AtomUpdate_(\d+)_sum": "int_blocks.{}.atom_update.scale_sum",
    r"OutBlock_(\d+)_sum": "out_blocks.{}.scale_sum",
    r"OutBlock_(\d+)_had": "out_blocks.{}.scale_rbf_F",
}


def load_checkpoint(path: Path) -> Potential:
    """A UMA's task may follow its name, as in uma-s-1.pt#omol."""
    name, _, task = path.name.partition("#")
    path = path.with_name(name)
    if not path.is_file():
        raise DataError(str(path), "does not exist.")
    try:
        needed = torch.serialization.get_unsafe_globals_in_checkpoint(path)
        if any(name.startswith("fairchem.") for name in needed):
            from catloop.agents.potentials.fairchem import load_fairchem

            return load_fairchem(path, task)
        saved = torch.load(path, "cpu", weights_only=True)
    except CatloopError:
        raise
    except Exception as error:  # of any kind, from a file of any kind
        cause = re.search(r"GLOBAL \S+", str(error))
        raise DataError(
            path.name,
            f"holds Python objects ({cause[0]}), and catloop runs no code from a checkpoint."
            if cause
            else f"is cut off, or is not a checkpoint that catloop knows ({type(error).__name__}).",
        ) from None
    try:
        return _from_oc20(saved, path)
    except (KeyError, TypeError, AttributeError, IndexError) as error:
        raise DataError(path.name, f"is not laid out as an OC20 checkpoint: {error!r}.") from None


def _from_oc20(saved: dict[str, Any], path: Path) -> Potential:
    potential = Potential.new(_card(saved, path.name))
    named = {re.sub(r"^(module\.)+", "", key): x for key, x in saved["state_dict"].items()}
    tensors = {key: x for key, x in named.items() if not DERIVED.search(key)}
    if saved.get("ema"):
        learned = [key for key in tensors if not key.endswith("scale_factor")]
        averaged = saved["ema"]["shadow_params"]
        if len(averaged) != len(learned):
            raise DataError(
                path.name, f"has {len(averaged)} averaged weights for {len(learned)} parameters."
            )
        tensors |= dict(zip(learned, averaged, strict=True))
    if potential.card.network == "gemnet":
        tensors = _scales(saved, path.with_suffix(".json")) | tensors
    for key in potential.network.state_dict():
        elements = tensors.get(key.removesuffix("proton") + "weight")
        if key.endswith(".proton") and elements is not None:
            tensors[key] = elements[1]
    load_strictly(potential.network, tensors, path.name)
    return potential


def _card(saved: dict[str, Any], source: str) -> Card:
    config = saved["config"]
    model = config["model"]
    given = dict(model if isinstance(model, dict) else config["model_attributes"] | {"name": model})
    name = str(given["name"]).lower()
    network = "equiformer" if "equiformer" in name else "gemnet" if "gemnet_t" in name else ""
    if not network:
        raise DataError(source, f'holds a "{name}", not an EquiformerV2 or a GemNet-dT.')
    if problems := [
        f"{key} is {given[key]!r}, and only {value!r} is supported."
        for key, value in REQUIRED[network].items()
        if given.get(key, value) != value
    ]:
        raise DataError(source, problems)
    given |= {key: given[f"{key}_list"][0] for key in ("lmax", "mmax") if f"{key}_list" in given}
    keys = [
        x.name for x in fields(equiformer.Shape if network == "equiformer" else gemnet_layers.Shape)
    ]
    normalisers = saved.get("normalizers") or {}

    def normaliser(*names: str) -> tuple[float, float]:
        own: dict[str, Any] = next((normalisers[x] for x in names if x in normalisers), {})
        return float(own.get("mean", 0)), float(own.get("std", own.get("rmsd", 1)))

    return Card(
        network,
        {key: given[key] for key in keys if given.get(key) is not None},
        "adsorption",
        *normaliser("target", "energy"),
        normaliser("grad_target", "forces")[1],
    )


def _scales(saved: dict[str, Any], beside: Path) -> Tensors:
    """Older checkpoints keep GemNet's scale factors apart, under other names."""
    given = saved.get("scale_dict") or (json.loads(beside.read_bytes()) if beside.exists() else {})
    return {
        place.format(int(found[1]) - place.startswith("int")) + ".scale_factor": torch.tensor(value)
        for name, value in given.items()
        for pattern, place in SCALE_NAMES.items()
        if (found := re.fullmatch(pattern, name))
    }
