"""The four classic networks from PyTorch Geometric's stock layers, with our weights."""

import copy
import math

import torch
from torch import nn
from torch_geometric.nn import CGConv, GCNConv, MetaLayer, global_mean_pool
from torch_geometric.nn.models.schnet import GaussianSmearing, InteractionBlock
from torch_geometric.utils import scatter

from catloop.agents.crystals.batches import CUTOFF
from catloop.agents.crystals.classic import CGCNN, GAUSSIANS, GCN, MEGNet, SchNet


def _copied(pairs):
    for stock, own in pairs:
        stock.load_state_dict(own.state_dict())


class EdgeModel(nn.Module):
    def __init__(self, own):
        super().__init__()
        width = own.edge.out_features
        self.net = nn.Sequential(nn.Linear(4 * width, width), nn.ReLU(), own.edge_out)
        self.net[0].weight.data = torch.cat([own.edge.weight, own.edge_state.weight], dim=1).data
        self.net[0].bias = own.edge.bias

    def forward(self, source, target, edges, state, batch):
        return self.net(torch.cat([target, source, edges, state[batch]], dim=1))


class AtomModel(nn.Module):
    def __init__(self, net):
        super().__init__()
        self.net = net

    def forward(self, atoms, index, edges, state, batch):
        around = scatter(edges, index[1], 0, len(atoms), "mean")
        return self.net(torch.cat([atoms, around, state[batch]], dim=1))


class StateModel(AtomModel):
    def forward(self, atoms, index, edges, state, batch):
        around = scatter(edges, index[1], 0, len(atoms), "mean")
        means = [global_mean_pool(x, batch) for x in (around, atoms)]
        return self.net(torch.cat([*means, state], dim=1))


def _stock_block(kind, own, width):
    if kind is CGCNN:
        block = CGConv(width, GAUSSIANS, aggr="mean")
        _copied([(block.lin_f, own.gate), (block.lin_s, own.value)])
    elif kind is GCN:
        block = GCNConv(width, width, add_self_loops=False)
        block.lin.weight, block.bias = own.map.weight, own.map.bias
    elif kind is SchNet:
        block = InteractionBlock(width, GAUSSIANS, width, CUTOFF)
        _copied([(block.mlp, own.filter), (block.conv.lin1, own.before)])
        _copied([(block.conv.lin2, own.after[0]), (block.lin, own.after[2])])
    else:
        block = MetaLayer()  # its constructor would draw new weights
        block.edge_model = EdgeModel(own)
        block.node_model, block.global_model = AtomModel(own.atom), StateModel(own.state)
    return block


class Stock(nn.Module):
    def __init__(self, ours):
        super().__init__()
        self.kind, own = type(ours), copy.deepcopy(ours)
        width = own.output.in_features
        self.blocks = nn.ModuleList(_stock_block(self.kind, x, width) for x in own.blocks)
        self.element, self.norms, self.summary, self.output = (
            own.element,
            own.norms,
            own.summary,
            own.output,
        )
        self.edge = own.edge if self.kind is MEGNet else nn.Identity()
        self.smearing = GaussianSmearing(0, CUTOFF, GAUSSIANS)

    def pooled(self, graphs):
        centres, places = graphs.real.nonzero(as_tuple=True)
        index = torch.stack([graphs.others[centres, places], centres])
        distances = graphs.vectors[centres, places].norm(dim=1)
        atoms = self.element(graphs.numbers)
        state = atoms.new_zeros(graphs.size, atoms.shape[1])
        if self.kind is GCN:  # GCNConv would take an edge to an atom's own image for its self-loop
            index = torch.cat([index, torch.arange(len(atoms)).expand(2, -1)], dim=1)
            edges = torch.cat([1 - distances / CUTOFF, torch.ones(len(atoms))])
        else:  # with the same floor as ours, since subnormal numbers would slow it unfairly
            edges = self.edge(self.smearing(distances).clamp(min=math.exp(-30)))
        for block, norm in zip(self.blocks, self.norms, strict=True):
            if self.kind is MEGNet:
                changes = block(atoms, index, edges, state, graphs.owner)
                atoms, edges, state = (
                    a + b for a, b in zip((atoms, edges, state), changes, strict=True)
                )
            elif self.kind is SchNet:
                atoms = atoms + block(atoms, index, distances, edges)
            else:
                atoms = block(atoms, index, edges)
            atoms = norm(atoms.relu() if self.kind is GCN else atoms)
        return global_mean_pool(atoms, graphs.owner) + state
