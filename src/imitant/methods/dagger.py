"""DAgger (Ross, Gordon and Bagnell, 2011): the learner drives, and the expert says what it would have done.

Cloning sees only the states that the expert reaches, and is lost after its first mistake. Here the data come
to cover the learner's own mistakes.
"""

from dataclasses import replace

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from imitant.core.errors import ImitantError
from imitant.core.trajectories import Ending, Trajectories
from imitant.policies.features import fit_features
from imitant.policies.network import Head, NetworkPolicy
from imitant.policies.policy import Actor, Policy
from imitant.training.cloning import Cloning, Pairs, fit_metrics
from imitant.training.inputs import Inputs
from imitant.training.networks import NetworkSettings, export, network, start_torch
from imitant.training.trainer import Trainer


class DaggerSettings(NetworkSettings):
    steps: PositiveInt = 30_000
    """The budget, in steps that the expert labels."""
    rounds: PositiveInt = 30
    """The expert drives in the first, and the learner in the others."""
    n_envs: PositiveInt = 8
    """Copies of the environment. An expert that may have a memory gets one."""
    updates: PositiveInt = 300
    """Gradient steps after each round, on all the data so far."""
    batch_size: PositiveInt = 256
    """Labelled steps in each."""
    learning_rate: PositiveFloat = 5e-3
    """The first learning rate. It falls linearly to zero."""
    action_noise: NonNegativeFloat = 0.05
    """The deviation of the learner's noise while it drives, for continuous actions scaled to [-1, 1]."""


class Dagger(Trainer):
    settings_class = DaggerSettings
    needs = ("environment", "expert")
    recipes = {
        "discrete_observations": {"net_arch": [], "learning_rate": 0.1, "updates": 50, "n_envs": 32},
        "building": {"n_envs": 12, "curve_episodes": 3},
    }

    def __init__(self, settings: DaggerSettings, inputs: Inputs) -> None:
        if inputs.expert.uses_masks:
            raise ImitantError("dagger cannot ask an expert that needs action masks. Record it, and use bc or gail.")
        self.settings, self.interface, self.device = settings, inputs.interface, start_torch(settings, inputs.seed)
        self.rounds, self.asked = 0, Actor(inputs.expert, deterministic=True)
        self.starting = True
        self.data = self._gather(inputs, inputs.expert)
        self.features = fit_features(self.interface, self.data.observations)
        self.actor = network(self.features, settings.net_arch, self.interface.action_size, settings.activation, 0.01)
        pairs = Pairs(self.data, self.features, self.device)
        self.cloning = Cloning(self.actor.to(self.device), pairs, settings.batch_size)

    def _gather(self, inputs: Inputs, driver: Policy) -> Trajectories:
        """One round of steps, with the expert's actions in place of the driver's."""
        settings, expert = self.settings, inputs.expert
        copies = 1 if expert.remembers else settings.n_envs
        share = (settings.steps - self.steps) // (settings.rounds - self.rounds)
        rollout = inputs.environment.collect(driver, copies, max(2, share // copies))
        self.steps += len(rollout)
        if driver is expert and expert.plays_alone:  # Asking again would move its own memory on a second time.
            labels = rollout.actions
        elif expert.remembers:
            starts = np.append(self.starting, rollout.breaks[:-1])[:, None]
            labels = np.concatenate([*map(self.asked, rollout.observations[:, None], starts, strict=True)])
        else:
            labels = self.asked(rollout.observations)
        self.starting = rollout.endings[-1] != Ending.CUT
        return replace(rollout, interface=self.interface, actions=self.interface.legal(labels))

    def advance(self, inputs: Inputs) -> None:
        settings = self.settings
        if self.rounds:
            self.data = Trajectories.join([self.data, self._gather(inputs, self.policy())])
            self.cloning.pairs = Pairs(self.data, self.features, self.device)
        for update in range(settings.updates):
            self.cloning.step(
                settings.learning_rate * (1 - (self.rounds + update / settings.updates) / settings.rounds)
            )
        self.rounds += 1
        self.done = self.rounds / settings.rounds

    def policy(self) -> NetworkPolicy:
        settings, layers = self.settings, export(self.actor)
        head: Head = "softmax" if self.interface.discrete_actions else "gaussian"
        return NetworkPolicy(self.interface, self.features, layers, head, settings.activation, settings.action_noise)

    def metrics(self, inputs: Inputs) -> dict[str, float]:
        return {"loss": fit_metrics(self.actor, self.cloning.pairs, self.interface)[0]}


TRAINER = Dagger
