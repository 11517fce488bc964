import torch
from torch_geometric.utils import softmax

from catloop.agents.neural.layers import segment_softmax


def test_segment_softmax_equals_pytorch_geometrics_even_for_huge_scores():
    generator = torch.Generator().manual_seed(0)
    segments = torch.tensor([3, 0, 3, 3, 1, 0])  # none is in segment 2
    offsets = torch.tensor([-5e3, 5e3, 0, 0])[segments, None]
    scores = (torch.randn(6, 2, generator=generator) + offsets).requires_grad_()
    ours = segment_softmax(scores, segments, 4)
    theirs = softmax(scores, segments, num_nodes=4)
    assert torch.allclose(ours, theirs)
    gradients = [torch.autograd.grad(each.square().sum(), scores)[0] for each in (ours, theirs)]
    assert torch.allclose(*gradients, atol=1e-6)
