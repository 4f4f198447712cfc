"""Per-episode success, and the success rate with its confidence interval."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, Literal

import numpy as np

from imitant.core.trajectories import Trajectories
from imitant.environments.success import SUCCESS_KEYS

type SuccessStep = Literal["last", "any"]

DEFAULT_SUCCESS_STEPS: dict[str, SuccessStep] = {"is_success": "last", "success": "any"}
"""The conventions of Stable-Baselines3 and Gymnasium-Robotics for `is_success`, and of Meta-World for `success`."""


@dataclass(frozen=True)
class EpisodeSuccesses:
    flags: np.ndarray
    """One boolean for each episode."""
    key: str
    """The entry of `info` that the flags were read from."""
    step: SuccessStep


def get_episode_successes(episodes: Trajectories, step: SuccessStep | None = None) -> EpisodeSuccesses | None:
    """Return the success of each episode, or None if the environment reported none. `step` defaults by key."""
    key = next((key for key in SUCCESS_KEYS if key in episodes.measurements), None)
    if key is None:
        return None
    step, values = step or DEFAULT_SUCCESS_STEPS[key], episodes.measurements[key]
    flags = values[episodes.ends] if step == "last" else np.bincount(episodes.episode_numbers, values)
    return EpisodeSuccesses(flags > 0, key, step)


def summarise_successes(flags: np.ndarray) -> dict[str, Any]:
    """Return `success_rate` and its 95% Wilson score interval."""
    rate, count, z = float(flags.mean()), len(flags), NormalDist().inv_cdf(0.975)
    centre = (rate + z**2 / (2 * count)) / (1 + z**2 / count)
    half_width = z * (rate * (1 - rate) / count + z**2 / (4 * count**2)) ** 0.5 / (1 + z**2 / count)
    interval = [centre - half_width if rate > 0 else 0.0, centre + half_width if rate < 1 else 1.0]
    return {"success_rate": rate, "success_rate_interval": interval}
