"""A network with its units and offsets: energies and forces in eV and Å."""

import pkgutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch

from catloop.agents.neural.devices import choose_device, seeded
from catloop.agents.neural.weights import load_strictly, read_weights, write_weights
from catloop.agents.potentials.network import Network
from catloop.arrays import Floats
from catloop.atomistic.structure import SYMBOLS, Structure, in_blocks
from catloop.errors import DataError, SpecError
from catloop.parallel import run_all

_HERE = "catloop.agents.potentials"
NETWORKS = {
    "equiformer": f"{_HERE}.equiformer:EquiformerV2",
    "gemnet": f"{_HERE}.gemnet:GemNet",
    "dual": f"{_HERE}.dual:Dual",
    "sevennet": f"{_HERE}.sevennet:SevenNet",
    "fairchem": f"{_HERE}.fairchem:Fairchem",
}
SHIPPED = Path(__file__).with_name("al4o6.safetensors")
KIND = "potential"
BLOCK_ATOMS = 250
CHARGE = "charge"  # the offset for each unit of charge


@dataclass(frozen=True)
class Card:
    network: str
    shape: dict[str, Any] = field(default_factory=dict)
    kind: str = "total"  # of the energies; or "adsorption"
    energy_shift: float = 0.0
    energy_scale: float = 1.0
    force_scale: float = 1.0
    offsets: dict[str, float] = field(default_factory=dict)  # for each atom of an element
    elements: list[str] | None = None  # that it was trained on, where that is known
    knows_charge: bool = False
    training: list[dict[str, Any]] = field(default_factory=list)


@dataclass(frozen=True)
class Potential:
    card: Card
    network: Network

    @classmethod
    def new(cls, card: Card, seed: int = 0) -> "Potential":
        kind = pkgutil.resolve_name(NETWORKS[card.network])
        with seeded(seed):
            return cls(card, kind(**card.shape).eval())

    @classmethod
    def load(cls, source: Path | str | None = None, device: str = "auto") -> "Potential":
        """The shipped weights, "sevennet", a file that catloop saved, or a fairchem checkpoint."""
        path = Path(source or SHIPPED)
        if str(source).lower() == "sevennet":
            potential = cls.new(Card("sevennet"))
            potential = cls(
                Card("sevennet", elements=potential.network.elements), potential.network
            )
        elif path.suffix == ".safetensors":
            tensors, about = read_weights(path, KIND)
            if about["card"]["network"] not in NETWORKS:
                raise DataError(path.name, "holds a kind of network that this catloop lacks.")
            potential = cls.new(Card(**about["card"]))
            load_strictly(potential.network, tensors, path.name)
        else:
            from catloop.agents.potentials.checkpoints import load_checkpoint

            potential = load_checkpoint(path)
        potential.network.to(choose_device(device))
        return potential

    def save(self, path: Path | str) -> None:
        about = {"kind": KIND, "card": asdict(self.card)}
        write_weights(Path(path), self.network.state_dict(), about)

    def check(self, structures: Sequence[Structure]) -> None:
        network = self.network
        for each in structures:
            if (heaviest := each.numbers.max()) > network.heaviest:
                raise SpecError(f"{each.name}: the model has no place for {SYMBOLS[heaviest]}.")
            if lacking := network.elements and each.counts.keys() - network.elements:
                raise SpecError(f"{each.name}: the model has no place for {min(lacking)}.")
            if network.charges and each.charge not in network.charges:
                raise SpecError(f"{each.name}: the model takes a charge of 0 or -1 only.")

    def unseen(self, structure: Structure) -> list[str]:
        """The elements of this structure that the model never saw, and its charge likewise."""
        known = self.card.elements
        missing = [x for x in structure.counts if known is not None and x not in known]
        return missing + (["a charge"] if structure.charge and not self.card.knows_charge else [])

    def baseline(self, structures: Sequence[Structure]) -> Floats:
        """The part of each energy that is not the network's."""
        offsets = self.card.offsets
        return self.card.energy_shift + np.array(
            [sum(offsets.get(x, 0.0) * n for x, n in amounts(each).items()) for each in structures]
        )

    def predict(
        self, structures: Sequence[Structure], label: str | None = None
    ) -> tuple[Floats, list[Floats]]:
        def of_block(block: Sequence[Structure]) -> list[Floats]:
            with torch.set_grad_enabled(self.network.uses_gradients):
                return [x.detach().double().cpu().numpy() for x in self.network(block)]

        self.check(structures)
        # Models that take gradients do so through state that threads would share.
        jobs = 1 if self.network.uses_gradients else -1
        found = run_all(of_block, list(in_blocks(structures, BLOCK_ATOMS)), label, jobs)
        energies, forces = (np.concatenate(part) for part in zip(*found, strict=True))
        return (
            self.baseline(structures) + self.card.energy_scale * energies,
            np.split(
                self.card.force_scale * forces,
                np.cumsum([len(x) for x in structures[:-1]], dtype=int),
            ),
        )


def amounts(structure: Structure) -> dict[str, int]:
    return structure.counts | {CHARGE: structure.charge}
