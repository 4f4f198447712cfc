"""Tabular Q-learning (Watkins, 1989), and the dataset of its tables that HQL learns from."""

import random
from typing import Any

import gymnasium as gym
import numpy as np
from pydantic import Field, PositiveInt

from imitant.core.encodings import IndexEncoding
from imitant.core.errors import ImitantError
from imitant.core.interface import Interface
from imitant.core.progress import progress
from imitant.core.seeds import Purpose, episode_seeds
from imitant.core.spaces import count
from imitant.datasets.q_tables import QTables
from imitant.environments.environment import Environment
from imitant.policies.controls import RandomPolicy
from imitant.policies.features import BinFeatures, Edges, IndexFeatures
from imitant.policies.network import NetworkPolicy
from imitant.policies.table import table_policy
from imitant.training.binning import BinSettings, fit_bins, most_states, wished_bins
from imitant.training.inputs import Inputs, TrainingEnvironment
from imitant.training.method import with_recipes
from imitant.training.monte_carlo import MonteCarloLearner
from imitant.training.q_lambda import BinnedLearner, Schedule
from imitant.training.trainer import MethodSettings, Recipes, Trainer

MAX_CELLS = 1_000_000
MAX_DATASET_CELLS = 250_000_000
# Without its options of rain and fickle passengers, Taxi has no chance in it, so the step can stay large.
ON_TAXI = {"step_size": 0.7, "final_step_size": 0.7, "discount": 1}
# A smaller step leaves some of the first optimism in a rare state, where the taxi then waits for ever.
EXPERT_ON_TAXI = {"step_size": 1, "final_step_size": 1, "discount": 1, "episodes": 8000, "initial_value": 20}
BINNED_RECIPES: Recipes = {
    "binned": {"step_size": 0.1, "final_step_size": 0.005, "discount": 0.995, "exploration": 0.4},
    # Twelve copies, a month apart. A set-point acts within the hour, and the weather is only noise beyond that.
    "building": {
        "steps": 70_000, "n_envs": 12, "n_steps": 16, "discount": 0.85, "initial_value": 0, "step_size": 0.3,
        "final_step_size": 0.01, "cut_traces": True, "baseline": True,
    },
    # Its simulator is nearly free.
    "CartPole-v1": {"steps": 2_000_000, "n_envs": 128, "n_steps": 32},
}  # fmt: skip
BIN_RECIPES: Recipes = {
    "building": {"bins": {"month*": 12, "outdoor_temperature*": 2}},
    # Comfort bands commonly change for June to September.
    "cost_building": {"bins": {"*_hours_until_occupied": [0.1, 0.6, 1.1], "month*": [6, 10]}},
}
COARSE_STATES, SHORT_EPISODE = 64, 1000
HELD_OUT_SEED = 2**40
RANDOM_STEPS = 4000
"""Those from which bins are fitted; at most a tenth of the budget."""


def merged(*layers: Recipes) -> Recipes:
    """One recipe for each trait, in which later layers win."""
    traits = dict.fromkeys(trait for layer in layers for trait in layer)
    return {trait: {k: v for layer in layers for k, v in layer.get(trait, {}).items()} for trait in traits}


# The thesis's Q-learning, for twice its 2,500 episodes: after those, some runs still loop from a few starts.
DATASET_RECIPES = merged(
    BINNED_RECIPES,
    BIN_RECIPES,
    {"binned": {"keep": 400}},
    {"deterministic Taxi-v4": ON_TAXI | {"episodes": 5000, "exploration": 0, "initial_value": 0}},
)


class QLearningSettings(BinSettings, Schedule, MethodSettings):
    pass


class QTableSettings(BinSettings, Schedule):
    keep: PositiveInt = 2500
    """How many tables to keep, evenly spaced over the budget."""
    held_out: float = Field(0.2, ge=0, lt=1)
    """The share of them that is kept out of training. They come from a second run, which costs as much as the first."""


def table_traits(environment: Environment) -> tuple[str, ...]:
    traits = environment.traits
    if not environment.interface.discrete_observations:
        return "binned", *traits
    return (*traits, f"deterministic {traits[-1]}") if environment.table and environment.table.deterministic else traits


def table_features(interface: Interface, bins: Edges | None) -> IndexFeatures:
    """What numbers a table's rows."""
    return IndexFeatures(interface.observation_space) if bins is None else BinFeatures(interface, bins)


def needs_a_table(interface: Interface) -> str | None:
    if not interface.discrete_actions:
        return (
            f"it needs discrete actions, and these are {interface.action_space}. Take the task off this method, "
            "or use gail, bc or ppo."
        )
    cells = count(interface.action_space) * (
        count(interface.observation_space) if interface.discrete_observations else 1
    )
    return f"its table would have {cells:,} cells; the limit is {MAX_CELLS:,}. Use dqn." if cells > MAX_CELLS else None


def most_cells(settings: BinSettings, interface: Interface, where: str = "") -> int:
    """The size that the table can come to. Stops on bins that do not fit the observations."""
    key, actions = f"{where}.bins".lstrip("."), count(interface.action_space)
    if interface.discrete_observations:
        if settings.bins is not None:
            raise ImitantError(f"{key}: the observations are {interface.observation_space}, which needs no bins.")
        return count(interface.observation_space) * actions
    cells = most_states(wished_bins(settings, interface, key)) * actions
    if cells > MAX_CELLS:
        raise ImitantError(f"{key}: the table would have {cells:,} cells; the limit is {MAX_CELLS:,}. Use fewer bins.")
    return cells


def choose_bins(
    settings: QLearningSettings | QTableSettings, environment: TrainingEnvironment
) -> tuple[Edges | None, int]:
    """The edges, or None for discrete observations, and the environment steps that fitting them took."""
    interface = environment.task.interface
    if interface.discrete_observations:
        return None, 0
    steps = max(2, min(RANDOM_STEPS, settings.steps // 10) // settings.n_envs)
    rollout = environment.collect(RandomPolicy(interface), settings.n_envs, steps)
    return fit_bins(wished_bins(settings, interface), interface, rollout.observations), len(rollout)


class Learner:
    """Q-learning in one copy of the environment, an episode at a time."""

    def __init__(self, schedule: Schedule, interface: Interface, seed: int, table: np.ndarray | None = None) -> None:
        self.schedule, self.interface = schedule, interface
        shape = count(interface.observation_space), count(interface.action_space)
        # Python lists are several times quicker than an array, one cell at a time.
        self.rows: list[list[float]] = (np.full(shape, schedule.initial_value) if table is None else table).tolist()
        self.rng = random.Random(seed)
        self.seeds = episode_seeds(Purpose.TRAINING, seed, schedule.episodes)
        self.states = IndexEncoding(interface.observation_space)
        self.first_state = int(self.states.start[0])
        self.episodes = self.steps = 0
        self.error = 0.0
        """The mean absolute temporal-difference error of the last `run`."""

    @property
    def table(self) -> np.ndarray:
        return np.array(self.rows, dtype=np.float32)

    @property
    def done(self) -> float:
        return self.episodes / self.schedule.episodes

    def policy(self) -> NetworkPolicy:
        return table_policy(self.interface, IndexFeatures(self.interface.observation_space), self.table)

    @property
    def pieces(self) -> int:
        return self.schedule.episodes

    def learn_until(self, done: float, environment: TrainingEnvironment) -> None:
        """Carry on until this share of the budget is spent."""
        if (episodes := int(done * self.pieces + 1e-6) - self.episodes) > 0:
            environment.log_episodes(self.run(environment.single, episodes))

    def run(self, env: gym.Env, episodes: int) -> list[tuple[float, int]]:
        """Play up to this many more episodes, and give their returns and lengths."""
        schedule, space = self.schedule, self.interface.action_space
        actions = list(IndexEncoding(space).decode(np.arange(count(space))))
        results, errors = [], 0.0
        for _ in range(min(episodes, schedule.episodes - self.episodes)):
            step_size, exploration = schedule.step_size_at(self.done), schedule.exploration_at(self.done)
            values_t = self._values(env.reset(seed=self.seeds[self.episodes])[0])
            total, length, over = 0.0, 0, False
            while not over:
                explore = self.rng.random() < exploration
                action = self.rng.randrange(len(actions)) if explore else values_t.index(max(values_t))
                observation, reward, terminated, truncated, _ = env.step(actions[action])
                values_tp1 = self._values(observation)
                target = float(reward) + (0 if terminated else schedule.discount * max(values_tp1))
                errors += abs(target - values_t[action])
                values_t[action] += step_size * (target - values_t[action])
                values_t, total, length, over = values_tp1, total + float(reward), length + 1, terminated or truncated
            self.episodes, self.steps = self.episodes + 1, self.steps + length
            results.append((total, length))
        self.error = errors / max(1, sum(length for _, length in results))
        return results

    def _values(self, observation: Any) -> list[float]:
        space = self.interface.observation_space
        index = self.states.encode(observation)[0] if space.shape else observation - self.first_state
        return self.rows[index]


type AnyLearner = Learner | BinnedLearner


def new_learner(
    schedule: Schedule, task: Environment, bins: Edges | None, seed: int, table: np.ndarray | None = None
) -> AnyLearner:
    """It starts from `table`, or else from the initial value."""
    if bins is None:
        return Learner(schedule, task.interface, seed, table)
    features, monte_carlo = BinFeatures(task.interface, bins), schedule.monte_carlo
    if monte_carlo == "auto":
        monte_carlo = not task.continuing and features.size <= COARSE_STATES and task.time_limit <= SHORT_EPISODE
    elif monte_carlo and task.continuing:
        raise ImitantError(
            f"monte_carlo needs many whole episodes, and one of {task.settings.id} is too long. Unset it."
        )
    if table is None:
        table = np.full((features.size, count(task.interface.action_space)), schedule.initial_value)
    return (MonteCarloLearner if monte_carlo else BinnedLearner)(schedule, task.interface, features, seed, table)


def table_settings(values: Any, environment: Environment, where: str) -> QTableSettings:
    if reason := needs_a_table(environment.interface):
        raise ImitantError(f"{where}: Q-learning does not fit {environment.settings.id}: {reason}")
    values = with_recipes(DATASET_RECIPES, values, environment, where, traits=table_traits(environment))
    settings = QTableSettings.parse(values, where)
    most = MAX_DATASET_CELLS // most_cells(settings, environment.interface, where)
    if min(settings.keep, settings.episodes) > most:
        raise ImitantError(f"{where}.keep = {settings.keep}: at most {most} tables of this size fit in a dataset.")
    return settings


def gather_tables(settings: QTableSettings, task: Environment, seed: int) -> QTables:
    """Run Q-learning from its initial values, and keep a copy of the table at even intervals.

    Neighbouring tables of one run are near copies of each other, so the held-out ones come from a second run.
    """
    with TrainingEnvironment(task, seed, reveals_rewards=True) as environment:
        bins, spent = choose_bins(settings, environment)
    learner = new_learner(settings, task, bins, seed)
    keep = min(settings.keep, learner.pieces)
    tables, steps = np.empty((keep, *learner.table.shape), dtype=np.float32), np.empty(keep, dtype=np.int64)
    # Evenly spaced, and never the last, so that both parts cover the whole of a run.
    held_out = np.diff(np.floor(np.arange(keep + 1) * settings.held_out + 1e-9))[::-1] > 0
    held_out[-1] = False
    with progress(f"Gathering Q-tables on {task.settings.id}") as on_progress:
        runs = [(seed, ~held_out), (seed + HELD_OUT_SEED, held_out)][: 1 + int(held_out.any())]
        for number, (own_seed, places) in enumerate(runs):
            learner = new_learner(settings, task, bins, own_seed)
            with TrainingEnvironment(task, own_seed, reveals_rewards=True) as environment:
                for index in np.flatnonzero(places).tolist():
                    learner.learn_until((index + 1) / keep, environment)
                    tables[index], steps[index] = learner.table, spent + learner.steps
                    on_progress((number + learner.done) / len(runs))
    return QTables(tables, steps, held_out, bins)


class TableTrainer(Trainer):
    """A method that learns a Q-table."""

    @classmethod
    def unsupported(cls, interface: Interface) -> str | None:
        return needs_a_table(interface)

    @classmethod
    def traits(cls, environment: Environment, values: dict[str, Any]) -> tuple[str, ...]:
        return table_traits(environment)


class QLearning(TableTrainer):
    settings_class = QLearningSettings
    needs = ("environment", "rewards")
    recipes = merged(
        BINNED_RECIPES,
        BIN_RECIPES,
        {"building": {"curve_episodes": 3}},
        {"deterministic Taxi-v4": EXPERT_ON_TAXI},
    )

    def __init__(self, settings: QLearningSettings, inputs: Inputs) -> None:
        most_cells(settings, inputs.interface)
        bins, self.spent = choose_bins(settings, inputs.environment)
        self.learner = new_learner(settings, inputs.environment.task, bins, inputs.seed)

    def advance(self, inputs: Inputs) -> None:
        learner = self.learner
        learner.learn_until(min(1, learner.done + max(1, learner.pieces // 100) / learner.pieces), inputs.environment)
        self.done, self.steps = learner.done, self.spent + learner.steps

    def policy(self) -> NetworkPolicy:
        return self.learner.policy()

    def metrics(self, inputs: Inputs) -> dict[str, float]:
        return {"loss": self.learner.error} if self.steps else {}


TRAINER = QLearning
