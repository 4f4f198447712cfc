"""Scripted experts, tiny environments and short cuts for training and scoring."""

import signal
from dataclasses import replace

import gymnasium as gym
import numpy as np

from imitant.core.trajectories import Ending, Trajectories
from imitant.datasets.split import split
from imitant.evaluation.ablations import run_ablations
from imitant.evaluation.evaluator import EvaluationSettings, evaluate
from imitant.policies.features import IndexFeatures
from imitant.policies.policy import MemorylessPolicy
from imitant.policies.table import table_policy
from imitant.training.ablation import TrainedRun
from imitant.training.inputs import gather_inputs
from imitant.training.loop import train
from imitant.training.method import choose_method

FIVE_ZONE = "Eplus-5zone-hot-discrete-v1"


class Scripted(MemorylessPolicy):
    def __init__(self, interface, function):
        super().__init__(interface)
        self.function = function

    def act(self, observations, deterministic):
        return self.function(observations)


def balance(observations):
    """A linear controller that keeps CartPole up."""
    return (observations @ [0.3, 0.8, 8.0, 1.5] > 0).astype(int)


def greedy(interface, table):
    """The policy of a Q-table over numbered observations."""
    return table_policy(interface, IndexFeatures(interface.observation_space), table)


def trained(name, environment, demos=None, seed=0, q_tables=None, expert=None, **settings):
    """The training, with `ablate()` to run the method's ablations on it."""
    train_part, held_out = split(demos, 0.2) if demos else (None, None)
    data = {"demonstrations": train_part, "held_out": held_out, "q_tables": q_tables}
    method = choose_method(name, settings, environment)
    inputs = gather_inputs(method.trainer.needs, seed, environment, expert=expert, **data)
    training = train(method, inputs)

    def ablate(**extras):
        log, artifacts = training.to_json(method, seed), training.trainer.artifacts(inputs)
        return run_ablations(TrainedRun(training.policy, log, artifacts, environment=environment, **data, **extras))

    training.ablate = ablate
    return training


def episodes_of(interface, episodes):
    """From the observations, actions and rewards of each episode, and perhaps its ending."""
    return Trajectories.join([Trajectories.segment(interface, *(*parts, Ending.TRUNCATED)[:4]) for parts in episodes])


def unmarked(demos):
    """As a log that says nothing of its episodes."""
    endings = np.where(np.arange(len(demos)) == len(demos) - 1, Ending.CUT, Ending.CONTINUES).astype(np.int8)
    return replace(demos, endings=endings, episodes=None, final_observations=None)


def heed_interrupts():
    """A job that a shell starts in the background ignores SIGINT, and so would the processes that it starts."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def contents(demos):
    return {name: getattr(demos, name) for name in demos.__dataclass_fields__}


def score(policy, environment, episodes=10):
    summary = evaluate(policy, environment, EvaluationSettings(episodes=episodes)).summary
    return summary.get("return_exact", summary["return_mean"])


def same_weights(first, second):
    pairs = zip(first.layers, second.layers, strict=True)
    return all(np.array_equal(a, b) for one, other in pairs for a, b in zip(one, other, strict=True))


class Match(gym.Env):
    """Ten steps, each paying 1 less the distance between the action and the one that the observation names."""

    observation_space = gym.spaces.Box(-1, 1, (1,))

    def __init__(self, discrete):
        self.discrete = discrete
        self.action_space = gym.spaces.Discrete(2, start=3) if discrete else gym.spaces.Box(10, 14, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue = self.np_random.uniform(-1, 1, 1).astype(np.float32)
        return self.cue, {}

    def step(self, action):
        assert self.action_space.contains(action)
        wanted = 3 + (self.cue[0] > 0) if self.discrete else 12 + 1.5 * self.cue[0]
        return self.reset()[0], 1 - float(np.abs(action - wanted).sum()), False, False, {}


class Corridor(gym.Env):
    """Six cells with a slippery floor. Pays only at the far end; no time limit, and no published table."""

    observation_space, action_space = gym.spaces.Discrete(6, start=1), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = 1
        return self.cell, {}

    def step(self, action):
        if self.np_random.random() < 0.9:
            self.cell = max(1, self.cell + (1 if action else -1))
        return self.cell, float(self.cell == 6), self.cell == 6, False, {}


def noisy_cartpole():
    """Its rewards are noise, which follows from the episode's seed and from `noisy_cartpole.salt`."""
    env = gym.make("CartPole-v1").unwrapped
    return gym.wrappers.TransformReward(env, lambda _: float(np.sin(noisy_cartpole.salt * 1e4 * env.state[0])))


noisy_cartpole.salt = 1


gym.register("MatchDiscrete-v0", Match, max_episode_steps=10, kwargs={"discrete": True})
gym.register("MatchContinuous-v0", Match, max_episode_steps=10, kwargs={"discrete": False})
gym.register("Corridor-v0", Corridor)
gym.register("NoisyCartPole-v0", noisy_cartpole, max_episode_steps=500)
