"""What GAIL's generators share: the scale of the observations, both sides' steps, and the discriminator."""

from abc import ABC, abstractmethod
from collections import deque

import numpy as np

from imitant.core.interface import Interface
from imitant.methods.gail.absorbing import TerminationRates
from imitant.methods.gail.discriminator import Discriminator
from imitant.methods.gail.settings import GailSettings
from imitant.policies.controls import RandomPolicy
from imitant.policies.features import Features, fit_features
from imitant.policies.network import NetworkPolicy
from imitant.training.cloning import Pairs
from imitant.training.fine_tuning import FineTuning
from imitant.training.inputs import Inputs
from imitant.training.networks import start_torch


class Generator(ABC):
    discriminator: Discriminator
    rates: TerminationRates

    def __init__(self, settings: GailSettings, inputs: Inputs, random_steps: int) -> None:
        """Each copy of the environment first takes `random_steps` at random."""
        demos = inputs.demonstrations
        self.settings, self.device = settings, start_torch(settings, inputs.seed)
        # An expert keeps to a narrow band, and by its scale alone every mistake would be off the chart.
        self.first = inputs.environment.collect(RandomPolicy(inputs.interface), settings.n_envs, random_steps)
        sample = demos.observations[np.linspace(0, len(demos) - 1, len(self.first)).astype(int)]
        self.features = self._fit_features(inputs.interface, np.concatenate([sample, self.first.observations]))
        self.expert = Pairs(demos, self.features, self.device)
        self.generated = Pairs(self.first, self.features, self.device)
        """The policy's steps that the discriminator last learned from."""
        self.steps, self.done = len(self.first), 0.0
        self.accuracies: deque[float] = deque(maxlen=5)
        self.fine_tuning: FineTuning | None = None

    def _fit_features(self, interface: Interface, observations: np.ndarray) -> Features:
        return fit_features(interface, observations)

    def start_from(self, inputs: Inputs) -> FineTuning | None:
        """Let the saved policy play, if there is one to carry on from."""
        settings = self.settings
        if settings.start_from:
            self.fine_tuning = FineTuning(settings, inputs, inputs.interface, settings.n_envs, settings.steps)
            self.steps += len(self.fine_tuning.played)
        return self.fine_tuning

    @abstractmethod
    def advance(self, inputs: Inputs) -> None:
        """One round: a rollout, the discriminator's updates, and the policy's."""

    @abstractmethod
    def policy(self) -> NetworkPolicy:
        """The policy that would be saved now."""

    def artifacts(self) -> dict[str, np.ndarray]:
        return {}
