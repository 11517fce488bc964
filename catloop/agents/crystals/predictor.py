"""A trained network for one property: predict with it, save it and load it."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch

from catloop.agents.crystals.batches import graphs_of
from catloop.agents.crystals.classic import CGCNN, GCN, Classic, MEGNet, SchNet
from catloop.agents.crystals.frontier import Frontier
from catloop.agents.neural.devices import choose_device, device_of, seeded
from catloop.agents.neural.weights import load_strictly, read_weights, write_weights
from catloop.arrays import Floats
from catloop.atomistic.structure import Structure, in_blocks
from catloop.errors import SpecError, suggestion
from catloop.parallel import run_all

NETWORKS: dict[str, type[Frontier | Classic]] = {
    "frontier": Frontier,
    "cgcnn": CGCNN,
    "gcn": GCN,
    "megnet": MEGNet,
    "schnet": SchNet,
}
SHIPPED = Path(__file__).with_name("qmof.safetensors")
KIND = "crystal model"
BLOCK_ATOMS = 1_000  # at a time, which keeps the edges' values in the processor's cache


@dataclass(frozen=True)
class Card:
    """What a model is, and what it has seen. The fields' names are part of the weights format."""

    property: str
    network: str  # a key of NETWORKS
    centre: float  # a network's output is scaled by `scale` and added to this
    scale: float
    elements: list[str]  # that it was trained on
    lowest: float | None = None  # that a value can be
    shape: dict[str, int] = field(default_factory=dict)
    training: list[dict[str, Any]] = field(default_factory=list)  # each stage's data and settings


@dataclass(frozen=True)
class Predictor:
    """Predicts one property of structures, in the unit of the values that it was trained on."""

    card: Card
    network: Frontier | Classic
    source: tuple[str, int] | None = None  # the file, and when it was written

    @classmethod
    def new(cls, card: Card, seed: int = 0) -> "Predictor":
        """Make the untrained network that a card describes, with weights drawn from `seed`."""
        if card.network not in NETWORKS:
            hint = suggestion(card.network, NETWORKS)
            raise SpecError(f'"{card.network}" is not one of {", ".join(NETWORKS)}.{hint}')
        with seeded(seed):
            return cls(card, NETWORKS[card.network](**card.shape).eval())

    @classmethod
    def load(cls, path: Path | str | None = None, device: str = "auto") -> "Predictor":
        """Load a file that `save` wrote. By default, the shipped model of PBE band gaps in eV."""
        path = Path(path or SHIPPED)
        tensors, about = read_weights(path, KIND)
        predictor = cls.new(Card(**about["card"]))
        load_strictly(predictor.network, tensors, path.name)
        predictor.network.to(choose_device(device))
        return cls(predictor.card, predictor.network, (str(path), path.stat().st_mtime_ns))

    def save(self, path: Path | str) -> None:
        """Write the weights and the card to one safetensors file."""
        about = {"kind": KIND, "card": asdict(self.card)}
        write_weights(Path(path), self.network.state_dict(), about)

    def unseen_elements(self, structure: Structure) -> list[str]:
        """Return the structure's elements that the model was not trained on."""
        return [symbol for symbol in structure.counts if symbol not in self.card.elements]

    def pooled(self, structures: Sequence[Structure]) -> Floats:
        """Return the features pooled over each structure's atoms, shape (structures, channels)."""

        @torch.inference_mode()
        def of_block(block: Sequence[Structure]) -> Floats:
            return self.network.pooled(graphs_of(block, device_of(self.network))).cpu().numpy()

        return np.concatenate(
            run_all(of_block, list(in_blocks(structures, BLOCK_ATOMS)), "Predicting")
        )

    def cached_pooled(self, structures: Sequence[Structure]) -> Floats:
        """Like `pooled`, but computed once for each structure if the weights came from a file."""
        if not self.source:
            return self.pooled(structures)
        if new := [each for each in structures if self.source not in each.cache]:
            for structure, row in zip(new, self.pooled(new), strict=True):
                structure.cache[self.source] = row
        rows = [each.cache[self.source] for each in structures]
        return np.array(rows, dtype=np.float32).reshape(-1, self.network.summary[0].in_features)  # type: ignore[arg-type]

    @torch.inference_mode()
    def read_out(self, pooled: Floats) -> tuple[Floats, Floats]:
        """Turn `pooled` into values (structures,) and last-layer features (structures, width)."""
        embeddings = self.network.summary(torch.from_numpy(pooled).to(device_of(self.network)))
        values = self.card.centre + self.card.scale * self.network.output(embeddings)[:, 0].double()
        if self.card.lowest is not None:
            values = values.clamp(min=self.card.lowest)
        return values.cpu().numpy(), embeddings.cpu().numpy()

    def predict(self, structures: Sequence[Structure]) -> Floats:
        """Return the property of each structure, shape (structures,)."""
        return self.read_out(self.pooled(structures))[0] if len(structures) else np.empty(0)
