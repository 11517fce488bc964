"""Where PyTorch computes, and its shared random state."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from catloop.errors import SpecError

_random_state = threading.RLock()


def choose_device(name: str) -> torch.device:
    """Return the device for "cpu", "cuda" or "auto", which takes a GPU if there is one."""
    if name == "cuda" and not torch.cuda.is_available():
        raise SpecError('device = "cuda", but PyTorch finds no GPU.')
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


def device_of(network: torch.nn.Module) -> torch.device:
    """Return the device that holds the network's weights."""
    return next(network.parameters()).device


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed PyTorch for drawing first weights. Threads take turns, since they share a generator."""
    with _random_state, torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        yield
