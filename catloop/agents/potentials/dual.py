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
        self.query, self.key, self.value = (nn.Linear(width, inner, bias=False) for _ in range(3))
        self.output = nn.Linear(inner, 1, bias=False)
        nn.init.zeros_(self.output.weight)  # so that training starts from the pretrained model

    def forward(self, blocks: Tensor) -> Tensor:
        query, keys, values = (
            x.unflatten(-1, (HEADS, -1))
            for x in (self.query(blocks.mean(0)), self.key(blocks), self.value(blocks))
        )
        weights = ((query * keys).sum(-1, keepdim=True) / keys.shape[-1] ** 0.5).softmax(0)
        return self.output((weights * values).sum(0).flatten(1))


class Dual(Network):
    charges = EquiformerV2.charges

    def __init__(self, thermal: dict[str, Any], corrector: dict[str, Any]) -> None:
        super().__init__()
        self.thermal, self.corrector = GemNet(**thermal), EquiformerV2(**corrector)
        shape, self.heaviest = (
            self.thermal.shape,
            min(self.thermal.heaviest, self.corrector.heaviest),
        )
        self.adaptors = nn.ModuleList(map(Adaptor, (shape.emb_size_atom, shape.emb_size_edge)))
        self.added_block, self.added_output = Interaction(shape), OutputBlock(shape)
        for layer in (self.added_output.out_energy, self.added_output.out_forces):
            nn.init.zeros_(layer.linear.weight)

    def _without_charge(self, structures: Sequence[Structure]) -> Output:
        bases, states = self.thermal.states(structures)
        states.append(self.added_block(*states[-1], bases))
        readers = [*self.thermal.readers(), self.added_output]
        hidden = [x.hidden(edges, bases) for x, (_, edges) in zip(readers, states, strict=True)]
        shares = [x.read(each) for x, each in zip(readers, hidden, strict=True)]
        of_atoms, of_edges = (torch.stack(each) for each in zip(*hidden[:-1], strict=True))
        shares.append((self.adaptors[0](of_atoms), self.adaptors[1](of_edges)))
        return totals(shares, bases.graph, len(structures))

    def terms(self, structures: Sequence[Structure]) -> tuple[Output, Output]:
        """With a proton, the sum is fitted. Without, GemNet alone is, and the corrector to zero."""
        base, correction = self._without_charge(structures), self.corrector(structures)
        charged = base.energies.new_tensor([x.charge != 0 for x in structures])
        sizes = torch.tensor([len(x) for x in structures], device=charged.device)
        masks = (charged, charged.repeat_interleave(sizes)[:, None])
        return (
            Output._make(a + b * mask for a, b, mask in zip(base, correction, masks, strict=True)),
            Output._make(b * (1 - mask) for b, mask in zip(correction, masks, strict=True)),
        )

    def forward(self, structures: Sequence[Structure]) -> Output:
        return self.terms(structures)[0]

    def parts(self) -> Parts:
        """The corrector's. What GemNet has gained, and its output blocks, always learn."""
        own = self.corrector.parts()
        learning = (self.adaptors, self.added_block, self.added_output, self.thermal.out_blocks)
        always = [x for module in learning for x in module.parameters()]
        return own._replace(
            elements=[*own.elements, *self.thermal.parameters()], always=own.always + always
        )
