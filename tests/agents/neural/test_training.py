from dataclasses import replace

import pytest
import torch
from torch import nn

from catloop.agents.neural.devices import seeded
from catloop.agents.neural.layers import dense
from catloop.agents.neural.training import Schedule, Trainer
from catloop.agents.neural.weights import read_weights, write_weights
from catloop.errors import DataError, StateError

SCHEDULE = Schedule(6, 8, 1e-2, device="cpu")
INPUTS = torch.linspace(-1, 1, 640).view(40, 16).sin()


def trained(schedule, stop_at=None, **run):
    with seeded(0):
        network = nn.Sequential(nn.Linear(16, 16), nn.Tanh(), nn.Linear(16, 1))
    calls = []

    def loss(rows, rng):
        calls.append(rows)
        if len(calls) == stop_at:
            raise KeyboardInterrupt
        return (network(INPUTS[rows])[:, 0] - INPUTS[rows, 0] - 0.01 * rng.normal()).square().mean()

    return network, Trainer(network, 40, schedule).run(loss, **run)


@pytest.mark.parametrize("optimizer", ["adamw", "muon"])
def test_an_interrupted_run_resumes_to_the_same_weights(tmp_path, optimizer):
    schedule, checkpoint = replace(SCHEDULE, optimizer=optimizer), tmp_path / "checkpoint"
    with pytest.raises(KeyboardInterrupt):
        trained(schedule, 18, checkpoint=checkpoint)
    (resumed, curve), (whole, _) = trained(schedule, 17, checkpoint=checkpoint), trained(schedule)
    assert torch.equal(resumed(INPUTS), whole(INPUTS)) and curve.losses[-1] < curve.losses[0] / 3
    with pytest.raises(StateError, match="other data or settings"):
        trained(schedule, checkpoint=checkpoint, data="other")


def test_training_stops_early_and_keeps_the_best_epoch():
    schedule = replace(SCHEDULE, patience=2)
    stopped, curve = trained(schedule, score=iter([3, 1, 2, 2, 0, 0]).__next__)
    later, _ = trained(SCHEDULE, score=iter([3, 1, 2, 2, 4, 4]).__next__)
    assert len(curve.losses) == 4 and torch.equal(stopped(INPUTS), later(INPUTS))
    assert not torch.equal(stopped(INPUTS), trained(SCHEDULE)[0](INPUTS))


def test_dense_is_linear_with_the_same_gradients():
    shapes = [(200, 130), (70, 130), (70,)]
    rows, weight, bias = (torch.randn(shape, requires_grad=True) for shape in shapes)
    found = [
        (
            out := layer(rows[:, 10:], weight[:, :120], bias),
            *torch.autograd.grad(out.sin().sum(), [rows, weight, bias]),
        )
        for layer in (dense, nn.functional.linear)
    ]
    assert all(torch.allclose(a, b, atol=2e-3) for a, b in zip(*found, strict=True))


def test_weights_of_another_kind_or_a_newer_format_are_refused(tmp_path):
    write_weights(tmp_path / "w", {"x": INPUTS}, {"kind": "potential", "format": 99})
    for kind, cause in (
        ("potential", "newer catloop"),
        ("crystal model", "is not a crystal model"),
    ):
        with pytest.raises(DataError, match=cause):
            read_weights(tmp_path / "w", kind)
