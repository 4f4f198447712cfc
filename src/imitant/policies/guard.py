"""What stands between a trained policy and the plant: checks on its readings, and rules for its actions.

A simulation, `predict` and an ONNX file all run this code, so that what was scored is what runs.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from operator import getitem, le
from typing import Any, Self

import numpy as np

from imitant.core.interface import Interface
from imitant.core.spaces import batch_shape, bounds, shape, width
from imitant.policies.calendar_limits import CalendarLimits

type RowFunction = Callable[[Sequence[float]], np.ndarray]

LARGEST = float(np.finfo(np.float32).max)
"""Stands for "no limit" in comparisons, which infinity and NaN then fail."""


class Ranges:
    """The least and the greatest value of each column, among all the observations that it is shown."""

    edges: np.ndarray | None = None

    def note(self, observations: np.ndarray) -> None:
        rows = observations.reshape(len(observations), -1)
        low, high = rows.min(axis=0).astype(float), rows.max(axis=0).astype(float)
        if self.edges is not None:
            low, high = np.minimum(low, self.edges[0]), np.maximum(high, self.edges[1])
        self.edges = np.array([low, high])


@dataclass(frozen=True)
class Guard:
    interface: Interface
    trained: np.ndarray
    """The least and the greatest value of each column in training; infinite where that is not known."""
    limits: np.ndarray
    """The least and the greatest reading that is valid."""
    fallback: np.ndarray | None = None
    """Actions to take while a reading is not valid. Without any, the policy's own stand."""
    fallback_column: int | None = None
    """The column whose value, from 1 up, picks the fallback. The first is for when it has no such value."""
    gaps: Sequence[tuple[int, int, float]] = ()
    """Two columns of the action, and how far the second must lie above the first."""
    levels: Sequence[Sequence[float]] = ()
    """For each column of the action, in rising order, the only values that it may take. All have as many."""
    setpoints: Sequence[tuple[int, float]] = ()
    """The actuators that are set-points, each with the degrees that one of its units stands for."""
    calendar_limits: CalendarLimits | None = None
    """Limits on the actions at each time of the week."""
    facts: dict[str, Any] = field(default_factory=dict)
    """What a data sheet says besides: `units` by name, `interval_minutes`, and the `fallback` in words."""

    @classmethod
    def around(cls, interface: Interface, trained: np.ndarray | None) -> Self:
        """A reading is valid up to one span beyond the trained range. A discrete one must be in its space."""
        space = interface.observation_space
        unknown = np.outer([-np.inf, np.inf], np.ones(width(space)))
        low, high = trained = unknown if trained is None else trained
        if interface.discrete_observations:
            return cls(interface, trained, np.array(bounds(space), float))
        widened = np.array([low - (high - low), high + (high - low)])
        return cls(interface, trained, np.where(cls(interface, trained, unknown).constant, unknown, widened))

    @cached_property
    def constant(self) -> np.ndarray:
        """The columns that never varied in training, beyond the rounding of their readings."""
        low, high = self.trained
        rounding = np.finfo(np.result_type(self.interface.observation_space.dtype, np.float32)).eps
        return np.asarray(np.isfinite(high - low) & (high - low <= 4 * rounding * np.abs(high)))

    @cached_property
    def intervenes(self) -> bool:
        """Whether it can change what the policy does with a finite observation."""
        return (
            bool(self.constant.any() or self.gaps or self.levels or self.calendar_limits) or self.fallback is not None
        )

    @cached_property
    def _limits(self) -> np.ndarray:
        return np.asarray(self.limits.clip(-LARGEST, LARGEST))

    @cached_property
    def _usable(self) -> np.ndarray:
        """The readings that the policy is shown as they are. In a constant column there are none."""
        anything = np.array([[-LARGEST], [LARGEST]])
        return np.where(self.constant, -anything, self._limits if self.interface.discrete_observations else anything)

    @cached_property
    def _stand_ins(self) -> np.ndarray:
        low = self.trained[0]
        return np.where(np.isfinite(low), low, np.clip(0, *self._limits)).astype(self.interface.observation_space.dtype)

    def valid(self, observations: Any, xp: Any = np) -> Any:
        rows, (low, high) = observations.reshape(-1, len(self.constant)), self._limits
        return xp.all((rows >= low) & (rows <= high), axis=1)

    def admit(self, observations: Any, xp: Any = np) -> Any:
        """What the policy is shown: a value from training for a constant column, and for one that it cannot read."""
        rows, (low, high) = observations.reshape(-1, len(self.constant)), self._usable
        shown = xp.where((rows >= low) & (rows <= high), rows, self._stand_ins)
        return shown.reshape(*batch_shape(self.interface.observation_space))

    def release(self, actions: Any, observations: Any, xp: Any = np) -> Any:
        """The actions that go out, from those that the policy chose for these raw observations."""
        if self.levels:
            actions = self._nearest_levels(actions, xp)
        if self.calendar_limits:
            actions = self.calendar_limits.clip_actions(actions, self.admit(observations, xp), xp)
        if self.gaps:
            actions = self._apart(actions, xp)
        if self.fallback is None:
            return actions
        rows = observations.reshape(-1, len(self.constant))
        key, last = rows[:, self.fallback_column or 0], len(self.fallback) - 1
        chosen = xp.where((key >= 1) & (key <= last), key, 0).astype(np.int64)
        valid = self.valid(observations, xp).reshape(-1, *[1] * len(shape(self.interface.action_space)))
        return xp.where(valid, actions, xp.take(self.fallback, chosen, axis=0).astype(actions.dtype))

    @cached_property
    def _steps(self) -> tuple[np.ndarray, np.ndarray]:
        """The levels, lowest first, and the values halfway between them."""
        levels = np.array(self.levels, np.float32).T
        return levels, (levels[:-1] + levels[1:]) / 2

    def _nearest_levels(self, actions: Any, xp: Any = np) -> Any:
        levels, halfways = self._steps
        nearest = levels[0]
        for level, halfway in zip(levels[1:], halfways, strict=True):
            nearest = xp.where(actions > halfway, level, nearest)
        return nearest

    def _apart(self, actions: Any, xp: Any = np) -> Any:
        """The upper column of a pair is raised as far as its bound allows, and then the lower one gives way."""
        (below, above), (floor, ceiling) = self._pairs
        values = self.interface.legal(actions, xp).astype(np.float64)
        values = xp.minimum(xp.maximum(values, values[:, below] + floor), bounds(self.interface.action_space)[1])
        return xp.minimum(values, values[:, above] - ceiling)

    @cached_property
    def _pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """For each column, the one below it and the one above it, and the gaps to them. By default it is itself."""
        partners = np.tile(np.arange(width(self.interface.action_space)), (2, 1))
        gaps = np.zeros(partners.shape)
        for lower, upper, gap in self.gaps:
            partners[0, upper], partners[1, lower] = lower, upper
            gaps[0, upper] = gaps[1, lower] = gap
        return partners, gaps

    def setpoint_values(self, actions: Any, xp: Any = np) -> Any:
        """The set-points, in degrees, that legal actions stand for."""
        interface, (columns, degrees) = self.interface, map(np.array, zip(*self.setpoints, strict=True))
        if interface.action_meanings:
            table = np.array([list(meaning.values()) for meaning in interface.action_meanings])
            actions = xp.take(table, interface.encoding.encode(actions, xp), axis=0)  # type: ignore[call-arg]
        return (actions.reshape(-1, len(interface.actuators)).astype(np.float64)[:, columns] * degrees).astype("f4")

    def around_quick_step(self, choose: RowFunction, in_full: RowFunction) -> RowFunction:
        """The same around a policy's quick step, in plain Python. An invalid row goes to `in_full`."""
        if self.calendar_limits:
            return in_full
        (lows, highs), gaps = self._limits.tolist(), self.gaps
        constants = [(column, self._stand_ins[column].item()) for column in np.flatnonzero(self.constant).tolist()]

        levels, halfways = (part.T.tolist() for part in self._steps) if self.levels else ([], [])

        def guarded(row: Sequence[float]) -> np.ndarray:
            if not (all(map(le, lows, row, strict=True)) and all(map(le, row, highs, strict=True))):
                return in_full(row)
            shown = list(row)
            for column, value in constants:
                shown[column] = value
            action = choose(shown)
            if levels:
                nearest = map(bisect_left, halfways, action.tolist(), strict=True)
                action = np.array(list(map(getitem, levels, nearest, strict=True)), np.float32)
            if gaps:
                values = action.tolist()
                if any(values[upper] < values[lower] + gap for lower, upper, gap in gaps):
                    return np.asarray(self._apart(action[None])[0])
            return action

        return guarded

    def to_json(self) -> dict[str, Any]:
        """JSON has no infinity: null stands for a missing edge."""
        edges = {"trained": self.trained, "limits": self.limits}
        return {name: np.where(np.isinf(pair), np.array(None), pair).tolist() for name, pair in edges.items()} | {
            "fallback": None if self.fallback is None else self.fallback.tolist(),
            "calendar_limits": self.calendar_limits and self.calendar_limits.to_json(),
            **{name: getattr(self, name) for name in ("fallback_column", "gaps", "levels", "setpoints", "facts")},
        }

    @classmethod
    def from_json(cls, interface: Interface, content: dict[str, Any]) -> Self:
        edges = {name: np.array(content[name], float) for name in ("trained", "limits")}
        arrays: dict[str, Any] = {k: np.where(np.isnan(pair), [[-np.inf], [np.inf]], pair) for k, pair in edges.items()}
        if content["fallback"] is not None:
            arrays["fallback"] = np.array(content["fallback"], interface.action_space.dtype)
        if limits := content.get("calendar_limits"):
            arrays["calendar_limits"] = CalendarLimits.from_json(limits)
        return cls(interface, **(content | arrays))
