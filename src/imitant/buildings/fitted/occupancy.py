"""When a fitted building is occupied: by a column of its log, by the setting `occupancy`, or else at all hours."""

import calendar

import numpy as np

from imitant.buildings.fitted.history import History, Layout
from imitant.buildings.fitted.settings import FittedSettings
from imitant.core.errors import ImitantError

MIN_SETBACK_KELVIN = 1.0
"""The least difference from a day's strictest set-points that counts as a set-back."""
MIN_REGULAR_SHARE = 0.8
"""The share of a log's steps that must follow its typical week for that week to suggest opening hours."""


def knows_occupancy(settings: FittedSettings, layout: Layout) -> bool:
    return layout.has_occupancy or settings.occupancy is not None


def get_occupancy(settings: FittedSettings, history: History, layout: Layout) -> np.ndarray:
    """The head count by step and zone, as a fraction of the peak. The setting takes precedence over a column."""
    if settings.occupancy == "always":
        return np.ones_like(history.occupancy)
    if settings.occupancy:
        is_open = np.any([period.holds(history.clock) for period in settings.occupancy], axis=0)
        return np.ones_like(history.occupancy) * is_open[:, None]
    if settings.occupancy_threshold and not layout.has_occupancy:
        raise ImitantError(
            f"occupancy_threshold = {settings.occupancy_threshold:g} needs head counts, and {settings.id} has none. "
            "Fit a log with a column of the role occupancy, or remove the setting."
        )
    return history.occupancy


def describe_occupancy(settings: FittedSettings, layout: Layout) -> str:
    """A sentence for the report."""
    if settings.occupancy == "always":
        return "The building is occupied at all hours, by the setting occupancy."
    if settings.occupancy:
        periods = " and ".join(period.in_words() for period in settings.occupancy)
        return f"The building is occupied {periods}, by the setting occupancy, and empty otherwise."
    if layout.has_occupancy:
        return (
            "A zone is occupied when the log's occupancy column says so, and at the times of the week when it often "
            "does. Days on which nobody came count as known in advance."
        )
    return "The fit has no occupancy, so no hour is taken as empty. State the opening hours with the setting occupancy."


def find_comfort_steps(history: History) -> np.ndarray:
    """Whether the set-points of any zone are not set back from the strictest of the surrounding week, by step."""
    is_set_back, has_setpoint = np.zeros(history.heating.shape, bool), np.zeros(history.heating.shape, bool)
    for levels in (history.heating, -history.cooling):
        daily = levels.reshape(history.days, history.steps_per_day, -1).max(axis=1)
        weekly = np.lib.stride_tricks.sliding_window_view(np.pad(daily, ((3, 3), (0, 0)), "edge"), 7, axis=0).max(
            axis=2
        )
        is_set_back |= np.isfinite(levels) & (
            levels <= weekly.repeat(history.steps_per_day, axis=0) - MIN_SETBACK_KELVIN
        )
        has_setpoint |= np.isfinite(levels)
    # A zone that is never set back, such as a server room, says nothing about the opening hours.
    informative = is_set_back.any(axis=0)
    return np.asarray((has_setpoint & ~is_set_back)[:, informative if informative.any() else slice(None)].any(axis=1))


def propose_opening_hours(history: History) -> str:
    """A line of YAML for the setting `occupancy`: the times of the week at which the set-points are mostly not set
    back. People usually come later and leave earlier, so the user has to correct it."""
    weekdays = history.clock["day_of_week"][:: history.steps_per_day]
    comfort_steps, days_by_hours = find_comfort_steps(history).reshape(history.days, -1), dict[str, list[str]]()
    typical = {day: comfort_steps[weekdays == day].mean(axis=0) >= 0.5 for day in np.unique(weekdays).tolist()}
    if (comfort_steps == [typical[day] for day in weekdays.tolist()]).mean() < MIN_REGULAR_SHARE:
        return "occupancy: always"
    for weekday, steps in typical.items():
        edges = np.flatnonzero(np.diff(steps, prepend=0, append=0))
        for start, stop in edges.reshape(-1, 2) / history.steps_per_hour:
            days_by_hours.setdefault(f"[{start:.4g}, {stop:.4g}]", []).append(calendar.day_name[weekday].lower())
    names = [name.lower() for name in calendar.day_name]
    abbreviations = {tuple(names[:5]): "weekdays", tuple(names[5:]): "weekends", tuple(names): "all"}
    periods = [
        f"{{days: {abbreviations.get(tuple(days), f'[{", ".join(days)}]')}, hours: {hours}}}"
        for hours, days in days_by_hours.items()
    ]
    is_always = not periods or (
        list(days_by_hours) == ["[0, 24]"] and len(days_by_hours["[0, 24]"]) == len(set(weekdays))
    )
    return "occupancy: " + ("always" if is_always else f"[{', '.join(periods)}]")


def is_inverted(history: History) -> bool:
    """Whether the occupancy column is on mainly during set-backs, and off mainly outside them."""
    is_empty, is_comfort = (history.occupancy == 0).all(axis=1), find_comfort_steps(history)
    if is_comfort.all() or not is_comfort.any():
        return False
    return bool(
        is_empty[~is_comfort].mean() < 0.25 and is_empty[is_comfort].mean() > is_empty[~is_comfort].mean() + 0.25
    )
