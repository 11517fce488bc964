"""Load other projects' checkpoints strictly, without running any code from the file."""

import re
from pathlib import Path

import torch

from catloop.agents.potentials.card import Card
from catloop.agents.potentials.fairchem_checkpoints import load_fairchem
from catloop.agents.potentials.network import Network
from catloop.agents.potentials.oc20_checkpoints import load_oc20
from catloop.errors import CatloopError, DataError


def load_checkpoint(path: Path) -> tuple[Card, Network]:
    """Load an OC20 or fairchem 2 file. A UMA's task may follow its name, as in uma-s-1.pt#omol."""
    name, _, task = path.name.partition("#")
    path = path.with_name(name)
    if not path.is_file():
        raise DataError(str(path), "does not exist.")
    try:
        classes = torch.serialization.get_unsafe_globals_in_checkpoint(path)
        if any(each.startswith("fairchem.") for each in classes):
            return load_fairchem(path, task)
        saved = torch.load(path, map_location="cpu", weights_only=True)
    except CatloopError:
        raise
    except Exception as error:  # of any kind, from a file of any kind
        raise DataError(path.name, _why_unreadable(error)) from None
    try:
        return load_oc20(saved, path)
    except (KeyError, TypeError, AttributeError, IndexError) as error:
        raise DataError(path.name, f"is not laid out as an OC20 checkpoint: {error!r}.") from None


def _why_unreadable(error: Exception) -> str:
    if refused := re.search(r"GLOBAL \S+", str(error)):
        return f"holds Python objects ({refused[0]}), and catloop runs no code from a checkpoint."
    return f"is cut off, or is not a checkpoint that catloop knows ({type(error).__name__})."
