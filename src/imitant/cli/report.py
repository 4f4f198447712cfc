"""imitant evaluate --report: a task's PDF, for policies that belong to no project."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from imitant.core.progress import say
from imitant.environments.environment import Environment
from imitant.evaluation.controls import evaluate_controls
from imitant.evaluation.evaluator import EvaluationSettings
from imitant.reporting.results import Json, Results, Run, logged_run
from imitant.reporting.task_report import write_report

_CONTROLS = ("random", "zero", "constant", "schedule", "timeclock", "rule")


def report_on(
    evaluations: Mapping[str, Json],
    environment: Environment | None,
    settings: EvaluationSettings,
    demonstrations: Json | None,
    given: Mapping[str, Json],
    path: Path,
) -> None:
    """`evaluations` go by the policies' names on the command line, and `given` has the sections of --set."""
    named = {name: found for name, found in evaluations.items() if name in _CONTROLS and not Path(name).is_file()}
    controls = evaluate_controls(environment, settings, named) if environment else {}
    short = _short_names([name for name in evaluations if name not in named])
    hashes = {name: hashlib.sha256(Path(name).read_bytes()).hexdigest()[:16] for name in short if Path(name).is_file()}
    runs = {
        short[name]: [Run(evaluations[name], policy_hash=hashes.get(name))]
        for name in sorted(short, key=lambda name: short[name] != "expert")
    }
    learners = [name for name in runs if name != "expert" or not environment]
    if "expert" not in runs and demonstrations and demonstrations.keys() & {"returns", "reference_return"}:
        runs = {"expert": [logged_run(demonstrations)]} | runs
    task = environment.settings.id if environment else None
    parameters = {key or "policy": values for key, values in given.items() if values and key != "evaluation"}
    parameters["evaluation"] = settings.model_dump(mode="json", exclude_none=True)
    runs |= {name: [Run(evaluation)] for name, evaluation in controls.items()}
    write_report(Results(path.stem, task, runs, learners, demonstrations, {}, parameters, hashes), "Evaluation", path)
    say(f"Wrote {path}")


def _short_names(names: list[str]) -> dict[str, str]:
    """A file goes by its stem, unless that is another policy's name too."""
    stems = [Path(name).stem if Path(name).is_file() else name for name in names]
    return {
        name: stem if stems.count(stem) == 1 and stem not in _CONTROLS else name + " (file)" * (name in _CONTROLS)
        for name, stem in zip(names, stems, strict=True)
    }
