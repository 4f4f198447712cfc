"""The PyTorch side of feed-forward networks, and their export to NumPy."""

import copy
from collections.abc import Iterable, Sequence
from itertools import compress, pairwise
from typing import Literal

import numpy as np
import torch
from pydantic import PositiveFloat, PositiveInt
from torch import nn
from torch.optim.adamw import adamw

from imitant.policies.features import Features, IndexFeatures
from imitant.policies.network import NetworkPolicy
from imitant.training.trainer import MethodSettings, require_gpu

ACTIVATIONS = {"tanh": nn.Tanh, "relu": nn.ReLU}
_WITHOUT_WEIGHTS = (*ACTIVATIONS.values(), nn.Flatten, nn.Sequential)


class NetworkSettings(MethodSettings):
    net_arch: list[PositiveInt] = [64, 64]
    """The widths of the policy's hidden layers. Without any, discrete observations get a table."""
    activation: Literal["tanh", "relu"] = "tanh"
    """The hidden layers' activation."""
    learning_rate: PositiveFloat = 1e-3
    """The policy's learning rate."""


def start_torch(settings: MethodSettings, seed: int, worth_a_gpu: bool = False) -> torch.device:
    """Seed PyTorch, and give the device to train on."""
    if settings.device == "cuda":
        require_gpu()
    torch.set_num_threads(settings.threads)
    torch.manual_seed(seed)
    torch.distributions.Distribution.set_default_validate_args(False)
    torch.backends.cudnn.deterministic = True
    gpu = settings.device == "cuda" or (settings.device == "auto" and worth_a_gpu and torch.cuda.is_available())
    return torch.device("cuda" if gpu else "cpu")


class Lookup(nn.Embedding):
    """A linear layer on one-hot inputs that takes their index, in a column, instead."""

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return self.weight.index_select(0, input[:, 0].long())


def network(
    inputs: Features | int, hidden: Sequence[int], outputs: int, activation: str, output_gain: float = 1.0
) -> nn.Sequential:
    """A perceptron with the orthogonal initialisation that on-policy methods favour."""
    sizes = [inputs if isinstance(inputs, int) else inputs.size, *hidden, outputs]
    layers: list[nn.Module] = []
    for index, (fan_in, fan_out) in enumerate(pairwise(sizes)):
        last = index == len(hidden)
        layer: nn.Linear | Lookup
        if index == 0 and isinstance(inputs, IndexFeatures):
            layer = Lookup(fan_in, fan_out)
            nn.init.normal_(layer.weight, std=0.0 if last else 0.5)
        else:
            layer = nn.Linear(fan_in, fan_out)
            nn.init.orthogonal_(layer.weight, output_gain if last else 2**0.5)
            nn.init.zeros_(layer.bias)
        layers += [layer] if last else [layer, ACTIVATIONS[activation]()]
    return nn.Sequential(*layers)


def inputs_of(features: Features, observations: np.ndarray, time: np.ndarray | None = None) -> np.ndarray:
    """The rows that a network from `network` takes."""
    return features(observations, time=time).reshape(len(observations), -1).astype(np.float32, copy=False)


def dense(features: Features, inputs: np.ndarray) -> np.ndarray:
    """The same rows for a network without a `Lookup`: numbered observations become one-hot."""
    return np.asarray(inputs == np.arange(features.size), np.float32) if isinstance(features, IndexFeatures) else inputs


def export(*modules: nn.Module) -> list[tuple[np.ndarray, np.ndarray]]:
    """The weights and biases of the modules' layers, in order, as `NetworkPolicy` takes them."""
    layers = []
    for layer in (layer for module in modules for layer in module.modules()):
        if isinstance(layer, nn.Linear):
            layers.append((layer.weight.numpy(force=True).T, layer.bias.numpy(force=True)))
        elif isinstance(layer, Lookup):
            layers.append((layer.weight.numpy(force=True), np.zeros(layer.embedding_dim)))
        elif not (isinstance(layer, _WITHOUT_WEIGHTS) or any(layer.children())):
            raise TypeError(f"A policy file cannot hold a {type(layer).__name__} layer.")
    return layers


class WeightAverage:
    """The running mean of some versions of one policy."""

    def __init__(self) -> None:
        self.policy: NetworkPolicy | None = None
        self.count = 0

    def add(self, latest: NetworkPolicy) -> None:
        self.count += 1
        mean = copy.copy(latest)
        mean.layers = [
            (weight + (new_weight - weight) / self.count, bias + (new_bias - bias) / self.count)
            for (weight, bias), (new_weight, new_bias) in zip(
                (self.policy or latest).layers, latest.layers, strict=True
            )
        ]
        self.policy = mean


class Adam:
    """PyTorch's fused AdamW, without its `Optimizer` class, which takes a second to import the compiler.

    It has as much of that class's interface as Stable-Baselines3 uses.
    """

    def __init__(
        self,
        weights: Iterable[torch.Tensor],
        decay: float = 0.0,
        betas: tuple[float, float] = (0.9, 0.999),
        lr: float = 0.0,
        eps: float = 1e-8,
    ) -> None:
        self.weights, self.decay, self.betas, self.eps = list(weights), decay, betas, eps
        self.param_groups = [{"lr": lr}]
        self.means = [torch.zeros_like(weight) for weight in self.weights]
        self.squares = [torch.zeros_like(weight) for weight in self.weights]
        self.steps = [torch.zeros((), device=weight.device) for weight in self.weights]

    def descend(self, loss: torch.Tensor, rate: float) -> None:
        """Take one step down the gradient of `loss`."""
        self.param_groups[0]["lr"] = rate
        self.zero_grad()
        loss.backward()
        self.step()

    def zero_grad(self) -> None:
        for weight in self.weights:
            weight.grad = None

    def step(self) -> None:
        used = [weight.grad is not None for weight in self.weights]
        weights, means, squares, steps = (
            list(compress(tensors, used)) for tensors in (self.weights, self.means, self.squares, self.steps)
        )
        gradients = [weight.grad for weight in weights if weight.grad is not None]
        with torch.no_grad():
            adamw(
                weights, gradients, means, squares, [], steps, fused=True, amsgrad=False, maximize=False,
                beta1=self.betas[0], beta2=self.betas[1], weight_decay=self.decay, eps=self.eps,
                lr=self.param_groups[0]["lr"],
            )  # fmt: skip


def classification_loss(logits: torch.Tensor, label: float) -> torch.Tensor:
    """Binary cross-entropy against a label that is 1 for real data and 0 for generated, or in between."""
    return (nn.functional.softplus(logits) - label * logits).mean()
