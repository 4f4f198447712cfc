"""GAIL on the benchmark of its own paper, and SAC as the expert's trainer. Times are the process's own CPU time.

python -m benchmarks.gail_paper gail|imitation ID EXPERT thinned|whole SEED...
"""

import json
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

from benchmarks.run import measure, peer
from imitant.datasets.recording import record
from imitant.datasets.settings import DatasetSettings
from imitant.datasets.store import write_demonstrations
from imitant.environments.named_policies import named_policy
from imitant.evaluation.evaluator import EvaluationSettings, evaluate
from imitant.tasks import open_environment
from imitant.training.inputs import gather_inputs
from imitant.training.loop import train
from imitant.training.method import choose_method
from tests.support import trained

EPISODES = 30
DATA = {"thinned": ({"episodes": 4, "keep_every": 20}, {}), "whole": ({"episodes": 1}, {"warm_start": False})}
"""The settings of the recording, and GAIL's."""


def demonstrations(task, expert: str, data: str, seed: int):
    return record(named_policy(expert, task), task, DatasetSettings(seed=seed, **DATA[data][0]))


def gail(name: str, expert: str, data: str, seed: int) -> dict[str, float]:
    task = open_environment(name)
    players = {"random": named_policy("random", task), "expert": named_policy(expert, task)}
    demos = demonstrations(task, expert, data, seed)
    started = time.process_time()
    training = trained("gail", task, demos, seed, **DATA[data][1])
    cost = {"pairs": len(demos), "steps": training.trainer.steps, "seconds": time.process_time() - started}
    training.checkpoint.discard()
    players |= {"bc": trained("bc", task, demos, seed).policy, "gail": training.policy}
    settings = EvaluationSettings(episodes=EPISODES, seed=seed)
    returns = {label: evaluate(policy, task, settings).summary["return_mean"] for label, policy in players.items()}
    normalised = (returns["gail"] - returns["random"]) / (returns["expert"] - returns["random"])
    return cost | returns | {"normalised": normalised}


class Reached(Exception):
    pass


def sac(name: str, goal: float, seed: int) -> dict[str, float]:
    """The training time until five episodes, played after each tenth of the budget, first average `goal`."""
    task, result = open_environment(name), {"seconds": np.inf}
    method = choose_method("sac", {}, task)
    inputs, judging = gather_inputs(method.trainer.needs, seed, task), 0.0

    def judge(policy) -> list[float]:
        nonlocal judging
        now = time.process_time()
        returns = task.preview(policy, 5).returns
        if returns.mean() >= goal:
            result.update({"seconds": now - started - judging, "return": float(returns.mean())})
            raise Reached
        judging += time.process_time() - now
        return returns.tolist()

    started = time.process_time()
    with suppress(Reached):
        train(method, inputs, judge, lambda row: result.update(last_logged_step=row["steps"]))
    return result


def beside_imitation(name: str, expert: str, data: str, seed: int) -> dict[str, float]:
    """The imitation library gets the same pairs, none of them held out, and ten times our time."""
    assert name == "Hopper-v5", "The peer has its settings for Hopper."
    ours, task = gail(name, expert, data, seed), open_environment(name)
    with tempfile.TemporaryDirectory() as folder:
        write_demonstrations(demonstrations(task, expert, data, seed), Path(folder))
        arguments = folder, ours["gail"], 10 * ours["seconds"], seed
        theirs = measure("peer_gail", "hopper", *arguments, python=peer("imitation"))
    return ours | {f"imitation_{key}": value for key, value in theirs.items()}


if __name__ == "__main__":
    job, *arguments = sys.argv[1:5]
    for seed in map(int, sys.argv[5:]):
        found = {"gail": gail, "imitation": beside_imitation}[job](*arguments, seed)
        print(*arguments, seed, json.dumps({key: round(float(value), 3) for key, value in found.items()}), flush=True)
