"""The imitation library's GAIL with its own tuned settings for Hopper. Runs in its own environment."""

import json
import time
from importlib.resources import files

import gymnasium as gym
import numpy as np
import pandas as pd
import torch
from imitation.algorithms.adversarial.gail import GAIL
from imitation.data.types import Transitions
from imitation.policies.base import NormalizeFeaturesExtractor
from imitation.rewards.reward_nets import BasicRewardNet, NormalizedRewardNet
from imitation.util.networks import RunningNorm
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

COPIES, ROUNDS_BETWEEN = 8, 20


def hopper(folder, goal, patience, seed):
    """Train until ten episodes average `goal`, or for `patience` seconds of processor time. Gives the best average.

    It learns on a Hopper that never ends early, as the library requires, and is scored on the stock one. Its
    Gymnasium has only v4, whose observations and physics are v5's.
    """
    tuned = json.loads(
        (files("imitation") / "scripts/config/tuned_hps/gail_seals_hopper_best_hp_eval.json").read_text()
    )
    seen, done = (pd.read_csv(f"{folder}/{name}.csv").to_numpy(np.float32) for name in ("observations", "actions"))
    # Its discriminator reads neither the next observations nor the endings.
    demos = Transitions(seen, done, np.array([{}] * len(seen)), seen, np.zeros(len(seen), bool))
    env = make_vec_env(lambda: gym.make("Hopper-v4", terminate_when_unhealthy=False), COPIES, seed)
    policy = {"activation_fn": torch.nn.ReLU, "features_extractor_class": NormalizeFeaturesExtractor}
    steps, arguments = tuned["rl"]["batch_size"], tuned["rl"]["rl_kwargs"]
    learner = PPO("MlpPolicy", env, n_steps=steps // COPIES, policy_kwargs=policy, seed=seed, **arguments)
    body = BasicRewardNet(env.observation_space, env.action_space, normalize_input_layer=RunningNorm)
    reward = NormalizedRewardNet(body, RunningNorm)
    trainer = GAIL(demonstrations=demos, venv=env, gen_algo=learner, reward_net=reward, **tuned["algorithm_kwargs"])
    judge, seconds, best = make_vec_env(lambda: gym.make("Hopper-v4"), 10, seed + COPIES), 0.0, -np.inf
    while seconds < patience and best < goal:
        started = time.process_time()
        trainer.train(ROUNDS_BETWEEN * steps)
        seconds += time.process_time() - started
        best = max(best, float(evaluate_policy(learner, judge, 10)[0]))
    return {"seconds": seconds, "steps": learner.num_timesteps, "return": best}
