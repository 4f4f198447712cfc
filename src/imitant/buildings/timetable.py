"""What is settled before a building is simulated: for each time step the clock, occupancy, comfort band and price."""

import calendar
from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields, replace
from datetime import date
from typing import Any, Self

import numpy as np

from imitant.buildings.energyplus.survey import Survey
from imitant.buildings.periods import Day, Period, in_season
from imitant.buildings.tariff import Tariff
from imitant.buildings.zones import Zone
from imitant.core.errors import ImitantError

type Band = tuple[float, float]


@dataclass(frozen=True)
class SeasonalBands:
    """Comfort bands that replace the zones' own set-points. A season without one keeps those."""

    winter: Band | None
    summer: Band | None
    summer_days: tuple[Day, Day]
    also_for: Collection[str] = ()
    """Zones to which they apply even without people."""


@dataclass(frozen=True)
class Timetable:
    """Arrays have a row for each time step, and some a column for each zone.

    Where a thermostat has no heating set-point, that is minus infinity; where it has no cooling one, infinity.
    """

    days: tuple[date, ...]
    steps_per_hour: int
    clock: dict[str, np.ndarray]
    """The building's own clock at the start of the step, with daylight saving. Monday is day 0 of the week."""
    prices: np.ndarray
    heating: np.ndarray
    """The set-points that the model's schedules give."""
    cooling: np.ndarray
    occupancy: np.ndarray
    """The head count as a fraction of the zone's peak. It is 1 throughout in a zone with no people."""
    occupied: np.ndarray
    """Whether the comfort band counts. In a zone with no people it always does."""
    low: np.ndarray
    """The edges of the comfort band."""
    high: np.ndarray
    schedules: dict[str, np.ndarray]
    """The model's own values of other schedules that a policy sets."""
    zones_without_people: tuple[int, ...] = ()
    """The indices of the zones that never have an occupant. Their unmet hours are reported separately."""

    def __len__(self) -> int:
        return len(self.prices)

    @property
    def steps_per_day(self) -> int:
        return 24 * self.steps_per_hour

    @property
    def period(self) -> Period:
        return self.days[0], self.days[-1]

    @property
    def months(self) -> np.ndarray:
        """The calendar month of each step, counted from the year 0."""
        return np.repeat([12 * day.year + day.month - 1 for day in self.days], self.steps_per_day)

    def rows(self, period: Period) -> slice:
        inside = [index for index, day in enumerate(self.days) if period[0] <= day <= period[1]]
        if not inside:
            raise ImitantError(f"The weather file has no day from {period[0]} to {period[1]}. Set another period.")
        return slice(inside[0] * self.steps_per_day, (inside[-1] + 1) * self.steps_per_day)

    def during(self, period: Period) -> Self:
        return replace(self.at(self.rows(period)), days=tuple(d for d in self.days if period[0] <= d <= period[1]))

    def at(self, rows: slice | np.ndarray) -> Self:
        """Some of its steps. `days` stays as it is."""

        def part(value: Any) -> Any:
            if isinstance(value, dict):
                return {name: part(column) for name, column in value.items()}
            return value[rows] if isinstance(value, np.ndarray) else value

        return replace(self, **{field.name: part(getattr(self, field.name)) for field in fields(self)})

    def priced_for(self, period: Period, source: object) -> Self:
        """The period needs every price. One outside it is only ever looked ahead to, and may be the period's mean."""
        rows, missing = self.rows(period), np.isnan(self.prices)
        if missing[rows].any():
            step = rows.start + missing[rows].argmax()
            time = "{month:02}-{day_of_month:02} {hour:02}:{minute:02}".format_map(
                {k: v[step] for k, v in self.clock.items()}
            )
            raise ImitantError(
                f"{source} has no price for {time}, a {calendar.day_name[self.clock['day_of_week'][step]]} in the "
                "building's calendar. Add it, or set a period that the file covers."
            )
        return replace(self, prices=np.where(missing, self.prices[rows].mean(), self.prices))

    def run_period(self, period: Period) -> Period:
        """The dates to give EnergyPlus, so that a run that starts late has the weekdays of the whole one.

        Weather without a 29 February makes EnergyPlus skip that day of a leap year, but not its weekday.
        """
        (first, last), weekday = period, self.clock["day_of_week"][self.rows(period).start]
        if first.weekday() == weekday:
            return period
        years = (year for year in range(first.year, first.year + 40) if not calendar.isleap(year))
        year = next(year for year in years if first.replace(year).weekday() == weekday)
        return first.replace(year), last.replace(last.year + year - first.year)


def make_timetable(
    survey: Survey,
    zones: Sequence[Zone],
    bands: SeasonalBands,
    tariff: Tariff,
    schedules: Collection[str],
    occupancy_threshold: float,
) -> Timetable:
    clock = _clock(survey)
    occupancy = np.stack([_compute_occupancy(survey, zone) for zone in zones], axis=1)
    heating = np.stack([_setpoints(survey, zone, zone.heating, -np.inf) for zone in zones], axis=1)
    cooling = np.stack([_setpoints(survey, zone, zone.cooling, np.inf) for zone in zones], axis=1)
    low, high = heating.copy(), cooling.copy()
    summer = in_season(clock["month"], clock["day_of_month"], bands.summer_days)
    banded = [has_people(survey, zone) or zone.name in bands.also_for for zone in zones]
    for band, season in ((bands.winter, ~summer), (bands.summer, summer)):
        if band:
            low[np.ix_(season, banded)], high[np.ix_(season, banded)] = band
    return Timetable(
        days=survey.days,
        steps_per_hour=survey.steps_per_hour,
        clock=clock,
        prices=tariff.electricity_prices(clock),
        heating=heating,
        cooling=cooling,
        occupancy=occupancy,
        occupied=is_occupied(occupancy, occupancy_threshold),
        low=low,
        high=high,
        schedules={name: survey.schedules[name] for name in schedules},
        zones_without_people=tuple(index for index, zone in enumerate(zones) if not has_people(survey, zone)),
    )


def has_people(survey: Survey, zone: Zone) -> bool:
    return any(survey.schedules[name].any() for name in zone.people)


def is_occupied(occupancy: np.ndarray, threshold: float) -> np.ndarray:
    """Whether `occupancy` exceeds `threshold`. A schedule value equal to it does not, despite float32 rounding."""
    return np.asarray(occupancy > threshold * (1 + 1e-5))


def _compute_occupancy(survey: Survey, zone: Zone) -> np.ndarray:
    if not has_people(survey, zone):
        return np.ones(len(survey.schedules[zone.control_type]), np.float32)
    heads = np.sum([count * survey.schedules[name] for name, count in zone.people.items()], axis=0)
    return np.asarray(heads / heads.max(), np.float32)


def _setpoints(survey: Survey, zone: Zone, schedules: dict[int, str], absent: float) -> np.ndarray:
    control_types = survey.schedules[zone.control_type]
    values = np.full(len(control_types), absent, np.float32)
    for control_type, name in schedules.items():
        np.copyto(values, survey.schedules[name], where=control_types == control_type)
    return values


def _clock(survey: Survey) -> dict[str, np.ndarray]:
    per_hour, per_day = survey.steps_per_hour, 24 * survey.steps_per_hour
    local = np.arange(len(survey.days) * per_day) + per_hour * np.repeat(survey.daylight_saving, per_day)
    day = np.minimum(local // per_day, len(survey.days) - 1)
    return {
        "month": np.array([day.month for day in survey.days])[day],
        "day_of_month": np.array([day.day for day in survey.days])[day],
        "hour": local % per_day // per_hour,
        "minute": local % per_hour * 60 // per_hour,
        "day_of_week": survey.weekdays[day],
        "holiday": survey.holidays[day].astype(int),
    }
