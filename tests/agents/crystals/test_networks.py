import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import ortho_group

from benchmarks.stock_networks import Stock
from catloop.agents.crystals.batches import graphs_of
from catloop.agents.crystals.predictor import NETWORKS, Card, Predictor
from catloop.atomistic.conversion import from_atoms, to_atoms
from catloop.atomistic.files import read_structures
from catloop.atomistic.structure import Structure
from tests.structures import alloys, molecule
from tests.support import shared

CPU = torch.device("cpu")


def untrained(name):
    return Predictor.new(Card("y", name, 0, 1, [], shape={"width": 16, "depth": 2}))


@pytest.mark.parametrize("name", ["cgcnn", "gcn", "megnet", "schnet"])
def test_each_equals_its_twin_of_stock_layers(name):
    ours, graphs = untrained(name).network, graphs_of([*alloys(3), molecule()], CPU)
    stock = Stock(ours)
    results = [network.pooled(graphs) for network in (ours, stock)]
    assert torch.allclose(*results, atol=2e-4)
    for result in results:
        (result * torch.arange(16)).sum().backward()
    assert torch.allclose(ours.element.weight.grad, stock.element.weight.grad, atol=2e-3, rtol=1e-3)


@pytest.mark.parametrize("name", NETWORKS)
@settings(max_examples=5)
@given(seed=st.integers(0, 1000))
def test_turning_shifting_reordering_and_repeating_change_nothing(name, seed):
    [crystal], rng = alloys(1, seed), np.random.default_rng(seed)
    copies = [
        crystal.turned(ortho_group.rvs(3, random_state=seed)),
        crystal.changed(positions=crystal.positions + rng.normal(0, 9, 3)).part(rng.permutation(4)),
        from_atoms(to_atoms(crystal).repeat((2, 1, 3))),
    ]
    first, *others = untrained(name).pooled([crystal, *copies])
    assert np.allclose(others, first, atol=1e-3)


@pytest.mark.parametrize("name", NETWORKS)
def test_an_atom_with_no_neighbours_has_a_value(name):
    assert np.isfinite(untrained(name).predict([Structure.of([26], [0, 0, 0])])).all()


def test_folding_a_mof_takes_fewer_atoms_and_keeps_its_value():
    mofs, network = (
        read_structures(shared("qmof/example_cifs")).structures,
        Predictor.load(device="cpu").network,
    )
    whole, folded = graphs_of(mofs, CPU), graphs_of(mofs, CPU, np.random.default_rng(0))
    assert len(folded.numbers) < len(whole.numbers) / 2
    with torch.no_grad():
        values = [network.output(network.summary(network.pooled(x))) for x in (whole, folded)]
    assert torch.allclose(*values, atol=0.15)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_cuda_agrees_with_the_cpu():
    found = [Predictor.load(device=device).predict(alloys(5)) for device in ("cpu", "cuda")]
    assert np.allclose(*found, atol=1e-3)
