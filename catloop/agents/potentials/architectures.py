"""The networks that a potential can be, by the names that its card uses."""

from collections.abc import Callable
from typing import Any

from catloop.agents.neural.devices import seeded
from catloop.agents.potentials.card import Card
from catloop.agents.potentials.dual import Dual
from catloop.agents.potentials.equiformer import EquiformerV2
from catloop.agents.potentials.fairchem import Fairchem
from catloop.agents.potentials.gemnet import GemNet
from catloop.agents.potentials.network import Network
from catloop.agents.potentials.sevennet import SevenNet

NETWORKS: dict[str, Callable[..., Network]] = {
    "equiformer": EquiformerV2,
    "gemnet": GemNet,
    "dual": Dual,
    "sevennet": SevenNet,
    "fairchem": Fairchem,
}
# Sized so that a laptop can train them, for systems of tens of atoms.
SMALL: dict[str, dict[str, Any]] = {
    "equiformer": {
        "sphere_channels": 16,
        "attn_hidden_channels": 16,
        "ffn_hidden_channels": 32,
        "num_heads": 4,
        "attn_alpha_channels": 8,
        "attn_value_channels": 4,
        "edge_channels": 16,
        "lmax": 2,
        "mmax": 1,
        "grid_resolution": 6,
        "gaussians": 48,
        "max_neighbors": 12,
        "max_radius": 6.0,
        "avg_num_nodes": 2.0,
        "avg_degree": 3.0,
    },
    "gemnet": {
        "emb_size_atom": 32,
        "emb_size_edge": 32,
        "emb_size_trip": 16,
        "emb_size_bil_trip": 16,
        "emb_size_rbf": 8,
        "emb_size_cbf": 8,
        "num_radial": 32,
        "num_atom": 1,
        "num_after_skip": 1,
        "cutoff": 5.0,
    },
}


def new_network(card: Card, seed: int = 0) -> Network:
    """Build the card's network. Its weights are random, except SevenNet's, which come with it."""
    with seeded(seed):
        return NETWORKS[card.network](**card.shape).eval()
