"""A task's results, read from the files of exactly the runs that the study lists."""

import hashlib
from pathlib import Path

from imitant.core.files import is_placeholder, read_json
from imitant.pipeline.params import Params
from imitant.pipeline.paths import TaskPaths
from imitant.pipeline.study import Study
from imitant.reporting.results import Results, Run, logged_run


def read_results(params: Params, task: str) -> Results:
    study, paths = Study.parse(params.content["study"], "study"), TaskPaths(task)
    demonstrated = task in study.experts or task in study.logs
    description = read_json(paths.demonstrations / "description.json") if demonstrated else None
    runs: dict[str, list[Run]] = {}
    if task in study.experts:
        runs["expert"] = [_read_run(paths, "expert", 0)]
    elif description and description.keys() & {"returns", "reference_return"}:
        runs["expert"] = [logged_run(description)]
    learners = list(study.runs(task))
    runs |= {name: [_read_run(paths, name, seed) for seed in study.seeds] for name in learners}
    controls = read_json(paths.controls)
    runs |= {name: [Run(evaluation)] for name, evaluation in controls.items()}
    curves = {
        entry.method: [read_json(paths.data_efficiency(entry.method, seed)) for seed in study.seeds]
        for entry in study.data_efficiency
        if entry.task == task
    }
    sections = ["tasks", "demos", "q_tables", "evaluation"]
    parameters = {key: values for key in sections if (values := params.section(key, task)[0])}
    parameters |= {name: group[0].training["settings"] for name, group in runs.items() if group[0].training}
    if task in study.experts:
        parameters["expert"] = {"method": params.expert(task)[0]} | parameters.get("expert", {})
    files = sorted(paths.demonstrations.glob("*/*.csv")) if demonstrated else []
    hashes = {"demonstrations": _hash(files)} if files else {}
    if task in study.methods.get("hql", ()):
        hashes["Q-tables"] = _hash([paths.q_tables])
    for name, group in runs.items():
        hashes |= {f"{name}, seed {run.seed}": _hash([paths.policy(name, run.seed)]) for run in group if run.training}
    environment = params.section("tasks", task)[0].get("id")
    return Results(task, environment, runs, learners, description, curves, parameters, hashes)


def _read_run(paths: TaskPaths, name: str, seed: int) -> Run:
    log, frames = paths.run(name, seed) / "training.json", paths.evaluation(name, seed) / "frames.png"
    return Run(
        read_json(paths.evaluation(name, seed) / "evaluation.json"),
        seed,
        read_json(log) or None,
        read_json(paths.timing(name, seed) / "timing.json"),
        None if is_placeholder(frames) else frames,
    )


def _hash(files: list[Path]) -> str:
    digest = hashlib.sha256()
    for path in files:
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()[:16]
