"""The dual model: GemNet-dT learns all but the charge, and EquiformerV2 corrects it for that."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from catloop.agents.potentials.equiformer import EquiformerV2
from catloop.agents.potentials.gemnet import GemNet, totals
from catloop.agents.potentials.gemnet_layers import Interaction, OutputBlock
from catloop.agents.potentials.network import Network, Output, Parts
from catloop.atomistic.structure import Structure

HEADS = 5


class Adaptor(nn.Module):
    """Attention across the output blocks. Heads have their own width: 5 does not divide 512."""

    def __init__(self, width: int) -> None:
        super().__init__()
        inner = HEADS * max(width // 8, 4)
        self.query = nn.Linear(width, inner, bias=False)
        self.key = nn.Linear(width, inner, bias=False)
        self.value = nn.Linear(width, inner, bias=False)
        self.output = nn.Linear(inner, 1, bias=False)
        nn.init.zeros_(self.output.weight)  # so that training starts from the pretrained model

    def forward(self, blocks: Tensor) -> Tensor:
        """Map the output blocks' features (blocks, rows, width) to a correction (rows, 1)."""
        query = self.query(blocks.mean(0)).unflatten(-1, (HEADS, -1))
        keys = self.key(blocks).unflatten(-1, (HEADS, -1))
        values = self.value(blocks).unflatten(-1, (HEADS, -1))
        weights = ((query * keys).sum(-1, keepdim=True) / keys.shape[-1] ** 0.5).softmax(0)
        return self.output((weights * values).sum(0).flatten(1))


class Dual(Network):
    """A GemNet-dT with one more block, plus an EquiformerV2's correction where there is a charge.

    `thermal` and `corrector` are the two networks' shapes.
    """

    charges = EquiformerV2.charges

    def __init__(self, thermal: dict[str, Any], corrector: dict[str, Any]) -> None:
        super().__init__()
        self.thermal = GemNet(**thermal)
        self.corrector = EquiformerV2(**corrector)
        self.heaviest = min(self.thermal.heaviest, self.corrector.heaviest)
        shape = self.thermal.shape
        self.adaptors = nn.ModuleList([Adaptor(shape.emb_size_atom), Adaptor(shape.emb_size_edge)])
        self.added_block = Interaction(shape)
        self.added_output = OutputBlock(shape)
        for layer in (self.added_output.out_energy, self.added_output.out_forces):
            nn.init.zeros_(layer.linear.weight)

    def _without_charge(self, structures: Sequence[Structure]) -> Output:
        bases, states = self.thermal.states(structures)
        states.append(self.added_block(*states[-1], bases))
        outputs = [*self.thermal.output_blocks(), self.added_output]
        hidden = [
            block.hidden(edges, bases) for block, (_, edges) in zip(outputs, states, strict=True)
        ]
        shares = [block.read(each) for block, each in zip(outputs, hidden, strict=True)]
        of_atoms, of_edges = (torch.stack(each) for each in zip(*hidden[:-1], strict=True))
        shares.append((self.adaptors[0](of_atoms), self.adaptors[1](of_edges)))
        return totals(shares, bases.graph, len(structures))

    def training_outputs(self, structures: Sequence[Structure]) -> tuple[Output, Output]:
        """Return the prediction, and the corrector's output for the neutral structures.

        With a proton, the sum is fitted. Without, GemNet alone is, and the corrector is pushed to
        zero.
        """
        base = self._without_charge(structures)
        correction = self.corrector(structures)
        charged = base.energies.new_tensor([each.charge != 0 for each in structures])
        sizes = torch.tensor([len(each) for each in structures], device=charged.device)
        charged_atoms = charged.repeat_interleave(sizes)[:, None]
        corrected = Output(
            base.energies + correction.energies * charged,
            base.forces + correction.forces * charged_atoms,
        )
        of_neutral = Output(
            correction.energies * (1 - charged), correction.forces * (1 - charged_atoms)
        )
        return corrected, of_neutral

    def forward(self, structures: Sequence[Structure]) -> Output:
        return self.training_outputs(structures)[0]

    def parts(self) -> Parts:
        """Return the corrector's groups. GemNet's output blocks and its additions always learn."""
        own = self.corrector.parts()
        learning = (self.adaptors, self.added_block, self.added_output, self.thermal.out_blocks)
        always = [each for module in learning for each in module.parameters()]
        return own._replace(
            elements=[*own.elements, *self.thermal.parameters()], always=own.always + always
        )
