"""The sentences with which page one of a report says what a fitted building's figures rest on."""

from datetime import date

import numpy as np

from imitant.buildings.fitted.building import FittedBuilding
from imitant.buildings.fitted.excitation import DEEPER
from imitant.buildings.fitted.occupancy import describe_occupancy
from imitant.buildings.fitted.support import find_season

MIN_TRIAL_GAIN = 0.001
"""A smaller share of the cost is reported as nothing."""
NOT_RECORDED = {
    "timezone": "The fit does not record the log's time zone, and takes its times as local.",
    "pairing": "The fit paired set-points with zones in the order of their columns.",
}
"""For a fit of format version 1."""


def describe_assumptions(building: FittedBuilding, trial_gain: float | None) -> dict[str, str]:
    """`trial_gain` is None if the log supports no saving."""
    sentences = NOT_RECORDED | building.fit.assumptions
    sentences["occupancy"] = describe_occupancy(building.settings, building.fit.layout)
    sentences["setpoint_range"] = _describe_range(building)
    if season := find_season(building.fit.layout.days):
        sentences["period"] = f"The log covers only {format_season(season)}. The figures hold for that season alone."
    if trial_gain is not None:
        gain = f"about {100 * trial_gain:.1f} points" if trial_gain >= MIN_TRIAL_GAIN else "nothing"
        sentences["trial"] = (
            f"The trial schedule would test precooling, earlier starts and set-backs up to {DEEPER:g} K deeper. If the "
            f"plant behaved as fitted, the deeper set-backs would add {gain} to the timeclock's saving."
        )
    return sentences


def format_season(season: tuple[date, date]) -> str:
    return " to ".join(f"{day.day} {day:%B}" for day in season)


def _describe_range(building: FittedBuilding) -> str:
    actions, parts = building.description.actions, []
    limits = actions.calendar_limits
    assert limits
    for role, roles in (("heating", ("heating", "single")), ("cooling", ("cooling",))):
        if (selected := np.isin([channel.role for channel in actions.channels], roles)).any():
            parts.append(f"{role} {limits.lower[:, selected].min():.1f} to {limits.upper[:, selected].max():.1f} °C")
    return f"Set-points stay within what the log shows at each time of the week: {', '.join(parts)}."
