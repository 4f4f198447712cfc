"""Two ways to improve on BC: python -m benchmarks.beyond_cloning dagger|start_from ID EXPERT SEED...

dagger       DAgger, beside BC on as many of the expert's own steps.
start_from   PPO with half its default steps, from BC of ten episodes and from scratch.
"""

import json
import sys
import tempfile
from pathlib import Path

from imitant.datasets.recording import record
from imitant.datasets.settings import DatasetSettings
from imitant.environments.named_policies import named_policy
from imitant.policies.storage import save_policy
from imitant.tasks import open_environment
from imitant.training.method import choose_method
from tests.support import score, trained

EPISODES = 100


def dagger(task, expert, seed: int) -> dict:
    training = trained("dagger", task, seed=seed, expert=expert)
    training.checkpoint.discard()
    length = record(expert, task, DatasetSettings(episodes=10, seed=seed)).episode_lengths.mean()
    demos = record(expert, task, DatasetSettings(episodes=round(training.trainer.steps / length), seed=seed))
    return {"dagger": training.policy, "bc": trained("bc", task, demos, seed).policy}


def start_from(task, expert, seed: int) -> dict:
    demos = record(expert, task, DatasetSettings(episodes=10, seed=seed))
    policies, steps = {"bc": trained("bc", task, demos, seed).policy}, choose_method("ppo", {}, task).settings.steps
    with tempfile.TemporaryDirectory() as folder:
        save_policy(policies["bc"], path := Path(folder, "bc.safetensors"))
        for label, start in (("from bc", {"start_from": str(path)}), ("from scratch", {})):
            training = trained("ppo", task, seed=seed, steps=steps // 2, **start)
            training.checkpoint.discard()
            policies[label] = training.policy
    return policies


if __name__ == "__main__":
    job, name, path, *seeds = sys.argv[1:]
    with open_environment(name) as task:
        expert = named_policy(path, task)
        print(name, "expert", round(score(expert, task, EPISODES), 2), flush=True)
        for seed in map(int, seeds):
            policies = {"dagger": dagger, "start_from": start_from}[job](task, expert, seed)
            figures = {label: round(score(policy, task, EPISODES), 2) for label, policy in policies.items()}
            print(name, seed, json.dumps(figures), flush=True)
