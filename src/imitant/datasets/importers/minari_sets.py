"""Minari datasets, in and out, through Minari itself."""

import os
import warnings
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from imitant.core.errors import ImitantError
from imitant.core.files import atomic_folder, read_json
from imitant.core.interface import Interface
from imitant.core.spaces import flatten, is_nested, width
from imitant.core.trajectories import Ending, Trajectories
from imitant.datasets.importers.log import Block, Following, Log, require_within_limit
from imitant.datasets.merging import reorder_columns


def _minari() -> Any:
    try:
        import minari
    except ImportError:
        raise ImitantError("Minari datasets need Minari: install imitant with its `minari` extra.") from None
    return minari


def is_minari(folder: Path) -> bool:
    metadata = folder / "metadata.json"
    return metadata.is_file() and "minari_version" in read_json(metadata)


def read_minari(folder: Path, target: Interface | None) -> Log:
    # Without them Minari would make the environment that the file names, which can be any code.
    if not {"observation_space", "action_space"} <= read_json(folder / "metadata.json").keys():
        raise ImitantError(f"{folder}/metadata.json does not state its observation_space and action_space.")
    try:
        dataset = _minari().MinariDataset(folder)
        interface = Interface.of(dataset.observation_space, dataset.action_space)
        spaces = interface.observation_space, interface.action_space
        require_within_limit(folder, dataset.total_steps * sum(map(width, spaces)))
        episodes = [
            Trajectories.segment(
                interface,
                _rows(dataset.observation_space, data.observations),
                _rows(dataset.action_space, data.actions),
                data.rewards,
                Ending(int(Ending.of(data.terminations[-1], data.truncations[-1], unknown=True))),
            )
            for data in dataset.iterate_episodes()
        ]
        demos = Trajectories.join(episodes)
    except (AssertionError, IndexError, KeyError, OSError, ValueError) as error:
        raise ImitantError(f"Minari cannot read {folder}: {error}") from None
    demos = reorder_columns(demos, target) if target else demos
    arrays: dict[str, Any] = {"reward": demos.rewards, "episode": demos.episode_numbers, "terminated": demos.terminated}
    arrays["truncated"] = demos.endings == Ending.TRUNCATED
    outcomes = {role: Block.of(array, folder) for role, array in arrays.items()}
    blocks = Block.of(demos.observations, folder), Block.of(demos.actions, folder)
    following = Following(np.flatnonzero(demos.breaks), demos.next_observations[demos.breaks])
    return Log(*blocks, outcomes, None, following, demos.interface)


def _rows(space: gym.Space, values: Any) -> np.ndarray:
    return flatten(space, values) if is_nested(space) else np.asarray(values)


def _dataset_id(folder: Path) -> str:
    """Its path within Minari's own folder, where a name without a version would break the listing of every dataset."""
    home = Path(os.environ.get("MINARI_DATASETS_PATH", "~/.minari/datasets")).expanduser().resolve()
    if not folder.resolve().is_relative_to(home):
        return folder.resolve().name
    name = folder.resolve().relative_to(home).as_posix()
    try:
        _minari().dataset.minari_dataset.parse_dataset_id(name)
    except TypeError, ValueError:
        raise ImitantError(
            f"{folder} is among Minari's datasets, whose names have only letters, digits, - and _, and end in a "
            "version. Name it like expert-v0."
        ) from None
    return name


def write_minari(demos: Trajectories, folder: Path, spec: gym.envs.registration.EnvSpec | None) -> None:
    """Write a dataset that `minari.load_dataset` finds when `folder` lies in its datasets folder."""
    minari, name = _minari(), _dataset_id(folder)
    if demos.rewards is None or demos.ends is None:
        lacking = "rewards" if demos.rewards is None else "episode marks"
        raise ImitantError(f"A Minari dataset needs {lacking}, and these demonstrations have none.")
    # Minari's steps follow each other, so each segment is an episode there. Where a log does not say what
    # followed its last action, the observation before that action stands in.
    episodes = [
        minari.data_collector.EpisodeBuffer(
            observations=np.concatenate([segment.observations, segment.next_observations[-1:]]),
            actions=segment.actions,
            rewards=segment.rewards,
            terminations=segment.terminated,
            truncations=segment.breaks & ~segment.terminated,
        )
        for segment in demos.segments()
    ]
    spaces = demos.interface.observation_space, demos.interface.action_space
    with atomic_folder(folder) as draft, warnings.catch_warnings(action="ignore"):
        storage = minari.dataset.minari_storage.MinariStorage.new(draft / "data", *spaces, env_spec=spec)
        storage.update_episodes(episodes)
        storage.update_metadata({"dataset_id": name, "minari_version": minari.__version__})
        storage.update_metadata({"dataset_size": storage.get_size(), "author": {"imitant"}})
