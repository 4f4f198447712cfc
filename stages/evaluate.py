"""Score a policy, hold it against the held-out steps, and run its ablations. Usage: evaluate.py TASK NAME SEED"""

import sys
from typing import Any

from imitant.core.files import PLACEHOLDER, read_json, write_json
from imitant.evaluation.ablations import load_artifacts, run_ablations
from imitant.evaluation.agreement import agreement
from imitant.evaluation.evaluator import EvaluationSettings, evaluate
from imitant.evaluation.pictures import can_render, write_strip
from imitant.pipeline.inputs import datasets, expert_policy, open_task
from imitant.pipeline.stage import stage
from imitant.policies.storage import load_policy
from imitant.training.ablation import TrainedRun

name, seed = sys.argv[2], int(sys.argv[3])
with stage(f"evaluate.{name}", sys.argv[1]) as current:
    paths, task = current.paths, open_task(current)
    policy = expert_policy(current, task) if name == "expert" and task else load_policy(paths.policy(name, seed))
    result: dict[str, Any] = {}
    (frames := current.draft(paths.evaluation(name, seed) / "frames.png")).write_bytes(PLACEHOLDER)
    if task:
        evaluation = evaluate(policy, task, EvaluationSettings.parse(*current.section("evaluation")).for_report(), name)
        result = evaluation.to_json()
        if can_render(task):
            write_strip(evaluation, task, frames)
    if log := read_json(paths.run(name, seed) / "training.json"):
        data, artifacts = datasets(current, log["needs"], task), load_artifacts(paths.run(name, seed))
        if held_out := data.get("held_out"):
            adapted = task.adapt_policy(policy) if task else policy
            result |= agreement(adapted, held_out) | {"repeat": agreement(None, held_out)}
        settings = {section: current.section(section)[0] for section in current.params.content}
        result |= run_ablations(TrainedRun(policy, log, artifacts, environment=task, settings_of=settings, **data))
    write_json(current.draft(paths.evaluation(name, seed) / "evaluation.json"), result)
