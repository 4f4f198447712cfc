"""Evaluation with sampled actions."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from imitant.policies.policy import Context, Policy


class StochasticPolicy(Policy):
    """Samples the actions of `policy`, behind its guard, even where the caller asks for deterministic ones."""

    def __init__(self, policy: Policy) -> None:
        super().__init__(policy.interface)
        self.policy, self.task, self.remembers = policy, policy.task, policy.remembers
        self.plays_alone, self.uses_masks = policy.plays_alone, policy.uses_masks

    def step(self, observations: np.ndarray, state: Any, context: Context) -> tuple[np.ndarray, Any]:
        return self.policy.decide(observations, state, replace(context, deterministic=False))

    def seeded(self, seed: int | np.random.Generator) -> Self:
        # The environment gets the same seed. A child generator keeps the action noise independent of its draws.
        return type(self)(self.policy.seeded(np.random.default_rng(seed).spawn(1)[0]))
