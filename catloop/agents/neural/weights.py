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
    plain = {name: x.detach().cpu().contiguous().clone() for name, x in tensors.items()}
    write_whole(path, save(plain, {"catloop": json.dumps({"format": FORMAT, **about})}))


def read_weights(path: Path, kind: str) -> tuple[Tensors, dict[str, Any]]:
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
    """What fine-tuning changed, as NumPy arrays."""
    old, new = before.state_dict(), after.state_dict()
    return {x: new[x].cpu().numpy() for x in new if not new[x].cpu().equal(old[x].cpu())}


def with_changes(network: Module, arrays: Mapping[str, Any]) -> Module:
    changed = copy.deepcopy(network)
    changed.load_state_dict({x: torch.tensor(each) for x, each in arrays.items()}, strict=False)
    return changed


def load_strictly(network: nn.Module, tensors: Mapping[str, Tensor], source: str) -> None:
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
