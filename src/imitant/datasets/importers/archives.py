"""Named arrays in .npz and HDF5 files, as imitation, Stable-Baselines, D4RL and robomimic lay them out.

Nothing in them is unpickled.
"""

import math
import re
import zlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
from gymnasium.spaces import Space
from numpy.lib import format as npy

from imitant.core.errors import ImitantError, suggest
from imitant.core.interface import Interface
from imitant.core.progress import abridged
from imitant.core.spaces import leaves
from imitant.datasets.importers.choice import OUTCOME_NAMES
from imitant.datasets.importers.episode_marks import without_last_observations
from imitant.datasets.importers.log import Block, Log, require_within_limit
from imitant.datasets.importers.settings import DemoSettings

_NAMES = OUTCOME_NAMES | {
    "observations": ("observations", "observation", "obs", "states", "state"),
    "actions": ("actions", "action", "acts"),
    "next": ("next_observations", "next_observation", "next_obs", "next_states", "next_state"),
    "reward": (*OUTCOME_NAMES["reward"], "rews"),
    "starts": ("episode_starts", "is_first"),
    "indices": ("indices",),
}
_FAULTS = (BadZipFile, zlib.error, EOFError, IndexError, KeyError, OSError, TypeError, ValueError)


def read_npz(path: Path, settings: DemoSettings) -> Log:
    require_within_limit(path)
    try:
        with ZipFile(path) as archive:
            names = _roles([name.removesuffix(".npy") for name in archive.namelist()], path, settings)
            require_within_limit(path, sum(_claimed_values(archive, name) for name in names.values()))
        with np.load(path, allow_pickle=False) as file:
            return from_arrays({role: file[name] for role, name in names.items()}, path)
    except _FAULTS as error:
        raise ImitantError(f"{path} is damaged or holds something other than numbers: {error}") from None


def read_hdf5(path: Path, interface: Interface | None, settings: DemoSettings) -> Log:
    try:
        import h5py
    except ImportError:
        raise ImitantError(f"{path} is HDF5, which needs h5py: install imitant with its `hdf5` extra.") from None
    try:
        with h5py.File(path) as file:
            if "data" in file and "actions" not in file:
                return _from_robomimic(_apply_mask(file, path, settings.mask), path, interface, settings)
            if settings.mask:
                raise ImitantError(f"demos.mask = {settings.mask!r} needs a robomimic file, and {path} is not one.")
            arrays = {role: file[name] for role, name in _roles(list(file), path, settings).items()}
            require_within_limit(path, sum(array.size for array in arrays.values()))
            return from_arrays({role: array[()] for role, array in arrays.items()}, path)
    except (*_FAULTS, AttributeError) as error:
        raise ImitantError(f"{path} is damaged, or is HDF5 of neither D4RL nor robomimic: {error}") from None


def _roles(names: list[str], path: Path, settings: DemoSettings) -> dict[str, str]:
    found = {role: name for role, aliases in _NAMES.items() for name in reversed(aliases) if name in names}
    if not settings.only_successful:
        found.pop("success", None)
    if not {"observations", "actions"} <= found.keys():
        raise ImitantError(
            f"{path} holds {abridged(sorted(names))}. Expected arrays called `observations` and `actions`, or those "
            "of imitation, Stable-Baselines, D4RL or robomimic."
        )
    return found


def _claimed_values(archive: ZipFile, name: str) -> int:
    with archive.open(f"{name}.npy") as member:
        read_header = npy.read_array_header_1_0 if npy.read_magic(member) == (1, 0) else npy.read_array_header_2_0
        shape, _, dtype = read_header(member)
    if dtype.kind not in "biuf" or min(shape, default=0) < 0:
        raise ValueError(f"{name} has type {dtype} and shape {shape}")
    return math.prod(shape)


def from_arrays(arrays: dict[str, np.ndarray], path: Path) -> Log:
    """By role. imitation's `indices` gives the first action of each episode but the first."""
    seen, done = arrays["observations"], arrays["actions"]
    batched = seen.ndim > 2 and done.ndim > 1 and done.shape[1] > 1 and seen.shape[1] - done.shape[1] in (0, 1)
    if batched and (done.ndim > 2 or arrays.get("reward", done).ndim > 1):
        raise ImitantError(
            f"{path} has observations of shape {seen.shape} and actions of shape {done.shape}, and nothing says "
            "which axis is time. Save one row for each step, with an array `episode`."
        )
    if "indices" in arrays:
        lengths = np.diff(arrays.pop("indices").astype(int), prepend=0, append=len(done))
        if lengths.min() < 1 or len(seen) != len(done) + len(lengths):
            raise ValueError(f"{len(seen)} observations do not fit {len(done)} actions in {len(lengths)} episodes")
        # Its `terminal` is true at a time limit too, so it says nothing.
        arrays.pop("terminated", None)
        arrays["episode"] = np.repeat(np.arange(len(lengths)), lengths)
    if "starts" in arrays:
        arrays["episode"] = np.cumsum(arrays.pop("starts"))
    log = without_last_observations({role: Block.of(array, path) for role, array in arrays.items()})
    return replace(log, notes=())


def _apply_mask(file: Any, path: Path, mask: str | None) -> Mapping[str, Any]:
    """Return the episode groups of a robomimic file that `mask` lists, or all of them."""
    if mask is None:
        return dict(file["data"])
    if mask not in (masks := list(file.get("mask", ()))):
        raise ImitantError(f"{path} has no mask {mask!r} for demos.mask. Its masks: {abridged(masks) or 'none'}.")
    return {name: file["data"][name] for name in file["mask"][mask].asstr()[()]}


def _match_keys(keys: list[str], parts: Any, space: Space, path: Path, settings: DemoSettings) -> list[str]:
    """Return the file's key for each leaf of the environment's Dict `space`."""
    expected = ["/".join(map(str, leaf_keys)) for leaf_keys, _ in leaves(space)]
    if isinstance(settings.observations, dict):
        return [settings.observations.get(key, key) for key in expected]
    if settings.observations and not set(expected) <= set(keys):
        return keys
    if missing := [key for key in expected if key not in parts]:
        raise ImitantError(
            f"{path} has no observation {missing[0]!r}, only {abridged(list(parts))}. Map the environment's keys to "
            f"the file's, as in demos.observations: {{{missing[0]}: your key}}."
        )
    return expected


def _from_robomimic(demos: Mapping[str, Any], path: Path, interface: Interface | None, settings: DemoSettings) -> Log:
    """Its `dones` stay true while the task is solved, and end nothing. Pictures are read only on request."""
    episodes = [demos[name] for name in sorted(demos, key=lambda name: int(re.sub(r"\D", "", name) or 0))]
    parts = episodes[0]["obs"]
    readings = [key for key in parts if getattr(parts[key], "ndim", 3) <= 2] or list(parts)
    keys = list(settings.observations or [key for key in readings if key not in settings.exclude])
    if interface and interface.nested_observations is not None and interface.observation_names:
        keys = _match_keys(keys, parts, interface.nested_observations, path, settings)
    for key in (*keys, *settings.exclude):
        if key not in parts:
            raise ImitantError(f"{path} has no observation {key!r}. {suggest(key, parts)}")
    require_within_limit(path, sum(episode["obs"][key].size for episode in episodes for key in keys))

    def rows(group: str) -> np.ndarray:
        tables = [np.concatenate([episode[group][key][()] for episode in episodes]) for key in keys]
        return np.column_stack([table.reshape(len(table), -1) for table in tables])

    def joined(name: str) -> np.ndarray:
        return np.concatenate([episode[name][()] for episode in episodes])

    arrays = {"observations": rows("obs"), "actions": joined("actions")}
    arrays |= {"reward": joined("rewards")} if "rewards" in episodes[0] else {}
    arrays |= {"next": rows("next_obs")} if "next_obs" in episodes[0] else {}
    if settings.only_successful and (names := [name for name in OUTCOME_NAMES["success"] if name in episodes[0]]):
        arrays["success"] = joined(names[0])
    arrays["episode"] = np.repeat(np.arange(len(episodes)), [len(episode["actions"]) for episode in episodes])
    log, unused = from_arrays(arrays, path), [key for key in parts if key not in keys]
    if interface is None and all(parts[key].ndim <= 2 for key in keys):
        # With the column names of a Dict space, the policy cannot be run on other keys, or on another order of them.
        widths = {key.replace("/", "."): math.prod(parts[key].shape[1:]) for key in keys}
        labels = [f"{key}_{index}" if width > 1 else key for key, width in widths.items() for index in range(width)]
        log = replace(log, observations=replace(log.observations, labels=labels, named=True))
    note = f"The observations are {abridged(keys)}, in that order" + f"; left out: {abridged(unused)}" * bool(unused)
    return log.noting(f"{note} (see demos.observations).")
