"""fairchem-core's UMA and eSEN, which take the charge as an input."""

import copy
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch

from catloop.agents.neural.devices import device_of
from catloop.agents.potentials.network import Network, Output, Parts
from catloop.atomistic.neighbours import pairs_within
from catloop.atomistic.structure import Structure
from catloop.errors import SpecError, missing_extra

_OWN_MODEL = re.compile(r"\w+|fairchem\.core\.models\.[\w.]+")
_NAMING_KEYS = ("model", "module", "head_cls", "_target_")
_PASSED_ON = ("backbone", "heads", "pass_through_head_outputs", "model_id")


class Fairchem(Network):
    """A fairchem 2 model, built from the `config` of its checkpoint.

    `dataset` is the task that it predicts for, and `outputs` names its energy and force heads.
    """

    uses_gradients = True

    def __init__(self, config: dict[str, Any], dataset: str, outputs: dict[str, str]) -> None:
        super().__init__()
        with missing_extra("fairchem"):
            from fairchem.core.models.base import HydraModel
        if foreign := [name for name in _names_in(config) if not _OWN_MODEL.fullmatch(name)]:
            raise SpecError(f"The checkpoint asks for {foreign[0]}, which is not a fairchem model.")
        given = copy.deepcopy({key: config[key] for key in _PASSED_ON if key in config})
        given["backbone"] |= {"otf_graph": False, "activation_checkpointing": False}
        self.model = HydraModel(**given)
        self.dataset = dataset
        self.outputs = outputs
        self.heaviest = self.model.backbone.max_num_elements - 1

    def _data(self, structure: Structure) -> Any:
        from fairchem.core.datasets.atomic_data import AtomicData

        pairs = pairs_within(structure, self.model.backbone.cutoff)
        count = len(structure)
        unpaired = int(structure.numbers.sum() - structure.charge) % 2
        # A missing lattice vector becomes a unit vector, since fairchem needs three.
        cell = structure.cell + np.diag(~structure.cell.any(axis=1))
        return AtomicData(
            pos=torch.tensor(structure.positions, dtype=torch.float32),
            atomic_numbers=torch.tensor(structure.numbers),
            cell=torch.tensor(cell[None], dtype=torch.float32),
            pbc=torch.tensor(structure.periodic[None]),
            natoms=torch.tensor([count]),
            edge_index=torch.tensor(np.array([pairs.others, pairs.centres])),
            cell_offsets=torch.tensor(pairs.shifts, dtype=torch.float32),
            nedges=torch.tensor([len(pairs.centres)]),
            charge=torch.tensor([structure.charge]),
            spin=torch.tensor([unpaired + 1 if self.dataset == "omol" else 0]),
            fixed=torch.zeros(count, dtype=torch.long),
            tags=torch.zeros(count, dtype=torch.long),
            dataset=self.dataset,
        )

    def forward(self, structures: Sequence[Structure]) -> Output:
        from fairchem.core.datasets.atomic_data import atomicdata_list_to_batch

        batch = atomicdata_list_to_batch(list(map(self._data, structures)))
        found = self.model(batch.to(device_of(self)))
        energies, forces = (found[self.outputs[name]][name] for name in ("energy", "forces"))
        return Output(energies.view(-1), forces)

    def parts(self) -> Parts:
        backbone = self.model.backbone
        tables = (backbone.sphere_embedding, backbone.source_embedding, backbone.target_embedding)
        return Parts(
            [table.weight for table in tables],
            list(backbone.edge_degree_embedding.parameters()),
            [list(block.parameters()) for block in backbone.blocks],
            [*backbone.charge_embedding.parameters(), *backbone.mix_csd.parameters()],
        )


def _names_in(config: Any) -> Iterator[str]:
    """Every class or module that a config names, at any depth."""
    if not isinstance(config, dict):
        return
    for key, value in config.items():
        if key in _NAMING_KEYS and isinstance(value, str):
            yield value
        else:
            yield from _names_in(value)
