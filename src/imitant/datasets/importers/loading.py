"""Read demonstrations of any format: find which it is, and hand it to its reader."""

import re
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from imitant.buildings.columns import exogenous
from imitant.core.errors import ImitantError
from imitant.core.trajectories import Ending, Trajectories
from imitant.datasets.endings import settle_endings
from imitant.datasets.importers.settings import DemoSettings, FitLogSettings
from imitant.datasets.merging import merge_demonstrations, reorder_columns
from imitant.datasets.selection import select_episodes
from imitant.datasets.settings import DatasetSettings
from imitant.datasets.split import thin
from imitant.datasets.store import read_store, stated_interface
from imitant.environments.environment import Environment
from imitant.tasks import open_environment

type Paths = Path | Sequence[Path]

_ARRAY_SUFFIXES = (".npz", ".h5", ".hdf5")
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".xlsx")
_EPISODE_STEM = re.compile(r"(.*[-_ ])?(episode|ep|demo|traj|trajectory|rollout)[-_ ]?\d+", re.IGNORECASE)


def load_demonstrations(
    path: str | PathLike[str] | Sequence[str | PathLike[str]], env: str | dict[str, Any] | None = None, **settings: Any
) -> Trajectories:
    """Read demonstrations, finding their format from their content. The files are never changed.

    `path` may be a list of paths, whose episodes are concatenated.
    `env` is an environment's id, or a task's settings. With it, the columns are matched to its
    observations and the actions are checked against its space. `settings` are those under `demos`.
    """
    parsed = DemoSettings.parse(settings, "demos")
    with open_environment(env) if env else nullcontext() as environment:
        paths = [path] if isinstance(path, str | PathLike) else path
        return read_demonstrations([Path(item) for item in paths], environment, parsed)


def list_paths(paths: Paths) -> list[Path]:
    listed = [paths] if isinstance(paths, Path) else list(paths)
    if not listed or len({path.resolve() for path in listed}) < len(listed):
        raise ImitantError(f"The demonstrations are {list(map(str, listed))}. Name at least one path, and each once.")
    return listed


def read_demonstrations(paths: Paths, environment: Environment | None, settings: DemoSettings) -> Trajectories:
    sources: dict[Path, Trajectories] = {}
    for path in list_paths(paths):
        if files := _list_episode_files(path):
            sources |= {file: _read_episode_file(file, environment, settings) for file in files}
        else:
            sources[path] = _read_source(path, environment, settings)
    demos = select_episodes(merge_demonstrations(sources), settings.only_successful, settings.min_return)
    is_fitted = environment and environment.log_settings is not None
    return demos if is_fitted else thin(demos, settings.keep_every, settings.seed)


def _list_episode_files(path: Path) -> list[Path]:
    """Return the files of a directory with one file an episode, in numeric order. Empty for any other path."""
    files = [file for file in path.glob("[!.]*") if file.is_file()]
    tables = [file for file in files if file.suffix.lower() in _TABLE_SUFFIXES]
    tables = [file for file in tables if not file.name.lower().startswith(("readme", "license"))]
    if any(file.name.lower().startswith("observation") for file in tables):
        return []
    if not (tables and all(_EPISODE_STEM.fullmatch(file.stem) for file in tables)):
        arrays = [file for file in files if file.suffix.lower() in _ARRAY_SUFFIXES]
        tables = arrays if len(arrays) > len(tables) else []
    return sorted(tables, key=lambda file: re.sub(r"\d+", lambda number: number[0].zfill(20), file.name))


def _read_episode_file(path: Path, environment: Environment | None, settings: DemoSettings) -> Trajectories:
    """A file without episode marks is one episode."""
    demos = _import(path, environment, settings)
    if demos.episodes is None:
        endings = np.append(demos.endings[:-1], Ending.UNKNOWN).astype(np.int8)
        demos = replace(demos, endings=endings, episodes=demos.episode_numbers)
    return settle_endings(demos, environment) if environment else demos


def _read_source(path: Path, environment: Environment | None, settings: DemoSettings) -> Trajectories:
    if environment and environment.log_settings is not None:
        return _read_for_fitted(path, environment, settings)
    demos = _read_untouched(path, environment, settings) or _import(path, environment, settings)
    return settle_endings(demos, environment) if environment else demos


def read_fit_log(path: Paths, settings: DemoSettings) -> Trajectories:
    """Read the columns of a building's log that have a role. A missing meter reading or set-point is NaN."""
    if len(paths := list_paths(path)) > 1:
        raise ImitantError(f"A fit reads one log, and {len(paths)} were given. Put the exports in one directory.")
    if not settings.columns.patterns or (paths[0] / "metadata.json").is_file():  # A store states its roles.
        return read_demonstrations(path, None, settings)
    overrides: dict[str, Any] = {"whole_numbers": "amounts", "reward": None, "compute_reward": None}
    return read_demonstrations(path, None, FitLogSettings.model_construct(**dict(settings) | overrides))


def _read_for_fitted(path: Path, environment: Environment, settings: DemoSettings) -> Trajectories:
    """A recording in the environment's own columns, or else a log like the one that it was made from."""
    with suppress(ImitantError):
        if recorded := _read_untouched(path, environment, settings):
            return recorded
    stated = (environment.log_settings or {}) | settings.model_dump(exclude_unset=True)
    return environment.adopt(read_fit_log(path, DemoSettings.parse(stated, "demos")))


def _read_untouched(path: Path, environment: Environment | None, settings: DemoSettings) -> Trajectories | None:
    """A folder of our own, if it is as we wrote it and nothing is to be changed. Otherwise it is a user's file."""
    changes = settings.model_dump(exclude_defaults=True).keys() - DatasetSettings.model_fields.keys()
    if changes or settings.realign or not (path / "observations.csv").is_file():
        return None
    try:
        demos = read_store(path)
    except ImitantError:
        return None
    if environment:
        demos = reorder_columns(demos, environment.interface)
        environment.require_fit(demos.interface, str(path))
        if demos.interface.action_space != environment.interface.action_space:
            return None  # The importer checks each action against the environment's space.
        return environment.adapt_demonstrations(demos) if len(demos) else None
    names = demos.interface.exogenous_names or exogenous(demos.interface.observation_names)
    return replace(demos, interface=replace(demos.interface, exogenous_names=names)) if len(demos) else None


def _import(path: Path, environment: Environment | None, settings: DemoSettings) -> Trajectories:
    # These take half a second to import, and a folder of our own does without them.
    from imitant.datasets.importers.cleaning import clean
    from imitant.datasets.importers.formats import read_log

    interface = environment.interface if environment else None
    if environment and (stored := stated_interface(path)):
        interface = environment.get_compatible_interface(stored)
    log = read_log(path, interface, settings)
    if environment and log.interface:
        environment.require_fit(log.interface, str(path))
        return environment.adapt_demonstrations(clean(log, interface, settings))
    return clean(log, interface, settings)
