"""Carrying on from a saved policy, which may be of any architecture and from any method."""

from dataclasses import replace

import torch
from pydantic import FilePath
from torch import nn

from imitant.core.errors import ImitantError
from imitant.core.interface import Interface
from imitant.core.settings import Fraction, Settings
from imitant.policies.features import Features
from imitant.policies.storage import load_policy
from imitant.training.cloning import Cloning, Pairs
from imitant.training.inputs import Inputs

STEPS = 30_000
"""Those that the saved policy plays, to be copied from; at most a tenth of the budget."""
UPDATES, BATCH_SIZE, LEARNING_RATE = 2000, 256, 1e-2
ANCHOR_RATE = 1e-3
STEPS_PER_ANCHOR = 256
"""While the learner is held, it takes a cloning step for this many steps in the environment."""
ANCHOR_WEIGHT = 30.0
"""Soft Actor-Critic clones within its own update instead, with this weight."""


class FineTuningSettings(Settings):
    start_from: FilePath | None = None
    """A policy file to carry on from, such as one of behavioural cloning."""
    hold: Fraction = 0.15
    """The first share of the budget, in which the learner is drawn back to `start_from` while its values settle."""


class FineTuning:
    """Copies the saved policy into a learner's actor by distillation, and keeps the first updates from undoing it."""

    def __init__(
        self, settings: FineTuningSettings, inputs: Inputs, interface: Interface, copies: int, budget: int
    ) -> None:
        assert settings.start_from
        policy, self.hold = load_policy(settings.start_from), settings.hold
        inputs.environment.task.require_fit(policy.interface, f"start_from = {settings.start_from}", policy.task)
        policy = inputs.environment.task.adapt_policy(policy)
        if policy.remembers:
            raise ImitantError(f"start_from = {settings.start_from} has a memory, which the learner's network has not.")
        played = inputs.environment.collect(policy, copies, max(2, min(STEPS, budget // 10) // copies))
        self.played = replace(played, interface=interface)
        self.labelled = replace(self.played, actions=policy.predict(played.observations)[0])
        self.owed = 0.0
        self.cloning: Cloning | None = None

    def copy_into(self, actor: nn.Module, features: Features, device: torch.device) -> None:
        self.cloning = Cloning(actor, Pairs(self.labelled, features, device), BATCH_SIZE)
        for update in range(UPDATES):
            self.cloning.step(LEARNING_RATE * (1 - update / UPDATES))

    def grip(self, done: float) -> float:
        """How firmly the learner is held: 1 at first, and 0 from `hold` on."""
        return 1 - done / self.hold if done < self.hold else 0.0

    def anchor(self, done: float, steps: int) -> None:
        """Call it after each update, with the environment steps since the last one."""
        self.owed += steps / STEPS_PER_ANCHOR if done < self.hold else 0
        while self.cloning and self.owed >= 1:
            self.cloning.step(ANCHOR_RATE * self.grip(done))
            self.owed -= 1
