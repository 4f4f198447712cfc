"""GAIL's discriminator: a logit that is positive where a step looks more like the expert's than the policy's."""

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch.nn import functional

from imitant.core.encodings import ColumnEncoding
from imitant.core.interface import Interface
from imitant.core.settings import Fraction, Settings
from imitant.policies.features import Features, IndexFeatures
from imitant.training.cloning import Pairs
from imitant.training.networks import Adam, classification_loss, network

PIECE = 1024


class DiscriminatorSettings(Settings):
    discriminator_arch: list[PositiveInt] = [64, 64]
    """The widths of its hidden ReLU layers. Without any, discrete observations get a table."""
    discriminator_learning_rate: PositiveFloat = 3e-3
    """Its learning rate, which falls to a tenth."""
    discriminator_updates: PositiveInt = 8
    """Its gradient steps in each round."""
    discriminator_batch_size: PositiveInt = 256
    """Expert steps, and as many of the policy's, in each."""
    label_noise: float = Field(0.05, ge=0, lt=0.5)
    """The chance of a flipped label, applied in expectation. It bounds the reward."""
    gradient_penalty: NonNegativeFloat = 0.0
    """The weight of a penalty on the logit's slope, for continuous observations and actions."""
    free_tilt: Fraction = 0.0
    """The share of that penalty which the mean slope is spared. A steep plane cannot learn steps by heart, and it
    holds the policy to the expert's mean readings, such as its speed."""
    interpolate: bool = False
    """Take that slope at random points between the expert's steps and the policy's, not at the steps themselves."""
    weight_decay: NonNegativeFloat = 0.0
    """Its weight decay."""


class Discriminator:
    def __init__(
        self, settings: DiscriminatorSettings, interface: Interface, features: Features, device: torch.device
    ) -> None:
        self.settings, hidden = settings, settings.discriminator_arch
        self.encoding = interface.encoding
        self.firsts = torch.as_tensor(getattr(self.encoding, "firsts", 0), device=device)
        self.states = features.size if isinstance(features, IndexFeatures) else None
        if interface.discrete_actions:
            self.body = network(features, hidden, interface.action_size, "relu", 0.1)
        else:
            self.body = network(features.size + interface.action_size, hidden or [64], 1, "relu", 0.1)
        self.optimiser = Adam(self.body.to(device).parameters(), settings.weight_decay, betas=(0.5, 0.99))

    def _forward(self, inputs: torch.Tensor, actions: torch.Tensor) -> torch.Tensor:
        if actions.ndim == 1:
            return self.body(inputs).gather(1, actions[:, None])[:, 0]
        if isinstance(self.encoding, ColumnEncoding):  # A logit for each value of each column, and their sum.
            return self.body(inputs).gather(1, actions + self.firsts).sum(dim=1)
        if self.states:
            inputs = functional.one_hot(inputs[:, 0].long(), self.states).float()
        return self.body(torch.cat([inputs, actions], dim=1))[:, 0]

    @torch.no_grad()
    def logits(self, inputs: torch.Tensor, actions: torch.Tensor) -> torch.Tensor:
        return self._forward(inputs, actions)

    def score(self, inputs: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """The logits of many steps, taken in pieces that stay in the processor's cache."""
        pieces = (torch.as_tensor(array, device=self.firsts.device).split(PIECE) for array in (inputs, actions))
        return torch.cat([*map(self.logits, *pieces, strict=True)]).numpy(force=True)

    def learn(self, expert: Pairs, generated: Pairs, pace: float) -> float:
        """One round of gradient steps, at this share of the learning rate. Gives the last batch's accuracy."""
        settings, size = self.settings, self.settings.discriminator_batch_size
        for _ in range(settings.discriminator_updates):
            inputs, actions = map(torch.cat, zip(expert.draw(size), generated.draw(size), strict=True))
            penalised = settings.gradient_penalty > 0
            smooth = self._smooth(inputs, actions) if penalised and not settings.interpolate else []
            logits = self._forward(inputs, actions)
            real, fake = logits.split(size)
            loss = classification_loss(real, 1 - settings.label_noise) + classification_loss(fake, settings.label_noise)
            if penalised and settings.interpolate:
                between = _interpolations(inputs, actions, numbered=bool(self.states))
                smooth = self._smooth(*between)
                logits = self._forward(*between)
            for slope in torch.autograd.grad(logits.sum(), smooth, create_graph=True) if smooth else ():
                steepness = slope.square().sum(dim=1).mean() - settings.free_tilt * slope.mean(dim=0).square().sum()
                loss = loss + settings.gradient_penalty * steepness
            self.optimiser.descend(loss, settings.discriminator_learning_rate * pace)
        return torch.cat([real > 0, fake <= 0]).float().mean().item()

    def _smooth(self, inputs: torch.Tensor, actions: torch.Tensor) -> list[torch.Tensor]:
        """Those of the two that are continuous, made ready to give a slope."""
        continuous = [inputs] * (not self.states) + [actions] * actions.is_floating_point()
        return [tensor.requires_grad_() for tensor in continuous]


def _interpolations(inputs: torch.Tensor, actions: torch.Tensor, numbered: bool) -> tuple[torch.Tensor, torch.Tensor]:
    """Random points between the first half of the rows and the second. What is discrete stays the first's."""
    (real_inputs, fake_inputs), (real_actions, fake_actions) = inputs.chunk(2), actions.chunk(2)
    shares = torch.rand(len(real_inputs), 1, device=inputs.device)
    return (
        real_inputs if numbered else real_inputs.lerp(fake_inputs, shares),
        real_actions.lerp(fake_actions, shares) if actions.is_floating_point() else real_actions,
    )
