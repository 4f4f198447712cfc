"""A Gymnasium environment held to its contract at every step, so that a slip is caught where it happens."""

import math
import traceback
from pathlib import Path
from typing import Any, NoReturn

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Discrete

from imitant.core.errors import ImitantError
from imitant.core.interface import Interface
from imitant.core.spaces import bounds, flatten, shape, unflatten
from imitant.environments.success import extract_success_info

_OLD_API = "That is the old gym API. `reset` must return (observation, info), and `step` five values"


def raised(error: Exception) -> str:
    """One line on an exception in the user's code, with the place."""
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} at {Path(place.filename).name}:{place.lineno}: {' '.join(str(error).split())}"


class CheckedEnv(gym.Env):
    """Takes and gives the rows of an `Interface`. Nothing that it gives or passes on is shared with anyone."""

    def __init__(self, env: gym.Env, interface: Interface, name: str) -> None:
        self.env, self.name, self.interface = env, name, interface
        self.observation_space, self.action_space = interface.observation_space, interface.action_space
        self.resets = 0
        self._owns_generator = vars(env.unwrapped).get("_np_random") is None
        """Whether `reset` seeds `np_random`, in case the environment omits `super().reset(seed=seed)`."""
        self.borrowed = False
        """Whether its owner closes it, and `close` is to do nothing."""
        self._actions, self._shape = env.action_space, shape(interface.observation_space)
        self._low, self._high = bounds(space := interface.observation_space)
        self._numbers = range(self._low[0], self._high[0] + 1) if isinstance(space, Discrete) else range(0)
        self._row = (space.dtype, self._shape) if isinstance(space, Box) and len(self._shape) == 1 else None

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        self.resets += 1
        if seed is not None and self._owns_generator:
            self.env.unwrapped.np_random = np.random.default_rng(seed)
        try:
            result = self.env.reset(seed=seed)
        except Exception as error:
            self._refuse(f"failed in `reset` with {raised(error)}")
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict | None)):
            self._refuse(f"returned only an observation from `reset`. {_OLD_API}")
        return self._observation(result[0]), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        native = int(action) if type(self._actions) is Discrete else unflatten(self._actions, action)
        try:
            observation, reward, terminated, truncated, info = self.env.step(native)
        except Exception as error:
            # Gymnasium's own wrappers unpack the result before we can look at it.
            old = "expected 5, got 4" in str(error)
            self._refuse(
                f"returned four values from `step`. {_OLD_API}" if old else f"failed in `step` with {raised(error)}"
            )
        try:
            value = float(reward.item() if isinstance(reward, np.ndarray) else reward)
            ended, cut = bool(terminated), bool(truncated)
        except TypeError, ValueError:
            self._refuse(f"gave {(reward, terminated, truncated)!r:.80} as a reward and two flags. Each is one value")
        if not math.isfinite(value):
            self._refuse(f"gave a reward that is not finite: {value}")
        return self._observation(observation), value, ended, cut, extract_success_info(info)

    def _observation(self, given: Any) -> Any:
        space, nested = self.interface.observation_space, self.interface.nested_observations
        # The two commonest forms are tried first, in plain Python, which is quicker than NumPy on so few numbers.
        if isinstance(given, int | np.integer) and int(given) in self._numbers:
            return int(given)
        if type(given) is np.ndarray and (given.dtype, given.shape) == self._row and math.isfinite(sum(given.tolist())):
            return given.copy()
        try:
            values = flatten(nested, given) if nested else np.asarray(given)
            if isinstance(space, Box) and space.dtype.kind == "f":
                row = values.astype(space.dtype).reshape(self._shape)
                if math.isfinite(row.sum(dtype=float)):
                    return row
                column = int(np.isfinite(row).argmin())
                name = self.interface.observation_columns[column]
                self._refuse(f"gave an observation that is not finite: {name} = {row.flat[column]}")
            inside = isinstance(space, Box) or ((self._low <= values.ravel()) & (values.ravel() <= self._high)).all()
            if inside and (values % 1 == 0).all():
                return values.astype(space.dtype).reshape(self._shape)[()]
        except LookupError, TypeError, ValueError:
            pass
        self._refuse(f"gave the observation {' '.join(repr(given).split()):.80}, which is not in {nested or space}")

    def _refuse(self, fault: str) -> NoReturn:
        raise ImitantError(f"The environment {self.name} {fault}.") from None

    def action_masks(self) -> np.ndarray:
        """As sb3-contrib's MaskablePPO reads them. An environment without any allows every action."""
        if not self.env.has_wrapper_attr("action_masks"):
            return np.ones(self.interface.action_size, bool)
        return np.asarray(self.env.get_wrapper_attr("action_masks")(), bool).ravel()

    def render(self) -> Any:
        return self.env.render()

    def close(self) -> None:
        if not self.borrowed:
            self.env.close()
