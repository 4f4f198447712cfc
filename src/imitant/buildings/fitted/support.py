"""Whether a log can support a figure for the saving, and the set-points that would supply what it lacks."""

import calendar
from collections.abc import Sequence
from datetime import date, timedelta

import numpy as np

from imitant.buildings.description import BuildingDescription
from imitant.buildings.fitted.errors import FUEL_SUFFIXES
from imitant.buildings.fitted.excitation import varied_setpoints
from imitant.buildings.fitted.fit import Fit
from imitant.buildings.fitted.occupancy import is_inverted

LEAST_MOVE = 0.5
"""Kelvin by which set-points must have moved within a day, on `FEWEST_MOVES` days."""
FEWEST_MOVES = 7
MIN_METERED_DAYS = 14
LONGEST_GAP = 135
"""The most consecutive days that a log may lack and still stand for a year. Two weeks in each season leave 77."""
WEAKEST_PULL = 0.1
"""The least share of its error that a working thermostat corrects in an hour."""
WORST_KELVIN = 1.5
MAX_DAILY_CV_RMSE, MAX_NMBE, MIN_DAILY_R2 = 0.3, 0.1, 0.5
MIN_FUEL_SHARE = 1 / 3
"""The errors of a minor fuel are taken relative to this share of all the energy, and not to its own mean."""
NEGLIGIBLE_CV_RMSE = 0.03
"""A daily error below this share of all the energy passes whatever its R², as that of a constant load does."""
FUEL_WEIGHTS = 3, 1, 1
"""The value of a kWh of each fuel when they are added up. The checks do not depend on the tariff."""
FUEL_NAMES = "electricity", "gas", "other fuels"


def why_no_saving(fit: Fit) -> str | None:
    """A sentence for each thing that is missing."""
    history, reasons = fit.history, []
    metered_days = np.isfinite(history.energy).all(axis=1).sum() / history.steps_per_day
    if not fit.scale.any():
        reasons.append("The log has no power: give a column the role electricity or gas.")
    elif np.ceil(metered_days) < MIN_METERED_DAYS:
        reasons.append(
            f"The log has meter readings for {metered_days:.0f} days, and a saving needs {MIN_METERED_DAYS}."
        )
    sides = np.column_stack([history.heating, history.cooling]).reshape(history.days, history.steps_per_day, -1)
    highest, lowest = (
        f(sides, 1, where=np.isfinite(sides), initial=-sign * np.inf) for sign, f in ((1, np.max), (-1, np.min))
    )
    if (highest - lowest >= LEAST_MOVE).any(axis=1).sum() < FEWEST_MOVES:
        reasons.append("Its set-points hardly ever moved, so it does not show what moving them would do.")
    elif _pull(fit) < WEAKEST_PULL:
        reasons.append("Its zones hardly follow their set-points, so something else drives the plant.")
    if fit.layout.has_occupancy and is_inverted(history):
        reasons.append(
            "Its occupancy column is on mainly while the set-points are set back, so it may mean empty. "
            "State its meaning with demos.states."
        )
    if not (kelvin := fit.errors["fit_error_24h_kelvin"]) <= WORST_KELVIN:
        reasons.append(f"The fit misses the temperatures of held-out days by {kelvin:.1f} K.")
    return " ".join(reasons + check_energy_errors(fit.errors, np.nanmean(history.energy, axis=0))) or None


def check_energy_errors(errors: dict[str, float], mean_kwh: np.ndarray) -> list[str]:
    """A sentence for each fuel that the fit does not predict on held-out days.

    Hourly errors are not judged: a plant that cycles has large ones, and they cancel over a day.
    """
    values, reasons = mean_kwh * FUEL_WEIGHTS, []
    for name, suffix, value in zip(FUEL_NAMES, FUEL_SUFFIXES, values, strict=True):
        if not value > 0:
            continue
        share = value / np.nansum(values)
        weight = min(1, share / MIN_FUEL_SHARE)
        cv_rmse, nmbe, r2 = (errors.get(f"fit_{key}{suffix}") for key in ("daily_cv_rmse", "nmbe", "daily_r2"))
        if cv_rmse is None or nmbe is None or r2 is None:
            reasons += [f"No {name} was used on the held-out days, so the fit cannot be checked."] * (weight == 1)
        elif weight * abs(nmbe) > MAX_NMBE:
            reasons.append(f"The fit is biased: it misses the {name} of held-out days by {nmbe:+.0%} in total (NMBE).")
        elif weight * cv_rmse > MAX_DAILY_CV_RMSE:
            reasons.append(f"The fit misses the daily {name} of held-out days by {cv_rmse:.0%} (CV(RMSE)).")
        elif r2 < MIN_DAILY_R2 and share * cv_rmse > NEGLIGIBLE_CV_RMSE:
            reasons.append(
                f"The fit explains only {max(r2, 0):.0%} of the variation in daily {name}, so that meter mostly "
                "measures something else."
            )
    return reasons


def find_season(days: Sequence[date]) -> tuple[date, date] | None:
    """The first and last logged day of the year, as a span that begins in 2000; None if `days` stand for a year."""
    ordinals = np.unique([day.replace(year=2000).toordinal() for day in days])
    gaps = np.diff(ordinals, append=ordinals[0] + 366)
    if gaps.max() <= LONGEST_GAP:
        return None
    first, last = (date.fromordinal(ordinals[index % len(ordinals)]) for index in (gaps.argmax() + 1, gaps.argmax()))
    return first, last if first <= last else date(2001, last.month, 1) + timedelta(last.day - 1)


def _pull(fit: Fit) -> float:
    """Of the usual zone, on the side where it is stronger."""
    history = fit.history
    used = [np.isfinite(side).any(axis=0) for side in (history.heating, history.cooling)]
    sides = [firmness.mean(axis=(0, 1)) * in_use for firmness, in_use in zip(fit.physics.firmness, used, strict=True)]
    return float(np.median(np.maximum(*sides))) * history.steps_per_hour


def trial_schedule(description: BuildingDescription, fit: Fit) -> list[list[str]]:
    """Two weeks from a Monday, as the rows of a table: one for each time at which a set-point changes, in °C."""
    table, actions, per_day = description.timetable, description.actions, description.timetable.steps_per_day
    weekdays, busy = table.clock["day_of_week"][::per_day], table.occupied.reshape(len(table.days), -1).sum(axis=1)
    # Each day of the week is like its busiest among the last that were logged, so that no holiday is taken for it.
    latest = [
        np.flatnonzero(weekdays == day)[:-4:-1] if day in weekdays else np.array([busy.argmax()]) for day in range(7)
    ]
    days = np.tile([options[busy[options].argmax()] for options in latest], 2)
    rows = (days[:, None] * per_day + np.arange(per_day)).ravel()
    fortnight = table.at(rows)
    fortnight.clock["day_of_week"] = np.arange(14).repeat(per_day) % 7
    values = actions.nearest(actions.channel_values(*varied_setpoints(fortnight, 0), {})).round(2)
    changes = np.flatnonzero(np.diff(values, axis=0, prepend=np.nan).any(axis=1)).tolist()
    lines = [["week", "day", "from", *(f"{name} [°C]" for name in actions.names)]]
    for step in changes:
        day, time = step // per_day, timedelta(hours=step % per_day / table.steps_per_hour)
        when = [str(day // 7 + 1), calendar.day_name[day % 7], f"{time!s:0>8}"[:5]]
        lines.append([*when, *(f"{value:g}" for value in values[step])])
    return lines
