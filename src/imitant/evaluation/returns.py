"""Returns: exact ones where the transition table is known, and quick ones for ablations."""

import numpy as np

from imitant.environments.environment import Environment
from imitant.evaluation.stochastic import StochasticPolicy
from imitant.policies.controls import RandomPolicy
from imitant.policies.policy import Policy

QUICK_EPISODES = 20
QUICK_SAMPLES = 3
"""Of a continuing task, whose samples are long."""


def exact_return(policy: Policy, environment: Environment) -> float | None:
    table = environment.table
    if table is None or policy.remembers or policy.uses_masks or isinstance(policy, StochasticPolicy):
        return None
    states, actions = table.probability.shape[:2]
    if isinstance(policy, RandomPolicy):
        chances = np.full((states, actions), 1 / actions)
    else:
        chances = np.eye(actions)[policy.predict(np.arange(states))[0]]
    return table.expected_return(chances, environment.time_limit)


def quick_return(policy: Policy, environment: Environment) -> float:
    if (exact := exact_return(policy, environment)) is not None:
        return exact
    episodes = environment.preview(policy, QUICK_SAMPLES if environment.continuing else QUICK_EPISODES)
    return float(np.asarray(episodes.returns).mean())
