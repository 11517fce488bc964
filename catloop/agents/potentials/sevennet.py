"""SevenNet-0, whose weights come with the sevenn package. It does not see the charge."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from catloop.agents.neural.layers import segment_sum
from catloop.agents.potentials.network import Edges, Graph, Network, Output, Parts
from catloop.atomistic.neighbours import pairs_within
from catloop.atomistic.structure import SYMBOLS, Structure
from catloop.errors import missing_extra

BUNDLE = 8  # edges of one atom, which one matrix product sums


class Convolution(nn.Module):
    """A quicker equal of SevenNet's convolution, made from the `stock` layer.

    Edges are summed before their orders are coupled, so the coupling is done once for each atom.
    """

    def __init__(self, stock: Any) -> None:
        from e3nn.o3 import wigner_3j

        super().__init__()
        self.weight_nn = stock.weight_nn
        self.denominator = stock.denominator
        product = stock.convolution
        self.inputs = product.irreps_in1
        self.orders = product.irreps_in2
        self.paths = [(path.i_in1, path.i_in2) for path in product.instructions]
        for number, path in enumerate(product.instructions):
            orders = (
                self.inputs[path.i_in1],
                self.orders[path.i_in2],
                product.irreps_out[path.i_out],
            )
            coupling = path.path_weight * wigner_3j(*(each.ir.l for each in orders)).permute(
                2, 1, 0
            )
            self.register_buffer(f"coupling{number}", coupling.flatten(1), persistent=False)

    def forward(self, data: dict[str, Tensor]) -> dict[str, Tensor]:
        centres, others = data["edge_index"]
        atoms = len(data["x"])
        inputs = [
            data["x"][:, part].view(atoms, channels, -1).mT.contiguous().index_select(0, others)
            for part, (channels, _) in zip(self.inputs.slices(), self.inputs, strict=True)
        ]
        widths = [order.dim for order in self.orders]
        harmonics = data["edge_attr"].unflatten(0, (-1, BUNDLE)).mT
        harmonics = [part.contiguous() for part in harmonics.split(widths, 1)]
        *hidden, last = self.weight_nn
        radial = nn.Sequential(*hidden)(data["edge_embedding"])
        weights = last.weight / (last.h_in * last.var_in / last.var_out) ** 0.5 / self.denominator
        weights = weights.split([self.inputs[i].mul for i, _ in self.paths], 1)
        outputs = []
        for (i, j), own, coupling in zip(
            self.paths, weights, self.buffers(recurse=False), strict=True
        ):
            messages = inputs[i] * (radial @ own)[:, None]
            bundles = harmonics[j] @ messages.flatten(1).unflatten(0, (-1, BUNDLE))
            moments = segment_sum(bundles, centres[::BUNDLE], atoms).view(atoms, -1, own.shape[1])
            outputs.append((moments.mT @ coupling.T).flatten(1))
        data["x"] = torch.cat(outputs, 1)
        return data


def _bundled(structure: Structure, cutoff: float) -> Edges:
    """Edges by centre. Bundles are filled up with edges at the cutoff, which count for nothing."""
    edges = Edges(*pairs_within(structure, cutoff)[:3])
    counts = np.bincount(edges.centres, minlength=len(structure))
    shortfalls = np.where(counts > 0, -counts % BUNDLE, BUNDLE)  # up to a whole number of bundles
    atoms = np.repeat(np.arange(len(structure)), shortfalls)
    filling = Edges(atoms, atoms, np.tile([0, 0, cutoff], (len(atoms), 1)))
    return Edges.by_centre(edges, filling)


def _without_generated(_: Any, state: dict[str, Any], *__: Any) -> None:
    """e3nn's generated code names its constants anew in each copy."""
    for name in [name for name in state if "._compiled_" in name]:
        del state[name]


class SevenNet(Network):
    """SevenNet-0 with its published weights. Its forces are the energy's derivatives."""

    heaviest = 94
    uses_gradients = True

    def __init__(self) -> None:
        super().__init__()
        with missing_extra("sevennet"):
            from sevenn.util import load_checkpoint
        self.model: Any = load_checkpoint("7net-0").build_model()
        self.model.set_is_batch_data(True)
        for name, layer in list(self.model.named_children()):
            if name.endswith("_convolution"):
                setattr(self.model, name, Convolution(layer))
        self.model.register_state_dict_post_hook(_without_generated)  # type: ignore[no-untyped-call]
        self.elements = [SYMBOLS[z] for z in self.model.type_map or ()]

    def forward(self, structures: Sequence[Structure]) -> Output:
        edges = [_bundled(each, self.model.cutoff) for each in structures]
        graph = Graph.of([each.numbers for each in structures], edges, self)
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
            return [parameter for name, parameter in named if name.startswith(prefixes)]

        blocks = [starting(f"{n}_") for n in range(10)]
        elements = starting("onehot_to_feature_x", "rescale_atomic_energy")
        return Parts(elements, starting("edge_embedding"), [block for block in blocks if block])
