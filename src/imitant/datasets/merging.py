"""Reorder the columns of demonstrations by name, and concatenate several sets of them."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete

from imitant.core.errors import ImitantError
from imitant.core.interface import Interface
from imitant.core.trajectories import Trajectories


def reorder_columns(demos: Trajectories, target: Interface) -> Trajectories:
    """Return `demos` in the column order of `target`, where both have the same column names."""
    for role in ("observation", "action"):
        actual, expected = (getattr(interface, f"{role}_names") for interface in (demos.interface, target))
        if actual == expected or sorted(actual) != sorted(expected):
            continue
        order = [actual.index(name) for name in expected]
        space = getattr(demos.interface, f"{role}_space")
        if isinstance(space, Discrete) or len(space.shape) != 1:
            continue
        if isinstance(space, Box):
            space = Box(space.low[order], space.high[order], dtype=space.dtype.type)
        else:
            space = type(space)(space.nvec[order], start=space.start[order])
        fields, arrays = {f"{role}_names": expected, f"{role}_space": space}, [f"{role}s"]
        if role == "observation":
            fields["nested_observations"] = target.nested_observations
            arrays += ["final_observations"] * (demos.final_observations is not None)
        else:
            fields["whole_actions"] = tuple(sorted(map(order.index, demos.interface.whole_actions)))
        reordered = {name: getattr(demos, name)[:, order] for name in arrays}
        demos = replace(demos, interface=replace(demos.interface, **fields), **reordered)
    return demos


def merge_demonstrations(sources: Mapping[Path, Trajectories]) -> Trajectories:
    """Concatenate the sets. One without episode marks counts as one episode."""
    (first_path, first), *_ = sources.items()
    if len(sources) == 1:
        return first
    parts = [reorder_columns(part, first.interface) for part in sources.values()]
    interface = first.interface
    for path, part in zip(sources, parts, strict=True):
        for key in ("observation_columns", "action_columns", "action_meanings", "column_info", "clock"):
            if (actual := getattr(part.interface, key)) != (expected := getattr(interface, key)):
                raise ImitantError(f"{path} has {key} {actual}, and {first_path} has {expected}. They must be equal.")
        if part.time_basis != first.time_basis:
            raise ImitantError(f"{path} and {first_path} have different time zones. Set demos.timezone.")
        interface = _widen_action_space(interface, part.interface, path)
    notes = list(dict.fromkeys(note for part in parts for note in part.notes))
    for key in ("rewards", "timestamps"):
        if 0 < sum(getattr(part, key) is None for part in parts) < len(parts):
            changes: dict[str, Any] = {key: None}
            parts = [replace(part, **changes) for part in parts]
            notes.append(f"Only some of the files have {key}, so none are used.")
    shared_names = [name for name in first.measurements if all(name in part.measurements for part in parts)]
    parts = [
        replace(
            part,
            episodes=part.episode_numbers,
            actions=part.actions.astype(interface.action_space.dtype, copy=False),
            measurements={name: part.measurements[name] for name in shared_names},
        )
        for part in parts
    ]
    return replace(Trajectories.join(parts), interface=interface, notes=tuple(notes), coverage=())


def _widen_action_space(interface: Interface, other: Interface, path: Path) -> Interface:
    """Return `interface` with an action space that also contains that of `other`."""
    first, second = interface.action_space, other.action_space
    if first == second and interface.whole_actions == other.whole_actions:
        return interface
    if isinstance(first, Discrete) and isinstance(second, Discrete):
        start, stop = min(first.start, second.start), max(first.start + first.n, second.start + second.n)
        return replace(interface, action_space=Discrete(stop - start, start=start))
    if isinstance(first, Box) and isinstance(second, Box):
        low, high = np.minimum(first.low, second.low), np.maximum(first.high, second.high)
        whole_actions = tuple(index for index in interface.whole_actions if index in other.whole_actions)
        return replace(interface, action_space=Box(low, high, dtype=low.dtype.type), whole_actions=whole_actions)
    raise ImitantError(f"{path} has actions in {second}, not {first}. Name an environment, or set demos.whole_numbers.")
