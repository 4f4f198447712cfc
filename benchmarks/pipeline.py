"""The pipeline as its users wait for it."""

import time
from pathlib import Path

from ruamel.yaml import YAML

from tests.projects import ROOT, Project, params


def timed(project: Project, command: str) -> float:
    started = time.perf_counter()
    project.run(*command.split())
    seconds = time.perf_counter() - started
    assert not project.stale()
    return seconds


def small_stages(folder: str, command: str, seeds: int) -> dict[str, float]:
    project = Project(Path(folder), params(tasks=["taxi"], experts=["taxi"], bc=["taxi"], seeds=list(range(seeds))))
    result = {"seconds": timed(project, command), "nothing_to_do": timed(project, command)}
    return result | {"bc_return": project.metrics["taxi"]["bc"]["return_exact"]}


def default_study(folder: str, command: str) -> dict[str, float]:
    project = Project(Path(folder), YAML(typ="safe").load(ROOT / "params.yaml"))
    result = {"seconds": timed(project, command), "nothing_to_do": timed(project, command)}
    project.params["gail"]["taxi"]["label_noise"] = 0.1
    project.write(project.params)
    return result | {"one_gail_setting": timed(project, command), "help": timed(project, "imitant --help")}
