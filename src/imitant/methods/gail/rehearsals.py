"""Which policy to save and when to stop, judged by likeness to the demonstrations and never by the reward."""

from dataclasses import dataclass

import numpy as np

from imitant.core.sampling import spread
from imitant.core.trajectories import Trajectories
from imitant.methods.gail.likeness import energy_distance
from imitant.policies.features import Features
from imitant.policies.network import NetworkPolicy
from imitant.training.networks import dense, inputs_of

MOST_ROWS = 2500
"""Of each side's steps, this many are compared."""
FAILURE_WEIGHT = 20
"""A rehearsal in which every episode fails counts as this much further from the expert."""
NEGLIGIBLE = 0.03
"""A smaller share of failures is only the doubt about where the expert ends its episodes."""
GAIN = 0.85
"""A rehearsal has come closer if its distance is below this share of the best before it."""
CLOSE = 0.02
"""Further from the expert than this, a policy that has stopped improving is only on a plateau."""


@dataclass(frozen=True)
class Rehearsal:
    policy: NetworkPolicy
    steps: int
    """The training's environment steps at the time."""
    distance: float
    failures: float
    """The share of its episodes that terminated where the expert's would not have."""

    @property
    def cost(self) -> float:
        return self.distance * (1 + FAILURE_WEIGHT * self.failures)


class Rehearsals:
    def __init__(self, demos: Trajectories, features: Features) -> None:
        self.features = features
        self.expert = self._rows(demos)
        self.held: list[Rehearsal] = []

    def _rows(self, steps: Trajectories) -> np.ndarray:
        rows = spread(len(steps), min(len(steps), MOST_ROWS))
        inputs = dense(self.features, inputs_of(self.features, steps.observations[rows]))
        return np.hstack([inputs, steps.interface.encoding.encode(steps.interface.legal(steps.actions[rows]))])

    def judge(self, policy: NetworkPolicy, episodes: Trajectories, failures: float, steps: int) -> Rehearsal:
        return Rehearsal(policy, steps, energy_distance(self._rows(episodes), self.expert), failures)

    def is_promising(self, new: Rehearsal) -> bool:
        return new.failures < NEGLIGIBLE and all(new.cost < old.cost for old in self.held)

    @property
    def best(self) -> Rehearsal:
        return min(self.held, key=lambda one: one.cost)

    def settled(self, patience: int) -> bool:
        """Whether the best is close to the expert, and the last few rehearsals have neither failed nor come closer."""
        costs = [one.cost for one in self.held]
        if not 0 < patience < len(costs) or any(one.failures >= NEGLIGIBLE for one in self.held[-patience:]):
            return False
        close = self.best.distance < CLOSE + 1 / len(self.expert)  # Few rows are that far from their own source.
        return close and min(costs[-patience:]) > GAIN * min(costs[:-patience])
