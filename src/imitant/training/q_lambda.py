"""Q-learning on binned observations: Q(lambda) (Peng and Williams, 1996), in many copies of the environment.

A bin hides where in it the observation lies, and one step mostly leads from a bin to itself. So an action is
held until the bin changes, as a table's policy holds it, and its target looks several bins ahead.
"""

from typing import Literal

import numpy as np
from pydantic import Field, PositiveInt

from imitant.core.interface import Interface
from imitant.core.settings import Fraction, Settings
from imitant.core.trajectories import Trajectories, discounted_sums
from imitant.policies.features import BinFeatures, Edges
from imitant.policies.network import NetworkPolicy
from imitant.policies.table import table_policy
from imitant.training.baseline import Baseline
from imitant.training.inputs import TrainingEnvironment


class Schedule(Settings):
    episodes: PositiveInt = 10_000
    """The budget, in episodes. With bins it is `steps` instead."""
    step_size: float = Field(0.5, gt=0, le=1)
    """How far a value moves towards each new estimate, at first."""
    final_step_size: float = Field(0.01, gt=0, le=1)
    """The same at the end; it falls geometrically. Small steps average out an environment's chance."""
    discount: Fraction = 0.99
    """The discount."""
    exploration: Fraction = 0.2
    """The first chance of a random action, or with bins of a runner-up. It falls linearly to zero."""
    initial_value: float = 1.0
    """Every value's start. Above what can be earned, it draws the agent to what it has not tried."""
    steps: PositiveInt = 600_000
    """With bins, the budget, in environment steps."""
    n_envs: PositiveInt = 8
    """With bins, copies of the environment."""
    n_steps: int = Field(64, ge=2)
    """With bins, steps of each copy between updates."""
    trace_decay: Fraction = 0.95
    """With bins, lambda: how far a target follows the rewards from one bin to the next before trusting the table."""
    cut_traces: bool = False
    """With bins, stop following the rewards at an exploring action, as Watkins does. Use it where those cost much."""
    baseline: bool = False
    """With bins, take out of each target what a regression on the readings foretells, such as the weather's part."""
    monte_carlo: bool | Literal["auto"] = "auto"
    """With bins, learn from the returns of whole episodes, which takes no discount or traces. `auto` does so for a
    table of at most 64 rows, where episodes end within 1,000 steps."""

    def step_size_at(self, done: float) -> float:
        return float(self.step_size * (self.final_step_size / self.step_size) ** done)

    def exploration_at(self, done: float) -> float:
        return self.exploration * (1 - done)


def lambda_returns(rollout: Trajectories, traces_t: np.ndarray, values_tp1: np.ndarray, discount: float) -> np.ndarray:
    """Each step's target. `traces_t` is the weight of the next step's own target, against its value in the table."""
    follow_t = traces_t * ~rollout.breaks
    bootstrap_t = discount * (1 - follow_t) * values_tp1 * ~rollout.terminated
    return discounted_sums(rollout.rewards + bootstrap_t, discount * follow_t)


def fill_gaps(table: np.ndarray, edges: Edges, initial_value: float) -> np.ndarray:
    """A row with an untried action takes the mean of the complete rows that differ from it in one column, or of all."""
    grid = table.reshape(*(len(values) + 1 for values in edges.values()), -1)
    complete = ~np.isclose(grid, initial_value).any(axis=-1, keepdims=True)
    if not complete.any():
        return table
    sums, counts = (
        sum(part.sum(axis, keepdims=True) for axis in range(len(edges))) for part in (grid * complete, complete)
    )
    borrowed = np.where(counts, sums / np.maximum(counts, 1), table[complete.ravel()].mean(axis=0))
    return np.where(complete, grid, borrowed).reshape(table.shape)


class BinnedLearner:
    def __init__(
        self, schedule: Schedule, interface: Interface, features: BinFeatures, seed: int, table: np.ndarray
    ) -> None:
        self.schedule, self.interface, self.features = schedule, interface, features
        self.values, self.rng = table.astype(float), np.random.default_rng(seed)
        self.baseline, self.steps = Baseline(table.shape[1]), 0
        self.error = 0.0
        """The mean absolute error of the last update."""

    @property
    def table(self) -> np.ndarray:
        return self.values.astype(np.float32)

    @property
    def done(self) -> float:
        return min(1.0, self.steps / self.schedule.steps)

    @property
    def pieces(self) -> int:
        """About how many updates the budget has."""
        return max(1, self.schedule.steps // (self.schedule.n_envs * self.schedule.n_steps))

    def policy(self) -> NetworkPolicy:
        values = fill_gaps(self.values, self.features.edges, self.schedule.initial_value)
        return table_policy(self.interface, self.features, values)

    def learn_until(self, done: float, environment: TrainingEnvironment) -> None:
        """Carry on until this share of the budget is spent."""
        while self.done < done:
            self.steps += self._learn(environment)

    def _learn(self, environment: TrainingEnvironment) -> int:
        """One update. Gives the environment steps that it took."""
        chosen = self.explore(self.rng)
        explorer = table_policy(self.interface, self.features, chosen[:, None] == np.arange(self.values.shape[1]))
        rollout = environment.collect(explorer, self.schedule.n_envs, self.schedule.n_steps)
        self.update(rollout, chosen)
        return len(rollout)

    def explore(self, rng: np.random.Generator) -> np.ndarray:
        """An action for each bin. The runners-up get most of the trials, since a bad action also spoils later steps."""
        (states, actions), ranking = self.values.shape, np.lexsort((rng.random(self.values.shape), -self.values))
        chances = 1 / np.arange(1, actions + 1) ** 2
        chances[0] = 0 if actions > 1 else 1
        ranks = rng.choice(actions, states, p=chances / chances.sum())
        explores = rng.random(states) < self.schedule.exploration_at(self.done)
        return np.asarray(ranking[np.arange(states), ranks * explores])

    def update(self, rollout: Trajectories, chosen: np.ndarray) -> None:
        """`chosen` has the action that was taken in each bin. Only the steps that enter a bin count."""
        schedule = self.schedule
        states_t, states_tp1 = self.features(rollout.observations), self.features(rollout.next_observations)
        stays_t, values_tp1 = states_t == states_tp1, self.values.max(axis=1)[states_tp1]
        greedy_tp1 = (chosen == self.values.argmax(axis=1))[states_tp1] | (not schedule.cut_traces)
        traces_t = np.where(stays_t, 1.0, schedule.trace_decay * greedy_tp1)
        targets_t = lambda_returns(rollout, traces_t, values_tp1, schedule.discount)
        enters = rollout.starts | ~np.roll(stays_t, 1)
        states, readings = states_t[enters], rollout.observations[enters].reshape(enters.sum(), -1)
        cells = np.ravel_multi_index((states, chosen[states]), self.values.shape)
        errors = targets_t[enters] - self.values.ravel()[cells]
        if schedule.baseline:
            errors -= self.baseline(states, chosen[states], readings, targets_t[enters])
        self._move(cells, errors)

    def _move(self, cells: np.ndarray, errors: np.ndarray) -> None:
        """A cell moves as far as it would by one step towards each of its targets in turn."""
        visits = np.bincount(cells, minlength=self.values.size)
        shares = (1 - (1 - self.schedule.step_size_at(self.done)) ** visits) / np.maximum(visits, 1)
        self.values += (shares * np.bincount(cells, errors, self.values.size)).reshape(self.values.shape)
        self.error = float(np.abs(errors).mean())
