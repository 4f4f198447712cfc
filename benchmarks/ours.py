"""imitant's side of the benchmarks that need no building. Times leave out imports."""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from gymnasium.spaces import Box, Discrete

from imitant.core.interface import Interface
from imitant.core.trajectories import Ending, Trajectories
from imitant.datasets.importers.loading import load_demonstrations
from imitant.datasets.importers.settings import DemoSettings
from imitant.datasets.recording import record
from imitant.datasets.split import split
from imitant.datasets.store import write_demonstrations
from imitant.evaluation.evaluator import EvaluationSettings, evaluate
from imitant.tasks import open_environment
from imitant.training.inputs import gather_inputs
from imitant.training.loop import Training, train
from imitant.training.method import choose_method
from imitant.training.run import curve_returns
from tests.support import trained

Result = dict[str, float]


def _reinforce(method: str, name: str, seed: int, **settings: object) -> Training:
    return trained(method, open_environment(name), seed=seed, **settings)


def record_cartpole(folder: str) -> Result:
    expert = _reinforce("ppo", "CartPole-v1", 1000).policy
    write_demonstrations(record(expert, open_environment("CartPole-v1"), DemoSettings(episodes=8)), Path(folder))
    return {}


def time_to_475(name: str, folder: str, seed: int) -> Result:
    """Training time until ten episodes first average 475, and for the whole default training."""
    task, demos = open_environment("CartPole-v1"), load_demonstrations(folder, "CartPole-v1")
    method = choose_method(name, {"warm_start": False} if name == "gail" else {}, task)
    inputs = gather_inputs(method.trainer.needs, seed, task, *split(demos, 0.2))
    training = train(method, inputs, lambda p: curve_returns(p, task, 10))
    rows = zip(training.clock, training.history, strict=True)
    first = next((seconds for seconds, row in rows if row.get("evaluation_return", 0) >= 475), float("inf"))
    return {"seconds": first, "whole_training": training.seconds}


def lunar_lander(method: str, seed: int) -> Result:
    training = _reinforce(method, "LunarLander-v3", seed)
    summary = evaluate(training.policy, open_environment("LunarLander-v3"), EvaluationSettings(seed=seed)).summary
    rate = training.trainer.steps / training.seconds
    return {"seconds": training.seconds, "steps_per_second": rate} | {
        k: summary[k] for k in ("return_mean", "success_rate")
    }


def write_log(folder: str, steps: int) -> Result:
    rng, interface = np.random.default_rng(0), Interface(Box(-np.inf, np.inf, (20,)), Discrete(4))
    endings = np.int8(Ending.CUT) * (np.arange(steps) == steps - 1)
    demos = Trajectories(interface, rng.standard_normal((steps, 20), np.float32), rng.integers(4, size=steps), endings)
    write_demonstrations(demos, Path(folder))
    return {}


def _timed(work: Callable[[], object]) -> Result:
    started, used = time.perf_counter(), time.process_time()
    work()
    return {"seconds": time.perf_counter() - started, "processor_seconds": time.process_time() - used}


def load_log(folder: str) -> Result:
    return _timed(lambda: load_demonstrations(folder))


def read_csv(folder: str) -> Result:
    return _timed(lambda: [pd.read_csv(f"{folder}/{name}.csv") for name in ("observations", "actions", "outcomes")])


def predict(ours: bool) -> Result:
    from stable_baselines3 import PPO

    policy = (
        _reinforce("ppo", "CartPole-v1", 0, steps=5000, net_arch=[64, 64]).policy
        if ours
        else PPO("MlpPolicy", "CartPole-v1", device="cpu")
    )
    observation, started = np.zeros(4, np.float32), time.perf_counter()
    for _ in range(10_000):
        policy.predict(observation, deterministic=True)
    return {"seconds": time.perf_counter() - started}
