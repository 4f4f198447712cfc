"""Run benchmarks and print their ratios: python -m benchmarks.run [NAME...]

Every measurement is a fresh process on the cores that it names, one after another.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.scale import COMMANDS

ROOT = Path(__file__).parents[1]
PEERS = {
    "imitation": ("3.11", ["imitation==1.0.1", "mujoco==3.1.6", "imageio"]),
    "sbx": ("3.12", ["sbx-rl", "box2d", "pygame-ce", "mujoco", "imageio"]),
}
SEEDS = (1001, 1002, 1003)


def peer(name: str) -> Path:
    """The Python of a peer's own virtual environment, which is built on first use."""
    venv, (version, packages) = ROOT / ".tools" / name, PEERS[name]
    if not (venv / "ready").exists():
        uv, variables = ROOT / ".tools/bin/uv", os.environ | {"PYENV_VERSION": version}
        subprocess.run([uv, "venv", "--quiet", "--clear", "--python", version, venv], check=True, env=variables)
        subprocess.run([uv, "pip", "install", "--quiet", "--python", venv, *packages], check=True, env=variables)
        (venv / "ready").touch()
    return venv / "bin/python"


def measure(module: str, job: str, *arguments: object, cores: int = 1, python: Path | None = None) -> dict[str, Any]:
    """Call a function of a benchmark module. Adds the peak memory of its largest process, in MB."""
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    code = (
        f"import os; os.sched_setaffinity(0, {allowed}); import json, sys, benchmarks.{module} as module;"
        f"json.dump(module.{job}(*json.loads(sys.argv[1])), open(sys.argv[2], 'w'))"
    )
    with tempfile.TemporaryDirectory() as scratch:
        command = [python or sys.executable, "-c", code, json.dumps(arguments, default=str), f"{scratch}/result"]
        variables = os.environ | {"PYTHONPATH": f"{ROOT}/src:{ROOT}", "OMP_NUM_THREADS": str(cores)}
        with open(f"{scratch}/log", "w+") as log:
            process = subprocess.Popen(command, cwd=scratch, env=variables, stdout=log, stderr=log)
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise SystemExit(Path(scratch, "log").read_text()[-3000:])
        return json.loads(Path(scratch, "result").read_text()) | {"memory": usage.ru_maxrss / 1024}


def side(result: dict[str, Any]) -> str:
    return ", ".join(f"{key} {value:,.4g}" if value < 1000 else f"{key} {value:,.0f}" for key, value in result.items())


def show(title: str, ours: dict[str, Any], theirs: dict[str, Any], names: tuple[str, str] = ("ours", "theirs")) -> None:
    lines = (f"{name:>9}: {side(result)}" for name, result in zip(names, (ours, theirs), strict=True))
    print(f"{title}: {theirs['seconds'] / ours['seconds']:.2f}x", *lines, sep="\n", flush=True)


def middle(results: Sequence[dict[str, Any]]) -> dict[str, Any]:
    return {key: median(result[key] for result in results) for key in results[0]}


def buildings(names: tuple[str, ...] = ("5zone", "warehouse", "datacenter_dx")) -> None:
    for name in (f"Eplus-{name}-hot-discrete-v1" for name in names):
        ours = measure("buildings", "our_year", name)
        show(f"{name}, a year, against bare EnergyPlus", ours, measure("buildings", "bare_year", name))
        if "datacenter" not in name:
            show(f"{name}, a year, against Sinergym with SB3", ours, measure("buildings", "stock_year", name))


def building_training() -> None:
    stock = measure("buildings", "stock_ppo")
    for method in ("ppo", "gail"):
        one = measure("buildings", "our_training", method)
        show(f"5zone, {method} per 35,040 steps, against SB3's PPO on Sinergym", one, stock)
        show(f"5zone, {method} on two cores against one", measure("buildings", "our_training", method, cores=2), one)


def imitation() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        demos = f"{scratch}/demos"
        measure("ours", "record_cartpole", demos)
        for method in ("bc", "gail"):
            ours = middle([measure("ours", "time_to_475", method, demos, seed) for seed in SEEDS])
            python = peer("imitation")
            theirs = middle([measure("peer_imitation", method, demos, seed, python=python) for seed in SEEDS])
            show(f"CartPole, {method} to 475, median of {len(SEEDS)} seeds, against imitation", ours, theirs)


def sac() -> None:
    """The peer is stopped after four times our time, so the ratio is then a lower bound."""
    for seed in SEEDS:
        ours = measure("gail_paper", "sac", "HalfCheetah-v5", 4000, seed)
        theirs = measure("peer_sac", "time_to", "HalfCheetah-v5", 4000, 4 * ours["seconds"], seed, python=peer("sbx"))
        show(f"HalfCheetah, SAC to 4,000, seed {seed}, against sbx", ours, theirs)


def lunar_lander() -> None:
    """One seed is enough, since the budget fixes the time. The full study scores three."""
    for method in ("ppo", "dqn"):
        ours = measure("ours", "lunar_lander", method, SEEDS[0])
        for name, python in (("stable_baselines3", None), ("sbx", peer("sbx"))):
            show(
                f"LunarLander, {method}, against {name}",
                ours,
                measure("peer_rl", "thesis", name, method, python=python),
            )


def start_up() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run(["imitant", "record", "random", "--env", "CartPole-v1", "--out", f"{scratch}/demos"], check=True)
        bc = f"imitant train bc --demos {scratch}/demos --set updates=20 --out bc.safetensors".split()
        commands = bc, [sys.executable, "-c", "import torch"]
        pairs = [[measure("scale", "timed", command) for command in commands] for _ in range(5)]
        ours, torch = map(middle, zip(*pairs, strict=True))
        show("A tiny BC, in multiples of importing PyTorch", torch, ours, ("PyTorch", "BC"))


def loading(sizes: tuple[int, ...] = (100_000, 10_000_000)) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        for steps in sizes:
            folder = f"{scratch}/{steps}"
            measure("ours", "write_log", folder, steps)
            ours, theirs = (measure("ours", job, folder, cores=2) for job in ("load_log", "read_csv"))
            show(f"Loading {steps:,} steps of 20 columns on two cores, against pandas.read_csv", ours, theirs)


def both_runners(title: str, job: str, *arguments: object) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        tools = ("snakemake --cores 2", "dvc repro")
        ours, theirs = (measure("pipeline", job, f"{scratch}/{t[:3]}", t, *arguments, cores=2) for t in tools)
        show(f"{title}, Snakemake on two cores against dvc repro", ours, theirs)


def snakemake(counts: tuple[int, ...] = (10, 30)) -> None:
    for seeds in counts:
        both_runners(f"BC on Taxi with {seeds} seeds", "small_stages", seeds)


def pipeline() -> None:
    both_runners("The default study", "default_study")


def scale() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        for name in COMMANDS:
            usual, tenfold = (measure("scale", "command", scratch, name, factor) for factor in (1, 10))
            show(f"{name}: ten times the size against the usual", usual, tenfold, ("usual", "tenfold"))


def diffuser() -> None:
    for seed in SEEDS:
        print(f"CartPole held at 0.2 or more, seed {seed}:", side(measure("diffuser", "constrained", seed)), flush=True)


def predict() -> None:
    show(
        "10,000 calls of predict on one observation, against SB3",
        *(measure("ours", "predict", o) for o in (True, False)),
    )


JOBS = (
    *(start_up, predict, loading, buildings, building_training),
    *(imitation, sac, lunar_lander, diffuser, scale, snakemake, pipeline),
)
BENCHMARKS: dict[str, Callable[[], None]] = {job.__name__: job for job in JOBS}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - BENCHMARKS.keys():
        raise SystemExit(f"There is no benchmark {unknown.pop()}. Choose from: {', '.join(BENCHMARKS)}.")
    for chosen in sys.argv[1:] or BENCHMARKS:
        BENCHMARKS[chosen]()
