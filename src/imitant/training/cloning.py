"""Fitting an actor to the expert's actions, and measuring how well a policy agrees with them."""

import copy
from typing import Self

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from imitant.core.encodings import ColumnEncoding, Encoding, ScaledEncoding
from imitant.core.interface import Interface
from imitant.core.trajectories import Trajectories
from imitant.policies.features import Features
from imitant.training.networks import Adam, inputs_of


class Pairs:
    """Observations and encoded actions, as the tensors that networks take."""

    def __init__(self, steps: Trajectories, features: Features, device: torch.device) -> None:
        self.encoding = steps.interface.encoding
        inputs = inputs_of(features, steps.observations, steps.timestamps)
        arrays = inputs, self.encoding.encode(steps.interface.legal(steps.actions))
        self.inputs, self.actions = (torch.as_tensor(array, device=device) for array in arrays)

    def replaced(self, inputs: np.ndarray, actions: np.ndarray) -> Self:
        """Other pairs of the same kind, from rows that are already encoded."""
        other = copy.copy(self)
        other.inputs, other.actions = (torch.as_tensor(array, device=self.inputs.device) for array in (inputs, actions))
        return other

    def draw(self, size: int) -> tuple[torch.Tensor, torch.Tensor]:
        rows = torch.randint(len(self.actions), (size,), device=self.actions.device)
        return self.inputs.index_select(0, rows), self.actions.index_select(0, rows)

    def spread(self, size: int = 4096) -> tuple[torch.Tensor, torch.Tensor]:
        """An even sample that uses no random numbers, for diagnostics."""
        stride = len(self.actions) // size + 1
        return self.inputs[::stride], self.actions[::stride]


def action_loss(outputs: torch.Tensor, actions: torch.Tensor, encoding: Encoding) -> torch.Tensor:
    """Cross-entropy, or for continuous actions a loss that follows the commoner of two modes."""
    if isinstance(encoding, ColumnEncoding):
        heads = zip(outputs.split(encoding.sizes.tolist(), dim=1), actions.T, strict=True)
        return torch.stack([functional.cross_entropy(logits, column) for logits, column in heads]).mean()
    if not isinstance(encoding, ScaledEncoding):
        return functional.cross_entropy(outputs, actions)
    # An action at its bound is matched by any output beyond it, since actions are clipped.
    beyond = (actions.abs() == 1) & (outputs * actions > 1)
    return functional.smooth_l1_loss(torch.where(beyond, actions, outputs), actions, beta=0.05)


class Cloning:
    def __init__(self, actor: nn.Module, pairs: Pairs, batch_size: int, weight_decay: float = 0.0) -> None:
        self.actor, self.pairs, self.batch_size = actor, pairs, batch_size
        self.optimiser = Adam(actor.parameters(), weight_decay, betas=(0.9, 0.99))

    def step(self, rate: float, sparsity: float = 0.0) -> None:
        """`sparsity` weighs a Laplace prior on the weights against the whole data set."""
        inputs, actions = self.pairs.draw(self.batch_size)
        loss = action_loss(self.actor(inputs), actions, self.pairs.encoding)
        if sparsity:
            size = torch.stack([weight.abs().sum() for weight in self.actor.parameters() if weight.ndim > 1]).sum()
            loss = loss + sparsity * size / self.pairs.actions.numel()
        self.optimiser.descend(loss, rate)


@torch.no_grad()
def fit_metrics(actor: nn.Module, pairs: Pairs, interface: Interface) -> tuple[float, float]:
    """The loss, and the share of actions matched."""
    inputs, actions = pairs.spread()
    outputs, encoding = actor(inputs), pairs.encoding
    chosen = interface.legal(encoding.decode(encoding.best(outputs.numpy(force=True))))
    matched = interface.agree(chosen, interface.legal(encoding.decode(actions.numpy(force=True))))
    return action_loss(outputs, actions, encoding).item(), float(np.mean(matched))
