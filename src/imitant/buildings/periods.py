"""Which days are simulated, on the model's own calendar."""

import calendar
from collections.abc import Collection, Mapping
from datetime import date, timedelta
from itertools import count
from typing import Any

import numpy as np

from imitant.core.errors import ImitantError

type Day = tuple[int, int]
"""A month and a day of that month."""
type Period = tuple[date, date]
"""The first and last simulated day."""

_WEEKDAYS = ("MONDAY", "TUESDAY", "WEDNESDAY", "THURSDAY", "FRIDAY", "SATURDAY", "SUNDAY")
_COMMON_YEARS = (2017, 2007, 2013, 2014, 2015, 2010, 2011)
_LEAP_YEARS = (2012, 1996, 2008, 1992, 2004, 2016, 2000)
"""The years from which EnergyPlus selects by the start weekday. Without a weekday it takes the first."""


def own_period(runs: Collection[Mapping[str, Any]]) -> Period:
    """The period of a model with these RunPeriod objects. With several or none, it is the first one's whole year."""
    run = next(iter(runs), {})
    begin = run.get("begin_month", 1), run.get("begin_day_of_month", 1)
    end = run.get("end_month", 12), run.get("end_day_of_month", 31)
    try:
        year = int(run.get("begin_year") or _year_of(begin, run.get("day_of_week_for_start_day")))
        if len(runs) != 1:
            return date(year, 1, 1), date(year, 12, 31)
        end_years = (y for y in count(year + (end < begin)) if end != (2, 29) or calendar.isleap(y))
        return date(year, *begin), date(int(run.get("end_year") or next(end_years)), *end)
    except StopIteration, TypeError, ValueError:
        raise ImitantError(f"The model's RunPeriod is not a span of days: {dict(run)}. Correct it.") from None


def _year_of(day: Day, weekday: str | None) -> int:
    """The year that EnergyPlus gives a run period without one. It is a leap year only for a start on 29 February."""
    years = _LEAP_YEARS if day == (2, 29) else _COMMON_YEARS
    return next(year for year in years if not weekday or _WEEKDAYS[date(year, *day).weekday()] == weekday.upper())


def narrowed(own: Period, begin: Day, end: Day) -> Period:
    """These days, in the year in which the model's own period meets them."""
    year = own[0].year + (begin < (own[0].month, own[0].day) and own[1].year > own[0].year)
    try:
        return date(year, *begin), date(year + (end < begin), *end)
    except ValueError:
        raise ImitantError("period has 02-29, and the model's calendar has no leap year there. Write 02-28.") from None


def year_around(period: Period) -> Period:
    first, last = period
    if first.year == last.year:
        return date(first.year, 1, 1), date(first.year, 12, 31)
    return first, max(last, first + timedelta(364))


def in_season(month: np.ndarray, day: np.ndarray, season: tuple[Day, Day]) -> np.ndarray:
    """Whether each date lies between the season's first and last day, both included. It may run over New Year."""
    first, last = (100 * edge[0] + edge[1] for edge in season)
    dates = 100 * month + day
    return (first <= dates) & (dates <= last) if first <= last else (first <= dates) | (dates <= last)
