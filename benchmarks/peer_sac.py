"""sbx's SAC with its default settings. Runs in its own environment, and gives processor time."""

import time

import gymnasium as gym
from sbx import SAC
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor

WARM_UP, STEPS_BETWEEN = 200, 2500


def time_to(name: str, goal: float, patience: float, seed: int) -> dict[str, float]:
    """The training time until five episodes first average `goal`, or `patience`. Compilation is not counted."""
    model, judge, seconds = SAC("MlpPolicy", name, seed=seed).learn(WARM_UP), Monitor(gym.make(name)), 0.0
    while seconds < patience:
        started = time.process_time()
        model.learn(STEPS_BETWEEN, reset_num_timesteps=False)
        seconds += time.process_time() - started
        if (score := evaluate_policy(model, judge, 5)[0]) >= goal:
            break
    return {"seconds": seconds, "steps": model.num_timesteps, "return": float(score)}
