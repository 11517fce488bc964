"""Turn the contents of an OC20 checkpoint into our EquiformerV2 or GemNet-dT."""

import json
import re
from dataclasses import fields
from pathlib import Path
from typing import Any

import torch

from catloop.agents.neural.weights import Tensors, load_strictly
from catloop.agents.potentials import equiformer, gemnet_layers
from catloop.agents.potentials.architectures import new_network
from catloop.agents.potentials.card import Card
from catloop.agents.potentials.network import Network
from catloop.errors import DataError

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
# The old name of each scale factor, the layer that holds it now, and the old number of block 0.
SCALE_NAMES = [
    (r"TripInteraction_(\d+)_had_rbf", "int_blocks.{}.trip_interaction.scale_rbf", 1),
    (r"TripInteraction_(\d+)_sum_cbf", "int_blocks.{}.trip_interaction.scale_cbf_sum", 1),
    (r"AtomUpdate_(\d+)_sum", "int_blocks.{}.atom_update.scale_sum", 1),
    (r"OutBlock_(\d+)_sum", "out_blocks.{}.scale_sum", 0),
    (r"OutBlock_(\d+)_had", "out_blocks.{}.scale_rbf_F", 0),
]


def load_oc20(saved: dict[str, Any], path: Path) -> tuple[Card, Network]:
    """Build the network that `saved`, read from `path`, describes, with its averaged weights."""
    card = _card(saved, path.name)
    network = new_network(card)
    tensors = _weights(saved, path.name)
    if card.network == "gemnet":
        tensors = _scale_factors(saved, path.with_suffix(".json")) | tensors
    # OC20 knows no proton, so each of its embeddings starts as hydrogen's.
    for name in network.state_dict():
        of_elements = tensors.get(name.removesuffix("proton") + "weight")
        if name.endswith(".proton") and of_elements is not None:
            tensors[name] = of_elements[1]
    load_strictly(network, tensors, path.name)
    return card, network


def _weights(saved: dict[str, Any], source: str) -> Tensors:
    tensors = {
        re.sub(r"^(module\.)+", "", name): tensor
        for name, tensor in saved["state_dict"].items()
        if not DERIVED.search(name)
    }
    if not saved.get("ema"):
        return tensors
    # The averaged weights have no names. They are in the order of the learned ones.
    learned = [name for name in tensors if not name.endswith("scale_factor")]
    averaged = saved["ema"]["shadow_params"]
    if len(averaged) != len(learned):
        raise DataError(
            source, f"has {len(averaged)} averaged weights for {len(learned)} parameters."
        )
    return tensors | dict(zip(learned, averaged, strict=True))


def _card(saved: dict[str, Any], source: str) -> Card:
    settings = _model_settings(saved["config"])
    name = str(settings["name"]).lower()
    if "equiformer" in name:
        network = "equiformer"
        shape_fields = fields(equiformer.Shape)
    elif "gemnet_t" in name:
        network = "gemnet"
        shape_fields = fields(gemnet_layers.Shape)
    else:
        raise DataError(source, f'holds a "{name}", not an EquiformerV2 or a GemNet-dT.')
    if problems := [
        f"{key} is {settings[key]!r}, and only {value!r} is supported."
        for key, value in REQUIRED[network].items()
        if settings.get(key, value) != value
    ]:
        raise DataError(source, problems)
    keys = [each.name for each in shape_fields]
    energy_shift, energy_scale = _normaliser(saved, "target", "energy")
    _, force_scale = _normaliser(saved, "grad_target", "forces")
    return Card(
        network,
        shape={key: settings[key] for key in keys if settings.get(key) is not None},
        kind="adsorption",
        energy_shift=energy_shift,
        energy_scale=energy_scale,
        force_scale=force_scale,
    )


def _model_settings(config: dict[str, Any]) -> dict[str, Any]:
    if isinstance(config["model"], dict):
        settings = dict(config["model"])
    else:  # the older layout
        settings = config["model_attributes"] | {"name": config["model"]}
    for key in ("lmax", "mmax"):
        if f"{key}_list" in settings:
            settings[key] = settings[f"{key}_list"][0]
    return settings


def _normaliser(saved: dict[str, Any], old_name: str, new_name: str) -> tuple[float, float]:
    """The mean and the scale that an output was normalised by."""
    normalisers = saved.get("normalizers") or {}
    found = normalisers.get(old_name, normalisers.get(new_name, {}))
    return float(found.get("mean", 0)), float(found.get("std", found.get("rmsd", 1)))


def _scale_factors(saved: dict[str, Any], beside: Path) -> Tensors:
    """Older checkpoints keep GemNet's scale factors apart, under other names."""
    given = saved.get("scale_dict") or {}
    if not given and beside.exists():
        given = json.loads(beside.read_bytes())
    tensors = {}
    for name, value in given.items():
        for pattern, layer, first_number in SCALE_NAMES:
            if found := re.fullmatch(pattern, name):
                block = int(found[1]) - first_number
                tensors[f"{layer.format(block)}.scale_factor"] = torch.tensor(value)
    return tensors
