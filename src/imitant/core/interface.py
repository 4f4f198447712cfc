"""What a policy sees and does: the spaces, the column names, and how actions are encoded."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from gymnasium.spaces import Box, Discrete, Space

from imitant.core.encodings import ColumnEncoding, Encoding, IndexEncoding, ScaledEncoding
from imitant.core.spaces import (
    RowSpace,
    bounds,
    column_names,
    is_nested,
    leaves,
    numbered,
    row_space,
    shape,
    space_from_json,
    space_to_json,
    width,
)

HUGE = 1e8
"""Bounds this far apart stand for "no limit", and say nothing of an action's size."""
LOOSE = 100.0
"""Nor do bounds that are this many times as far apart as the demonstrated actions."""
MARGIN = 0.05
"""The share of the demonstrated span that a range taken from demonstrations adds on either side."""
AGREEMENT_TOLERANCE = 0.2
"""The largest error at which a continuous action agrees, in standard deviations of the demonstrated actions."""


@dataclass(frozen=True)
class Interface:
    observation_space: RowSpace
    action_space: RowSpace
    observation_names: tuple[str, ...] = ()
    """The environment's own names for its columns; empty where columns go by position."""
    action_names: tuple[str, ...] = ()
    action_meanings: tuple[dict[str, float], ...] = ()
    """For each discrete action, the value that it gives to each actuator, where the environment says so."""
    hidden_names: tuple[str, ...] = ()
    """Observation columns that learners must not look at."""
    exogenous_names: tuple[str, ...] = ()
    """Observation columns that no action can influence."""
    nested_observations: Space | None = None
    """The Dict or Tuple that `observation_space` is the flat form of."""
    whole_actions: tuple[int, ...] = ()
    """The columns of a Box of floats that take whole numbers only."""
    action_range: tuple[tuple[float, ...], ...] = ()
    """The values that a network's -1 and 1 stand for in each column, where those are not the bounds."""
    joint_actions: bool = False
    """Whether several discrete columns are numbered as one action, as methods with action values need."""
    clock: bool = False
    """Whether a policy also sees the local time of each observation."""
    column_info: tuple[dict[str, Any], ...] = ()
    """What a log tells of its columns: each one's `name`, and any of its `label`, `role`, `unit` and `states`."""

    @classmethod
    def of(cls, observation_space: Space, action_space: Space) -> Self:
        """The interface of an environment with these spaces."""
        whole = [part.dtype.kind != "f" for _, part in leaves(action_space, "actions") for _ in range(width(part))]
        actions = row_space(action_space, "actions")
        return cls(
            row_space(observation_space, "observations"),
            actions,
            column_names(observation_space),
            column_names(action_space),
            nested_observations=observation_space if is_nested(observation_space) else None,
            whole_actions=tuple(np.flatnonzero(whole).tolist()) if np.dtype(actions.dtype).kind == "f" else (),
        )

    @cached_property
    def discrete_observations(self) -> bool:
        return not isinstance(self.observation_space, Box)

    @cached_property
    def discrete_actions(self) -> bool:
        return not isinstance(self.action_space, Box)

    @cached_property
    def observation_columns(self) -> tuple[str, ...]:
        return self.observation_names or numbered("observation", self.observation_space)

    @property
    def action_columns(self) -> tuple[str, ...]:
        return self.action_names or numbered("action", self.action_space)

    @property
    def actuators(self) -> tuple[str, ...]:
        """The names of what the actions set, where the environment has any."""
        return tuple(self.action_meanings[0]) if self.action_meanings else self.action_names

    def actuator_values(self, actions: np.ndarray) -> np.ndarray:
        """A row of numbers for each action. A numbered action gives the values that it stands for, if it has any."""
        if not self.action_meanings:
            return actions.reshape(len(actions), -1).astype(float)
        return np.array([list(meaning.values()) for meaning in self.action_meanings])[self.encoding.encode(actions)]

    @property
    def of_building(self) -> bool:
        """Whether its columns are a building's: they have roles, or tell of the weather."""
        return bool(self.exogenous_names) or any("role" in info for info in self.column_info)

    @cached_property
    def encoding(self) -> Encoding:
        space = self.action_space
        if not isinstance(space, Box):
            return IndexEncoding(space) if self.joint_actions or isinstance(space, Discrete) else ColumnEncoding(space)
        return ScaledEncoding(space, *self._range)

    @property
    def action_size(self) -> int:
        """The outputs that a network needs."""
        return self.encoding.size

    @cached_property
    def _whole(self) -> np.ndarray:
        space = self.action_space
        return np.isin(np.arange(width(space)), self.whole_actions) | (np.dtype(space.dtype).kind != "f")

    @cached_property
    def _action_bounds(self) -> np.ndarray:
        return np.array(bounds(self.action_space), dtype=float)

    @property
    def unscaled_actions(self) -> np.ndarray:
        """For each action column, whether nothing tells how large its values are."""
        low, high = self._action_bounds
        return (high / 2 - low / 2 >= HUGE / 2) & (not self.action_range)

    @cached_property
    def _range(self) -> np.ndarray:
        if self.action_range:
            return np.array(self.action_range, dtype=float)
        low, high = self._action_bounds
        # Half a unit more on either side gives the two end values as much room as the others.
        stated = np.array([low, high]) + np.outer([-0.5, 0.5], self._whole)
        return np.where(
            self.unscaled_actions | (stated[0] == stated[1]), np.add.outer([-1, 1], np.clip(0, low, high)), stated
        )

    def scaled_to(self, actions: np.ndarray) -> Self:
        """With the range of demonstrated actions in the columns whose bounds do not give their size."""
        if self.discrete_actions or self.action_range:
            return self
        rows = actions.reshape(len(actions), -1)
        least, most = rows.min(axis=0).astype(float), rows.max(axis=0).astype(float)
        span = np.where(most > least, most - least, np.maximum(np.abs(most), 1))
        loose = self.unscaled_actions | (np.diff(self._range, axis=0)[0] > LOOSE * span)
        if not loose.any():
            return self
        shown = np.clip([least - MARGIN * span, most + MARGIN * span], *self._action_bounds)
        shown += np.outer([-0.5, 0.5], self._whole)
        return replace(self, action_range=tuple(map(tuple, np.where(loose, shown, self._range).tolist())))

    def legal(self, actions: Any, xp: Any = np) -> Any:
        """The nearest actions that the space has: rounded where it takes whole numbers, and within its bounds."""
        space = self.action_space
        if not isinstance(space, Box):
            return actions
        actions = actions.astype(np.float64, copy=False)
        if self._whole.any():
            actions = xp.where(self._whole.reshape(shape(space)), xp.rint(actions), actions)
        low, high = self._action_bounds.reshape(2, *shape(space))
        return xp.minimum(xp.maximum(actions, low), high).astype(space.dtype, copy=False)

    def agree(self, actions: np.ndarray, demonstrated: np.ndarray) -> np.ndarray:
        """For each row, whether `actions` matches `demonstrated` in every column.

        Whole numbers must be equal, and others within `AGREEMENT_TOLERANCE` standard deviations of that column of
        `demonstrated`. A constant column has no spread, and its tolerance is 1% of the action range.
        """
        expected = demonstrated.reshape(len(demonstrated), -1).astype(float)
        distances = np.abs(actions.reshape(expected.shape) - expected)
        if self.discrete_actions:
            return np.asarray((distances == 0).all(axis=1))
        deviations, spans = expected.std(axis=0), np.diff(self._range, axis=0)[0]
        tolerances = np.where(deviations > 1e-6 * spans, AGREEMENT_TOLERANCE * deviations, spans / 100)
        return np.asarray((distances <= tolerances * ~self._whole).all(axis=1))

    def to_json(self) -> dict[str, Any]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {key: space_to_json(value) if isinstance(value, Space) else value for key, value in values.items()}

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> Self:
        return cls(**{key: space_from_json(v) if isinstance(v, dict) else _frozen(v) for key, v in content.items()})


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
