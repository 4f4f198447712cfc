"""Select episodes by success and by return."""

from dataclasses import replace

import numpy as np

from imitant.core.errors import ImitantError
from imitant.core.trajectories import Trajectories
from imitant.environments.success import SUCCESS_KEYS


def select_episodes(demos: Trajectories, only_successful: bool, min_return: float | None) -> Trajectories:
    if not only_successful and min_return is None:
        return demos
    keep = np.ones(len(demos.episode_lengths), bool)
    if only_successful:
        key = next((key for key in SUCCESS_KEYS if key in demos.measurements), None)
        if key is None or demos.episodes is None:
            raise ImitantError("demos.only_successful needs episode marks and a column `is_success` or `success`.")
        keep &= np.bincount(demos.episode_numbers, demos.measurements[key] > 0) > 0
    if min_return is not None:
        if demos.returns is None:
            raise ImitantError("demos.min_return needs rewards and episode marks.")
        keep &= demos.returns >= min_return
    if not keep.any():
        raise ImitantError(f"No episode matches demos.only_successful={only_successful} and min_return={min_return}.")
    note = f"Selected {keep.sum():,} of {len(keep):,} episodes."
    return replace(demos.select(keep[demos.episode_numbers]), notes=(*demos.notes, note))
