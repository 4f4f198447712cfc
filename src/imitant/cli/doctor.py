"""imitant doctor."""

import os
import shutil
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

from imitant.core.errors import ImitantError
from imitant.pipeline.lock_repair import repair_lock_file


def _energyplus() -> str:
    from imitant.tasks import open_environment

    with open_environment({"id": "Eplus-5zone-hot-discrete-v1", "period": ["07-01", "07-01"]}) as building:
        day = building.play(building.controller("rule"), [0])
    return f"simulated a day of {len(day.actions)} steps, with {os.environ.get('EPLUS_PATH') or 'the installed wheel'}"


def _gpu() -> str:
    import torch

    if not torch.cuda.is_available():
        raise ImitantError("PyTorch finds none. Everything runs on the CPU; for a GPU, install NVIDIA's driver.")
    return torch.cuda.get_device_name()


def _program(name: str, remedy: str) -> Callable[[], str]:
    def check() -> str:
        if not (path := shutil.which(name)):
            raise ImitantError(f"not on the PATH. {remedy}")
        return path

    return check


def _extra(name: str, module: str | None = None) -> Callable[[], str]:
    def check() -> str:
        if not find_spec(module or name):
            raise ImitantError(f"not installed. Install imitant again with its `{name}` extra.")
        return "installed"

    return check


def run() -> tuple[dict[str, str], bool]:
    """What each check found, and whether all that is required works."""
    repair_lock_file(Path.cwd())
    required = {
        "EnergyPlus": _energyplus,
        "git": _program("git", "Install it."),
        "dvc": _program("dvc", "Activate the environment that imitant is installed in."),
    }
    optional = {
        "GPU": _gpu,
        "Box2D": _extra("box2d", "Box2D"),
        "MuJoCo": _extra("mujoco"),
        "Minari": _extra("minari"),
        "Weights & Biases": _extra("wandb"),
        "Slurm": _program("sbatch", "Only profiles/slurm needs it; run that on a cluster's login node."),
    }
    found, healthy = {}, True
    for name, check in (required | optional).items():
        try:
            found[name] = f"ok, {check()}"
        except ImitantError as error:
            found[name] = f"{'FAILED' if name in required else 'optional'}, {error}"
            healthy &= name in optional
    return found, healthy
