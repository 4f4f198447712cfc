"""The imitation library on CartPole, with the settings of its documentation. Runs in its own environment."""

import time

import numpy as np
import pandas as pd
from imitation.algorithms.adversarial.gail import GAIL
from imitation.algorithms.bc import BC
from imitation.data.types import Transitions
from imitation.rewards.reward_nets import BasicRewardNet
from imitation.util.networks import RunningNorm
from imitation.util.util import make_vec_env
from stable_baselines3 import PPO
from stable_baselines3.common.evaluation import evaluate_policy

PATIENCE = 200
"""Seconds of training after which we stop waiting for 475. The ratio is then a lower bound."""


def _transitions(folder):
    seen, done, outcomes = (pd.read_csv(f"{folder}/{name}.csv") for name in ("observations", "actions", "outcomes"))
    observations, rows = seen.to_numpy(np.float32), np.flatnonzero(np.diff(outcomes["episode"]) == 0)
    infos, dones = np.array([{}] * len(rows)), np.zeros(len(rows), bool)
    return Transitions(observations[rows], done["action"].to_numpy()[rows], infos, observations[rows + 1], dones)


def _time_to_475(advance, policy, seed):
    judge, seconds = make_vec_env("CartPole-v1", rng=np.random.default_rng(seed + 1), n_envs=10), 0.0
    while seconds < PATIENCE:
        started = time.perf_counter()
        advance()
        seconds += time.perf_counter() - started
        if (score := evaluate_policy(policy, judge, 10)[0]) >= 475:
            break
    return {"seconds": seconds, "return": float(score)}


def gail(folder, seed):
    """Its documentation trains on seals's CartPole, whose episodes never end early, as the library requires."""
    env = make_vec_env("seals:seals/CartPole-v0", rng=np.random.default_rng(seed), n_envs=8)
    learner = PPO("MlpPolicy", env, batch_size=64, ent_coef=0.0, learning_rate=4e-4, gamma=0.95, n_epochs=5, seed=seed)
    trainer = GAIL(
        demonstrations=_transitions(folder),
        demo_batch_size=1024,
        gen_replay_buffer_capacity=512,
        n_disc_updates_per_round=8,
        venv=env,
        gen_algo=learner,
        reward_net=BasicRewardNet(env.observation_space, env.action_space, normalize_input_layer=RunningNorm),
    )
    return _time_to_475(lambda: trainer.train(trainer.gen_train_timesteps), learner, seed)


def bc(folder, seed):
    rng = np.random.default_rng(seed)
    env = make_vec_env("CartPole-v1", rng=rng, n_envs=1)
    spaces = {"observation_space": env.observation_space, "action_space": env.action_space}
    trainer = BC(**spaces, demonstrations=_transitions(folder), rng=rng)
    return _time_to_475(lambda: trainer.train(n_batches=25, progress_bar=False), trainer.policy, seed)
