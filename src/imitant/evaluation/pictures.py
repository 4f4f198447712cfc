"""Videos and strips of frames of an evaluated episode."""

import warnings
from pathlib import Path
from typing import Any

import imageio.v2 as imageio
import numpy as np

from imitant.core.checksums import BLANK_CHECKSUM, fill_checksum
from imitant.core.errors import ImitantError
from imitant.core.files import atomic, require_replaceable
from imitant.environments.environment import Environment
from imitant.environments.gym_task import GymTask
from imitant.evaluation.evaluator import Evaluation

STRIP_FRAMES = 6
VIDEO_SUFFIXES = (".mp4", ".gif")


def can_render(environment: Environment) -> bool:
    """MuJoCo says that it can, and then fails on a machine without OpenGL. So one frame is tried."""
    if not (isinstance(environment, GymTask) and environment.can_render):
        return False
    try:
        with warnings.catch_warnings(action="ignore"):
            return bool(list(environment.frames(np.empty(0), 0, [0])))
    except Exception:
        return False


def require_video(environment: Environment, path: Path) -> None:
    if not can_render(environment):
        raise ImitantError(f"{environment.settings.id} cannot draw itself here, so there can be no video of it.")
    if path.suffix.lower() not in VIDEO_SUFFIXES:
        raise ImitantError(f"--video {path}: name a file that ends in {' or '.join(VIDEO_SUFFIXES)}.")
    require_replaceable(path)


def write_video(evaluation: Evaluation, environment: Environment, path: Path) -> None:
    """Film the first evaluated episode."""
    assert isinstance(environment, GymTask)
    episode, rate = next(evaluation.episodes.segments()), environment.frames_per_second
    options: dict[str, Any] = {
        "fps": rate,
        "macro_block_size": 2,
        "output_params": ["-metadata", f"comment={BLANK_CHECKSUM}"],
    }
    if path.suffix.lower() == ".gif":
        options = {"duration": 1000 / rate, "comment": BLANK_CHECKSUM}
    with atomic(path) as draft:
        with imageio.get_writer(draft, **options) as writer:
            for frame in environment.frames(episode.actions, evaluation.seeds[0], range(len(episode.actions) + 1)):
                writer.append_data(frame)
        draft.write_bytes(fill_checksum(draft.read_bytes()))
        require_replaceable(path)


def write_strip(evaluation: Evaluation, environment: Environment, path: Path) -> None:
    """Evenly spaced frames of the first evaluated episode, side by side."""
    assert isinstance(environment, GymTask)
    episode = next(evaluation.episodes.segments())
    steps = np.linspace(0, len(episode.actions), STRIP_FRAMES).round().astype(int).tolist()
    frames = environment.frames(episode.actions, evaluation.seeds[0], steps)
    framed = [np.pad(frame[::2, ::2], ((2, 2), (2, 2), (0, 0)), constant_values=200) for frame in frames]
    imageio.imwrite(path, np.hstack(framed))
