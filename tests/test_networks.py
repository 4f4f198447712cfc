import copy

import torch

from imitant.training.networks import Adam, network


def test_adam_takes_the_steps_of_pytorchs_own_and_leaves_unused_weights_alone():
    ours, unused, inputs = network(3, [8], 2, "tanh"), torch.ones(2, requires_grad=True), torch.randn(16, 3)
    theirs = copy.deepcopy(ours)
    adam = Adam([unused, *ours.parameters()], 0.1, (0.5, 0.9))
    reference = torch.optim.AdamW(theirs.parameters(), 0.01, (0.5, 0.9), weight_decay=0.1, fused=True)
    for _ in range(5):
        adam.descend(ours(inputs).square().mean(), 0.01)
        reference.zero_grad()
        theirs(inputs).square().mean().backward()
        reference.step()
    assert all(map(torch.equal, ours.parameters(), theirs.parameters(), strict=True))
    assert unused.tolist() == [1, 1]
