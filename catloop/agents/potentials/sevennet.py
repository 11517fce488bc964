"""SevenNet-0, whose weights come with the sevenn package. It does not see the charge."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from catloop.agents.potentials.network import Edges, Graph, Network, Output, Parts
from catloop.errors import missing_extra
from catloop.features.graphs import pairs_within
from catloop.structure import SYMBOLS, Structure


def _without_generated(_: Any, state: dict[str, Any], *__: Any) -> None:
    """e3nn's generated code names its constants anew in each copy."""
    for name in [name for name in state if "._compiled_" in name]:
        del state[name]


class SevenNet(Network):
    heaviest, uses_gradients = 94, True

    def __init__(self) -> None:
        super().__init__()
        with missing_extra("sevennet"):
            from sevenn.util import load_checkpoint
        self.model: Any = load_checkpoint("7net-0").build_model()
        self.model.set_is_batch_data(True)
        self.model.register_state_dict_post_hook(_without_generated)  # type: ignore[no-untyped-call]
        self.elements = [SYMBOLS[z] for z in self.model.type_map or ()]

    def forward(self, structures: Sequence[Structure]) -> Output:
        edges = [Edges(*pairs_within(x, self.model.cutoff)[:3]) for x in structures]
        graph = Graph.of([x.numbers for x in structures], edges, self)
        found = self.model(
            {
                "atomic_numbers": graph.numbers,
                "edge_index": torch.stack([graph.centres, graph.others]),
                "edge_vec": graph.vectors,
                "batch": graph.owner,
                "num_atoms": graph.owner.bincount(),
                "cell_volume": graph.vectors.new_tensor(np.ones(len(structures))),
            }
        )
        return Output(found["inferred_total_energy"].view(-1), found["inferred_force"])

    def parts(self) -> Parts:
        named = list(self.model.named_parameters())

        def starting(*prefixes: str) -> list[torch.nn.Parameter]:
            return [x for name, x in named if name.startswith(prefixes)]

        blocks = [starting(f"{n}_") for n in range(10)]
        elements = starting("onehot_to_feature_x", "rescale_atomic_energy")
        return Parts(elements, starting("edge_embedding"), [x for x in blocks if x])
