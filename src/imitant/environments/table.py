"""The transition table that Gymnasium's toy-text environments publish, and exact returns from it."""

import random
import time
from bisect import bisect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Discrete

from imitant.environments.checked import CheckedEnv
from imitant.environments.probes import SEED

_NEUTRAL_WRAPPERS = (gym.wrappers.TimeLimit, gym.wrappers.OrderEnforcing, gym.wrappers.PassiveEnvChecker)
STEPS, SECONDS = 30_000, 5.0
"""How long a table is held against a `step` of the user's own."""
STOCK_STEPS = 300
"""The same for Gymnasium's `step`, which draws from the table."""


@dataclass(frozen=True)
class TransitionTable:
    """Each array but the first is indexed by state, action and outcome."""

    start: np.ndarray
    probability: np.ndarray
    next_state: np.ndarray
    reward: np.ndarray
    terminated: np.ndarray

    @classmethod
    def verified(cls, make: Callable[[], CheckedEnv]) -> Self | None:
        """The table, if the environment has one, and neither stepping nor a second copy contradicts it."""
        with make() as env:
            table = cls._published_by(env.env)
            if table is None or not table._predicts(env) or not table._equals(cls._published_by(env.env)):
                return None
        with make() as env:
            return table if table._equals(cls._published_by(env.env)) else None

    @classmethod
    def _published_by(cls, env: gym.Env) -> Self | None:
        while isinstance(env, _NEUTRAL_WRAPPERS):
            env = env.env
        states, actions = env.observation_space, env.action_space
        outcomes, start = getattr(env, "P", None), getattr(env, "initial_state_distrib", None)
        if (
            outcomes is None
            or start is None
            or not (isinstance(states, Discrete) and isinstance(actions, Discrete))
            or states.start
            or actions.start
            # This option of Taxi changes the destination behind the table's back.
            or getattr(env, "fickle_passenger", False)
        ):
            return None
        cells = list(np.ndindex(int(states.n), int(actions.n)))
        try:
            table = np.zeros((states.n, actions.n, max(len(outcomes[s][a]) for s, a in cells), 4))
            for state, action in cells:
                table[state, action, : len(outcomes[state][action])] = outcomes[state][action]
        except LookupError, TypeError, ValueError:  # Its `P` is something else.
            return None
        probability, next_state, reward, terminated = np.moveaxis(table, -1, 0)
        return cls(np.array(start), probability, next_state.astype(int), reward, terminated.astype(bool))

    def _equals(self, other: Self | None) -> bool:
        return other is not None and all(np.array_equal(a, getattr(other, name)) for name, a in vars(self).items())

    def _predicts(self, env: CheckedEnv) -> bool:
        """Whether every outcome of a walk is in the table, and about as frequent as it says.

        A `step` of the user's own can differ anywhere, so the walk must then try every action in every state.
        """
        core = env.env.unwrapped
        stock = all(method.__module__.startswith("gymnasium.envs.toy_text") for method in (core.step, core.reset))
        seen, starts = np.zeros(self.probability.shape), np.zeros(len(self.start))
        rng, deadline, state = np.random.default_rng(0), time.monotonic() + SECONDS, None
        for step in range(STOCK_STEPS if stock else STEPS):
            if state is None:
                state = env.reset(seed=SEED + step)[0]
                starts[state] += 1
            action = (seen[state].sum(axis=1) + rng.random(len(seen[state]))).argmin()
            following, reward, terminated, truncated, _ = env.step(action)
            cell = state, action
            chances = self.probability[cell] * (
                (self.next_state[cell] == following)
                & (np.abs(self.reward[cell] - reward) < 1e-6)
                & (self.terminated[cell] == terminated)
            )
            if not chances.any() or (not stock and time.monotonic() > deadline):
                return False
            seen[cell] += chances / chances.sum()
            state = None if terminated or truncated else following
        if starts[self.start == 0].any():
            return False
        going = (self.probability > 0) & ~self.terminated & seen.any(axis=2, keepdims=True)
        reachable = np.union1d(np.flatnonzero(self.start), self.next_state[going])
        covered = seen[reachable].any(axis=2).all()
        return stock or bool(covered and _plausible(seen, self.probability) and _plausible(starts, self.start))

    @property
    def deterministic(self) -> bool:
        return bool((self.probability.max(axis=2) == 1).all())

    @property
    def thresholds(self) -> np.ndarray:
        """A draw between 0 and 1 has the first outcome whose threshold lies above it."""
        sums = self.probability.cumsum(axis=2)
        return np.asarray(sums / sums[..., -1:])

    def expected_return(self, action_probabilities: np.ndarray, horizon: int) -> float:
        """The undiscounted return of a policy, given as a states-by-actions matrix, within the time limit."""
        values = np.zeros(len(self.start))
        for _ in range(horizon):
            values = (action_probabilities * self._action_values(values)).sum(axis=1)
        return float(self.start @ values)

    def optimal_return(self, horizon: int) -> float:
        """The best expected return of any policy, even one that counts the steps left."""
        values = np.zeros(len(self.start))
        for _ in range(horizon):
            values = self._action_values(values).max(axis=1)
        return float(self.start @ values)

    def _action_values(self, values_tp1: np.ndarray) -> np.ndarray:
        future = np.where(self.terminated, 0.0, values_tp1[self.next_state])
        return (self.probability * (self.reward + future)).sum(axis=2)


class TableEnv(gym.Env):
    """One copy that draws from the table, several times as quickly as Gymnasium's own `step` does."""

    def __init__(self, table: TransitionTable, time_limit: int) -> None:
        self.time_limit, self.rng = time_limit, random.Random()
        self.starts, self.thresholds = table.start.cumsum().tolist(), table.thresholds.tolist()
        self.outcomes = [part.tolist() for part in (table.next_state, table.reward, table.terminated)]

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[int, dict[str, Any]]:
        self.rng.seed(seed)
        self.state, self.steps = bisect(self.starts, self.rng.random() * self.starts[-1]), 0
        return self.state, {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        state, self.steps = self.state, self.steps + 1
        drawn = bisect(self.thresholds[state][action], self.rng.random())
        self.state, reward, terminated = [part[state][action][drawn] for part in self.outcomes]
        return self.state, reward, terminated, self.steps >= self.time_limit, {}


def _plausible(counts: np.ndarray, probabilities: np.ndarray) -> bool:
    """Whether no count lies over five standard deviations from what its probability predicts."""
    expected = counts.sum(axis=-1, keepdims=True) * probabilities
    return bool((np.abs(counts - expected) <= 5 * np.sqrt(expected * (1 - probabilities).clip(0)) + 3).all())
