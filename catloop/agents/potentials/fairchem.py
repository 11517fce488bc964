"""fairchem-core's UMA and eSEN, which take the charge as an input.

fairchem's own loader unpickles, and builds whatever a file names. Here every object in the file is
read as inert data, and only fairchem's own models are built.
"""

import copy
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from catloop.agents.neural.devices import device_of
from catloop.agents.neural.weights import load_strictly
from catloop.agents.potentials.network import Network, Output, Parts
from catloop.agents.potentials.potential import Card, Potential
from catloop.atomistic.neighbours import pairs_within
from catloop.atomistic.structure import SYMBOLS, Structure
from catloop.errors import DataError, SpecError, missing_extra

_OWN_MODEL = re.compile(r"\w+|fairchem\.core\.models\.[\w.]+")
_NAMING_KEYS = ("model", "module", "head_cls", "_target_")
_PASSED_ON = ("backbone", "heads", "pass_through_head_outputs", "model_id")


class Fairchem(Network):
    uses_gradients = True

    def __init__(self, config: dict[str, Any], dataset: str, outputs: dict[str, str]) -> None:
        super().__init__()
        with missing_extra("fairchem"):
            from fairchem.core.models.base import HydraModel
        if foreign := [x for x in _names_in(config) if not _OWN_MODEL.fullmatch(x)]:
            raise SpecError(f"The checkpoint asks for {foreign[0]}, which is not a fairchem model.")
        given = copy.deepcopy({key: config[key] for key in _PASSED_ON if key in config})
        given["backbone"] |= {"otf_graph": False, "activation_checkpointing": False}
        self.model, self.dataset, self.outputs = HydraModel(**given), dataset, outputs
        self.heaviest = self.model.backbone.max_num_elements - 1

    def _data(self, structure: Structure) -> Any:
        from fairchem.core.datasets.atomic_data import AtomicData

        pairs, count = pairs_within(structure, self.model.backbone.cutoff), len(structure)
        unpaired = int(structure.numbers.sum() - structure.charge) % 2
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
            [x.weight for x in tables],
            list(backbone.edge_degree_embedding.parameters()),
            [list(block.parameters()) for block in backbone.blocks],
            [*backbone.charge_embedding.parameters(), *backbone.mix_csd.parameters()],
        )


def _names_in(config: Any) -> Iterator[str]:
    for key, value in config.items() if isinstance(config, dict) else ():
        yield from [value] if key in _NAMING_KEYS and isinstance(value, str) else _names_in(value)


class _Inert:
    """Stands in for every class that the file names."""

    def __init__(self, *arguments: Any) -> None:
        pass


def _plain(value: Any) -> Any:
    """The dictionaries, lists and numbers that OmegaConf's objects hold."""
    if isinstance(value, _Inert):
        return _plain(vars(value).get("_content", vars(value).get("_val")))
    if isinstance(value, dict):
        return {key: _plain(x) for key, x in value.items()}
    return list(map(_plain, value)) if isinstance(value, list | tuple) else value


def load_fairchem(path: Path, dataset: str = "") -> Potential:
    """Of a UMA's several tasks, by default that for catalysis."""
    named = torch.serialization.get_unsafe_globals_in_checkpoint(path)
    with torch.serialization.safe_globals([(_Inert, name) for name in named]):
        saved = _plain(vars(torch.load(path, "cpu", weights_only=True)))
    known = sorted({x for task in saved["tasks_config"] for x in task["datasets"]})
    dataset = dataset or ("oc20" if "oc20" in known else known[0])
    if dataset not in known:
        raise DataError(path.name, f'has no task "{dataset}", but {", ".join(known)}.')
    tasks = {x["property"]: x for x in saved["tasks_config"] if dataset in x["datasets"]}
    energy, forces = tasks["energy"], tasks["forces"]
    references = (energy.get("element_references") or {}).get("element_references", [])
    references = references["_args_"][0] if isinstance(references, dict) else references
    outputs = {"energy": energy["name"], "forces": forces["name"]}
    card = Card(
        "fairchem",
        {"config": saved["model_config"], "dataset": dataset, "outputs": outputs},
        energy_shift=float(energy["normalizer"]["mean"]),
        energy_scale=float(energy["normalizer"]["rmsd"]),
        force_scale=float(forces["normalizer"]["rmsd"]),
        offsets={x: float(value) for x, value in zip(SYMBOLS, references, strict=False)},
        knows_charge=dataset == "omol",
    )
    potential = Potential.new(card)
    averaged = saved["ema_state_dict"] or saved["model_state_dict"]
    tensors = {
        re.sub(r"^(module\.)*", "model.", k): x for k, x in averaged.items() if k != "n_averaged"
    }
    load_strictly(potential.network, tensors, path.name)
    return potential
