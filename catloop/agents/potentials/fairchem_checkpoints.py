"""Read fairchem 2's checkpoints of UMA and eSEN.

fairchem's own loader unpickles, and builds whatever a file names. Here every object in the file is
read as inert data, and only fairchem's own models are built.
"""

import re
from pathlib import Path
from typing import Any

import torch

from catloop.agents.neural.weights import load_strictly
from catloop.agents.potentials.architectures import new_network
from catloop.agents.potentials.card import Card
from catloop.agents.potentials.network import Network
from catloop.atomistic.structure import SYMBOLS
from catloop.errors import DataError


def load_fairchem(path: Path, dataset: str = "") -> tuple[Card, Network]:
    """Load a checkpoint. `dataset` picks one of a UMA's tasks, by default that for catalysis."""
    classes = torch.serialization.get_unsafe_globals_in_checkpoint(path)
    with torch.serialization.safe_globals([(_Inert, name) for name in classes]):
        saved = _plain(vars(torch.load(path, map_location="cpu", weights_only=True)))
    known = sorted({name for task in saved["tasks_config"] for name in task["datasets"]})
    if not dataset:
        dataset = "oc20" if "oc20" in known else known[0]
    if dataset not in known:
        raise DataError(path.name, f'has no task "{dataset}", but {", ".join(known)}.')
    card = _card(saved, dataset)
    network = new_network(card)
    weights = saved["ema_state_dict"] or saved["model_state_dict"]
    tensors = {
        re.sub(r"^(module\.)*", "model.", name): tensor
        for name, tensor in weights.items()
        if name != "n_averaged"
    }
    load_strictly(network, tensors, path.name)
    return card, network


def _card(saved: dict[str, Any], dataset: str) -> Card:
    tasks = {
        each["property"]: each for each in saved["tasks_config"] if dataset in each["datasets"]
    }
    energy = tasks["energy"]
    forces = tasks["forces"]
    references = (energy.get("element_references") or {}).get("element_references", [])
    if isinstance(references, dict):  # a call that would make a tensor of its first argument
        references = references["_args_"][0]
    outputs = {"energy": energy["name"], "forces": forces["name"]}
    return Card(
        "fairchem",
        shape={"config": saved["model_config"], "dataset": dataset, "outputs": outputs},
        energy_shift=float(energy["normalizer"]["mean"]),
        energy_scale=float(energy["normalizer"]["rmsd"]),
        force_scale=float(forces["normalizer"]["rmsd"]),
        offsets=dict(zip(SYMBOLS, map(float, references), strict=False)),
        knows_charge=dataset == "omol",
    )


class _Inert:
    """Stands in for every class that the file names."""

    def __init__(self, *arguments: Any) -> None:
        pass


def _plain(value: Any) -> Any:
    """The dictionaries, lists and numbers that OmegaConf's objects hold."""
    if isinstance(value, _Inert):
        return _plain(vars(value).get("_content", vars(value).get("_val")))
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value
