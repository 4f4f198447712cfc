"""Check demonstrations, split them, and store the parts that every learner of a task shares."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from imitant.core.files import PLACEHOLDER, atomic_folder, write_json
from imitant.core.interface import Interface
from imitant.core.progress import abridged, say
from imitant.core.spaces import width
from imitant.core.trajectories import Trajectories
from imitant.datasets.endings import spans_whole_episodes
from imitant.datasets.findings import Finding, examine, require_trainable
from imitant.datasets.profile import log_profile
from imitant.datasets.settings import DatasetSettings
from imitant.datasets.split import split
from imitant.datasets.store import write_demonstrations
from imitant.environments.environment import Environment


def describe(demos: Trajectories, findings: list[Finding]) -> dict[str, Any]:
    returns, actions = demos.returns, demos.interface.action_space
    return {
        "steps": len(demos),
        "episodes": len(demos.episode_lengths),
        "episode_marks": demos.ends is not None,
        "observation_space": _brief(demos.interface.observation_space),
        "action_space": str(actions) if width(actions) < 20 else _brief(actions),
        "return_mean": None if returns is None else float(returns.mean()),
        "notes": [*demos.notes, *_about_columns(demos.interface)],
        "findings": [asdict(finding) for finding in findings],
    }


def _brief(space: Any) -> str:
    return (
        f"{type(space).__name__} of shape {space.shape}" if hasattr(space, "low") or width(space) > 20 else str(space)
    )


def _about_columns(interface: Interface) -> list[str]:
    states = [
        f"{info['name']} ({', '.join(f'{word} = {number}' for word, number in info['states'].items())})"
        for info in interface.column_info
        if "states" in info
    ]
    notes = [f"States are numbered: {abridged(states, 4)}."] * bool(states)
    if interface.clock and interface.hidden_names:
        notes.append(f"Hidden from learners, as repeats of the last action: {abridged(interface.hidden_names)}.")
    return notes


def check_demonstrations(
    demos: Trajectories, environment: Environment | None, settings: DatasetSettings
) -> list[Finding]:
    """The checks of `imitant inspect`, short of simulating a whole year. Stops on the grave findings."""
    findings = examine(demos, environment, settings, play_random=bool(environment and not environment.continuing))
    require_trainable(findings, settings)
    for message in (
        *demos.notes,
        *_about_columns(demos.interface),
        *(f"{finding.code}: {finding.message}" for finding in findings),
    ):
        say(message)
    return findings


def describe_split(
    demos: Trajectories,
    held_out: Trajectories | None,
    findings: list[Finding],
    environment: Environment | None,
    reference_return: float | None = None,
) -> dict[str, Any]:
    """What a report says of the demonstrations."""
    description: dict[str, Any] = describe(demos, findings) | {"held_out_steps": len(held_out or ())}
    if reference_return is not None:
        description["reference_return"] = reference_return
    elif demos.returns is not None and environment and not spans_whole_episodes(demos, environment):
        note = (
            "The episodes are not as long as the task's, so their return is no reference. See demos.reference_return."
        )
        description["notes"].append(note)
    elif demos.returns is not None:
        description |= {"returns": demos.returns.tolist(), "lengths": demos.episode_lengths.tolist()}
    if demos.timestamps is not None:
        description["log"] = log_profile(demos, held_out)
    return description


def store_split(demos: Trajectories, environment: Environment | None, settings: DatasetSettings, folder: Path) -> None:
    findings = check_demonstrations(demos, environment, settings)
    parts = dict(zip(("train", "held_out"), split(demos, settings.held_out), strict=True))
    description = describe_split(demos, parts["held_out"], findings, environment, settings.reference_return)
    with atomic_folder(folder) as draft:
        for name, part in parts.items():
            steps = part or demos.select(np.zeros(len(demos), bool))
            write_demonstrations(steps, draft / name, environment.settings.id if environment else None)
            if not steps.measurements:  # DVC keeps only the files that dvc.yaml lists, and requires them all.
                (draft / name / "measurements.csv").write_bytes(PLACEHOLDER)
        write_json(draft / "description.json", description)
