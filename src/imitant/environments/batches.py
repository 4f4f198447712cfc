"""Many copies of a Gymnasium environment, stepped together for training."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from imitant.core.errors import ImitantError
from imitant.core.interface import Interface
from imitant.core.trajectories import Ending, Trajectories
from imitant.environments.checked import CheckedEnv
from imitant.environments.environment import Simulator
from imitant.environments.processes import Remote
from imitant.environments.table import TransitionTable
from imitant.policies.policy import Actor, Policy

type Outcome = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
"""For each copy: the next observation, the reward, and whether it terminated or was truncated."""


class Batch(Simulator):
    """As in Gymnasium's vector environments, the step after an episode's end only resets that copy."""

    def __init__(self, interface: Interface, observations: np.ndarray, seeds: Sequence[int]) -> None:
        super().__init__()
        self.interface, self.observations = interface, observations
        self.rng = np.random.default_rng(list(seeds))
        self.actor: Actor | None = None
        self.starting = np.ones(len(seeds), dtype=bool)
        self.ended = np.zeros(len(seeds), dtype=bool)
        self.lengths = np.zeros(len(seeds), dtype=int)
        self.returns = np.zeros(len(seeds))
        self.cut_short = np.zeros(len(seeds), dtype=bool)
        self._last_query: tuple[np.ndarray, np.ndarray] | None = None
        """The observations that a policy was last called with, and its actions."""

    @abstractmethod
    def step(self, actions: np.ndarray) -> Outcome:
        """Reset the copies that have `ended`, and step the others."""

    def collect(self, policy: Policy, steps: int) -> Trajectories:
        self.actor = actor = Actor(policy.seeded(self.rng), deterministic=False, after=self.actor)
        self.finished = []
        rows = []
        for _ in range(steps):
            drawn = self._select_actions(actor)
            if not np.isfinite(drawn).all():  # The environment would pass it on, and get the blame.
                raise ImitantError("Training diverged: the policy's actions are not finite. Lower learning_rate.")
            following, rewards, terminated, truncated = self.step(self.interface.legal(drawn))
            self.starting, self.ended = self.ended, terminated | truncated
            rows.append((self.observations, drawn, rewards, following, terminated, truncated, ~self.starting))
            self.observations = following
            self._keep_score(rewards, ~self.starting)
        seen, actions, rewards, following, terminated, truncated, real = (
            np.stack(column, axis=1) for column in zip(*rows, strict=True)
        )
        endings = Ending.of(terminated, truncated, cut=np.arange(steps) == steps - 1)
        finals = following[real & (endings != Ending.CONTINUES)]
        return Trajectories(policy.interface, seen[real], actions[real], endings[real], rewards[real], None, finals)

    def _select_actions(self, actor: Actor) -> np.ndarray:
        """Return an action for each copy. Those of the copies that have `ended` are discarded by `step`.

        A terminal observation may be outside the domain of the user's code, and a call would advance a stateful
        policy. So such a policy is not called if every copy has ended, and otherwise gets the previous observation.
        """
        observations, policy = self.observations, actor.policy
        if (policy.remembers or not policy.kind) and self._last_query and self.ended.any():
            last_observations, last_actions = self._last_query
            if policy.remembers and self.ended.all():
                return last_actions
            observations = observations.copy()
            observations[self.ended] = last_observations[self.ended]
        self._last_query = observations, actor(observations, self.starting)
        return self._last_query[1]

    def _keep_score(self, rewards: np.ndarray, real: np.ndarray) -> None:
        self.returns += rewards
        self.lengths += real
        if self.ended.any():
            whole = self.ended & ~self.cut_short
            self.finished += zip(self.returns[whole].tolist(), self.lengths[whole].tolist(), strict=True)
            self.returns[self.ended], self.lengths[self.ended], self.cut_short[self.ended] = 0, 0, False


class NativeBatch(Batch):
    """The environment's own batched implementation."""

    def __init__(self, interface: Interface, env: gym.vector.VectorEnv, seeds: Sequence[int], time_limit: int) -> None:
        self.env = env
        super().__init__(interface, env.reset(seed=seeds[0])[0].copy(), seeds)
        # Gymnasium's keep each copy's age in `steps`. Starting them at different ages staggers them.
        if isinstance(ages := getattr(env, "steps", None), np.ndarray):
            ages[:] = np.linspace(0, time_limit, len(seeds), endpoint=False)
            self.cut_short = ages > 0

    def step(self, actions: np.ndarray) -> Outcome:
        observations, rewards, terminated, truncated, _ = self.env.step(actions.copy())
        if not np.isfinite(observations.sum(dtype=float) + rewards.sum()):
            raise ImitantError("The environment's batched form gave an observation or reward that is not finite.")
        return observations.copy(), rewards.copy(), terminated.copy(), truncated.copy()

    def close(self) -> None:
        self.env.close()


class StaggeredBatch(Batch):
    """Cuts each copy's first episode at another point, so that a rollout holds every phase of an episode."""

    def __init__(self, interface: Interface, observations: np.ndarray, seeds: Sequence[int], length: int) -> None:
        super().__init__(interface, observations, seeds)
        self.deadlines = np.ceil(np.linspace(length, 0, len(seeds), endpoint=False))
        self.deadlines[self.deadlines == length] = np.inf

    def past_deadline(self, terminated: np.ndarray) -> np.ndarray:
        self.deadlines[self.ended] = np.inf
        self.cut_short = ~self.ended & ~terminated & (self.lengths + 1 >= self.deadlines)
        return self.cut_short.copy()

    def gathered(self, results: Sequence[tuple[Any, ...]]) -> Outcome:
        """The outcome, from what each copy's `reset` or `step` returned."""
        outcomes = ((result[0], 0.0, False, False) if len(result) == 2 else result[:4] for result in results)
        observations, rewards, terminated, truncated = map(np.array, zip(*outcomes, strict=True))
        return observations, rewards, terminated, truncated | self.past_deadline(terminated)


class LoopBatch(StaggeredBatch):
    """Plain copies, one after another."""

    def __init__(self, envs: Sequence[CheckedEnv], seeds: Sequence[int], length: int) -> None:
        self.envs = envs
        observations = np.array([env.reset(seed=seed)[0] for env, seed in zip(envs, seeds, strict=True)])
        super().__init__(envs[0].interface, observations, seeds, length)

    def step(self, actions: np.ndarray) -> Outcome:
        turns = zip(self.envs, actions, self.ended.tolist(), strict=True)
        return self.gathered([env.reset() if ended else env.step(action) for env, action, ended in turns])

    def close(self) -> None:
        for env in self.envs:
            env.close()


class SingleBatch(LoopBatch):
    """One copy that takes the steps of all, for an environment whose copies are not independent."""

    def __init__(self, env: CheckedEnv, seeds: Sequence[int]) -> None:
        super().__init__([env], seeds[:1], 1)
        self.copies, self.resets = len(seeds), env.resets

    def collect(self, policy: Policy, steps: int) -> Trajectories:
        if self.envs[0].resets != self.resets:  # A periodic evaluation has used it meanwhile.
            self.ended[:], self.returns[:], self.lengths[:] = True, 0, 0
        rollout = super().collect(policy, steps * self.copies)
        self.resets = self.envs[0].resets
        return rollout


class ProcessBatch(StaggeredBatch):
    """Plain copies, each in a process of its own."""

    def __init__(self, interface: Interface, make: Callable[[], CheckedEnv], seeds: Sequence[int], length: int) -> None:
        self.remotes = [Remote(make, seed) for seed in seeds]
        try:
            for remote, seed in zip(self.remotes, seeds, strict=True):
                remote.send("reset", seed=seed)
            super().__init__(interface, np.array([remote.receive()[0] for remote in self.remotes]), seeds, length)
        except BaseException:
            self.close()
            raise

    def step(self, actions: np.ndarray) -> Outcome:
        for remote, action, ended in zip(self.remotes, actions, self.ended, strict=True):
            remote.send(*["reset"] if ended else ["step", action])
        return self.gathered([remote.receive() for remote in self.remotes])

    def close(self) -> None:
        for remote in self.remotes:
            remote.close()


class TableBatch(StaggeredBatch):
    """Draws every copy's outcome from the transition table at once."""

    def __init__(self, interface: Interface, table: TransitionTable, seeds: Sequence[int], time_limit: int) -> None:
        super().__init__(interface, np.zeros(len(seeds), dtype=int), seeds, time_limit)
        self.table, self.thresholds, self.time_limit = table, table.thresholds, time_limit
        self.observations = self._starts(len(seeds))

    def _starts(self, count: int) -> np.ndarray:
        return self.rng.choice(len(self.table.start), count, p=self.table.start)

    def step(self, actions: np.ndarray) -> Outcome:
        draws = self.rng.random((len(actions), 1))
        cell = self.observations, actions, (self.thresholds[self.observations, actions] <= draws).sum(axis=1)
        states, running = self.table.next_state[cell], ~self.ended
        if not running.all():
            states[self.ended] = self._starts(int(self.ended.sum()))
        terminated = self.table.terminated[cell] & running
        truncated = self.past_deadline(terminated) | (running & (self.lengths + 1 >= self.time_limit))
        return states, self.table.reward[cell] * running, terminated, truncated
