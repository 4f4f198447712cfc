"""The policy file: safetensors, with everything else as JSON in its metadata. See docs/formats.md."""

from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from imitant.core.array_files import read_arrays, write_arrays
from imitant.core.errors import ImitantError
from imitant.core.files import is_placeholder
from imitant.core.interface import Interface
from imitant.core.spaces import bounds, space_from_json
from imitant.policies import network, planner  # noqa: F401 - they define the kinds that methods share
from imitant.policies.guard import Guard
from imitant.policies.policy import Policy

FORMAT_VERSION = 3


def save_policy(policy: Policy, path: Path, task: str | None = None) -> None:
    tensors, architecture = policy.to_arrays()
    if not _finite(tensors):
        raise ImitantError("Training diverged: the policy's weights are not finite. Lower learning_rate.")
    description = {"interface": policy.interface.to_json(), "architecture": {"type": policy.kind} | architecture}
    guard = policy.guard and policy.guard.to_json()
    write_arrays(path, FORMAT_VERSION, tensors, task=task or policy.task, guard=guard, **description)


def load_policy(path: str | PathLike[str]) -> Policy:
    """Open a policy file. Nothing in the file is run as code."""
    if not Path(path).is_file() or is_placeholder(Path(path)):
        raise ImitantError(f"There is no policy file at {path}.")
    with read_arrays(Path(path), FORMAT_VERSION, "an imitant policy file") as (tensors, description):
        if description["format_version"] == 1:
            description = _from_version_1(description)
        if not _finite(tensors):
            raise ValueError("some of its weights are not finite numbers")
        architecture = description["architecture"]
        interface = Interface.from_json(description["interface"])
        policy = _policy_class(architecture["type"]).from_arrays(interface, tensors, architecture)
        policy.task = description["task"]
        if guard := description.get("guard"):
            policy.guard = Guard.from_json(interface, guard)
        return policy


def load_snapshots(folder: Path) -> list[Policy]:
    """The earlier versions of an expert that lie beside it, oldest first."""
    return [load_policy(path) for path in sorted(folder.glob("checkpoint*.safetensors")) if not is_placeholder(path)]


def _finite(tensors: dict[str, np.ndarray]) -> bool:
    return all(np.isfinite(tensor).all() for tensor in tensors.values())


def _policy_class(kind: str) -> type[Policy]:
    """A method with a policy of its own kind defines it in `methods/<kind>/policy.py`."""
    with suppress(ModuleNotFoundError):
        if kind.isidentifier():
            import_module(f"imitant.methods.{kind}.policy")
    return {found.kind: found for found in _subclasses(Policy) if vars(found).get("kind")}[kind]


def _subclasses(base: Any) -> Iterator[type[Policy]]:
    for child in base.__subclasses__():
        yield from (child, *_subclasses(child))


def _from_version_1(description: dict[str, Any]) -> dict[str, Any]:
    """It numbered discrete columns jointly, scaled actions by any finite bounds, and had other names."""
    interface = description["interface"] | {"joint_actions": True}
    if interface["action_space"]["type"] == "Box":
        edges = np.array(bounds(space_from_json(interface["action_space"])), dtype=float)
        usable = np.isfinite(edges).all(axis=0) & (edges[1] > edges[0])
        interface["action_range"] = np.where(usable, edges, [[-1], [1]]).tolist()
    architecture = {"sampling" if key == "dials" else key: value for key, value in description["architecture"].items()}
    architecture["features"] = description["features"] | {"classes": []}
    return {"interface": interface, "architecture": architecture, "task": None}
