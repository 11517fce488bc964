"""The full-size EquiformerV2 beside fairchem-core 1.10's, with the same weights, in one run.

    pip install --no-deps --target PEER fairchem-core==1.10.0
    python -m benchmarks.equiformer PEER

That release pins an old PyTorch, so it is unpacked alone and given stand-ins for its two compiled
dependencies.
"""

import json
import sys
import time
import types
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from torch_geometric.data import Batch, Data
from torch_geometric.utils import scatter

from benchmarks.common import DATA, header, row
from catloop.agents.potentials.potential import Potential
from catloop.agents.potentials.schemes import SCHEMES, freeze
from catloop.dft.runs import read_frames


def peer_model(folder, config):
    for name in ("fairchem", "fairchem.core", "fairchem.core.models"):  # without their imports
        sys.modules[name] = types.ModuleType(name)
        sys.modules[name].__path__ = [str(Path(folder, *name.split(".")))]
    sys.modules["fairchem"].core = sys.modules["fairchem.core"]
    stand_in = sys.modules["torch_scatter"] = types.ModuleType("torch_scatter")
    stand_in.scatter = scatter
    stand_in.segment_coo = lambda x, index, dim_size: scatter(x, index, 0, int(dim_size))
    stand_in.segment_csr = lambda x, ends: torch.cat([x.new_zeros(1), x.cumsum(0)])[ends].diff()
    from fairchem.core.models.equiformer_v2.equiformer_v2_deprecated import EquiformerV2

    return EquiformerV2(**config | {"alpha_drop": 0.0, "drop_path_rate": 0.0})


def fastest(work):
    times = []
    for _ in range(3):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)


def main(folder):
    config = json.loads((DATA / "potentials/equiformer_v2_31m_keys.json").read_text())["config"]
    peer = peer_model(folder, config).eval()
    with TemporaryDirectory() as scratch:
        saved = {
            "state_dict": peer.state_dict(),
            "config": {"model": config | {"name": "equiformer_v2"}},
        }
        torch.save(saved, path := Path(scratch, "model.pt"))
        ours = Potential.load(path, "cpu").network
    freeze(ours, SCHEMES["L7"])
    learning = {name for name, x in ours.named_parameters() if x.requires_grad}
    for name, parameter in peer.named_parameters():
        parameter.requires_grad_(name in learning)
    slab = read_frames(DATA / "formate_on_cu/formate_cu110.extxyz.gz")[0].structure
    data = Data(
        pos=torch.tensor(slab.positions).float(),
        atomic_numbers=torch.tensor(slab.numbers),
        cell=torch.tensor(slab.cell[None]).float(),
        natoms=torch.tensor([len(slab)]),
        pbc=torch.tensor(slab.periodic[None]),
    )

    def theirs():
        return tuple(peer(Batch.from_data_list([data])).values())

    def own(charge=0):
        return ours([slab.changed(charge=charge)])

    def step(forward):
        energy, forces = forward()
        (4 * energy.abs().mean() + 100 * forces.norm(dim=1).mean()).backward()

    header(f"{len(slab)} atoms", "fairchem, s", "Ours, s", "Ratio")
    with torch.no_grad():
        difference = np.abs(theirs()[1] - own()[1]).max() / own()[1].abs().max()
        times = {"Forward pass": (fastest(theirs), fastest(own))}
    times["L7 training step"] = (fastest(lambda: step(theirs)), fastest(lambda: step(own)))
    for name, (a, b) in times.items():
        row(name, f"{a:.2f}", f"{b:.2f}", f"{a / b:.1f}")
    print(
        "With the proton, whose embeddings learn in every block: "
        f"{fastest(lambda: step(lambda: own(-1))):.2f} s"
    )
    print(f"Largest difference in force, relative: {difference:.0e}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(sys.argv[1])
