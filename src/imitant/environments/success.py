"""The success flag that an environment reports in the `info` of its steps."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from imitant.core.trajectories import Trajectories

SUCCESS_KEYS = ("is_success", "success")
"""Keys of `info`, in order of precedence. Played episodes store the flag as a measurement under the same name."""


def extract_success_info(info: Any) -> dict[str, float]:
    """Return the success entries of `info` as 0 or 1, or as NaN where the value is not a boolean."""
    if not info or not isinstance(info, Mapping):
        return {}
    return {key: _parse_flag(info[key]) for key in SUCCESS_KEYS if info.get(key) is not None}


def _parse_flag(value: Any) -> float:
    if isinstance(value, Mapping):  # robomimic reports a flag for each subtask, and the overall one under "task".
        value = value.get("task")
    try:
        flag = float(np.asarray(value).item())
    except TypeError, ValueError:
        return np.nan
    return flag if flag in (0, 1) else np.nan


def build_success_measurements(infos: Sequence[Mapping[str, float]]) -> dict[str, np.ndarray]:
    """Return one episode's flags by step. A step without an entry repeats the previous flag, which starts at 0."""
    measurements = {}
    for key in {key for info in infos for key in info}:
        flag = 0.0
        measurements[key] = np.array([flag := info.get(key, flag) for info in infos])
    return measurements


def join_episodes(episodes: Sequence[Trajectories]) -> Trajectories:
    """Join episodes of which only some may report success. The others get zeros; a non-boolean entry is dropped."""
    keys = [key for key in SUCCESS_KEYS if any(key in episode.measurements for episode in episodes)]
    if not keys:
        return Trajectories.join(episodes)
    joined = Trajectories.join(
        [replace(one, measurements={key: np.zeros(len(one)) for key in keys} | one.measurements) for one in episodes]
    )
    invalid_keys = [key for key in keys if np.isnan(joined.measurements[key]).any()]
    return replace(joined, measurements={k: v for k, v in joined.measurements.items() if k not in invalid_keys})
