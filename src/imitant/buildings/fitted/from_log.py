"""From a log whose columns have roles to a history on a regular step."""

import calendar
from datetime import date

import numpy as np
import pandas as pd

from imitant.buildings.fitted.history import BUSY_OCCUPANCY, FUELS, History, Layout, bridged
from imitant.buildings.fitted.routine import plan_occupancy, usual_setpoints
from imitant.buildings.logs.roles import quantities
from imitant.buildings.logs.zone_columns import ZoneColumns
from imitant.buildings.observations import OUTDOORS
from imitant.buildings.occupancy_columns import LEGACY_THRESHOLD, get_occupancy_threshold
from imitant.buildings.timetable import is_occupied
from imitant.core.errors import ImitantError
from imitant.core.timezones import require_local_time
from imitant.core.timing import usual_pause
from imitant.core.trajectories import Trajectories

FEWEST_DAYS = 5
MOST_DAYS = 3660
STEPS = (10, 12, 15, 20, 30, 60)
"""The minutes that a fitted building's step can have. A finer log is averaged over quarters of an hour."""
_CLOCK = ("month", "day_of_month", "hour", "minute", "day_of_week")
_PROPOSAL = "`imitant inspect` proposes the block demos.columns, which gives the columns their roles."

type Columns = dict[str, np.ndarray]


def read_history(log: Trajectories) -> tuple[History, Layout]:
    found, times = quantities(log), _times(log)
    for role in ("zone_temperature", "outdoor_temperature"):
        if not found[role]:
            raise ImitantError(f"A fit needs a column with the role {role}, and the log has none. {_PROPOSAL}")
    if not (found["heating_setpoint"] or found["cooling_setpoint"] or found["setpoint"]):
        raise ImitantError(f"A fit needs a column with the role of a set-point, and the log has none. {_PROPOSAL}")
    zones = ZoneColumns(log, found)
    grid = _Grid(log, times)
    sides = [grid.action(zones.setpoints(side)) for side in ("heating_setpoint", "cooling_setpoint")]
    temperature = grid.outcome(np.column_stack(list(zones.temperatures.values())), "last")
    weather = {name: grid.reading(values)[:, 0] for name, values in _weather(log, found).items()}
    needed = np.column_stack([*sides, weather["outdoor_temperature"]])
    known = ~np.isnan(needed).any(axis=1) & np.isfinite(temperature).any(axis=1)
    kept_days = known.reshape(len(grid.days), -1).mean(axis=1) > 0.5
    if kept_days.sum() < FEWEST_DAYS:
        raise ImitantError(
            f"The log has {kept_days.sum()} days on which the temperatures and set-points are mostly known. "
            f"A fit needs {FEWEST_DAYS}, and a saving needs weeks from all round the year."
        )
    keep, days = kept_days.repeat(grid.per_day), grid.days[kept_days]
    starts = np.diff(days, prepend=days[0]) != np.timedelta64(1, "D")
    clock = _clock(log, grid, keep)
    heating, cooling = (side[keep] for side in sides)
    if (heating > cooling).mean() > 0.05:
        raise ImitantError(
            "The log's heating set-point is often above its cooling one. If a switch decides which is in force, "
            "give that column the role heating_mode. Otherwise their roles or units are mixed up."
        )
    occupancy = np.ones_like(heating)
    if (counts := zones.occupancy()) is not None:
        occupancy = _read_occupancy(log, grid.reading(counts)[keep], clock, bool(zones.served))
    occupied = is_occupied(occupancy, BUSY_OCCUPANCY)
    usual = usual_setpoints(heating, cooling, occupied, clock)
    outcomes = (np.where(known[:, None], part, np.nan)[keep] for part in (temperature, _energy(log, found, grid)))
    history = History(
        60 // grid.minutes,
        clock,
        {name: bridged(values[keep]) for name, values in weather.items()},
        np.kron(starts, np.arange(grid.per_day) == 0).astype(bool),
        occupancy,
        occupied,
        *(np.where(np.isnan(side), other, side) for side, other in zip((heating, cooling), usual, strict=True)),
        *outcomes,
    )
    layout = Layout(tuple(days.tolist()), tuple(zones.temperatures), zones.groups(), zones.single(), counts is not None)
    return history, layout


def _read_occupancy(log: Trajectories, counts: np.ndarray, clock: Columns, is_recording: bool) -> np.ndarray:
    """The head counts as fractions of each zone's peak. A column that never shows anybody marks no hour as empty."""
    peaks = np.fmax.reduce(counts)
    fractions = np.divide(counts.clip(0), peaks, out=np.ones_like(counts), where=peaks > 0)
    if not (is_recording and "holiday" in log.interface.observation_names):
        return plan_occupancy(fractions, clock)
    # A recording has flags, and a zone without its flag may have had people up to the recording's threshold.
    threshold = get_occupancy_threshold(log.interface)
    return np.where(bridged(fractions) > 0.5, 1, LEGACY_THRESHOLD if threshold is None else threshold).astype(
        np.float32
    )


def _times(log: Trajectories) -> np.ndarray:
    """A recorded building has a calendar and no year. Each episode gets a year of its own that fits its weekdays."""
    require_local_time(log)
    if log.timestamps is not None:
        return log.timestamps.astype("M8[s]")
    if not set(_CLOCK) <= set(names := log.interface.observation_names):
        raise ImitantError("A fit needs the time of each row. Name the log's column of times with demos.timestamp.")
    month, day, hour, minute, weekday = (log.observations[:, names.index(name)].astype(int) for name in _CLOCK)
    turns = (np.diff(32 * month + day, prepend=1000) < 0) | (np.diff(log.episode_numbers, prepend=0) != 0)
    years, year = np.zeros(len(log), int), 2000
    for first, stop in zip(firsts := np.flatnonzero(turns), [*firsts[1:], len(log)], strict=True):
        leap = bool(((month == 2) & (day == 29))[first:stop].any())
        years[first:stop] = year = next(
            later
            for later in range(year + 1, year + 50)
            if calendar.isleap(later) == leap and date(later, month[first], day[first]).weekday() == weekday[first]
        )
    months = (12 * (years - 1970) + month - 1).astype("M8[M]")
    return np.asarray(months.astype("M8[s]") + (1440 * (day - 1) + 60 * hour + minute).astype("m8[m]"))


class _Grid:
    """The regular steps of the days that the log touches."""

    def __init__(self, log: Trajectories, times: np.ndarray) -> None:
        self.logged = logged = usual_pause(times) / 60
        if logged > 1.05 * STEPS[-1]:
            raise ImitantError(f"The log has a row every {logged:g} minutes. A fit needs at least one an hour.")
        self.minutes = 15 if logged < 0.95 * STEPS[0] else next(step for step in STEPS if 1.05 * step >= logged)
        self.per_day, self.follows = 24 * 60 // self.minutes, ~log.breaks
        # A row that is stamped a moment early belongs to the step that it was meant to begin.
        slots = (times.astype(np.int64) + round(15 * logged)) // (60 * self.minutes)
        numbers, day = np.unique(slots // self.per_day, return_inverse=True)
        if len(numbers) > MOST_DAYS:
            raise ImitantError(f"The log has {len(numbers):,} days, and a fit takes {MOST_DAYS:,}. Give it the latest.")
        self.days, self.slots = numbers.astype("M8[D]"), day * self.per_day + slots % self.per_day

    def _gathered(self, values: np.ndarray, how: str) -> np.ndarray:
        steps = pd.DataFrame(values).groupby(self.slots).agg(how)
        return np.asarray(steps.reindex(range(len(self.days) * self.per_day)), np.float32)

    def reading(self, values: np.ndarray) -> np.ndarray:
        return self._gathered(values, "mean")

    def action(self, values: np.ndarray) -> np.ndarray:
        return self._gathered(values, "first")

    def outcome(self, values: np.ndarray, how: str) -> np.ndarray:
        """What a step led to is in the row below."""
        return self._gathered(np.where(self.follows[:, None], np.roll(values, -1, axis=0), np.nan), how)


def _weather(log: Trajectories, found: dict[str, Columns]) -> Columns:
    columns = log.named_columns()
    if OUTDOORS.keys() <= columns.keys() and log.timestamps is None:
        return {name: columns[name] for name in OUTDOORS}
    roles = {"outdoor_temperature": found["outdoor_temperature"], "solar_radiation": found["sun"]}
    return {name: pd.DataFrame(values).mean(axis=1).to_numpy() for name, values in roles.items() if values}


def _energy(log: Trajectories, found: dict[str, Columns], grid: _Grid) -> np.ndarray:
    """A fuel that the log does not have was not used."""
    other = log.measurements.get(f"{FUELS[2]}_kwh", np.zeros(len(log)))
    watts = [sum(found[role].values(), np.zeros(len(log))) for role in ("electricity", "gas")]
    return (
        grid.outcome(np.column_stack([*watts, np.roll(other, 1) * 60_000 / grid.logged]), "mean")
        * grid.minutes
        / 60_000
    )


def _clock(log: Trajectories, grid: _Grid, keep: np.ndarray) -> Columns:
    minutes = np.tile(np.arange(0, 24 * 60, grid.minutes), len(grid.days))
    days = pd.DatetimeIndex(grid.days.repeat(grid.per_day))
    parts = days.month, days.day, minutes // 60, minutes % 60, days.day_of_week
    flags = log.named_columns().get("holiday", np.zeros(len(log))) if log.timestamps is None else np.zeros(len(log))
    clock = dict(zip(_CLOCK, parts, strict=True)) | {"holiday": grid.reading(flags)[:, 0] > 0.5}
    return {name: np.asarray(column, np.int16)[keep] for name, column in clock.items()}
