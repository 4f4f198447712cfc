"""SB3 or sbx on LunarLander with the second thesis's settings. sbx runs in its own environment."""

import time
from importlib import import_module

from stable_baselines3.common.env_util import make_vec_env

SETTINGS = {
    "ppo": {
        "learning_rate": 1e-3, "n_steps": 1024, "batch_size": 64, "n_epochs": 5, "gamma": 0.999, "gae_lambda": 0.98,
        "ent_coef": 0.01, "policy_kwargs": {"net_arch": [64, 64]},
    },
    "dqn": {
        "learning_rate": 7e-4, "batch_size": 128, "buffer_size": 100_000, "learning_starts": 0,
        "target_update_interval": 250, "train_freq": 1, "gradient_steps": 4, "exploration_fraction": 0.08,
        "exploration_final_eps": 0.05, "policy_kwargs": {"net_arch": [256, 256]},
    },
}  # fmt: skip
# The copies of the environment, the thesis's budget, and the steps that are timed.
SIZES = {"ppo": (16, 2_500_000, 98_304), "dqn": (8, 500_000, 15_000)}


def thesis(library, method):
    """The time for the thesis's budget, extrapolated from a sample that follows a warm-up for compilation."""
    copies, budget, sample = SIZES[method]
    env = make_vec_env("LunarLander-v3", copies, seed=0, env_kwargs={"render_mode": None})
    model = getattr(import_module(library), method.upper())("MlpPolicy", env, seed=0, **SETTINGS[method])
    model.learn(sample // 6)
    started, before = time.perf_counter(), model.num_timesteps
    model.learn(sample, reset_num_timesteps=False)
    rate = (model.num_timesteps - before) / (time.perf_counter() - started)
    return {"seconds": budget / rate, "steps_per_second": rate}
