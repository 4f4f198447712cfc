"""The full study, through Snakemake on every core: python -m benchmarks.study DIR [experts|mixed] [TASK...] [SEED...]

DIR becomes an ordinary project, and a run that was interrupted carries on there. The diffuser needs other
demonstrations and has one seed, so it is a second part, `mixed`, which reuses the first one's experts.
"""

import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
from ruamel.yaml import YAML

from imitant.cli.init import TEMPLATE, create
from imitant.core.files import read_json
from imitant.pipeline.paths import TaskPaths

ALL = ["cartpole", "taxi", "lunar_lander", "five_zone", "office", "five_zone_benchmark", "datacenter", "warehouse"]
ALL += ["hopper"]
# Each set's mean normalised return is under 0.5.
MIXED = {
    "cartpole": {"episodes": 100, "expert_share": 0.25},
    "lunar_lander": {"episodes": 200, "expert_share": 0.2},
    "five_zone_benchmark": {"episodes": 4, "expert_share": 0.25},
}
SEEDS = [21, 22, 23]  # no setting was tuned on these


LEARNERS = {
    "hql": ["cartpole", "taxi", "five_zone", "five_zone_benchmark", "datacenter", "warehouse"],
    "ppo": ["taxi", "lunar_lander"],
    "dqn": ["lunar_lander"],
}


def study(tasks: list[str], seeds: list[int], lists: dict[str, list[str]]) -> dict[str, list]:
    return {key: [task for task in names if task in tasks] for key, names in lists.items()} | {"seeds": seeds}


def experts(tasks: list[str], seeds: list[int]) -> dict[str, dict]:
    return {"study": study(tasks, seeds, dict.fromkeys(("tasks", "experts", "bc", "gail"), ALL) | LEARNERS)}


def mixed(tasks: list[str], seeds: list[int]) -> dict[str, dict]:
    lists = {key: [*MIXED] for key in ("tasks", "experts", "bc", "diffuser")} | {"gail": [], "hql": [], "ppo": []}
    return {"study": study(tasks, seeds[:1], lists), "demos": MIXED}


PARTS = {"experts": experts, "mixed": mixed}


def run_study(folder: Path, changes: dict[str, dict]) -> tuple[float, float, str]:
    """The seconds, and the megabytes and command of the largest job, whose processes share pages."""
    yaml = YAML()
    content = yaml.load(TEMPLATE / "params.yaml")
    for section, values in changes.items():
        content[section].update(values)
    yaml.dump(content, folder / "params.yaml")
    started, largest = time.perf_counter(), (0.0, "")
    with subprocess.Popen(["snakemake", "--cores", str(len(os.sched_getaffinity(0)))], cwd=folder) as snakemake:
        while snakemake.poll() is None:
            with suppress(psutil.Error):
                for job in psutil.Process(snakemake.pid).children():
                    family = job.children(recursive=True)
                    size = sum(process.memory_full_info().pss for process in family) / 1e6
                    largest = max(largest, (size, job.cmdline()[-1].partition(" > ")[0].rpartition("/")[2]))
            time.sleep(3)
    if snakemake.returncode:
        raise SystemExit(snakemake.returncode)
    return time.perf_counter() - started, *largest


def show(project: Path) -> None:
    metrics = read_json(project / "reports/metrics.json")
    for task, methods in metrics.items():
        logged = read_json(project / TaskPaths(task).demonstrations / "description.json")["return_mean"]
        low, high = (methods[name]["return_mean"] for name in ("random", "expert"))
        if logged is not None:  # Thinned demonstrations have no returns.
            methods["demonstrations"] = {"return_mean": logged, "normalised_score": (logged - low) / (high - low)}
    names = list(dict.fromkeys(name for methods in metrics.values() for name in methods))
    print("| Return (normalised) |", " | ".join(metrics), "|\n|", " --- |" * (len(metrics) + 1))
    for name in names:
        found = [methods.get(name) for methods in metrics.values()]
        cells = [
            f"{f.get('return_exact', f['return_mean']):,.2f} ({f['normalised_score']:.3f})" if f else "" for f in found
        ]
        print(f"| {name} |", " | ".join(cells), "|")


if __name__ == "__main__":
    words, numbers = ([word for word in sys.argv[2:] if word.isdigit() == digits] for digits in (False, True))
    if len(sys.argv) < 2 or set(words) - {*PARTS, *ALL}:
        raise SystemExit(__doc__)
    project = Path(sys.argv[1])
    if not (project / "results").is_dir():
        create(project)
        (project / "results").mkdir()
    tasks, seeds = [word for word in words if word in ALL] or ALL, [*map(int, numbers)] or SEEDS
    for name in [word for word in words if word in PARTS] or PARTS:
        seconds, megabytes, job = run_study(project, PARTS[name](tasks, seeds))
        shutil.copytree(project / "reports", project / "results" / name, dirs_exist_ok=True)
        print(f"\n{name}: {seconds / 60:.1f} minutes; the largest job, {job}, took {megabytes:,.0f} MB")
        print(f"Its reports are in {project / 'results' / name}")
        show(project)
