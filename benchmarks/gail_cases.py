"""GAIL from scratch on small and awkward data: python -m benchmarks.gail_cases CASE|ID=DEMOS... [SEED...]

Each line has the demonstrations' size, the training's processor seconds, and the policy's return and episode length.
"""

import sys
import time

import numpy as np

from imitant import load_demonstrations
from imitant.datasets.recording import record
from imitant.datasets.settings import DatasetSettings
from imitant.evaluation.evaluator import EvaluationSettings, evaluate
from imitant.tasks import open_environment
from tests.support import Scripted, trained, unmarked


def learned(method: str):
    return lambda task, seed: trained(method, task, seed=seed).policy


def holds(action):
    return lambda task, seed: Scripted(task.interface, lambda seen: np.array([action] * len(seen)))


CASES = {
    "cartpole_one": ("CartPole-v1", learned("ppo"), {"episodes": 1}),
    "cartpole_left": ("CartPole-v1", holds(0), {"episodes": 50}),
    "taxi": ("Taxi-v4", learned("q_learning"), {"episodes": 50}),
    "taxi_unmarked": ("Taxi-v4", learned("q_learning"), {"episodes": 50}),
    "lunar_lander": ("LunarLander-v3", learned("ppo"), {"episodes": 10}),
    "hopper_falls": ("Hopper-v5", holds([1.0] * 3), {"episodes": 20}),
    "hopper_falls_thinned": ("Hopper-v5", holds([1.0] * 3), {"episodes": 100, "keep_every": 20}),
}
"""The task, its expert, and the settings of the recording."""


def run(case: str, seeds: list[int]) -> None:
    name, _, path = case.partition("=")
    task, expert = open_environment(name if path else CASES[case][0]), None

    def show(label: str, policy, seed: int) -> None:
        found = evaluate(policy, task, EvaluationSettings(seed=seed)).summary
        print(
            f"{case}, {label}: {found.get('return_exact', found['return_mean']):.2f}, {found['length_mean']:.1f} steps"
        )

    if not path:
        show("expert", expert := CASES[case][1](task, seeds[0]), seeds[0])
    for seed in seeds:
        demos = record(expert, task, DatasetSettings(seed=seed, **CASES[case][2])) if expert else None
        demos = unmarked(demos) if case.endswith("unmarked") else demos or load_demonstrations(path, name)
        started, training = time.process_time(), trained("gail", task, demos, seed, warm_start=False)
        training.checkpoint.discard()
        show(f"seed {seed}, {len(demos)} pairs, {time.process_time() - started:.0f} s", training.policy, seed)


if __name__ == "__main__":
    for word in sys.argv[1:]:
        if not word.isdigit():
            run(word, [int(word) for word in sys.argv[1:] if word.isdigit()] or [301, 302, 303])
