"""A model of Stable-Baselines3 plays here as it does there."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete
from sb3_contrib import MaskablePPO, RecurrentPPO
from stable_baselines3 import DQN, PPO, SAC
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from imitant import ImitantError
from imitant.environments.named_policies import named_policy
from imitant.tasks import open_environment

ACTIONS = {"plain": Discrete(3), "signed": Discrete(3, start=-1), "watts": Box(0, 500, (1,))}


class Room(gym.Env):
    """Episodes of unequal length. One action is barred at each step."""

    def __init__(self, actions="plain", nested=False):
        self.action_space, self.nested = ACTIONS[actions], nested
        self.observation_space = Dict(heat=Box(15, 25, (2,)), day=Discrete(3)) if nested else Box(15, 25, (2,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        heat, self.day = self.np_random.uniform(15, 25, 2).astype(np.float32), int(self.np_random.integers(3))
        return {"heat": heat, "day": self.day} if self.nested else heat, {}

    def step(self, action):
        assert self.action_space.contains(action)
        return self.reset()[0], float(np.sum(action)), self.np_random.random() < 0.1, False, {}

    def action_masks(self):
        return np.arange(3) != self.day


gym.register("Room-v0", Room, max_episode_steps=30)


def rescaled(env):
    return gym.wrappers.RescaleAction(env, np.float32(-1), np.float32(1))


def from_zero(env):
    return gym.wrappers.TransformAction(env, lambda action: action - 1, Discrete(3))


def build(folder, algorithm, options, wrap=None, normalise=False):
    """A saved model whose actions vary with what it sees, and the environment that it was made in."""
    torch.set_num_threads(1)
    env = DummyVecEnv([lambda: (wrap or gym.Wrapper)(gym.make("Room-v0", **options))])
    keys = ["heat"] if options.get("nested") else None
    env = VecNormalize(env, norm_reward=False, norm_obs_keys=keys) if normalise else env
    policy = (
        "MultiInputPolicy" if options.get("nested") else "MlpLstmPolicy" if algorithm is RecurrentPPO else "MlpPolicy"
    )
    sizes = {"buffer_size": 99} if algorithm in (SAC, DQN) else {"n_steps": 64}
    model = algorithm(policy, env, seed=0, device="cpu", **sizes)
    model.learn(64)
    for weight in model.policy.parameters():
        torch.nn.init.normal_(weight, std=0.3 if normalise or algorithm is not SAC else 0.05)
    model.save(folder / "model.zip")
    if normalise:
        env.training = False
        env.save(folder / "vecnormalize.pkl")
    return model, env


def their_return(model, env, seed):
    env.seed(seed)
    observation, state, done, total = env.reset(), None, False, 0.0
    while not done:
        masks = {"action_masks": env.env_method("action_masks")[0]} if isinstance(model, MaskablePPO) else {}
        action, state = model.predict(observation, state, deterministic=True, **masks)
        observation, [reward], [done], _ = env.step(action)
        total += reward
    return total


@pytest.mark.parametrize(
    ("name", "algorithm", "options", "wrap", "normalise"),
    [
        ("ppo", PPO, {}, None, True),
        ("ppo", PPO, {"nested": True}, None, True),
        ("ppo", PPO, {"actions": "signed"}, from_zero, False),
        ("sac", SAC, {"actions": "watts"}, rescaled, True),
        ("sac", SAC, {"actions": "watts"}, rescaled, False),
        ("dqn", DQN, {"nested": True}, None, False),
        ("dqn", DQN, {"nested": True}, None, True),
        ("ppo", RecurrentPPO, {}, None, True),
        ("maskable_ppo", MaskablePPO, {}, None, False),
    ],
)
def test_it_scores_as_in_its_own_library(tmp_path, name, algorithm, options, wrap, normalise):
    model, env = build(tmp_path, algorithm, options, wrap, normalise)
    with open_environment({"id": "Room-v0", "options": options}) as task:
        episodes = task.play(named_policy(f"sb3:{name}:{tmp_path}/model.zip", task), range(8))
    assert len(np.unique(episodes.actions)) > 1 or wrap is from_zero
    assert episodes.returns == pytest.approx([their_return(model, env, seed) for seed in range(8)], rel=1e-4)


@pytest.mark.parametrize("algorithm", [PPO, DQN])
def test_statistics_are_required_of_a_model_that_had_them_and_of_no_other(tmp_path, algorithm):
    name = f"sb3:{algorithm.__name__}:{tmp_path}/model.zip"
    with open_environment("Room-v0") as task:
        build(tmp_path, algorithm, {}, normalise=True)
        model, env = build(tmp_path, algorithm, {})
        (tmp_path / "model_replay_buffer.pkl").write_bytes(b"no statistics")
        assert task.play(named_policy(name, task), [3]).returns == their_return(model, env, 3)
        build(tmp_path, algorithm, {}, normalise=True)
        (tmp_path / "vecnormalize.pkl").unlink()
        with pytest.raises(ImitantError, match=r"needs its statistics.*model.pkl"):
            named_policy(name, task)
