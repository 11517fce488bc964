"""A network with its units and offsets: energies and forces in eV and Å."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch

from catloop.agents.neural.devices import choose_device
from catloop.agents.neural.weights import load_strictly, read_weights, write_weights
from catloop.agents.potentials.architectures import NETWORKS, new_network
from catloop.agents.potentials.card import Card, offset_counts
from catloop.agents.potentials.checkpoints import load_checkpoint
from catloop.agents.potentials.network import Network
from catloop.arrays import Floats
from catloop.atomistic.structure import SYMBOLS, Structure, in_blocks
from catloop.errors import DataError, SpecError
from catloop.parallel import run_all

SHIPPED = Path(__file__).with_name("al4o6.safetensors")
KIND = "potential"
BLOCK_ATOMS = 250  # predicted at a time


@dataclass(frozen=True)
class Potential:
    """An interatomic potential: a network, and the card that gives its outputs their units."""

    card: Card
    network: Network

    @classmethod
    def new(cls, card: Card, seed: int = 0) -> "Potential":
        """Make the potential that a card describes, with first weights drawn from `seed`."""
        return cls(card, new_network(card, seed))

    @classmethod
    def load(cls, source: Path | str | None = None, device: str = "auto") -> "Potential":
        """Load "sevennet", a file that catloop saved, or an OC20 or fairchem checkpoint.

        Without a `source`, load the shipped model.
        """
        path = Path(source or SHIPPED)
        if str(source).lower() == "sevennet":
            network = new_network(Card("sevennet"))
            potential = cls(Card("sevennet", elements=network.elements), network)
        elif path.suffix == ".safetensors":
            tensors, about = read_weights(path, KIND)
            if about["card"]["network"] not in NETWORKS:
                raise DataError(path.name, "holds a kind of network that this catloop lacks.")
            potential = cls.new(Card(**about["card"]))
            load_strictly(potential.network, tensors, path.name)
        else:
            potential = cls(*load_checkpoint(path))
        potential.network.to(choose_device(device))
        return potential

    def save(self, path: Path | str) -> None:
        """Write the weights and the card to one safetensors file."""
        about = {"kind": KIND, "card": asdict(self.card)}
        write_weights(Path(path), self.network.state_dict(), about)

    def check(self, structures: Sequence[Structure]) -> None:
        """Raise a SpecError if the network cannot take one of these elements or charges."""
        network = self.network
        for each in structures:
            if (heaviest := each.numbers.max()) > network.heaviest:
                raise SpecError(f"{each.name}: the model has no place for {SYMBOLS[heaviest]}.")
            if network.elements and (lacking := each.counts.keys() - network.elements):
                raise SpecError(f"{each.name}: the model has no place for {min(lacking)}.")
            if network.charges and each.charge not in network.charges:
                raise SpecError(f"{each.name}: the model takes a charge of 0 or -1 only.")

    def unseen_elements(self, structure: Structure) -> list[str]:
        """Return the structure's elements that the model is known not to have been trained on."""
        if self.card.elements is None:
            return []
        return [symbol for symbol in structure.counts if symbol not in self.card.elements]

    def unseen(self, structure: Structure) -> list[str]:
        """Name what is new to the model in this structure: elements, and "a charge"."""
        unseen = self.unseen_elements(structure)
        if structure.charge and not self.card.knows_charge:
            unseen.append("a charge")
        return unseen

    def baseline(self, structures: Sequence[Structure]) -> Floats:
        """Return the part of each energy that is not the network's, in eV, shape (structures,)."""
        offsets = self.card.offsets
        totals = [
            sum(offsets.get(name, 0.0) * count for name, count in offset_counts(each).items())
            for each in structures
        ]
        return self.card.energy_shift + np.array(totals)

    def predict(
        self, structures: Sequence[Structure], label: str | None = None
    ) -> tuple[Floats, list[Floats]]:
        """Return energies in eV, shape (structures,), and each one's forces in eV/Å, (atoms, 3).

        With a `label`, progress is shown under it.
        """

        def of_block(block: Sequence[Structure]) -> list[Floats]:
            with torch.set_grad_enabled(self.network.uses_gradients):
                return [output.detach().double().cpu().numpy() for output in self.network(block)]

        self.check(structures)
        # Models that take gradients do so through state that threads would share.
        n_jobs = 1 if self.network.uses_gradients else -1
        outputs = run_all(of_block, list(in_blocks(structures, BLOCK_ATOMS)), label, n_jobs)
        energies, forces = (np.concatenate(part) for part in zip(*outputs, strict=True))
        ends = np.cumsum([len(each) for each in structures[:-1]], dtype=int)
        return (
            self.baseline(structures) + self.card.energy_scale * energies,
            np.split(self.card.force_scale * forces, ends),
        )
