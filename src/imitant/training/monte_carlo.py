"""Monte Carlo control for coarse bins, after Perkins (2002): each episode tries one table from start to end.

A coarse bin is entered again and again, early in an episode and late, so its value is a poor target for the step
before it. Here an action's value in a bin is the mean return of the whole episodes that took it there.
"""

from typing import Any

import numpy as np

from imitant.core.encodings import IndexEncoding
from imitant.core.trajectories import Trajectories
from imitant.policies.policy import Context, Policy
from imitant.training.inputs import TrainingEnvironment
from imitant.training.q_lambda import BinnedLearner


class MonteCarloLearner(BinnedLearner):
    def _learn(self, environment: TrainingEnvironment) -> int:
        episodes = environment.rehearse(Explorer(self), self.schedule.n_envs, self.steps)
        assert episodes.returns is not None
        environment.log_episodes(list(zip(episodes.returns.tolist(), episodes.episode_lengths.tolist(), strict=True)))
        self.update_from_episodes(episodes)
        return len(episodes)

    def update_from_episodes(self, episodes: Trajectories) -> None:
        assert episodes.returns is not None
        actions_t = IndexEncoding(self.interface.action_space).encode(episodes.actions)
        cells_t = np.ravel_multi_index((self.features(episodes.observations), actions_t), self.values.shape)
        numbers, cells = np.divmod(np.unique(episodes.episode_numbers * self.values.size + cells_t), self.values.size)
        errors, states = episodes.returns[numbers] - self.values.ravel()[cells], cells // self.values.shape[1]
        # Returns rise as the other bins improve. All of a bin's actions follow them, or the most tried would win.
        rises = np.bincount(states, errors, len(self.values)) / np.bincount(states, None, len(self.values)).clip(1)
        self.values += rises[:, None]
        self._move(cells, errors - rises[states])


class Explorer(Policy):
    """Draws an action for every bin as an episode begins, and keeps to them."""

    def __init__(self, learner: BinnedLearner) -> None:
        super().__init__(learner.interface)
        self.learner, self.numbering = learner, IndexEncoding(learner.interface.action_space)

    def step(self, observations: np.ndarray, state: Any, context: Context) -> tuple[np.ndarray, np.ndarray]:
        chosen = np.array([self.learner.explore(self.rng) for _ in observations]) if state is None else state
        return self.numbering.decode(chosen[np.arange(len(chosen)), self.learner.features(observations)]), chosen
