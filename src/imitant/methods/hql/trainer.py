"""Hybrid Q-Learning (Barroso Moreno): imitate action values instead of actions.

A GAN learns from the tables that Q-learning passed through, and Q-learning then carries on in the
environment from the mean of some synthetic tables. With the thesis's generator, Q-learning itself emits
the synthetic tables and takes no gradient, so the discriminator only measures how alike they are.
"""

from collections import deque
from typing import Literal

import numpy as np
from pydantic import Field, PositiveInt

from imitant.core.errors import ImitantError
from imitant.core.spaces import count
from imitant.methods.hql.table_gan import GanSettings, TableGan
from imitant.methods.q_learning import (
    BINNED_RECIPES,
    ON_TAXI,
    AnyLearner,
    TableTrainer,
    merged,
    new_learner,
    table_features,
)
from imitant.policies.network import NetworkPolicy
from imitant.policies.table import table_policy
from imitant.training.inputs import Inputs
from imitant.training.networks import start_torch
from imitant.training.q_lambda import Schedule
from imitant.training.trainer import MethodSettings

ROUNDS = 100
STUDIED_TABLES = 50


class HqlSettings(GanSettings, Schedule, MethodSettings):
    generator: Literal["neural", "q_learning"] = "neural"
    """A network trained against the discriminator, or the thesis's Q-learning from its initial values."""
    recent: float = Field(0.3, gt=0, le=1)
    """The last share of the real tables, which the neural generator learns from. Early ones are poor."""
    synthetic_tables: PositiveInt = 64
    """How many are averaged into the table that Q-learning starts from."""
    curve_episodes: int = Field(100, ge=0)
    """Episodes played every ten epochs for the training curve. 0 plays none."""


class Hql(TableTrainer):
    settings_class = HqlSettings
    needs = ("environment", "rewards", "q_tables")
    recipes = merged(BINNED_RECIPES, {
        # A binned table is noisy, and large steps would undo what averaging has gained.
        "binned": {
            "steps": 100_000, "step_size": 0.01, "final_step_size": 0.002, "exploration": 0.1, "curve_episodes": 10,
        },
        "building": {"steps": 20_000, "step_size": 0.05, "final_step_size": 0.01, "curve_episodes": 3},
        "CartPole-v1": {"steps": 500_000},
        # The thesis's Q-learning, with exploration to find the short cuts that greedy runs miss.
        "deterministic Taxi-v4": ON_TAXI | {"episodes": 5000, "exploration": 0.3, "initial_value": 0},
    })  # fmt: skip

    def __init__(self, settings: HqlSettings, inputs: Inputs) -> None:
        self.bins, interface = inputs.q_tables.bins, inputs.interface
        if (self.bins is None) != interface.discrete_observations or {*(self.bins or ())} - {
            *interface.observation_columns
        }:
            raise ImitantError(f"The Q-tables were made for other observations than {interface.observation_space}.")
        self.features = table_features(interface, self.bins)
        shape = self.features.size, count(interface.action_space)
        if inputs.q_tables.tables.shape[1:] != shape:
            raise ImitantError(f"The Q-tables have shape {inputs.q_tables.tables.shape[1:]}; this task's have {shape}.")
        self.settings, self.interface, self.seed, self.rounds = settings, inputs.interface, inputs.seed, 0
        device = start_torch(settings, inputs.seed, worth_a_gpu=settings.discriminator == "convolutional")
        self.gan = TableGan(settings, self._real(inputs), device)
        self.learner = self._learner(inputs, None) if settings.generator == "q_learning" else None
        self.emitted: deque[np.ndarray] = deque(maxlen=settings.batch_size)

    def _recent(self, inputs: Inputs) -> np.ndarray:
        """Which of the real tables the networks see."""
        total, share = len(inputs.q_tables.tables), self.settings.recent if self.settings.generator == "neural" else 1.0
        return np.arange(total) >= min(int(total * (1 - share)), total - 1)

    def _real(self, inputs: Inputs, held_out: bool = False) -> np.ndarray:
        return np.asarray(inputs.q_tables.tables[self._recent(inputs) & (inputs.q_tables.held_out == held_out)])

    def _learner(self, inputs: Inputs, table: np.ndarray | None) -> AnyLearner:
        # Another seed than the real tables', or the thesis's generator would replay them exactly.
        return new_learner(self.settings, inputs.environment.task, self.bins, self.seed + 2**32, table)

    def _synthetic(self, number: int) -> np.ndarray:
        if self.settings.generator == "neural":
            return self.gan.sample(number, self.seed)
        assert self.learner
        return np.stack(self.emitted or [self.learner.table])

    def _start(self) -> np.ndarray:
        return np.asarray(self._synthetic(self.settings.synthetic_tables).mean(axis=0))

    def advance(self, inputs: Inputs) -> None:
        """The neural generator trains for the first half of the rounds, and Q-learning for the second."""
        settings = self.settings
        if settings.generator == "q_learning":
            assert self.learner
            pieces = self.learner.pieces
            for piece in range(pieces * self.rounds // ROUNDS, pieces * (self.rounds + 1) // ROUNDS):
                self.learner.learn_until((piece + 1) / pieces, inputs.environment)
                self.emitted.append(self.learner.table)
            synthetic = self.gan.standardise(self._synthetic(settings.batch_size))
            for _ in range(_portion(settings.updates, self.rounds, ROUNDS)):
                self.gan.train_discriminator(synthetic, settings.learning_rate * (1 - self.done))
        elif self.rounds < ROUNDS // 2:
            for _ in range(_portion(settings.updates, self.rounds, ROUNDS // 2)):
                self.gan.train_both(settings.learning_rate * (1 - 2 * self.done))
        else:
            self.learner = self.learner or self._learner(inputs, self._start())
            self.learner.learn_until(2 * (self.rounds + 1) / ROUNDS - 1, inputs.environment)
        self.rounds += 1
        self.done, self.steps = self.rounds / ROUNDS, self.learner.steps if self.learner else 0

    def policy(self) -> NetworkPolicy:
        return self.learner.policy() if self.learner else table_policy(self.interface, self.features, self._start())

    def metrics(self, inputs: Inputs) -> dict[str, float]:
        if self.settings.generator == "neural" and self.learner:
            return {}
        return self.gan.losses(self._synthetic(self.settings.batch_size), self._real(inputs, held_out=True))

    def artifacts(self, inputs: Inputs) -> dict[str, np.ndarray]:
        found = {"synthetic": self._synthetic(STUDIED_TABLES), "start": self._start()}
        recent, held_out = self._recent(inputs), inputs.q_tables.held_out
        return found | {
            "learned_from": np.flatnonzero(recent & ~held_out),
            "held_out": np.flatnonzero(recent & held_out),
        }


def _portion(total: int, index: int, parts: int) -> int:
    """The size of one of `parts` nearly equal parts."""
    return total * (index + 1) // parts - total * index // parts


TRAINER = Hql
