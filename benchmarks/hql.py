"""HQL beside the simpler ways to use its real tables, and beside PPO or a building's timeclock.

python -m benchmarks.hql TASK hql|reference SEED...

TASK is a Gymnasium id, or five_zone. No tables are held out, since they change no policy and double the cost.
"""

import json
import sys

from imitant.environments.named_policies import named_policy
from imitant.evaluation.evaluator import EvaluationSettings, evaluate
from imitant.methods.q_learning import gather_tables, table_settings
from imitant.policies.table import table_policy
from imitant.tasks import open_environment
from tests.support import trained

TASKS = {"five_zone": {"id": "Eplus-5zone-hot-discrete-v1", "objective": "cost"}}
EPISODES = 30


def hql(task, seed: int) -> dict:
    dataset = gather_tables(table_settings({"held_out": 0}, task, "q_tables"), task, seed)
    training = trained("hql", task, seed=seed, q_tables=dataset)
    training.checkpoint.discard()
    if task.continuing:  # Each control would cost another year.
        return {"hql": training.policy}
    recent = dataset.tables[int(len(dataset.tables) * (1 - training.trainer.settings.recent)) :]
    synthetic = training.trainer.gan.sample(training.trainer.settings.synthetic_tables, seed)
    tables = {"synthetic mean": synthetic.mean(axis=0), "real mean": recent.mean(axis=0), "last real": recent[-1]}
    controls = {label: table_policy(task.interface, training.trainer.features, t) for label, t in tables.items()}
    return {"hql": training.policy} | controls


def reference(task, seed: int) -> dict:
    if task.continuing:
        return {"timeclock": named_policy("timeclock", task)}
    return {"random": named_policy("random", task), "ppo": trained("ppo", task, seed=seed).policy}


if __name__ == "__main__":
    name, job, *seeds = sys.argv[1:]
    with open_environment(TASKS.get(name, name)) as task:
        keys = ("cost", "unmet_hours") if task.continuing else ("return_exact" if task.table else "return_mean",)
        for seed in map(int, seeds):
            settings = EvaluationSettings() if task.continuing else EvaluationSettings(episodes=EPISODES, seed=seed)
            policies = {"hql": hql, "reference": reference}[job](task, seed)
            scores = {label: evaluate(policy, task, settings).summary for label, policy in policies.items()}
            figures = {label: [round(summary[key], 2) for key in keys] for label, summary in scores.items()}
            print(name, seed, json.dumps(figures), flush=True)
