"""The set-points for which a log is evidence, by month, day of the week and time of day.

A plant can behave differently outside them: backup heat starts after a deep set-back, and a local timer ignores an
early start. No fit can learn that from a log which never went there.

A *level* is a heating set-point or a negated cooling one, so that a higher level always means more work for the plant.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from imitant.buildings.actions import Actions
from imitant.buildings.fitted.history import History
from imitant.buildings.timetable import Timetable
from imitant.core.spaces import bounds
from imitant.policies.calendar_limits import CALENDAR_COLUMNS, MONTH_COUNT, CalendarLimits, get_slot_indices

MIN_RECOVERY_KELVIN = 0.5
"""The least rise of a level between two steps that counts as a recovery."""
MIN_DAY_COUNT = 3
"""The days on which a set-back or a recovery must have occurred to count as evidence."""
TRACKING_TOLERANCE = 1.0
"""Kelvin by which zones may fall short of a level before they must move towards it to count as following it."""


def limit_actions(
    actions: Actions, history: History, table: Timetable, columns: list[int], interval: int, extra_setback: float = 0
) -> Actions:
    """Add `calendar_limits` to `actions`.

    Args:
        table: The schedule and the comfort band, which are always allowed. It has the rows of `history`.
        columns: The indices of `CALENDAR_COLUMNS` in an observation.
        interval: The time steps for which an action holds.
        extra_setback: Kelvin of set-back to allow beyond the evidence.
    """
    signs = np.array([-1 if channel.role == "cooling" else 1 for channel in actions.channels], np.float32)

    def get_levels(heating: np.ndarray, cooling: np.ndarray) -> np.ndarray:
        levels = signs * actions.channel_values(heating, cooling, {})
        return np.where(np.isfinite(levels), levels, np.nan)

    logged, scheduled = get_levels(history.heating, history.cooling), get_levels(table.heating, table.cooling)
    required = get_levels(np.where(table.occupied, table.low, -np.inf), np.where(table.occupied, table.high, np.inf))
    zone_levels = [
        sign * history.temperature[:, channel.zones] for sign, channel in zip(signs, actions.channels, strict=True)
    ]
    laxest_zone = np.column_stack([np.fmin.reduce(levels, axis=1) for levels in zone_levels])
    mean_zone = np.column_stack([levels.mean(axis=1) for levels in zone_levels])
    floor = find_deepest_setback(logged, laxest_zone, np.fmax.reduce(required), history) - extra_setback

    slots = get_slot_indices([history.clock[name] for name in CALENDAR_COLUMNS], history.steps_per_hour)
    week_length = 7 * history.steps_per_day

    def aggregate_week(values: np.ndarray, function: str) -> np.ndarray:
        by_slot = pd.DataFrame(values).groupby(slots % week_length).agg(function).reindex(range(week_length))
        return np.tile(by_slot.to_numpy(np.float32), (MONTH_COUNT, 1))

    def aggregate_month(values: np.ndarray, function: str) -> np.ndarray:
        """By slot. A month that the log lacks takes the result for the whole log."""
        by_slot = pd.DataFrame(values).groupby(slots).agg(function).reindex(range(MONTH_COUNT * week_length))
        return np.where(by_slot.isna(), aggregate_week(values, function), by_slot.to_numpy(np.float32))

    before = _shift_to_next_step(mean_zone, history)
    has_demand = (before < logged - TRACKING_TOLERANCE) & np.isfinite(mean_zone)
    is_ignored = aggregate_week(has_demand & (mean_zone <= before), "sum") > np.fmax(
        aggregate_week(has_demand, "sum") / 2, 1
    )
    usual, strictest = aggregate_month(scheduled, "median"), aggregate_month(np.fmax(scheduled, required), "max")
    low = np.where(is_ignored, usual, np.fmin(floor, usual))
    high = np.where(is_ignored, strictest, np.fmax(np.fmax(aggregate_week(logged, "max"), floor), strictest))
    high = np.fmax.reduce([np.roll(high, -ahead, axis=0) for ahead in range(interval)])
    low, high = np.where(np.isnan(usual), floor, low), np.where(np.isnan(usual), np.fmax.reduce(high), high)
    limits = np.sort(signs * np.stack([low, high], axis=1), axis=1)
    if actions.choices is None:
        limits = limits.clip(*bounds(actions.space))
    rows, row_indices = np.unique(limits.round(3), axis=0, return_inverse=True)
    return replace(
        actions, calendar_limits=CalendarLimits(columns, history.steps_per_hour, row_indices, *rows.swapaxes(0, 1))
    )


def find_deepest_setback(
    logged: np.ndarray, temperature: np.ndarray, comfort: np.ndarray, history: History
) -> np.ndarray:
    """For each channel, the lowest level that was set, that a zone reached, and from which a recovery is no larger
    than those of the log.

    Args:
        logged: The level during each step.
        temperature: The temperature at the end of each step, as a level.
        comfort: The level to which a policy recovers; NaN if the channel's band never counts.
    """
    before = _shift_to_next_step(temperature, history)
    is_recovery = logged >= _shift_to_next_step(logged, history) + MIN_RECOVERY_KELVIN

    def get_low_value(values: np.ndarray) -> np.ndarray:
        """The lowest that `MIN_DAY_COUNT` days reach; NaN if fewer days have a value."""
        by_day = np.fmin.reduce(values.reshape(history.days, history.steps_per_day, -1), axis=1)
        return np.asarray(np.sort(by_day, axis=0)[MIN_DAY_COUNT - 1])

    largest_recovery = -get_low_value(np.where(is_recovery, before - logged, np.nan))
    highest = np.fmax.reduce(logged)
    comfort = np.where(np.isnan(comfort), highest, comfort)
    reached = np.fmin(get_low_value(np.where(is_recovery, before, np.nan)), comfort)
    return np.asarray(np.fmax(get_low_value(logged), np.maximum(reached, comfort - np.fmax(largest_recovery, 0))))


def _shift_to_next_step(values: np.ndarray, history: History) -> np.ndarray:
    return np.where(history.starts[:, None], np.nan, np.roll(values, 1, axis=0))


def limit_choices(actions: Actions, rescale: bool) -> Actions:
    """Give discrete `actions` the replacements of their calendar limits.

    With `rescale`, the default choices are first moved into the range that is allowed at some time.
    """
    limits, choices = actions.calendar_limits, actions.choices
    assert limits
    assert choices is not None
    if rescale:
        is_cooling = np.array([channel.role == "cooling" for channel in actions.channels])
        is_single = np.array([channel.role == "single" for channel in actions.channels])
        choices = choices.clip(limits.lower.min(axis=0), limits.upper.max(axis=0))
        setback = np.where(is_cooling, limits.upper.min(axis=0), limits.lower.max(axis=0))
        choices[0] = np.where(is_single, choices[0], setback)
        choices[1] = (choices[0] + choices[2]) / 2
        actions = replace(actions, choices=(choices := choices.round(2)))
    clipped = choices.clip(limits.lower[:, None], limits.upper[:, None])
    replacements = actions.nearest(clipped.reshape(-1, choices.shape[1])).reshape(len(clipped), -1)
    return replace(actions, calendar_limits=replace(limits, replacements=replacements))
