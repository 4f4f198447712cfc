"""Three jobs on the GPU and on one core: python -m benchmarks.gpu HOPPER_EXPERT BUILDING_LOG"""

import sys
import time
from pathlib import Path

import torch

from benchmarks.gail_paper import demonstrations
from imitant.buildings.fitted.run import fit_building
from imitant.buildings.fitted.settings import FitSettings
from imitant.datasets.recording import record
from imitant.datasets.settings import DatasetSettings
from imitant.datasets.store import read_store
from imitant.environments.named_policies import named_policy
from imitant.tasks import open_environment
from tests.support import trained


def main(expert: str, log: str) -> None:
    task = open_environment("Hopper-v5")
    episodes = record(named_policy(expert, task), task, DatasetSettings(episodes=20))
    pairs, year = demonstrations(task, expert, "thinned", 0), read_store(Path(log))

    def fit(device: str) -> None:
        with torch.device(device):  # The fit has no setting for it.
            fit_building(year, FitSettings(updates=200), 0, {})

    jobs = {
        "Diffuser, 2,000 updates": lambda device: trained("diffuser", task, episodes, updates=2000, device=device),
        "Off-policy GAIL, 50,000 steps": lambda device: trained("gail", task, pairs, steps=50_000, device=device),
        "Fit, 200 updates": fit,
    }
    trained("diffuser", task, episodes, updates=10, device="cuda")  # CUDA's start-up is not timed.
    for title, job in jobs.items():
        seconds = {}
        for device in ("cpu", "cuda"):
            started = time.perf_counter()
            job(device)
            seconds[device] = time.perf_counter() - started
        print(f"{title}: {seconds['cpu']:.1f} s on one core, {seconds['cuda']:.1f} s on the GPU", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
