"""Limits on a policy's actions that depend on the month, the day of the week and the time of day."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

CALENDAR_COLUMNS = ("month", "day_of_week", "hour", "minute")
MONTH_COUNT, WEEKDAY_COUNT = 12, 7


def get_slot_indices(calendar: Sequence[Any], steps_per_hour: int) -> Any:
    """Index each time step in a typical week of its month. `calendar` has an array for each of `CALENDAR_COLUMNS`."""
    month, weekday, hour, minute = (column.astype(np.int64) for column in calendar)
    hours = ((month - 1) * WEEKDAY_COUNT + weekday) * 24 + hour
    return (hours * steps_per_hour + minute // (60 // steps_per_hour)) % (
        MONTH_COUNT * WEEKDAY_COUNT * 24 * steps_per_hour
    )


@dataclass(frozen=True)
class CalendarLimits:
    columns: Sequence[int]
    """The indices of `CALENDAR_COLUMNS` in an observation."""
    steps_per_hour: int
    row_indices: np.ndarray
    """For each slot of `get_slot_indices`, its row of the tables below."""
    lower: np.ndarray
    """The least value of each actuator."""
    upper: np.ndarray
    replacements: np.ndarray | None = None
    """For discrete actions: the action that each row substitutes for each action."""

    def get_rows(self, calendar: Sequence[Any], xp: Any = np) -> Any:
        return xp.take(self.row_indices, get_slot_indices(calendar, self.steps_per_hour), axis=0)

    def clip_actions(self, actions: Any, observations: Any, xp: Any = np) -> Any:
        """The nearest allowed actions, for a batch of observations whose calendar columns are finite."""
        rows = self.get_rows([observations[:, column] for column in self.columns], xp)
        if self.replacements is not None:
            return xp.take(self.replacements.ravel(), rows * self.replacements.shape[1] + actions, axis=0)
        return xp.minimum(xp.maximum(actions, xp.take(self.lower, rows, axis=0)), xp.take(self.upper, rows, axis=0))

    def to_json(self) -> dict[str, Any]:
        return {name: value.tolist() if isinstance(value, np.ndarray) else value for name, value in vars(self).items()}

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> Self:
        dtypes = {"row_indices": np.int64, "lower": np.float32, "upper": np.float32, "replacements": np.int64}
        arrays = {name: np.array(content[name], dtype) for name, dtype in dtypes.items() if content[name] is not None}
        return cls(**(content | arrays))
