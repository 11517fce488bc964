"""Tensors and their description in one safetensors file, which cannot hold code."""

import copy
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from catloop.errors import DataError
from catloop.tables.writing import write_whole

FORMAT = 1
Tensors = dict[str, Tensor]
Module = TypeVar("Module", bound=nn.Module)


def write_weights(path: Path, tensors: Mapping[str, Tensor], about: Mapping[str, Any]) -> None:
    """Write the tensors with a description, which must fit in JSON and have a "kind"."""
    plain = {name: each.detach().cpu().contiguous().clone() for name, each in tensors.items()}
    write_whole(path, save(plain, {"catloop": json.dumps({"format": FORMAT, **about})}))


def read_weights(path: Path, kind: str) -> tuple[Tensors, dict[str, Any]]:
    """Return a file's tensors and description. Raise a DataError if it is of another kind."""
    try:
        with safe_open(path, "pt") as file:
            about = json.loads((file.metadata() or {}).get("catloop", "{}"))
            tensors = {name: file.get_tensor(name) for name in list(file.keys())}
    except (OSError, SafetensorError) as error:
        raise DataError(str(path), f"cannot be read as a safetensors file: {error}") from None
    if about.get("kind") != kind:
        raise DataError(path.name, f"is not a {kind} that catloop saved.")
    if about.pop("format") > FORMAT:
        raise DataError(path.name, "was saved by a newer catloop. Upgrade to open it.")
    return tensors, about


def changes(before: nn.Module, after: nn.Module) -> dict[str, Any]:
    """Return the tensors that fine-tuning changed, as NumPy arrays by name."""
    old = before.state_dict()
    return {
        name: tensor.cpu().numpy()
        for name, tensor in after.state_dict().items()
        if not tensor.cpu().equal(old[name].cpu())
    }


def with_changes(network: Module, arrays: Mapping[str, Any]) -> Module:
    """Return a copy of the network with the arrays from `changes` put in."""
    changed = copy.deepcopy(network)
    tensors = {name: torch.tensor(values) for name, values in arrays.items()}
    changed.load_state_dict(tensors, strict=False)
    return changed


def load_strictly(network: nn.Module, tensors: Mapping[str, Tensor], source: str) -> None:
    """Load the tensors, or raise a DataError for `source` that names each that does not fit."""
    wanted = network.state_dict()
    problems = [f"{name} is missing." for name in wanted if name not in tensors]
    for name, tensor in tensors.items():
        if name not in wanted:
            problems.append(f"{name} has no place in the model.")
        elif tensor.shape != wanted[name].shape:
            problems.append(f"{name} is {list(tensor.shape)}, not {list(wanted[name].shape)}.")
    if problems:
        raise DataError(source, problems)
    network.load_state_dict(tensors, strict=False)
