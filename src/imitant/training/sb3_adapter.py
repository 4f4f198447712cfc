"""Stable-Baselines3's algorithms as update rules: we fill their buffers and call their `train`."""

from types import SimpleNamespace
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.logger import Logger

from imitant.core.encodings import ColumnEncoding, IndexEncoding
from imitant.core.interface import Interface


def build[A: BaseAlgorithm](
    algorithm: type[A], interface: Interface, observation_space: spaces.Space, **arguments: Any
) -> A:
    """An algorithm without an environment, which sees features and chooses encoded actions."""
    model = algorithm("MlpPolicy", None, _init_setup_model=False, **arguments)
    match encoding := interface.encoding:
        case IndexEncoding():
            model.action_space = spaces.Discrete(encoding.size)
        case ColumnEncoding():
            model.action_space = spaces.MultiDiscrete(encoding.sizes)
        case _:
            model.action_space = spaces.Box(-1, 1, (encoding.size,))
    model.observation_space, model.n_envs = observation_space, 1
    model.env = SimpleNamespace(seed=int)  # Every algorithm seeds its environment.
    model._setup_model()
    model.set_logger(Logger(None, []))
    return model


def unbounded(width: int) -> spaces.Box:
    return spaces.Box(-np.inf, np.inf, (width,))


def set_rate(model: BaseAlgorithm, rate: float) -> None:
    model.lr_schedule = lambda _: rate


def losses(model: BaseAlgorithm) -> dict[str, float]:
    """What the last update logged."""
    logged = {key.removeprefix("train/"): float(value) for key, value in model.logger.name_to_value.items()}
    return {key: value for key, value in logged.items() if key.endswith("loss") or key == "policy_objective"}
